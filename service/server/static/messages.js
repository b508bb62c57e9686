// The service's messages, which name options as the API does, in the words of the page's own controls.

import { labelOf } from "./controls.js";
import { button, element, find } from "./dom.js";
import { quoted } from "./text.js";

/** Options that a list of columns sets, and that list's word for each. */
export const USES = { categorical: "As categories", numeric: "As numbers", exclude: "Leave out" };

const VALUE = String.raw`'[.,]'|\[\]|[dmy]{3}\b`;
const MENTION = new RegExp(
  [
    String.raw`(?<!\w)(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")`, // the user's own text, which stays as it is
    String.raw`\bname (?<whom>[a-z ]+?) in (?=\`(?:${Object.keys(USES).join("|")})\`)`,
    String.raw`\`(?<ticked>\w+)\`(?: to (?<values>(?:${VALUE})(?: or (?:${VALUE}))*))?`,
    String.raw`\b(?<set>set )?(?<assigned>\w+)=(?<value>\w+)`,
    String.raw`(?<bare>^\w+(?=[:[]| (?:is|needs|must|cannot)\b)|(?<=combined with )\w+|\b[a-z]+_\w+)(?:\[\d+\])?`,
  ].join("|"),
  "g",
);

/** The page's word for one value of a control. */
function choiceOf(control, value) {
  const option = [...(control.options ?? [])].find((option) => [option.value, option.dataset.means].includes(value));
  return quoted(option?.text ?? value.replace("[]", "none"));
}

/** A control goes by its label, and a list of columns by the title of its section. */
const titleOf = (place) => quoted(labelOf(place.name ? place : place.closest("details")));

/** A button that opens an option's section, and goes to its control or to its list of columns. */
function jumpTo(place) {
  const section = place.closest("details");
  return button(`Go to ${titleOf(place)}`, () => {
    if (section) section.open = true;
    (place.name ? place : find("select, input", place))?.focus();
  });
}

/** A message's `text` in the words of `form`, and the `places` there that it names. */
export function reword(message, form) {
  const places = new Set();
  const placeOf = (name) => form && find(`[name="${name}"], [data-options~="${name}"]`, form);
  const text = message.replace(MENTION, (written, ...match) => {
    const { whom, ticked, values, set, assigned, value, bare } = match.at(-1);
    if (whom) return placeOf("exclude") ? `set ${whom} to ` : written;
    const name = ticked ?? assigned ?? bare;
    const place = name && placeOf(name);
    if (!place) return written;
    places.add(place);
    if (name in USES) return quoted(USES[name]);
    const choices = (values ?? value)?.split(" or ").map((one) => choiceOf(place, one.replaceAll("'", "")));
    if (!choices || place.type === "checkbox") return `${set ?? ""}${titleOf(place)}`;
    // "set header=false" asks for a choice, and "only for family=gaussian" speaks of one.
    return `${values || set ? `${set ?? ""}${titleOf(place)} to ` : ""}${choices.join(" or ")}`;
  });
  return { text: text.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1)), places: [...places] };
}

/** A message as elements: its text, and a button for each control that it names. */
export function explain(message, form) {
  const { text, places } = reword(message, form);
  return [element("p", {}, text), ...places.filter((place) => !place.closest("[hidden]")).map(jumpTo)];
}

/** Fill a list with the warnings of an answer. */
export function showWarnings(list, warnings, form) {
  list.replaceChildren(...warnings.map(({ message }) => element("li", { className: "message" }, ...explain(message, form))));
  list.hidden = !warnings.length;
}
