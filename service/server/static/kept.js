// Which of the new rows' own columns go beside their predictions.

import { element, find } from "./dom.js";
import { listColumns } from "./search.js";
import { counted, listed } from "./text.js";

// Of a larger table, only the identifiers are kept until the user says otherwise.
const MOST_COLUMNS = 200;
const MOST_CELLS = 5_000_000;
const ANSWERED = /^(prediction|lower|upper|label|probability_.*|survival_[\d.]+)$/; // the predictions' own columns

const section = find("#kept");
let columns = [];
let kept = new Set();

/** Offer the columns of a preview, or none. If predicting can be `trusted` to find the same names, most are kept. */
export function offerKept(preview, trusted) {
  columns = preview?.columns ?? [];
  const small = columns.length <= MOST_COLUMNS && columns.length * preview?.n_rows <= MOST_CELLS;
  const usable = columns.filter(({ name, kind }) => trusted && kind !== "unreadable" && !ANSWERED.test(name));
  find("[type=search]", section).value = "";
  section.hidden = !columns.length;
  keep(usable.filter(({ kind }) => small || kind === "identifier"));
}

/** The names of the kept columns, in the file's order. */
export const keptNames = () => columns.map(({ name }) => name).filter((name) => kept.has(name));

function keep(chosen) {
  kept = new Set(chosen.map(({ name }) => name));
  list();
  summarise();
}

const list = () => listColumns(section, columns, item);

function item({ name }) {
  const onchange = () => kept.delete(name) || kept.add(name);
  return element("label", {}, element("input", { type: "checkbox", checked: kept.has(name), onchange }), name);
}

function summarise() {
  const all = kept.size === columns.length && `all ${counted(kept.size, "column")}`;
  find(".set", section).textContent = all || listed(keptNames()) || "only the row number";
}

for (const [id, chosen] of Object.entries({ "keep-all": () => columns, "keep-none": () => [] })) {
  find(`#${id}`).addEventListener("click", () => {
    keep(chosen());
    section.dispatchEvent(new Event("change"));
  });
}
find("[type=search]", section).addEventListener("input", list);
section.addEventListener("change", summarise);
