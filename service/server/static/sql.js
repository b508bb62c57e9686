// The model on show as one SQL query.

import { getText } from "./api.js";
import { fieldsOf, keepOnPage } from "./controls.js";
import { find, offer } from "./dom.js";
import { lambdaFields, onModelChange, shown } from "./model.js";
import { Task } from "./task.js";

const form = find("#sql");
const section = find("details", form);
const result = find("#query");
const task = new Task(find(".task", form));

/** Write the query, if its section is open. */
function write(options) {
  result.hidden = true;
  task.stop();
  if (!section.open || !shown) return;
  const path = `models/${shown.id}/sql?${new URLSearchParams([...fieldsOf(form), ...lambdaFields()])}`;
  const work = async (signal) => {
    const query = await getText(path, signal);
    find("pre", result).textContent = query;
    offer(find("a", result), query, "text/plain");
    result.hidden = false;
  };
  task.run("Writing the query…", work, options);
}

onModelChange(() => write({ elsewhere: true }));
section.addEventListener("toggle", () => write());
form.addEventListener("change", () => write());
keepOnPage(form);
find("#to-sql").addEventListener("click", () => {
  section.open = true;
  find("select", form).focus({ preventScroll: true });
  form.scrollIntoView();
});
