// Finding columns by name, among thousands.

import { find } from "./dom.js";
import { counted } from "./text.js";

const MOST_LISTED = 100;

/** The columns whose names hold some text: first that very name, then in another letter case, then those that begin so. */
export function matching(columns, text) {
  const [typed, sought] = [text.trim(), text.trim().toLowerCase()];
  if (!sought) return columns;
  const rank = (name, lower = name.toLowerCase()) =>
    [name === typed, lower === sought, lower.startsWith(sought), lower.includes(sought)].indexOf(true);
  const ranked = Map.groupBy(columns, ({ name }) => rank(name));
  return [0, 1, 2, 3].flatMap((place) => ranked.get(place) ?? []);
}

/** Fill a section's list with `item(column)` for the first columns that its search field finds, and count them. */
export function listColumns(section, columns, item) {
  const found = matching(columns, find("[type=search]", section).value);
  const total = counted(found.length, "column");
  find("[data-options]", section).replaceChildren(...found.slice(0, MOST_LISTED).map(item));
  find("[role=status]", section).textContent =
    found.length > MOST_LISTED ? `The first ${MOST_LISTED} of ${total}; find the others by name` : total;
}
