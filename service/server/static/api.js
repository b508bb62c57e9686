// Calling the service, with a key once it has asked for one. Paths are relative, to work behind a proxy's prefix.

import { find, say } from "./dom.js";

const keyForm = find("#key");
let key = null;
let asking = null;

/** An RFC 9457 problem, whose message is the service's own. Status 0 means that no answer came. */
export class Problem extends Error {
  constructor({ status, detail }) {
    super(detail);
    this.status = status;
  }
}

export const hasKey = () => key !== null;

/** The successful response to a request. After a 401 it waits for a key, and tries again. */
async function call(path, options = {}) {
  for (;;) {
    const sent = key;
    const credentials = hasKey() ? { Authorization: `Bearer ${key}` } : {};
    const response = await send(path, { ...options, headers: { ...options.headers, ...credentials } });
    if (response.ok) return response;
    const problem = await problemOf(response);
    if (response.status !== 401) throw problem;
    if (key === sent) await askForKey(hasKey() ? problem.message : "");
  }
}

export const get = async (path, signal) => (await call(path, { signal })).json();

export const getText = async (path, signal) => (await call(path, { signal })).text();

export const put = (path, content) =>
  call(path, { method: "PUT", body: JSON.stringify(content), headers: { "Content-Type": "application/json" } });

export const remove = (path) => call(path, { method: "DELETE" });

export const post = async (...request) => (await upload("application/json", ...request)).json();

export const postForCsv = async (...request) => (await upload("text/csv", ...request)).text();

function upload(accepted, path, file, fields, signal) {
  const body = new FormData();
  // A form rewrites the line breaks of text, but not those of a blob.
  for (const [name, value] of fields) body.append(name, /[\r\n]/.test(value) ? new Blob([value]) : value);
  body.append("file", file);
  return call(path, { method: "POST", body, signal, headers: { Accept: accepted } });
}

async function send(path, options) {
  try {
    return await fetch(path, options);
  } catch {
    const file = options.body instanceof FormData ? " If the file has changed since you chose it, choose it again." : "";
    throw new Problem({ status: 0, detail: `The service did not answer.${file}` });
  }
}

async function problemOf(response) {
  const { status, headers } = response;
  const ours = headers.get("Content-Type") === "application/problem+json"; // a proxy has errors of its own
  return new Problem(ours ? await response.json() : { status, detail: `The request failed with status ${status}.` });
}

function askForKey(reason) {
  asking ??= new Promise((resolve) => {
    const input = find("input", keyForm);
    say(find("[role=alert]", keyForm), reason);
    keyForm.hidden = false;
    input.focus();
    keyForm.onsubmit = (event) => {
      event.preventDefault();
      key = input.value.trim();
      keyForm.reset();
      keyForm.hidden = true;
      asking = null;
      resolve();
    };
  });
  return asking;
}
