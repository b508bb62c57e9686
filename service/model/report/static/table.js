// The table of coefficients: a page of rows at a time, sorted and searched.
// A row is its name, coefficient, standardised one, share of half-samples, λ at entry, some stand-ins and how many more.

const FIRST_ROWS = 25;
const MORE_ROWS = 200;
const PRINTED_ROWS = 2000;
const NAMED_ABSENT = 8;

const some = (names, unnamed) => names.join(", ") + (unnamed > 0 ? ` and ${number(unnamed, 9)} more` : "");
const standIns = (row) => some(row[5], row[6]);

/** e to the power of a coefficient, with digits enough to tell it from 1. */
function ratio(coefficient) {
  const digits = 3 + Math.min(Math.max(0, -Math.floor(Math.log10(Math.abs(coefficient))) - 1), 8);
  return Math.abs(coefficient) > 700 ? "–" : number(Math.exp(coefficient), digits + (coefficient > 0));
}

// For each heading's `data-column`: the text of a row's cell, and what it is sorted by.
const COLUMNS = {
  name: { text: (row) => row[0], key: (row) => row[0] },
  coefficient: { text: (row) => number(row[1], 4), key: (row) => row[1] },
  ratio: { text: (row) => ratio(row[1]), key: (row) => row[1] },
  standardised: { text: (row) => number(row[2], 4), key: (row) => row[2] },
  halves: { text: (row) => (row[3] === null ? "–" : `${Math.round(100 * row[3])}%`), key: (row) => row[3] ?? -1 },
  entry: { text: (row) => number(row[4]), key: (row) => row[4] ?? -1 },
  standIns: { text: standIns, key: (row) => row[5].length + row[6] },
};

function tableRow(row, [, ...headings]) {
  const cells = headings.map(({ className, dataset }) => element("td", className, COLUMNS[dataset.column].text(row)));
  const name = Object.assign(element("th", "", element("bdi", "", COLUMNS.name.text(row))), { scope: "row" });
  return element("tr", "", name, ...cells);
}

/** The rows in the order of a heading that has one. */
function sorted(rows, { dataset, ariaSort }) {
  const { key } = COLUMNS[dataset.column];
  const compare = dataset.column === "name" ? new Intl.Collator("en", { numeric: true }).compare : (a, b) => a - b;
  return rows.toSorted((a, b) => (ariaSort === "ascending" ? 1 : -1) * compare(key(a), key(b)));
}

/** Sentences on the names that match a search, but have no row. */
function absences({ features, columns, whole }, sought) {
  function sentence(lead, names) {
    const found = exactFirst(names.filter((name) => holds(name, sought)), sought, (name) => name);
    return found.length ? [`${lead}: ${some(found.slice(0, NAMED_ABSENT), found.length - NAMED_ABSENT)}.`] : [];
  }

  return [
    ...sentence("Dropped from this model, with a coefficient of 0", features),
    ...sentence("Left out before the fit", columns),
    ...(whole ? [] : ["This file has no room for every name. The model's document has them all."]),
  ];
}

const holds = (name, sought) => name.toLowerCase().includes(sought);

function exactFirst(items, sought, nameOf) {
  const { true: exact = [], false: others = [] } = Object.groupBy(items, (item) => nameOf(item).toLowerCase() === sought);
  return exact.concat(others);
}

function startTable({ rows, absent, words }) {
  const headings = [...document.querySelectorAll("thead th")];
  let most = FIRST_ROWS;

  function list(limit) {
    const sought = find("#find").value.trim().toLowerCase();
    const matches = (row) => [row[0], ...row[5]].some((name) => holds(name, sought));
    const found = sought ? exactFirst(rows.filter(matches), sought, COLUMNS.name.key) : rows;
    const sorting = headings.find((heading) => heading.ariaSort);
    const shown = (sorting ? sorted(found, sorting) : found).slice(0, limit);
    const total = counted(found.length, sought ? `matching ${words.kept}` : words.kept);
    const cut = found.length > limit;
    find("tbody").replaceChildren(...shown.map((row) => tableRow(row, headings)));
    find("#more").hidden = !cut;
    find("#listed").textContent = cut ? `The ${sorting || sought ? "first" : "largest"} ${number(limit, 9)} of ${total}` : total;
    find("#absent").replaceChildren(...(sought ? absences(absent, sought) : []).map((text) => element("p", "", text)));
  }

  /** Names go up first and figures down; then the other way; then the rows are in their first order again. */
  function sortBy(chosen) {
    const orders = chosen.dataset.column === "name" ? ["ascending", "descending"] : ["descending", "ascending"];
    const next = orders[orders.indexOf(chosen.ariaSort) + 1] ?? null;
    for (const heading of headings) heading.ariaSort = heading === chosen ? next : null;
    list(most);
  }

  for (const heading of headings) {
    heading.ariaSort = null;
    heading.querySelector("button").addEventListener("click", () => sortBy(heading));
  }
  find("#find").addEventListener("input", () => list((most = FIRST_ROWS)));
  find("#more").addEventListener("click", () => list((most += MORE_ROWS)));
  if (!framed) { // a frame cannot grow while its page is being printed
    addEventListener("beforeprint", () => list(Math.max(most, PRINTED_ROWS)));
    addEventListener("afterprint", () => list(most));
  }
  list(most);
}

if (find("table")) startTable(data);
