// The start of the report's one script, which slider.js and table.js continue. Names only ever go in as text.

const find = (selector) => document.querySelector(selector);
const data = JSON.parse(find("#data").textContent);

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/** A few significant digits, with an exponent only for the very large and the very small. */
function number(value, digits = 3) {
  if (value === null) return "–";
  const size = Math.abs(value);
  const notation = size === 0 || (size >= 1e-3 && size < 1e6) ? "standard" : "scientific";
  const text = value.toLocaleString("en-US", { notation, maximumSignificantDigits: digits });
  return text.replace("E", "e").replaceAll("-", "−");
}

const counted = (count, noun) => `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;

// The upload page shows the report in a frame, which it cannot measure from outside.
if (parent !== window) {
  document.body.classList.add("framed");
  new ResizeObserver(() => parent.postMessage({ height: document.body.offsetHeight }, "*")).observe(document.body);
}
