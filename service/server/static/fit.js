// From a file to a model: preview its columns, start a job, and follow it.

import { call, get, post, Problem } from "./api.js";
import { columnFields, forgetColumns, showColumns } from "./columns.js";
import { curl } from "./curl.js";
import { counted, find } from "./dom.js";
import { hideModel, showModel } from "./model.js";
import { Step } from "./step.js";

const LONGEST_PAUSE_MS = 1000;
const PASSING_FAULTS = [0, 429, 502, 503, 504]; // a job outlives a restart of the service

export const step = new Step(find("#fit"), {
  onFile(again) {
    if (!again) forgetColumns();
    hideModel();
    offerFit(false);
    preview();
  },
  onReading: preview,
});

const fields = () => [...step.fields(), ...columnFields()];

function offerFit(ready) {
  for (const part of ["#question", "#columns", ".actions"]) step.find(part).hidden = !ready;
  updateCommand();
}

function updateCommand() {
  const complete = !step.find(".actions").hidden && step.form.checkValidity();
  step.showCommand(complete ? curl("fit", step.file, fields()) : "");
}

function preview() {
  step.run("Reading the file…", async (signal) => {
    const found = await post("columns", step.file, step.fields(step.find(".reading")), signal);
    const shape = `${counted(found.n_rows, "row")} and ${counted(found.columns.length, "column")}`;
    step.find(".drop .note").textContent = `${shape}. Drop or choose another file to replace it.`;
    showColumns(found);
    offerFit(true);
  });
}

async function fit(signal) {
  hideModel();
  const job = await post("jobs", step.file, fields(), signal);
  const modelId = await follow(job, signal);
  step.progress("Drawing the report…");
  await showModel(modelId, signal);
}

/** The id of the job's model. Aborting `signal` cancels the job. */
async function follow(job, signal) {
  const path = `jobs/${job.job_id}`;
  const cancel = () => call(path, { method: "DELETE" }).catch(console.warn);
  signal.addEventListener("abort", cancel);
  try {
    for (let pause = 50; ["queued", "running"].includes(job.status); pause = Math.min(1.3 * pause, LONGEST_PAUSE_MS)) {
      await new Promise((resolve) => setTimeout(resolve, pause));
      job = (await poll(path, signal)) ?? job;
    }
  } finally {
    signal.removeEventListener("abort", cancel);
  }
  if (job.status !== "succeeded") throw new Problem(job.error ?? { detail: "The job was cancelled." });
  return job.model_id;
}

/** Show how the job stands and return it, or null if the service is away. */
async function poll(path, signal) {
  try {
    const job = await get(path, signal);
    if (job.status === "queued") step.progress("Waiting for its turn…");
    else step.progress(`Fitting, ${Math.floor(100 * job.progress)}%`, job.progress);
    return job;
  } catch (problem) {
    if (signal.aborted || !PASSING_FAULTS.includes(problem.status)) throw problem;
    step.progress(`${problem.message} Trying again…`);
    return null;
  }
}

step.form.addEventListener("change", updateCommand);
step.form.addEventListener("submit", () => step.run("Sending the file…", fit));
