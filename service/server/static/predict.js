// From new rows to predictions, by the model on show.

import { post, postForCsv } from "./api.js";
import { fieldsOf, showForFamily } from "./controls.js";
import { curl } from "./curl.js";
import { element, find, offer, say, showRows } from "./dom.js";
import { step as fitting } from "./fit.js";
import { keptNames, offerKept } from "./kept.js";
import { showWarnings } from "./messages.js";
import { lambdaFields, onModelChange, shown } from "./model.js";
import { Step } from "./step.js";
import { cell, counted } from "./text.js";

const ROWS_SHOWN = 5;
const KEPT_SHOWN = 3;

const step = new Step(find("#predict"), { onFile: read, onReading: read });
const results = find("#predictions");
const download = element("a", { download: "predictions.csv" });
let columnsOffered = false;
let subject = null; // what the last model predicted

/** The request, with these of the file's own columns. */
function fields(kept) {
  const keep = kept.length ? [["keep", JSON.stringify(kept)]] : [];
  return [["model_id", shown.id], ...lambdaFields(), ...fieldsOf(step.form), ...keep];
}

function read() {
  columnsOffered = false;
  offerKept(null);
  predict();
}

/** Predict again. If that is because the model changed, the user is looking `elsewhere`. */
function predict({ elsewhere = false } = {}) {
  results.hidden = true;
  step.task.stop();
  if (!step.file || !shown) return;
  const work = async (signal) => {
    if (!columnsOffered) offerKept(await previewOfFile(signal), shown.named);
    columnsOffered = true;
    showCommand();
    show(await post("predict", step.file, fields(keptNames().slice(0, KEPT_SHOWN)), signal));
    if (!elsewhere) results.scrollIntoView({ block: "nearest" });
  };
  step.task.run("Predicting…", work, { elsewhere });
}

/** Null if only the model can settle how the file is read, as when it must find its columns among several sheets. */
async function previewOfFile(signal) {
  try {
    return await post("columns", step.file, step.readingFields, signal);
  } catch (problem) {
    if (problem.status !== 422) throw problem;
    return null;
  }
}

function showCommand() {
  step.showCommand(curl("predict", step.file, fields(keptNames()), "-H 'Accept: text/csv' -o predictions.csv"));
}

/** The first rows, and the warnings, which only the JSON answer has in words. */
function show({ kept = {}, predictions, labels, lower, upper, survival, warnings }) {
  const times = survival ? JSON.parse(new Map(fieldsOf(step.form)).get("times")) : [];
  const columns = [
    ...Object.entries(kept),
    ...Object.entries({ prediction: predictions, label: labels, lower, upper }).filter(([, values]) => values),
    ...times.map((time, at) => [`survival at ${time}`, survival.map((row) => row[at])]),
  ];
  showRows(
    find("table", results),
    columns.map(([name, values]) => ({ name, cells: values.slice(0, ROWS_SHOWN).map((value) => cell(value)) })),
  );
  showWarnings(find(".notices", results), warnings, step.form);
  find("[role=status]", results).textContent = `${counted(predictions.length, "prediction")}, in the file's order`;
  results.hidden = false;
}

async function save(signal) {
  const kept = keptNames();
  offer(download, numbered(await postForCsv("predict", step.file, fields(kept), signal), kept), "text/csv");
  download.click();
}

/** A CSV with its rows numbered, under a name that is not `taken`. A line break within quotes ends no row. */
function numbered(csv, taken) {
  let [name, row] = ["row", 0];
  while (taken.includes(name)) name += "_";
  return `${name},${csv.replace(/"[^"]*"|\n(?!$)/g, (part) => (part === "\n" ? `\n${++row},` : part))}`;
}

/** New rows stay for a refit, but not for a model of something else. */
function followModel() {
  if (shown) {
    const before = subject;
    subject = JSON.stringify([shown.target, shown.family]);
    if (subject !== before) {
      step.clear();
      offerKept(null);
    }
    offerOptions();
    find("#same-rows").hidden = !fitting.file;
  }
  predict({ elsewhere: true });
}

/** Offer the options that the model has at the λ in use, and say why it lacks any other of its family's. */
function offerOptions() {
  showForFamily(step.form, shown.family);
  const moved = shown.otherLambda !== null && "It exists only at the model's own λ.";
  const obstacles = { times: moved, interval: shown.hasIntervals ? moved : "It needs a cross-validated λ." };
  for (const [option, obstacle] of Object.entries(obstacles)) {
    const control = step.find(`[name=${option}]`);
    say(find(".note", control.closest("label")), obstacle);
    control.disabled ||= Boolean(obstacle);
  }
}

function takeFittedFile() {
  step.take(fitting.file, fitting);
  step.find("[type=file]").focus(); // the button that had the focus is gone
}

onModelChange(followModel);
step.find(":scope > .fields").addEventListener("change", () => predict());
find("#kept").addEventListener("change", ({ target }) => target.type !== "search" && predict({ elsewhere: true }));
find("#same-rows button").addEventListener("click", takeFittedFile);
find(".primary", results).addEventListener("click", () => step.task.run("Writing the file…", save));
find("#to-predict").addEventListener("click", () => {
  step.find("[type=file]").focus({ preventScroll: true });
  step.form.scrollIntoView();
});
