// A form's controls. Each is named for its option of the API, and labelled in the page's own words.

import { find, findAll } from "./dom.js";
import { listed } from "./text.js";

/** One of several values: any text in quotes, or else up to a separator. A comma between digits is part of a number. */
const VALUE = /\s*"([^"\n]*)"|(?:(?<=\d),(?=\d)|[^,;\n])+/g;
const SPACED_NUMBERS = /^-?[\d.]+(\s+-?[\d.]+)+$/;

/** The ways to type a list, by a control's `data-list`. */
const LISTS = {
  numbers: (text) => text.split(/[\s,;[\]]+|^none$/i).filter(Boolean),
  values: (text) =>
    [...text.matchAll(VALUE)]
      .flatMap(([written, inQuotes]) => {
        const value = written.trim().replace(/−(?=\d)/g, "-");
        return inQuotes ?? (SPACED_NUMBERS.test(value) ? value.split(/\s+/) : value);
      })
      .filter(Boolean),
};

const listOf = (control) => LISTS[control.dataset.list]?.(control.value);

const setIn = (within) =>
  findAll("[name]:enabled", within).filter((control) => (control.type === "checkbox" ? control.checked : control.value));

/** The words that label a control, or that head a section, without any note beside them. */
export const labelOf = (part) => find("span, summary", part.closest("label, details")).firstChild.textContent.trim();

/** The options that are set, as the names and values of a form. A list is one JSON string. */
export function fieldsOf(within) {
  return setIn(within).map((control) => {
    const { name, value } = control;
    const list = listOf(control);
    if (list) return [name, JSON.stringify(list)];
    return [name, /^(None|null)$/.test(value) ? `${value} ` : value]; // unpadded, these two mean no value
  });
}

/** The same options in words, for the summary of a section. */
export function choicesIn(within) {
  return setIn(within).map((control) => {
    if (control.type === "checkbox") return labelOf(control);
    const choice = control.selectedOptions?.[0].text ?? listed(listOf(control) ?? [control.value]);
    return `${labelOf(control)}: ${choice || "none"}`;
  });
}

/** Show, and send, only the fields of a form that suit a family. */
export function showForFamily(form, family) {
  for (const field of findAll("[data-families]", form)) {
    find("[name]", field).disabled = field.hidden = !field.dataset.families.split(" ").includes(family);
  }
}

/** Let a form never leave the page, and let Enter in one of its fields settle that field and submit nothing. */
export function keepOnPage(form) {
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing || !event.target.matches("input:not([type=file])")) return;
    event.preventDefault();
    event.target.blur();
    event.target.focus();
  });
}
