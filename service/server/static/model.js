// Showing a model's report. It is fetched rather than linked to, because a link cannot carry the key.

import { call } from "./api.js";
import { element, find, offer } from "./dom.js";
import { predictFrom } from "./predict.js";

const section = find("#model");

export async function showModel(modelId, signal) {
  const report = await (await call(`models/${encodeURIComponent(modelId)}/report`, { signal })).text();
  offer(find("#save-report"), report, "text/html");
  history.replaceState(null, "", `#model=${encodeURIComponent(modelId)}`);
  predictFrom(modelId, report.match(/<body data-family="(\w+)"/)[1]);
  section.hidden = false;
  // Always a new frame: Chromium may leave blank one that has been hidden.
  find("iframe")?.remove();
  section.append(element("iframe", { title: "The model's report", sandbox: "allow-scripts allow-downloads", srcdoc: report }));
  section.focus({ preventScroll: true });
  section.scrollIntoView();
}

export function hideModel() {
  section.hidden = true;
  history.replaceState(null, "", location.pathname);
  predictFrom(null);
}

addEventListener("message", ({ source, data }) => {
  const frame = find("iframe");
  if (source === frame?.contentWindow && data.height > 0) frame.style.height = `${data.height + 2}px`;
});
find("#to-predict").addEventListener("click", () => find("#predict [type=file]").focus());
