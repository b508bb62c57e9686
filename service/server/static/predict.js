// From new rows to predictions.

import { post, postForCsv } from "./api.js";
import { curl } from "./curl.js";
import { counted, element, find, offer, showForFamily } from "./dom.js";
import { Step } from "./step.js";

const ROWS_SHOWN = 5;

const step = new Step(find("#predict"), { onFile: predict, onReading: predict });
const results = find("#predictions");
const download = element("a", { download: "predictions.csv" });
let modelId = null;

/** Predict from this model from now on; null puts the form away. */
export function predictFrom(id, family) {
  modelId = id;
  showForFamily(step.form, family);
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
  find("button", results).onclick = () => step.run("Writing the file…", (signal) => save(fields, signal));
}

async function save(fields, signal) {
  offer(download, await postForCsv("predict", step.file, fields, signal), "text/csv");
  download.click();
}

/** The first rows, and the warnings, which only the JSON answer has in words. */
function show({ predictions, labels, lower, upper, survival, warnings }) {
  const times = survival ? JSON.parse(new Map(step.fields()).get("times")) : [];
  const columns = [
    ...Object.entries({ prediction: predictions, label: labels, lower, upper }).filter(([, values]) => values),
    ...times.map((time, at) => [`survival at ${time}`, survival.slice(0, ROWS_SHOWN).map((row) => row[at])]),
  ];
  const header = columns.map(([name]) => name);
  const rows = predictions.slice(0, ROWS_SHOWN).map((_, row) => columns.map(([, values]) => values[row]));

  const line = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, { className: "figure" }, cell)));
  const figure = (value) => value.toLocaleString("en-US", { maximumSignificantDigits: 6 });
  const first = rows.map((row, index) => line("td", [index + 1, ...row].map(figure)));
  find("thead", results).replaceChildren(line("th", ["row", ...header]));
  find("tbody", results).replaceChildren(...first);
  find("ul", results).replaceChildren(...warnings.map(({ message }) => element("li", {}, message)));
  find("[role=status]", results).textContent = `${counted(predictions.length, "prediction")}, in the order of the file's rows`;
  results.hidden = false;
}

step.find(":scope > .fields").addEventListener("change", predict);
