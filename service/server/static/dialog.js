// Asking before a model is named or deleted.

import { find } from "./dom.js";

const dialog = find("dialog");
const name = find("input", dialog);

/** Whether the user agrees to `action`. */
export const agrees = (question, consequence, action) => ask(question, consequence, action, false);

/** The name that the user gives, or null. */
export const askForName = async (question, consequence) =>
  (await ask(question, consequence, "Name it", true)) ? name.value : null;

function ask(question, consequence, action, forName) {
  find("h2", dialog).textContent = question;
  find("p", dialog).textContent = consequence;
  find(".primary", dialog).textContent = action;
  name.disabled = name.closest("label").hidden = !forName;
  dialog.returnValue = name.value = "";
  dialog.showModal();
  (forName ? name : find("[type=button]", dialog)).focus();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

find("[type=button]", dialog).addEventListener("click", () => dialog.close());
