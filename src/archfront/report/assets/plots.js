const INK = "#1c2430", MUTED = "#5d6878", GRID = "#e8ebf0", BLUE = "#2457c5", ORANGE = "#d9631e", GREY = "#9aa6b6";
const COLOURS = [BLUE, ORANGE, "#12866b", "#9b4dca", "#c7356b", "#8a7100", "#1c9bc2", "#444c58"];
const TRIAL_AXIS = "#";
const byId = (id) => document.getElementById(id);
const colourOf = (index) => COLOURS[index % COLOURS.length];

// Plotly reads tags in its labels, and names come from the user.
const inert = (text) => String(text).replace(/[&<>]/g, (sign) => ({ "&": "&amp;", "<": "&lt;", ">": "&gt;" })[sign]);
// In the middle, since alike names often differ at their ends.
const clipped = (text, most) => inert(text.length > most ? `${text.slice(0, most - 6)}…${text.slice(-5)}` : text);

function axis({ label, unit, ticks }, more = {}) {
  const title = { text: inert(unit ? `${label} (${unit})` : label), standoff: 10 };
  const usual = { zeroline: false, automargin: true, exponentformat: "SI", ticklabelstandoff: 4 };
  return { title, tickformat: ticks, gridcolor: GRID, ...usual, ...more };
}

// `zoomed` is a range as Plotly has it: on a logarithmic axis, in powers of ten.
function scale(values, logarithmic = false, zoomed = undefined) {
  const low = values.reduce((a, b) => Math.min(a, b), Infinity), high = values.reduce((a, b) => Math.max(a, b), -Infinity);
  // Plotly's own range allows for the markers, so the points would move from under a finger as one is chosen.
  const padded = (a, b) => (a < b ? [a - 0.08 * (b - a), b + 0.08 * (b - a)] : undefined);
  if (low === high && low >= 0) return { type: "linear", range: zoomed?.slice() ?? [-0.05 * (low || 1), 1.5 * (low || 1)] };
  if (!logarithmic || low <= 0) return { type: "linear", range: zoomed?.slice() ?? padded(low, high) };
  // Left to itself, Plotly labels every digit of a decade, and the labels collide.
  const decades = zoomed ? Math.abs(zoomed[1] - zoomed[0]) : Math.log10(high / low);
  const range = zoomed?.slice() ?? padded(Math.log10(low), Math.log10(high));
  return { type: "log", minorloglabels: "complete", dtick: decades > 3 ? 1 : decades > 0.9 ? "D2" : undefined, range };
}

function plot(id, traces, layout) {
  const usual = {
    margin: { l: 10, r: 10, t: 10, b: 10 },
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: MUTED },
    hoverlabel: { bgcolor: "white", bordercolor: GREY, font: { color: INK } },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    hovermode: "closest",
    dragmode: false,
    showlegend: false,
  };
  const config = { displayModeBar: false, responsive: true, showTips: false, doubleClick: false };
  return Plotly.react(id, traces, { ...usual, ...layout }, config);
}

function plotFront(drawn, [across, up], logarithmic, chosen, zoom) {
  const alone = drawn.series.length === 1;
  const axes = { ...drawn.axes, [TRIAL_AXIS]: { label: "trial", sign: 0 } };
  const column = (series, name) => (name === TRIAL_AXIS ? series.numbers : series.values[name]);
  const traces = drawn.series.flatMap((series, index) => {
    const xs = column(series, across), ys = column(series, up), colour = colourOf(index);
    const front = new Set(series.front), outside = new Set(series.outside);
    const all = series.numbers.map((number, row) => ({ number, x: xs[row], y: ys[row] }));
    const within = all.filter((point) => !outside.has(point.number));
    const points = (name, some, marker, more = {}) => ({
      name: alone ? name : clipped(series.name, 40), legendgroup: alone ? name : String(index), marker, mode: "markers",
      x: some.map((point) => point.x), y: some.map((point) => point.y), customdata: some.map((point) => point.number),
      hovertemplate: "trial %{customdata}<br>%{y}<br>%{x}<extra></extra>", showlegend: alone, ...more,
    });
    const faint = { color: alone ? GREY : colour, size: all.length > 1000 ? 4 : 7, opacity: alone ? 0.65 : 0.25 };
    const members = within.filter((point) => front.has(point.number));
    const [signAcross, signUp] = [across, up].map((name) => axes[name].sign || 1);
    members.sort((a, b) => signAcross * (a.x - b.x) || signUp * (a.y - b.y));
    const aside = { hoverinfo: "skip", hovertemplate: null, showlegend: false };
    return [
      points("other trials", within.filter((point) => !front.has(point.number)), faint),
      points("over a limit", all.filter((point) => outside.has(point.number)), { ...faint, symbol: "x" }),
      points("steps", members, {}, { ...aside, mode: "lines", line: { color: colour, width: 1.5, shape: "hv" } }),
      points("front", members, { color: colour, size: 11, line: { color: "white", width: 1.5 } }, { showlegend: true }),
      points("the model", all.filter((point) => point.number === drawn.delivered),
        { color: colour, size: 19, symbol: "star", line: { color: "white", width: 1 } }, { ...aside, showlegend: true }),
      points("chosen", all.filter((point) => point.number === chosen),
        { color: ORANGE, size: 24, symbol: "circle-open", line: { width: 2.5 } }, aside),
    ];
  });
  const scaled = (name, zoomed) => {
    const values = drawn.series.flatMap((series) => column(series, name));
    return axis(axes[name], scale(values, logarithmic && name !== TRIAL_AXIS, zoomed));
  };
  const dragmode = matchMedia("(pointer: coarse)").matches ? false : "zoom"; // a finger has to be able to scroll the page
  return plot("front-plot", traces, { xaxis: scaled(across, zoom[0]), yaxis: scaled(up, zoom[1]), showlegend: true, dragmode });
}

// One line for each search, through two columns of its rows.
function plotLines(id, drawn, rowsOf, [across, up], xaxis, yaxis, shape = "linear") {
  const traces = drawn.series.map((series, index) => {
    const rows = rowsOf(series).filter((row) => row[across] !== null && row[up] !== null);
    return {
      name: clipped(series.name, 30), x: rows.map((row) => row[across]), y: rows.map((row) => row[up]),
      mode: new Set(rows.map((row) => row[across])).size > 1 ? "lines" : "markers",
      line: { color: colourOf(index), width: 2, shape }, hovertemplate: "%{y} at %{x}<extra></extra>",
    };
  });
  byId(id).closest(".card").hidden = traces.every((trace) => trace.x.length < 2);
  const layout = { xaxis: axis(xaxis, { rangemode: "tozero" }), yaxis: axis(yaxis, scale(traces.flatMap((trace) => trace.y))) };
  return plot(id, traces, { ...layout, showlegend: traces.length > 1 });
}

function plotCurve(id, curve) {
  const line = (name, column, color, more) => {
    const rows = curve.filter((row) => row[column] !== null);
    const mode = rows.length > 1 ? "lines" : "markers";
    return { name, mode, x: rows.map((row) => row[0]), y: rows.map((row) => row[column]), line: { color, width: 2 }, ...more };
  };
  const traces = [line("training loss", 1, BLUE), line("validation error", 2, ORANGE, { yaxis: "y2" })];
  const beside = { overlaying: "y", side: "right", showgrid: false, tickmode: "auto", visible: traces[1].x.length > 1 };
  return plot(id, beside.visible ? traces : traces.slice(0, 1), {
    xaxis: axis({ label: "epochs" }), yaxis: axis({ label: "training loss" }),
    yaxis2: axis({ label: "validation error", ticks: ".3~%" }, beside), showlegend: beside.visible,
  });
}

// A square of cells from -1 (blue) to 1 (orange). Text and names are written only where they have the room.
function plotMatrix(id, names, shades, texts, hints, titles = ["", ""]) {
  const { clientWidth, clientHeight } = byId(id);
  const cell = (Math.min(clientWidth, clientHeight) - 100) / names.length;
  const places = names.map((_, place) => place), named = places.filter((place) => place % Math.ceil(14 / cell) === 0);
  const ticktext = named.map((place) => clipped(names[place], clientWidth < 500 ? 11 : 22));
  const side = { tickvals: named, ticktext, showgrid: false, ticks: "" };
  const trace = {
    type: "heatmap", x: places, y: places, z: shades, zmin: -1, zmax: 1, showscale: false,
    colorscale: [[0, BLUE], [0.5, "#f6f7f9"], [1, ORANGE]], xgap: cell > 10 ? 2 : 0, ygap: cell > 10 ? 2 : 0,
    text: texts, texttemplate: cell >= 17 ? "%{text}" : "", textfont: { size: clientWidth < 500 ? 8 : 11 },
    customdata: hints, hovertemplate: "%{customdata}<extra></extra>",
  };
  return plot(id, [trace], {
    xaxis: axis({ label: titles[0] }, { ...side, tickangle: -45 }),
    yaxis: axis({ label: titles[1] }, { ...side, autorange: "reversed" }),
  });
}

function plotConfusion({ classes, counts, images }) {
  const cells = (content) => counts.map((row, truth) => row.map((count, guess) => content(count, truth, guess)));
  // The root lets a mistake in one image of fifty show.
  const shades = cells((count, truth, guess) => (truth === guess ? -1 : 1) * Math.sqrt(count / (images[truth] || 1)));
  const hints = cells((count, truth, guess) => `${inert(classes[truth])} taken for ${inert(classes[guess])}: ${count}`);
  return plotMatrix("confusion-plot", classes, shades, cells((count) => String(count || "")), hints, ["predicted", "true"]);
}

function plotReliability(bins) {
  const most = Math.max(...bins.map((bin) => bin.images)), share = { range: [-0.04, 1.06], dtick: 0.2 };
  const traces = [
    { x: [0, 1], y: [0, 1], mode: "lines", line: { color: GREY, width: 1, dash: "dot" }, hoverinfo: "skip" },
    {
      name: "bins", mode: "markers", x: bins.map((bin) => bin.confidence), y: bins.map((bin) => bin.accuracy),
      marker: { color: BLUE, size: bins.map((bin) => 5 + 15 * Math.sqrt(bin.images / most)) },
      customdata: bins.map((bin) => bin.images), hovertemplate: "%{customdata} images: %{x} sure, %{y} right<extra></extra>",
    },
  ];
  const [xaxis, yaxis] = ["confidence", "accuracy"].map((label) => axis({ label, ticks: ".0%" }, share));
  return plot("reliability-plot", traces, { xaxis, yaxis });
}

function plotCorrelations({ names, matrix }) {
  const cells = (content) => matrix.map((row, a) => row.map((value, b) => (a === b ? null : content(value, a, b))));
  const hints = cells((value, a, b) => `${inert(names[a])} and ${inert(names[b])}: ${value}`);
  const texts = cells((value) => value.toFixed(2).replace("0.", ".")).map((row) => row.map((text) => text ?? ""));
  return plotMatrix("correlation-plot", names, cells((value) => value), texts, hints);
}

function plotComponents(components) {
  const x = [components.map(([part]) => part), components.map(([, name]) => inert(name))];
  const counts = (name, column, more) => ({ name, x, y: components.map((row) => row[column]), ...more });
  const traces = [
    counts("all trials", 2, { type: "bar", marker: { color: "#c5cedb" } }),
    counts("top ten", 3, { type: "bar", marker: { color: ORANGE } }),
    counts("top ten by chance", 4, { mode: "markers", marker: { symbol: "line-ew", size: 26, line: { color: INK, width: 2.5 } } }),
  ];
  const layout = { barmode: "overlay", showlegend: true, xaxis: { automargin: true }, yaxis: axis({ label: "occurrences" }) };
  return plot("component-plot", traces, layout);
}
