// Numbers, cells and names as the page writes them.

const MOST_NAMED = 3;

export const whole = (count) => count.toLocaleString("en-US");

export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

export const quoted = (text) => `“${text}”`;

/** A few significant digits, but all of a whole part. No mark separates thousands, so a point is always the decimal one. */
export function figure(value, digits = 6) {
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-4 || size >= 1e15)) return Number(value.toPrecision(digits)).toExponential();
  return String(size >= 10 ** digits ? Math.round(value) : Number(value.toPrecision(digits)));
}

/** A value of a column that may have a `unit`. The service reads per cent as a share, and a time in days. */
export function cell(value, unit) {
  if (typeof value !== "number") return String(value ?? "–");
  if (unit === "%") return `${figure(100 * value)}%`;
  if (unit !== "time") return figure(value);
  const seconds = Math.round(86400 * Math.abs(value));
  const parts = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map((part) => String(Math.floor(part)).padStart(2, "0"));
  return `${value < 0 ? "-" : ""}${parts.join(":")}`;
}

export const moment = (seconds) =>
  new Date(1000 * seconds).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/** The first few names, and a count of the others. */
export function listed(names) {
  const others = names.length - MOST_NAMED;
  return names.slice(0, MOST_NAMED).map(quoted).join(", ") + (others > 0 ? ` and ${whole(others)} more` : "");
}

/** Facts on one line, without those that are absent. */
export const joined = (...facts) => facts.filter(Boolean).join(" · ");

/** What a model is called: its name and version if it has them, and what it predicts from which file. */
export function modelTitle({ name, version, target, file_name: file }) {
  const subject = `${target ?? "y"}${file ? ` in ${file}` : ""}`;
  return name ? `${name}, version ${version}: ${subject}` : subject;
}
