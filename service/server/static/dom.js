// Finding and making elements. Children that are strings go in as text, never as markup.

export const find = (selector, within = document) => within.querySelector(selector);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const counted = (count, noun) => `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;

/** Point a download link at some text, and free what it held before. */
export function offer(link, text, type) {
  URL.revokeObjectURL(link.href);
  link.href = URL.createObjectURL(new Blob([text], { type }));
}

/** Show, and send, only the fields of a form that suit a family. */
export function showForFamily(form, family) {
  for (const label of form.querySelectorAll("[data-families]")) {
    label.control.disabled = label.hidden = !label.dataset.families.split(" ").includes(family);
  }
}
