// What each of a file's columns holds, and which to leave out or read as categories or numbers.

import { choicesIn } from "./controls.js";
import { element, find } from "./dom.js";
import { reword, USES } from "./messages.js";
import { listColumns } from "./search.js";
import { cell, counted, joined, listed, whole } from "./text.js";

const KINDS = { number: "Numbers", date: "Dates", category: "Categories", identifier: "Identifiers", empty: "Nothing" };

const form = find("#fit");
const section = find("#columns");
const uses = new Map();
let columns = [];
let rows = 0;

const isUnreadable = (column) => column.kind === "unreadable";
const named = (use) => columns.map(({ name }) => name).filter((name) => uses.get(name) === use);
const lists = () => Object.keys(USES).map((use) => [use, named(use)]).filter(([, names]) => names.length);

/** List the columns of a preview, keeping the choices that still apply. */
export function showColumns(preview) {
  columns = preview.columns.toSorted((one, other) => isUnreadable(other) - isUnreadable(one));
  rows = preview.n_rows;
  section.open ||= columns.some(isUnreadable);
  list();
  summarise();
}

export const forgetColumns = () => uses.clear();

/** The `exclude`, `categorical` and `numeric` options, as form fields. */
export const columnFields = () => lists().map(([use, names]) => [use, JSON.stringify(names)]);

const list = () => listColumns(section, columns, row);

function row(column) {
  const { name, problem } = column;
  const choices = Object.entries({ "": "Automatic", ...USES });
  const options = choices.map(([use, label]) => new Option(label, use, false, uses.get(name) === use));
  const use = element("select", { ariaLabel: `Use of ${name}`, onchange: () => uses.set(name, use.value) }, ...options);
  return element(
    "tr",
    {},
    element("th", { scope: "row" }, name),
    element("td", { className: problem ? "unreadable" : "muted" }, problem ? reword(problem, form).text : contents(column)),
    element("td", {}, use),
  );
}

function contents({ kind, min, max, unit, n_levels: levels, n_missing: missing }) {
  const range = min === null ? "" : ` from ${cell(min, unit)} to ${cell(max, unit)}`;
  const values = `${unit === "time" ? "Times" : KINDS[kind]}${range}`;
  return joined(values, levels && `${whole(levels)} different`, `${missing ? whole(missing) : "none"} missing`);
}

/** Say, even when the section is closed, what is amiss in the columns and what is set for them. */
function summarise() {
  const used = columns.filter(({ name }) => uses.get(name) !== "exclude");
  const unreadable = used.filter((column) => isUnreadable(column) && !uses.get(column.name)).length;
  const gaps = used.filter(({ kind, n_missing: missing }) => missing && !["empty", "identifier"].includes(kind));
  const complete = rows - gaps.reduce((most, column) => Math.max(most, column.n_missing), 0);
  find(".set", section).textContent = joined(
    unreadable && `${whole(unreadable)} unreadable`,
    gaps.length && `${whole(gaps.length)} with missing values`,
    ...choicesIn(section),
    gaps.length && find("[name=missing]").value === "drop" && `at most ${whole(complete)} of ${counted(rows, "row")} remain`,
    ...lists().map(([use, names]) => `${USES[use]}: ${listed(names)}`),
  );
}

find("[type=search]", section).addEventListener("input", list);
section.addEventListener("change", summarise);
