// The λ slider, its bars, and its cursor on the charts.

function startSlider({ own, marks, lambdas, indices, shares, counts, r2, errors, colours, bars }, words) {
  const input = find("#lambda");
  const values = bars.flatMap((bar) => bar.values);
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  const percent = (length) => `${(100 * length) / (high - low || 1)}%`;

  function stretch(bar, value) {
    Object.assign(bar.style, { left: percent(Math.min(value, 0) - low), width: percent(Math.abs(value)) });
    return bar;
  }

  const rows = bars.map(({ name, values }, rank) => {
    const label = Object.assign(element("bdi", "name", name), { title: name });
    const [bar, figure] = [element("span", "bar"), element("span", "figure")];
    const track = element("span", "track", stretch(element("span", "ghost"), values[own]), bar);
    const item = element("li", "", label, track, figure);
    if (rank < colours.length) item.style.setProperty("--colour", colours[rank]);
    return { item, bar, figure, values };
  });

  const jumps = Object.entries({ "This model": own, min: marks.min, "1se": marks["1se"] })
    .filter(([, stop]) => stop !== undefined)
    .map(([label, stop]) => {
      const button = element("button", "", label);
      button.addEventListener("click", () => choose(stop));
      return { button, stop };
    });

  function show(stop) {
    const summary = `λ = ${number(lambdas[stop])} keeps ${counted(counts[stop], words.kept)}`;
    const heldOut = errors ? ` · cross-validated ${words.error} ${number(errors[stop], 4)}` : "";
    input.value = stop;
    input.setAttribute("aria-valuetext", summary);
    find("#readout strong").textContent = summary;
    find("#readout span").textContent = `Training ${words.explained} ${r2[stop]?.toFixed(3) ?? "–"}${heldOut}`;
    find("figure")?.style.setProperty("--share", shares[stop]);
    for (const jump of jumps) jump.button.setAttribute("aria-pressed", jump.stop === stop);
    for (const { item, bar, figure, values } of rows) {
      item.classList.toggle("zero", values[stop] === 0);
      figure.textContent = number(values[stop]);
      stretch(bar, values[stop]);
    }
  }

  /** The upload page, which frames the report, predicts at the λ on show. */
  function choose(stop) {
    show(stop);
    tellParent({ type: "lambdachange", lambda: lambdas[stop], index: indices[stop], own: stop === own });
  }

  const longest = Math.max(...bars.map((bar) => bar.name.length));
  find("#bars").style.setProperty("--names", `min(${longest + 2}ch, 46%)`);
  find("#bars").style.setProperty("--origin", percent(-low));
  find("#bars").append(...rows.map((row) => row.item));
  find(".jumps").append(...jumps.map((jump) => jump.button));
  input.addEventListener("input", () => choose(input.valueAsNumber));
  show(own);
}

if (find("#slider")) startSlider(data.slider, data.words);
