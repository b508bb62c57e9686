// From new rows to predictions.

import { post } from "./api.js";
import { curl } from "./curl.js";
import { counted, element, find, offer } from "./dom.js";
import { Step } from "./step.js";

const ROWS_SHOWN = 5;

const step = new Step(find("#predict"), { onFile: predict, onReading: predict });
const results = find("#predictions");
let modelId = null;

/** Predict from this model from now on; null puts the form away. */
export function predictFrom(id) {
  modelId = id;
  step.form.hidden = id === null;
  predict();
}

function predict() {
  results.hidden = true;
  step.cancel();
  if (!step.file || modelId === null) return;
  const fields = [["model_id", modelId], ...step.fields()];
  step.showCommand(curl("predict", step.file, fields, "-H 'Accept: text/csv' -o predictions.csv"));
  step.run("Predicting…", async (signal) => show(await post("predict", step.file, fields, signal)));
}

/** The answer is asked for as JSON, which has the warnings in words. The CSV has the columns of the service's own. */
function show({ predictions, lower, upper, warnings }) {
  const columns = lower ? { prediction: predictions, lower, upper } : { prediction: predictions };
  const header = Object.keys(columns);
  const rows = predictions.map((_, row) => header.map((name) => columns[name][row]));
  offer(find("a", results), `${[header, ...rows].join("\n")}\n`, "text/csv");

  const line = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, { className: "figure" }, cell)));
  const figure = (value) => value.toLocaleString("en-US", { maximumSignificantDigits: 6 });
  const first = rows.slice(0, ROWS_SHOWN).map((row, index) => line("td", [index + 1, ...row].map(figure)));
  find("thead", results).replaceChildren(line("th", ["row", ...header]));
  find("tbody", results).replaceChildren(...first);
  find("ul", results).replaceChildren(...warnings.map(({ message }) => element("li", {}, message)));
  find("[role=status]", results).textContent = `${counted(rows.length, "prediction")}, in the order of the file's rows`;
  results.hidden = false;
}

step.find("[name=interval]").addEventListener("change", predict);
