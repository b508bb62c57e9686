// Drives the service at a URL, with a key, through the types generated into lasso.d.ts.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import createClient from "openapi-fetch";
import type { components, paths } from "./lasso.js";

const [baseUrl, key] = process.argv.slice(2);
const client = createClient<paths>({ baseUrl, headers: { Authorization: `Bearer ${key}` } });

function answer<Data>({ data, error }: { data?: Data; error?: components["schemas"]["Problem"] }): Data {
  assert(data, error?.detail);
  return data;
}

function assertNear(actual: number | undefined, expected: number): void {
  assert(actual !== undefined && Math.abs(actual - expected) < 1e-8, `${actual} is not ${expected}`);
}

// A form's options, with its file in place of the string that the generator makes of `format: binary`.
function upload<Options extends object>(file: Blob, options: Options) {
  const form = new FormData();
  form.append("file", file);
  for (const [name, value] of Object.entries(options)) {
    form.append(name, typeof value === "object" ? JSON.stringify(value) : String(value));
  }
  return { body: { ...options, file: "" }, bodySerializer: () => form };
}

// y = 1 + 3 dose − 2 age, which least squares recovers.
const X = [[1, 7], [2, 3], [3, 8], [4, 2], [5, 9], [6, 4]];
const y = X.map(([dose, age]) => 1 + 3 * dose - 2 * age);
const file = new Blob(["dose,age,y\n", ...X.map((row, i) => `${row},${y[i]}\n`)]);

const model = answer(await client.POST("/fit", { body: { X, y, columns: ["dose", "age"], lambda: 0 } }));
assertNear(model.coefficients.dose, 3);

const uploaded = answer(await client.POST("/fit", upload(file, { target: "y", lambda: 0, lower_bounds: { age: -1 } })));
assertNear(uploaded.coefficients.age, -1);

const params = { path: { model_id: model.model_id ?? "" }, query: { path: false } };
const short = answer(await client.GET("/models/{model_id}", { params }));
assert.deepEqual([short.path, model.path?.lambdas.at(-1)], [undefined, 0]);

for (const source of [{ model_id: model.model_id }, { model }, { model: short }]) {
  const reply = answer(await client.POST("/predict", { body: { ...source, X: [{ age: 1, dose: 10 }] } }));
  assert(typeof reply !== "string"); // it is CSV only for those who ask
  assertNear(reply.predictions[0], 29);
}

let job = answer(await client.POST("/jobs", upload(file, { target: "y", lambda: 0 })));
while (job.status === "queued" || job.status === "running") {
  await sleep(50);
  job = answer(await client.GET("/jobs/{job_id}", { params: { path: { job_id: job.job_id } } }));
}
assert(job.model_id, job.error?.detail);
const fitted = answer(await client.GET("/models/{model_id}", { params: { path: { model_id: job.model_id } } }));
assertNear(fitted.intercept, 1);

const classes = answer(await client.POST("/fit", { body: { X, y: ["a", "a", "b", "a", "b", "b"], lambda: 0.05 } }));
const labelled = answer(await client.POST("/predict", { body: { model: classes, X: [[0, 0], [9, 9]], threshold: 0.6 } }));
assert(typeof labelled !== "string");
assert.deepEqual([classes.family, labelled.labels], ["binomial", ["a", "b"]]);
assertNear(labelled.probabilities?.[1][1], labelled.predictions[1]);

const named = answer(await client.POST("/fit", { body: { X, y, columns: ["dose", "age"], lambda: 0, name: "dosing" } }));
answer(await client.POST("/fit", upload(file, { target: "y", name: "dosing" })));
const history = answer(await client.PUT("/names/{name}", { params: { path: { name: "dosing" } }, body: { version: 1 } }));
assert.deepEqual(history.versions.map(({ current }) => current), [false, true]);
const row = { id: "007", dose: 4.5, age: 5.5 };
const explained = answer(await client.POST("/predict", { body: { model_id: "dosing", X: [row], keep: ["id"], explain: true } }));
assert(typeof explained !== "string");
assert.deepEqual([explained.model_id, explained.kept], [named.model_id, { id: ["007"] }]);
assertNear(explained.contributions?.[0].dose ?? undefined, 3);

const { error } = await client.POST("/fit", upload(file, { target: "price" }));
assert.equal(error?.status, 422);
assert.match(error.detail, /price/);

// @ts-expect-error: the types know the rules for choosing λ, as the service does.
const refused = await client.POST("/fit", { body: { X, y, select: "best" } });
assert.equal(refused.error?.status, 422);

console.log("done");
