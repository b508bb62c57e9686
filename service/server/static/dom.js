// Finding and making elements. Children that are strings go in as text, never as markup.

export const find = (selector, within = document) => within.querySelector(selector);

export const findAll = (selector, within = document) => [...within.querySelectorAll(selector)];

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const button = (label, onclick, properties) => element("button", { type: "button", onclick, ...properties }, label);

/** Fill an element from the template with this id, and return it. */
export function fill(place, id) {
  place.append(find(`template#${id}`).content.cloneNode(true));
  return place;
}

/** Show some text in an element, which is hidden if there is none. */
export const say = (place, text) => Object.assign(place, { textContent: text || "", hidden: !text });

/** Fill a table with columns, each a `name` and its `cells` as text, after a column that numbers the rows. */
export function showRows(table, columns) {
  const line = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, { title: cell }, cell)));
  const rows = (columns[0]?.cells ?? []).map((_, row) => line("td", [row + 1, ...columns.map(({ cells }) => cells[row])]));
  const header = line("th", ["row", ...columns.map(({ name }) => name)]);
  table.replaceChildren(element("thead", {}, header), element("tbody", {}, ...rows));
}

/** Point a download link at some text, and free what it held before. */
export function offer(link, text, type) {
  URL.revokeObjectURL(link.href);
  link.href = URL.createObjectURL(new Blob([text], { type }));
}
