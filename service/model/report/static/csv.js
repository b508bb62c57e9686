// The whole table of coefficients as CSV.

/** A spreadsheet would run text that begins like a formula; after an apostrophe it stays text. */
function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  return `"${value.replace(/^(?=\s*[=+\-@＝＋－＠]|[\t\r\n])/, "'").replaceAll('"', '""')}"`;
}

function saveCsv({ rows, intercepts, words }) {
  const lines = [
    ["feature", "coefficient", "standardized_coefficient", "probability", "entered_at", "stand_ins"],
    ...intercepts.map((intercept) => [...intercept, null, null, null, null]),
    ...rows.map((row) => [...row.slice(0, 5), standIns(row)]),
  ];
  if (words.ratio) {
    const header = words.ratio.toLowerCase().replace(" ", "_");
    lines.forEach((line, at) => line.push(at === 0 ? header : at > intercepts.length ? Math.exp(line[1]) : null));
  }
  const text = lines.map((line) => `${line.map(csvCell).join(",")}\r\n`).join("");
  const file = new Blob(["\ufeff", text], { type: "text/csv" }); // the mark tells Excel that this is UTF-8
  Object.assign(element("a", ""), { href: URL.createObjectURL(file), download: "coefficients.csv" }).click();
}

find("#save")?.addEventListener("click", () => saveCsv(data));
