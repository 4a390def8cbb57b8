const REACH = 16; // pixels around a point in which a click or a tap is meant for it
const MARKER = 8;

function showTrial(key, trial) {
  const list = (pairs) => pairs.map(([name, value]) => element("div", element("dt", name), element("dd", value)));
  const undrawn = trial.undrawn && "In a search this long, only the networks of the front and the best trials are drawn.";
  byId("trial-title").textContent = key === "final" ? "The final model" : `Trial ${key}`;
  byId("any-trial").value = key;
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

// Plotly's own click prefers the smaller of two markers, and after a tap may name the point of the tap before.
function trialAt({ clientX, clientY }, front) {
  const points = [...byId("front-plot").querySelectorAll(".scatterlayer .point")].map((point) => {
    const { x, y, width, height } = point.getBoundingClientRect(), number = point.__data__.data;
    const distance = Math.hypot(x + width / 2 - clientX, y + height / 2 - clientY);
    return { number, distance, rank: front.includes(number) && distance <= MARKER ? distance - REACH : distance };
  });
  return points.filter((point) => point.distance <= REACH).sort((a, b) => a.rank - b.rank)[0]?.number;
}

// The ranges of both axes, narrowed by `factor` towards the chosen trial, or else towards their middles.
function zoomedBy(factor) {
  const { layout, data } = byId("front-plot"), chosen = data.find((trace) => trace.name === "chosen");
  return ["x", "y"].map((name) => {
    const { range, type } = layout[`${name}axis`], value = chosen?.[name][0];
    const centre = value === undefined ? (range[0] + range[1]) / 2 : type === "log" ? Math.log10(value) : value;
    return range.map((end) => centre + (end - centre) / factor);
  });
}

async function showFront(drawn) {
  const shared = Object.keys(drawn.axes), chart = byId("front-plot");
  const up = drawn.objectives.includes(drawn.quality) ? drawn.quality : drawn.objectives[0];
  const across = drawn.objectives.find((name) => name !== up) ?? TRIAL_AXIS;
  for (const [id, first] of [["up", up], ["across", across]]) {
    byId(id).append(...shared.map((name) => new Option(drawn.axes[name].label, name)), new Option("trial", TRIAL_AXIS));
    byId(id).value = first;
  }
  const spread = drawn.series.flatMap((series) => series.values[across] ?? []).sort((a, b) => a - b);
  byId("logarithmic").checked = spread[0] > 0 && spread.at(-1) > 30 * spread[0];

  let chosen = drawn.chosen, zoom = [];
  const draw = (ranges = zoom) => {
    zoom = ranges;
    byId("zoom-reset").ariaDisabled = String(!zoom.length);
    return plotFront(drawn, [byId("across").value, byId("up").value], byId("logarithmic").checked, chosen, zoom);
  };
  await draw();
  for (const id of ["up", "across", "logarithmic"]) byId(id).addEventListener("change", () => draw([]));
  byId("zoom-in").addEventListener("click", () => draw(zoomedBy(2)));
  byId("zoom-out").addEventListener("click", () => draw(zoomedBy(0.5)));
  byId("zoom-reset").addEventListener("click", () => draw([]));
  chart.on("plotly_relayout", (change) => {
    if (!Object.keys(change).some((key) => key.includes("range"))) return;
    draw([[...chart.layout.xaxis.range], [...chart.layout.yaxis.range]]);
  });
  chart.on("plotly_doubleclick", () => zoom.length && draw([]));
  if (!drawn.details) return;

  const choose = (key) => {
    if (key === undefined) return;
    chosen = Number(key);
    showTrial(key, drawn.details[key]);
    draw();
  };
  const named = ([key, trial]) => new Option(key === "final" ? "the final model" : [key, trial.words].filter(Boolean).join(": "), key);
  byId("any-trial").append(...Object.entries(drawn.details).map(named));
  byId("any-trial").addEventListener("change", ({ target }) => choose(target.value));
  chart.addEventListener("click", (event) => choose(trialAt(event, drawn.series[0].front)));
  for (const row of document.querySelectorAll("[data-trial]")) row.addEventListener("click", () => choose(row.dataset.trial));
  showTrial(chosen, drawn.details[chosen]);
}
