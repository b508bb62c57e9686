// The table of coefficients: a page of rows at a time, a search, and the whole of it as CSV.

const FIRST_ROWS = 25;
const MORE_ROWS = 200;

const others = (count) => (count ? ` and ${count} more` : "");

/** e to the power of a coefficient, with digits enough to tell it from 1. */
function ratio(coefficient) {
  const digits = 3 + Math.min(Math.max(0, -Math.floor(Math.log10(Math.abs(coefficient))) - 1), 8);
  return Math.abs(coefficient) > 700 ? "–" : number(Math.exp(coefficient), digits + (coefficient > 0));
}

function tableRow([name, coefficient, standardised, share, entry, standIns, unnamed]) {
  return element(
    "tr",
    "",
    Object.assign(element("th", "", element("bdi", "", name)), { scope: "row" }),
    element("td", "figure", number(coefficient, 4)),
    ...(data.words.ratio ? [element("td", "figure", ratio(coefficient))] : []),
    element("td", "figure", number(standardised, 4)),
    element("td", "figure halves", share === null ? "–" : `${Math.round(100 * share)}%`),
    element("td", "figure", number(entry)),
    element("td", "stand-ins", standIns.join(", ") + others(unnamed)),
  );
}

/** A spreadsheet would run text that begins like a formula; after an apostrophe it stays text. */
function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  return `"${value.replace(/^(?=\s*[=+\-@＝＋－＠]|[\t\r\n])/, "'").replaceAll('"', '""')}"`;
}

function saveCsv({ rows, intercepts, words }) {
  const lines = [
    ["feature", "coefficient", "standardized_coefficient", "probability", "entered_at", "stand_ins"],
    ...intercepts.map((intercept) => [...intercept, null, null, null, null]),
    ...rows.map((row) => [...row.slice(0, 5), row[5].join(", ") + others(row[6])]),
  ];
  if (words.ratio) {
    const header = words.ratio.toLowerCase().replace(" ", "_");
    lines.forEach((line, at) => line.push(at === 0 ? header : at > intercepts.length ? Math.exp(line[1]) : null));
  }
  const text = lines.map((line) => `${line.map(csvCell).join(",")}\r\n`).join("");
  const file = new Blob(["\ufeff", text], { type: "text/csv" }); // the mark tells Excel that this is UTF-8
  Object.assign(element("a", ""), { href: URL.createObjectURL(file), download: "coefficients.csv" }).click();
}

function startTable({ rows }) {
  function list(most) {
    const sought = find("#find").value.trim().toLowerCase();
    const matches = (row) => [row[0], ...row[5]].some((name) => name.toLowerCase().includes(sought));
    const found = sought ? rows.filter(matches) : rows;
    const cut = found.length > most;
    find("tbody").replaceChildren(...found.slice(0, most).map(tableRow));
    find("#more").hidden = !cut;
    find("#more").onclick = () => list(most + MORE_ROWS);
    const total = counted(found.length, sought ? `matching ${data.words.kept}` : data.words.kept);
    find("#listed").textContent = cut ? `The largest ${number(most, 9)} of ${total}` : total;
  }

  find("#find").addEventListener("input", () => list(FIRST_ROWS));
  find("#save").addEventListener("click", () => saveCsv(data));
  list(FIRST_ROWS);
}

if (find("table")) startTable(data);
