// The λ slider, its bars, and its cursor on the charts.

const THREE_PLACES = { minimumFractionDigits: 3, signDisplay: "negative" };

/** Makes the rows for the bars, and gives the function that shows one stop's. */
function startBars({ features, bars, colours }) {
  const list = find("#bars");

  function makeRow() {
    const [name, figure] = [element("bdi", "name"), element("span", "figure")];
    const [ghost, bar] = [element("span", "ghost"), element("span", "bar")];
    return { item: element("li", "", name, element("span", "track", ghost, bar), figure), name, ghost, bar, figure };
  }

  /** The scale fits this stop and the model's own, since the path's end may dwarf both. */
  function show(stop) {
    const values = [0, ...features.map(({ own }) => own), ...bars[stop].map(([, value]) => value)];
    const [low, high] = [Math.min(...values), Math.max(...values)];
    const percent = (length) => `${(100 * length) / (high - low || 1)}%`;
    const reach = (value) => ({ left: percent(Math.min(value, 0) - low), width: percent(Math.abs(value)) });
    list.style.setProperty("--origin", percent(-low));
    rows.forEach((row, at) => (row.item.hidden = at >= bars[stop].length));
    bars[stop].forEach(([feature, value], at) => {
      const { item, name, ghost, bar, figure } = rows[at];
      name.textContent = name.title = features[feature].name;
      figure.textContent = number(value);
      item.classList.toggle("zero", value === 0);
      item.style.setProperty("--colour", colours[feature] ?? "");
      Object.assign(ghost.style, reach(features[feature].own));
      Object.assign(bar.style, reach(value));
    });
  }

  const rows = Array.from({ length: Math.max(...bars.map((stop) => stop.length)) }, makeRow);
  const longest = Math.max(...bars.flat().map(([feature]) => features[feature].name.length));
  list.style.setProperty("--names", `min(${longest + 2}ch, 46%)`);
  list.replaceChildren(...rows.map((row) => row.item));
  return show;
}

function startSlider(slider, words) {
  const { own, marks, lambdas, indices, shares, counts, r2, errors } = slider;
  const input = find("#lambda");
  const showBars = startBars(slider);

  const jumps = Object.entries({ "This model": own, min: marks.min, "1se": marks["1se"] })
    .filter(([, stop]) => stop !== undefined)
    .map(([label, stop]) => {
      const button = element("button", "", label);
      button.addEventListener("click", () => choose(stop));
      return { button, stop };
    });

  function show(stop) {
    const summary = `λ = ${number(lambdas[stop])} keeps ${counted(counts[stop], words.kept)}`;
    const explained = r2[stop]?.toLocaleString("en-US", THREE_PLACES).replace("-", "−") ?? "–";
    const heldOut = errors ? ` · cross-validated ${words.error} ${number(errors[stop], 4)}` : "";
    input.value = stop;
    input.setAttribute("aria-valuetext", summary);
    find("#readout strong").textContent = summary;
    find("#readout span").textContent = `Training ${words.explained} ${explained}${heldOut}`;
    find("#path")?.style.setProperty("--share", shares[stop]);
    for (const jump of jumps) jump.button.setAttribute("aria-pressed", jump.stop === stop);
    showBars(stop);
  }

  /** The upload page, which frames the report, predicts at the λ on show. */
  function choose(stop) {
    show(stop);
    tellParent({ type: "lambdachange", lambda: lambdas[stop], index: indices[stop], own: stop === own });
  }

  find(".jumps").replaceChildren(...jumps.map((jump) => jump.button));
  input.addEventListener("input", () => choose(input.valueAsNumber));
  show(own);
}

if (find("#slider")) startSlider(data.slider, data.words);
