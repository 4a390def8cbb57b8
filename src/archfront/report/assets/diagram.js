const BOX = { width: 56, height: 36 }, COLUMN = 72, LANE = 62, EDGE = 8;

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

// Draws what diagram.py laid out.
function drawDiagram([boxes, strands]) {
  const lanes = new Map(strands.flatMap(([lane, path]) => path.slice(1, -1).map((box) => [box, lane])));
  const top = Math.min(...strands.map(([lane]) => lane)), bottom = Math.max(...strands.map(([lane]) => lane));
  const height = (lane) => EDGE + BOX.height / 2 + (lane - top) * LANE;
  const centres = boxes.map((box, index) => [EDGE + BOX.width / 2 + box.at(-1) * COLUMN, height(lanes.get(index) ?? 0)]);

  const lines = strands.map(([lane, path], index) => {
    const [x0, y0] = centres[path[0]], [x1, y1] = centres[path.at(-1)], y = height(lane);
    const leave = x0 + BOX.width / 2, arrive = x1 - BOX.width / 2, gap = COLUMN - BOX.width;
    const bend = (x, from, to) => `C${x + gap / 2} ${from} ${x + gap / 2} ${to} ${x + gap} ${to}`;
    const d = `M${leave} ${y0}${bend(leave, y0, y)}H${arrive - gap}${bend(arrive - gap, y, y1)}`;
    return svg("path", { d, class: index ? "side" : "main" });
  });
  const shapes = boxes.map(([kind, title, detail, shape, then], index) =>
    svg("g", { class: kind, transform: `translate(${centres[index]})` },
      svg("title", {}, [`${title} ${detail}`.trim(), ...then].join(", then ")),
      svg("rect", { ...BOX, x: -BOX.width / 2, y: -BOX.height / 2, rx: kind === "merge" ? BOX.height / 2 : 6 }),
      svg("text", { y: detail ? -3 : 4, class: "title" }, title),
      svg("text", { y: 11 }, detail.replace(/(\d)x/, "$1×")),
      svg("text", { y: BOX.height / 2 + 13, class: "shape" }, shape.replaceAll("x", "×"))));
  const size = { width: centres.at(-1)[0] + BOX.width / 2 + EDGE, height: height(bottom) + BOX.height / 2 + 2 * EDGE + 4 };
  const frame = { viewBox: `0 0 ${size.width} ${size.height}`, style: `--width: ${size.width}px` };
  return svg("svg", { ...frame, role: "img", "aria-label": "The network's layers" }, ...lines, ...shapes);
}
