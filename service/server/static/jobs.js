// Fits in the background. Each has a line of its own, and is remembered by the browser until it ends.

import { get, post, Problem, remove } from "./api.js";
import { element, find, findAll } from "./dom.js";
import { listModels } from "./library.js";
import { linkTo, openModel } from "./model.js";
import { pause, Task } from "./task.js";

const LONGEST_PAUSE_MS = 1000;
const PASSING_FAULTS = [0, 429, 502, 503, 504]; // a job outlives a restart of the service
const REMEMBERED = `job:${location.pathname}:`; // several services may share an origin

const lines = find("#jobs");

/** Fit `subject` from a file, and resolve once that is over. `isAwaited(modelId)` says whether to open the model. */
export function startJob(subject, file, fields, isAwaited) {
  clearEndedJobs();
  const task = newLine();
  return new Promise((resolve) => {
    const work = async (signal) => {
      signal.addEventListener("abort", resolve);
      // The upload is never aborted: all of it may have arrived, and only the answer gives the id of the job to cancel.
      const { job_id: id } = await post("jobs", file, fields);
      await follow({ id, subject, task, isAwaited, refused: signal.aborted }, signal);
    };
    task.run(`Sending ${file.name}…`, work).then(resolve);
    task.reveal();
  });
}

/** Follow the jobs that this browser started, and did not see to their end. */
export function resumeJobs(isAwaited) {
  const remembered = (stored(Object.entries) ?? []).filter(([key]) => key.startsWith(REMEMBERED));
  for (const [key, subject] of remembered) {
    const [id, task] = [key.slice(REMEMBERED.length), newLine()];
    task.run(`Looking for the fit of ${subject}…`, (signal) => follow({ id, subject, task, isAwaited }, signal));
  }
}

export function clearEndedJobs() {
  for (const line of findAll(".task:has(.busy[hidden])", lines)) line.remove();
}

/** Use the browser's storage, unless its settings forbid that. */
function stored(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

const newLine = () => new Task(lines.appendChild(element("div", { className: "task" })));

/** See a job to its end. Aborting `signal` cancels it. */
async function follow(fit, signal) {
  stored((storage) => storage.setItem(REMEMBERED + fit.id, fit.subject));
  try {
    const job = await poll(fit, signal);
    if (signal.aborted) await cancel(fit);
    else if (job.status === "succeeded") announce(fit, job.model_id, fit.isAwaited(job.model_id));
    else throw new Problem(job.error ?? { detail: `The fit of ${fit.subject} was cancelled elsewhere.` });
  } finally {
    stored((storage) => storage.removeItem(REMEMBERED + fit.id));
  }
}

/** Show how a job stands until it ends or `signal` is aborted, and return it as it then is. */
async function poll({ id, subject, task }, signal) {
  for (let wait = 50; ; wait = Math.min(1.3 * wait, LONGEST_PAUSE_MS)) {
    await pause(wait, signal);
    if (signal.aborted) return null;
    try {
      const job = await get(`jobs/${id}`, signal);
      const { status, progress } = job;
      if (status === "queued") task.progress(`The fit of ${subject} is waiting for its turn…`);
      else if (status === "running") task.progress(`Fitting ${subject}, ${Math.floor(100 * progress)}%`, progress);
      else return job;
    } catch (problem) {
      if (!signal.aborted && !PASSING_FAULTS.includes(problem.status)) throw problem;
      task.progress(`${problem.message} Trying again…`);
    }
  }
}

/** A job may have succeeded meanwhile. Its model goes only if the user had `refused` it before the job began. */
async function cancel(fit) {
  try {
    const { model_id: modelId } = await (await remove(`jobs/${fit.id}`)).json();
    if (modelId && !fit.refused) return announce(fit, modelId, false);
    if (modelId) await remove(`models/${modelId}`);
    fit.task.conclude(`The fit of ${fit.subject} was cancelled, and no model was stored.`);
  } catch (problem) {
    fit.task.fail(`The fit could not be cancelled, and may yet store a model. ${problem.message}`);
  }
}

/** Open a new model if it is `awaited`. A user who has moved on gets a link, and is not interrupted. */
function announce({ subject, task }, modelId, awaited) {
  listModels();
  if (awaited) openModel(modelId);
  else task.conclude(`The fit of ${subject} has finished. `, element("a", { href: linkTo(modelId) }, "Open its model"));
}
