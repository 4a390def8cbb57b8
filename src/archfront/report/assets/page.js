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

// Where the browser refuses, the command is left selected, for the keyboard's own copy.
async function copy({ target }) {
  const code = target.previousElementSibling;
  try {
    await navigator.clipboard.writeText(code.textContent);
    target.textContent = "Copied";
    setTimeout(() => (target.textContent = "Copy"), 1500);
  } catch {
    getSelection().selectAllChildren(code);
  }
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
  for (const button of document.querySelectorAll(".copy")) button.addEventListener("click", copy);
  if (byId("front-plot")) await showFront(drawn);
  if (byId("confusion-plot")) plotConfusion(drawn.confusion);
  if (byId("reliability-plot")) plotReliability(drawn.reliability);
  if (byId("loss-plot")) showFinalCurves(drawn);
  if (byId("over")) showProgress(drawn);
  if (byId("correlation-plot")) plotCorrelations(drawn.correlations);
  if (byId("component-plot")) plotComponents(drawn.components);
  document.body.classList.add("drawn");
});
