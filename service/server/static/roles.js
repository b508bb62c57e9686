// The columns that have a role in the fit: the target, and the event or exposure where the family has one.

import { showForFamily } from "./controls.js";
import { find, findAll } from "./dom.js";
import { matching } from "./search.js";
import { whole } from "./text.js";

const MOST_UNSEARCHED = 40;
const MOST_OFFERED = 1000;

const form = find("#fit");
const target = find("[name=target]");
const family = find("[name=family]");
const roles = findAll(".role");
let columns = [];

/** Offer the columns of a preview, keeping the choices that still apply. */
export function offerRoles(preview) {
  columns = preview.columns;
  target.disabled = target.closest(".role").hidden = preview.has_target;
  for (const role of roles) {
    Object.assign(find("input", role), { value: "", hidden: columns.length <= MOST_UNSEARCHED });
    offerColumns(role, find("select", role).value);
  }
  showForFamily(form, family.value);
}

/** Choose the target of a file that has not been read yet. */
export const expectTarget = (name) => target.add(new Option(name, name, false, true));

/** Offer what a role's search field finds. The column `chosen` is selected; without one, the best match is. */
function offerColumns(role, chosen) {
  const [select, sought] = [find("select", role), find("input", role).value];
  const found = matching(columns, sought).map(({ name }) => name);
  chosen ??= found[0];
  const offered = found.filter((name, place) => place < MOST_OFFERED || name === chosen);
  const options = offered.map((name) => new Option(name, name, false, name === chosen));
  select.replaceChildren(new Option(found.length ? select.dataset.prompt : "No column has such a name", ""), ...options);
  const others = found.length - offered.length;
  if (others) select.add(Object.assign(new Option(`${whole(others)} more: search by name`, ""), { disabled: true }));
}

for (const role of roles) {
  const [select, search] = [find("select", role), find("input", role)];
  search.addEventListener("input", () => {
    offerColumns(role, search.value.trim() ? undefined : select.value);
    select.dispatchEvent(new Event("change", { bubbles: true }));
  });
}
family.addEventListener("change", () => showForFamily(form, family.value));
