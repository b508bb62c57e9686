// The start of the report's one script, which the other files continue. Names only ever go in as text.
// A copy that a browser saved holds what the script made last time, so each part replaces that, and never adds to it.

const find = (selector) => document.querySelector(selector);
const data = JSON.parse(find("#data").textContent);

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/** A few significant digits, or a whole number; with an exponent only for the very large and the very small. */
function number(value, digits = 3) {
  if (value === null) return "–";
  const size = Math.abs(value);
  const plain = size === 0 || (size >= 1e-3 && size < 1e6);
  const whole = plain && size >= 10 ** digits;
  const format = whole ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits };
  const text = value.toLocaleString("en-US", { notation: plain ? "standard" : "scientific", ...format });
  return text.replace("E", "e").replaceAll("-", "−");
}

const counted = (count, noun) => `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;

// The upload page shows the report in a frame, which it cannot measure from outside.
const framed = parent !== window;
const tellParent = (message) => framed && parent.postMessage(message, "*");

document.body.classList.toggle("framed", framed);
new ResizeObserver(() => tellParent({ height: document.body.offsetHeight })).observe(document.body);
