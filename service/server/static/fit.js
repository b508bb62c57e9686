// From a file to a model: show what was read, fit it, and say when the model on show is of something else.

import { post } from "./api.js";
import { columnFields, forgetColumns, showColumns } from "./columns.js";
import { choicesIn, fieldsOf } from "./controls.js";
import { curl } from "./curl.js";
import { find, findAll } from "./dom.js";
import { clearEndedJobs, startJob } from "./jobs.js";
import { linkedModel, onModelChange, openModel, shown } from "./model.js";
import { showPreview } from "./preview.js";
import { offerRoles } from "./roles.js";
import { Step } from "./step.js";
import { joined, modelTitle } from "./text.js";

export const step = new Step(find("#fit"), {
  onFile(again) {
    filesTaken += 1;
    step.find("#examples").hidden = true;
    if (!again) {
      step.form.reset();
      forgetColumns();
      for (const section of findAll("details", step.form)) section.open = false;
      setRead(false);
    }
    clearEndedJobs();
    read();
  },
  onReading: read,
});

const running = new Set(); // requests
const requests = new Map(); // by the id of their model
let filesTaken = 0;
let ready = false; // whether the page shows the file as a fit would read it

const fields = () => [...fieldsOf(step.form), ...columnFields()];

/** What the form asks for, as text that is the same only for the same file and options. */
const request = () => JSON.stringify([filesTaken, fields()]);

function read() {
  ready = false;
  update();
  step.task.run("Reading the file…", async (signal) => {
    try {
      const preview = await post("columns", step.file, step.readingFields, signal);
      ready = true;
      setRead(true);
      offerRoles(preview);
      showColumns(preview);
      showPreview(preview);
    } catch (problem) {
      if (!signal.aborted) setRead(false);
      throw problem;
    } finally {
      update();
    }
  });
}

function setRead(isRead) {
  for (const part of findAll(".once-read", step.form)) part.hidden = !isRead;
}

function update() {
  const asked = request();
  step.form.classList.toggle("unread", !ready);
  step.find(".primary").ariaDisabled = !ready || running.has(asked);
  step.find("#more .set").textContent = joined(...choicesIn(step.find("#more")));
  step.showCommand(ready && step.form.checkValidity() ? curl("fit", step.file, fields()) : "");
  for (const notice of findAll(".stale")) notice.hidden = !step.file || requests.get(shown?.id) === asked;
}

/** Fit what the form asks for, unless that is being fitted or is on show. */
async function fit() {
  const asked = request();
  if (!ready || running.has(asked)) return;
  if (requests.get(linkedModel()) === asked) return openModel(linkedModel());
  const subject = modelTitle({ target: step.find("[name=target]").value || null, file_name: step.file.name });
  running.add(asked);
  update();
  await startJob(subject, step.file, fields(), (modelId) => {
    requests.set(modelId, asked);
    return asked === request();
  });
  running.delete(asked);
  update();
}

onModelChange(update);
step.form.addEventListener("change", update);
step.form.addEventListener("submit", fit);
