// Starts the upload page.

import "./examples.js";
import "./predict.js";
import "./sql.js";
import { step } from "./fit.js";
import { resumeJobs } from "./jobs.js";
import { listModels } from "./library.js";
import { linkedModel, openLinkedModel } from "./model.js";

// Left to itself, a browser leaves the page to show a file that is dropped beside its target.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
listModels(); // this also asks for the key, if one is needed, before any file is sent in vain
openLinkedModel();
resumeJobs(() => !step.file && !linkedModel());
