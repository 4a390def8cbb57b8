async function unpacked() {
  const bytes = Uint8Array.from(atob(byId("drawn").textContent), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

// Strings become text nodes, never markup.
function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function showTrial(key, trial) {
  const list = (pairs) => pairs.map(([name, value]) => element("div", element("dt", name), element("dd", value)));
  const undrawn = trial.undrawn && "In a search this long, only the networks of the front and the best trials are drawn.";
  byId("trial-title").textContent = key === "final" ? "The final model" : `Trial ${key}`;
  byId("trial-values").replaceChildren(...list(trial.values));
  byId("trial-config").replaceChildren(...list(Object.entries(trial.config)));
  byId("trial-note").textContent = [trial.note && `Ended early: ${trial.note}.`, undrawn].filter(Boolean).join(" ");
  byId("trial-network").hidden = !trial.diagram;
  byId("trial-diagram").replaceChildren(trial.diagram ? drawDiagram(trial.diagram) : "");
  byId("fit").hidden = !byId("fit").control.checked && byId("trial-diagram").scrollWidth <= byId("trial-diagram").clientWidth;
  byId("trial-training").hidden = !trial.command;
  byId("trial-command").textContent = trial.command ?? "";
  byId("trial-learning").hidden = !trial.curve.length;
  if (trial.curve.length) plotCurve("trial-curve", trial.curve);
  for (const row of document.querySelectorAll("[data-trial]")) row.classList.toggle("chosen", row.dataset.trial === String(key));
}

async function showFront(drawn) {
  const shared = Object.keys(drawn.axes);
  const up = drawn.objectives.includes(drawn.quality) ? drawn.quality : drawn.objectives[0];
  const across = drawn.objectives.find((name) => name !== up) ?? TRIAL_AXIS;
  for (const [id, first] of [["up", up], ["across", across]]) {
    byId(id).append(...shared.map((name) => new Option(drawn.axes[name].label, name)), new Option("trial", TRIAL_AXIS));
    byId(id).value = first;
  }
  const spread = drawn.series.flatMap((series) => series.values[across] ?? []).sort((a, b) => a - b);
  byId("logarithmic").checked = spread[0] > 0 && spread.at(-1) > 30 * spread[0];

  let chosen = drawn.chosen;
  const draw = () => plotFront(drawn, [byId("across").value, byId("up").value], byId("logarithmic").checked, chosen);
  for (const id of ["up", "across", "logarithmic"]) byId(id).addEventListener("change", draw);
  await draw();
  if (!drawn.details) return;
  const choose = (key) => {
    chosen = Number(key);
    showTrial(key, drawn.details[key]);
    draw();
  };
  byId("front-plot").on("plotly_click", ({ points }) => choose(points[0].customdata));
  for (const row of document.querySelectorAll("[data-trial]")) row.addEventListener("click", () => choose(row.dataset.trial));
  showTrial(chosen, drawn.details[chosen]);
}

function showProgress(drawn) {
  const over = byId("over"), steps = (series) => series.steps;
  over.closest(".controls").hidden = drawn.series.every((series) => series.steps.every((step) => step[1] === null));
  const draw = () => {
    const across = Number(over.value), xaxis = across ? { label: "time", unit: "s" } : { label: "trials" };
    plotLines("hypervolume-plot", drawn, steps, [across, 2], xaxis, { label: "" }, "hv");
    plotLines("best-plot", drawn, steps, [across, 3], xaxis, { ...drawn.axes[drawn.quality], label: "", unit: "" }, "hv");
  };
  over.addEventListener("change", draw);
  draw();
}

function showFinalCurves(drawn) {
  const curve = (series) => series.finalCurve, epochs = { label: "epochs" };
  plotLines("validation-plot", drawn, curve, [0, 2], epochs, { label: "", ticks: ".3~%" });
  plotLines("loss-plot", drawn, curve, [0, 1], epochs, { label: "" });
}

unpacked().then(async (drawn) => {
  for (const swatch of document.querySelectorAll(".swatch")) swatch.style.background = colourOf(swatch.dataset.series);
  if (byId("front-plot")) await showFront(drawn);
  if (byId("confusion-plot")) plotConfusion(drawn.confusion);
  if (byId("loss-plot")) showFinalCurves(drawn);
  if (byId("over")) showProgress(drawn);
  if (byId("correlation-plot")) plotCorrelations(drawn.correlations);
  if (byId("component-plot")) plotComponents(drawn.components);
  document.body.classList.add("drawn");
});
