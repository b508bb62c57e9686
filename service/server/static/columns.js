// A file's columns: which is the target, and which to leave out or read as categories or numbers.

import { counted, element, find, showForFamily } from "./dom.js";

const MOST_LISTED = 100;
const KINDS = { number: "Numbers", date: "Dates", category: "Categories", identifier: "Identifiers", empty: "Nothing" };
const USES = { "": "Automatic", categorical: "As categories", numeric: "As numbers", exclude: "Leave out" };

const target = find("[name=target]");
const family = find("[name=family]");
const roles = { event_column: "Choose a column", exposure_column: "None" };
const search = find("#columns [type=search]");
const uses = new Map();
let columns = [];

/** Offer the columns of a preview, keeping the choices that still apply. */
export function showColumns(preview) {
  const isUnreadable = (column) => column.kind === "unreadable";
  const unreadable = preview.columns.filter(isUnreadable);
  columns = [...unreadable, ...preview.columns.filter((column) => !isUnreadable(column))];

  offerColumns(target, "Choose a column", preview.has_target ? [] : preview.columns);
  offerRoles();
  target.disabled = find("#target").hidden = preview.has_target;

  find("#columns summary .note").textContent = unreadable.length ? `(${unreadable.length} unreadable)` : "";
  find("#columns").open ||= unreadable.length > 0;
  list();
}

function offerColumns(select, prompt, offered) {
  const chosen = select.value;
  select.replaceChildren(new Option(prompt, ""));
  for (const { name } of offered) select.add(new Option(name, name, false, name === chosen));
}

/** Ask for the columns that the chosen family needs. */
function offerRoles() {
  showForFamily(find("#fit"), family.value);
  for (const [role, prompt] of Object.entries(roles)) {
    const select = find(`[name=${role}]`);
    offerColumns(select, prompt, select.disabled ? [] : columns);
  }
}

export function forgetColumns() {
  uses.clear();
  target.value = search.value = family.value = "";
}

/** The `exclude`, `categorical` and `numeric` options, as form fields. */
export function columnFields() {
  const named = (use) => columns.map(({ name }) => name).filter((name) => uses.get(name) === use);
  const lists = ["exclude", "categorical", "numeric"].map((use) => [use, named(use)]);
  return lists.filter(([, names]) => names.length).map(([use, names]) => [use, JSON.stringify(names)]);
}

function list() {
  const sought = search.value.trim().toLowerCase();
  const found = columns.filter(({ name }) => name.toLowerCase().includes(sought));
  const total = counted(found.length, "column");
  find("#columns tbody").replaceChildren(...found.slice(0, MOST_LISTED).map(row));
  find("#columns [role=status]").textContent =
    found.length > MOST_LISTED ? `The first ${MOST_LISTED} of ${total}; find the others by name` : total;
}

function row({ name, kind, problem }) {
  const options = Object.entries(USES).map(([use, label]) => new Option(label, use, false, uses.get(name) === use));
  const use = element("select", { ariaLabel: `Use of ${name}`, onchange: () => uses.set(name, use.value) }, ...options);
  return element(
    "tr",
    {},
    element("th", { scope: "row" }, name),
    element("td", { className: problem ? "unreadable" : "muted" }, problem ?? KINDS[kind]),
    element("td", {}, use),
  );
}

family.addEventListener("change", offerRoles);
search.addEventListener("input", list);
search.addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault()); // it would start the fit
