// The stored models, newest first: to open, name and delete.

import { get, put, remove } from "./api.js";
import { agrees, askForName } from "./dialog.js";
import { button, element, find, findAll } from "./dom.js";
import { closeModel, linkTo, onModelChange, openModel, renameModel, shown } from "./model.js";
import { Task } from "./task.js";
import { counted, figure, joined, modelTitle, moment, quoted, whole } from "./text.js";

const PAGE = 10;

const section = find("#library");
const older = find("#older");
const listing = new Task(find("#listing"));
const changing = new Task(find("#changing"));
let wanted = PAGE;

/** List the models as they now are. */
export const listModels = () => listing.run(null, list);

async function list(signal) {
  const models = [];
  let cursor = null;
  do {
    const page = await get(`models?${new URLSearchParams({ limit: PAGE, ...(cursor && { cursor }) })}`, signal);
    models.push(...page.models);
    cursor = page.next_cursor;
  } while (cursor && models.length < wanted);
  find("ul", section).replaceChildren(...models.map(item));
  find(".set", section).textContent = cursor ? `the newest ${whole(models.length)}` : whole(models.length);
  older.hidden = !cursor;
  section.hidden = !models.length;
  markShown();
}

function item(model) {
  const { model_id: id, name, current } = model;
  const title = modelTitle(model);
  const action = (label, act) => button(label, () => act(model), { ariaLabel: `${label}: ${title}` });
  const link = element("a", { href: linkTo(id) }, title);
  link.addEventListener("click", () => link.hash === location.hash && openModel(id)); // the address will not change
  return element(
    "li",
    { className: "row" },
    element("div", {}, link, element("p", { className: "note" }, facts(model))),
    ...(name ? (current ? [] : [action("Make current", makeCurrent)]) : [action("Name", giveName)]),
    action("Delete", discard),
  );
}

function facts({ created_at: time, family, n_samples: rows, n_nonzero: kept, cv_r2: score, current }) {
  const measure = family === "gaussian" ? "R²" : "share of deviance explained";
  return joined(
    current && "current version",
    moment(time),
    counted(rows, "row"),
    counted(kept, "coefficient"),
    score !== null && `cross-validated ${measure} ${figure(score, 3)}`,
  );
}

function markShown() {
  for (const link of findAll("li a", section)) link.ariaCurrent = link.hash === linkTo(shown?.id);
}

/** Change the stored models, and list them again. */
async function change(work) {
  await changing.run(null, work);
  await listModels();
  find("summary", section).focus({ preventScroll: true }); // the button that had the focus is gone
}

const agreesToSwitch = (name, question) =>
  agrees(question, `Every program that predicts from ${quoted(name)} will then get this model.`, "Make it current");

async function giveName(model) {
  const question = `Name the model ${quoted(modelTitle(model))}`;
  const name = await askForName(question, "Programs can then ask for it by name. A model is named only once.");
  if (name === null) return;
  await change(async () => {
    const taken = (await get(`models?${new URLSearchParams({ name, limit: 1 })}`)).models.length > 0;
    if (taken && !(await agreesToSwitch(name, `${quoted(name)} is in use. Make this its next version?`))) return;
    const named = await (await put(`names/${name}`, { model_id: model.model_id })).json();
    if (model.model_id === shown?.id) renameModel(named);
  });
}

async function makeCurrent({ name, version }) {
  if (!(await agreesToSwitch(name, `Make version ${version} of ${quoted(name)} current?`))) return;
  await change(() => put(`names/${name}`, { version }));
}

async function discard(model) {
  const callers = model.current ? ` Programs that predict from ${quoted(model.name)} will stop working.` : "";
  const question = `Delete the model ${quoted(modelTitle(model))}?`;
  const consequence = `It is from ${moment(model.created_at)}, and cannot be restored.${callers}`;
  if (!(await agrees(question, consequence, "Delete it"))) return;
  await change(async () => {
    await remove(`models/${model.model_id}`);
    if (model.model_id === shown?.id) closeModel();
  });
}

onModelChange((before) => {
  if (shown && !before) section.open = false;
  markShown();
});
older.addEventListener("click", () => {
  wanted += PAGE;
  listModels();
});
