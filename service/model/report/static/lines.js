// Naming the line of the path that is pointed at, or touched.

const REACH = 14; // in pixels

/** `panel` lies over one chart's lines. */
function startPointing(panel, { levels, top, height }, { shares, features }) {
  const [trace, label] = [panel.querySelector("polyline"), panel.querySelector("p")];
  const depth = (level) => (top - level) / height; // as a share of the panel, from its top

  /** The line nearest a point of the panel, or -1. One that rests at zero there is not drawn there. */
  function nearest(x, y, box) {
    const from = Math.max(0, shares.slice(0, -1).findLastIndex((share) => share * box.width <= x));
    const [start, run] = [shares[from] * box.width, (shares[from + 1] - shares[from]) * box.width];
    const distances = levels.map((line) => {
      if (!line[from] && !line[from + 1]) return Infinity;
      const [first, last] = [depth(line[from]) * box.height, depth(line[from + 1]) * box.height];
      return Math.abs((y - first) * run - (x - start) * (last - first)) / Math.hypot(run, last - first);
    });
    const least = Math.min(...distances);
    return least <= REACH ? distances.indexOf(least) : -1;
  }

  function point({ clientX, clientY }) {
    const box = panel.getBoundingClientRect();
    const [x, y] = [clientX - box.left, clientY - box.top];
    const line = nearest(x, y, box);
    panel.classList.toggle("pointed", line >= 0);
    if (line < 0) return;
    const { name, own } = features[line];
    trace.setAttribute("points", levels[line].map((level, stop) => [shares[stop], depth(level)]).join(" "));
    const standing = own ? `${number(own)} in this model` : "not in this model";
    label.replaceChildren(element("bdi", "", name), element("span", "note", standing));
    label.style.left = `${(x / box.width) * (box.width - label.offsetWidth)}px`;
    label.style.bottom = `${box.height - y + REACH}px`;
  }

  panel.classList.remove("pointed");
  panel.addEventListener("pointermove", point);
  panel.addEventListener("pointerdown", point);
  // A finger leaves as soon as it lifts, so its line stays named.
  panel.addEventListener("pointerleave", (event) => event.pointerType === "touch" || panel.classList.remove("pointed"));
}

for (const panel of document.querySelectorAll(".panel")) startPointing(panel, data.lines, data.slider);
