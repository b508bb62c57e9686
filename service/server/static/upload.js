// Starts the upload page.

import { get } from "./api.js";
import { step } from "./fit.js";
import { showModel } from "./model.js";

/** Show the model that the address names, as in #model=ID, and say whether it names one. */
function openLinkedModel() {
  const modelId = new URLSearchParams(location.hash.slice(1)).get("model");
  if (modelId) step.run("Drawing the report…", (signal) => showModel(modelId, signal));
  return Boolean(modelId);
}

addEventListener("hashchange", openLinkedModel);
// Left to itself, a browser leaves the page to show a file that is dropped beside its target.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
// A small request asks for the key, if one is needed, before any file is sent in vain.
if (!openLinkedModel()) get("models?limit=1").catch(console.warn);
