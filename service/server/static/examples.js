// The bundled tables, for someone with no file at hand.

import { getText } from "./api.js";
import { findAll } from "./dom.js";
import { step } from "./fit.js";
import { expectTarget } from "./roles.js";

async function take({ example, target }, signal) {
  step.take(new File([await getText(`static/pages/${example}`, signal)], example));
  expectTarget(target);
  step.find("#examples").hidden = false; // only the user's own file puts them away
}

for (const choice of findAll("[data-example]")) {
  choice.addEventListener("click", () => step.task.run("Fetching the example…", (signal) => take(choice.dataset, signal)));
}
