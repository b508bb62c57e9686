// The model on show, which the address names: its report, and the λ at which it is used.

import { get, getText } from "./api.js";
import { element, fill, find, findAll, offer } from "./dom.js";
import { Task } from "./task.js";
import { figure, modelTitle, moment } from "./text.js";

const section = find("#model");
const task = new Task(find("#opening"));
const listeners = [];

/** The model's facts, or null. `lambda` is its own, and `otherLambda` the one that the report has been moved to, if any. */
export let shown = null;

/** Call `listener(before)` whenever the model on show or its λ changes. */
export const onModelChange = (listener) => listeners.push(listener);

export const linkTo = (modelId) => `#${new URLSearchParams({ model: modelId })}`;

/** The id or name in the address, as in #model=ID. */
export const linkedModel = () => new URLSearchParams(location.hash.slice(1)).get("model");

/** The option that asks for the λ in use. */
export const lambdaFields = () => (shown.otherLambda === null ? [] : [["lambda", String(shown.otherLambda)]]);

/** Show a model, under an address of its own, and go to it. */
export function openModel(modelId) {
  if (linkedModel() !== modelId) history.pushState(null, "", linkTo(modelId));
  openLinkedModel();
}

/** Show the model that the address names, or none. */
export function openLinkedModel() {
  const reference = linkedModel();
  task.stop();
  if (reference && reference === shown?.id) return reveal();
  change(null);
  if (!reference) return;
  task.run("Drawing the report…", (signal) => load(reference, signal));
  task.reveal();
}

export function closeModel() {
  history.replaceState(null, "", location.pathname);
  openLinkedModel();
}

/** Take note of a name that the model on show has been given. */
export const renameModel = ({ name, version }) => change({ ...shown, name, version });

async function load(reference, signal) {
  const model = await get(`models/${encodeURIComponent(reference)}?path=false`, signal);
  // It is fetched rather than linked to, because a link cannot carry the key.
  const report = await getText(`models/${model.model_id}/report`, signal);
  offer(find("#save-report"), report, "text/html");
  change(factsOf(model));
  // Always a new frame: Chromium may leave blank one that has been hidden. Firefox would keep scrollbars once it fits.
  const sandbox = "allow-scripts allow-downloads";
  section.append(element("iframe", { title: "The model's report", sandbox, scrolling: "no", srcdoc: report }));
  reveal();
}

function factsOf({ model_id: id, name, version, family, lambda, inputs, provenance, residual_quantiles: residuals }) {
  const { target, named } = inputs;
  const origin = { file_name: provenance?.file_name, fitted: provenance?.created_at };
  const hasIntervals = residuals.length > 1;
  return { id, name, version, family, target, named, lambda, otherLambda: null, hasIntervals, ...origin };
}

function reveal() {
  section.focus({ preventScroll: true });
  section.scrollIntoView();
}

function change(model) {
  const before = shown;
  shown = model;
  for (const part of findAll(".with-model")) part.hidden = model === null;
  if (model === null) find("iframe")?.remove();
  else for (const place of findAll(".in-use")) describe(place);
  for (const listener of listeners) listener(before);
}

/** Name the model and the λ that a step uses. */
function describe(place) {
  const { lambda, otherLambda, fitted } = shown;
  const own = `its own λ = ${figure(lambda, 3)}`;
  const at = otherLambda === null ? own : `λ = ${figure(otherLambda, 3)}, which you chose in the report, and not at ${own}`;
  find("strong", place).textContent = modelTitle(shown);
  find("span", place).textContent = `${fitted ? ` (fitted ${moment(fitted)})` : ""} at ${at}.`;
  find("button", place).hidden = otherLambda === null;
  place.classList.toggle("caution", otherLambda !== null);
}

for (const place of findAll(".in-use")) {
  find("button", fill(place, "in-use")).addEventListener("click", () => {
    change({ ...shown, otherLambda: null });
    place.focus(); // the button is gone
  });
}

addEventListener("message", ({ source, data }) => {
  const frame = find("iframe");
  if (source !== frame?.contentWindow) return;
  if (data.height > 0) frame.style.height = `${data.height + 2}px`;
  if (data.type === "lambdachange") change({ ...shown, otherLambda: data.own ? null : data.lambda });
});
addEventListener("hashchange", openLinkedModel);
