"use strict";
// Elements and charts. Text only ever enters the page as text nodes.

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(2).filter((child) => child !== null && child !== false));
  return node;
}
const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function ticks(low, high) {
  const rough = (high - low || 1) / 5, power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => size >= rough);
  const first = Math.floor(low / step), last = Math.max(Math.ceil(high / step), first + 1);
  return Array.from({ length: last - first + 1 }, (_, index) => +((first + index) * step).toPrecision(6));
}

// A series is {points: [[x, y, tip?]], colour, line?, dots?, opacity?, width?}.
function chart(title, series, { xLabel = "", names = null, square = false } = {}) {
  const points = series.flatMap((one) => one.points);
  if (!points.length) return null;
  const range = (axis) => points.reduce(([low, high], p) => [Math.min(low, p[axis]), Math.max(high, p[axis])], [0, 0]);
  let [xRange, yRange] = [range(0), range(1)];
  if (square) xRange = yRange = [Math.min(xRange[0], yRange[0]), Math.max(xRange[1], yRange[1])];
  const xs = names ? [-1, names.length] : ticks(...xRange), ys = ticks(...yRange);
  const [left, right, top, bottom] = [42, 372, 10, square ? 340 : 180];
  const x = (value) => left + ((value - xs[0]) / (xs.at(-1) - xs[0])) * (right - left);
  const y = (value) => bottom - ((value - ys[0]) / (ys.at(-1) - ys[0])) * (bottom - top);
  const rule = (x1, y1, x2, y2, value) => svg("line", { x1, y1, x2, y2, stroke: value ? "#e8ebef" : "#aab1bc" });
  const axes = [
    ys.map((v) => [rule(left, y(v), right, y(v), v), svg("text", { x: left - 5, y: y(v) + 4, "text-anchor": "end" }, `${v}`)]).flat(),
    names
      ? names.map((name, i) => svg("text", { transform: `translate(${x(i) + 4} ${bottom + 8}) rotate(-55)`, "text-anchor": "end" }, name))
      : xs.map((v) => [rule(x(v), top, x(v), bottom, v), svg("text", { x: x(v), y: bottom + 14, "text-anchor": "middle" }, `${v}`)]).flat(),
    svg("text", { x: (left + right) / 2, y: bottom + 30, "text-anchor": "middle" }, xLabel),
  ];
  const marks = series.map(({ points, colour, line = true, dots = 3, opacity = 1, width = 1.8 }) =>
    svg("g", { opacity },
      line && svg("polyline", { points: points.map((p) => `${x(p[0])},${y(p[1])}`).join(" "), fill: "none", stroke: colour, "stroke-width": width }),
      dots ? points.map((p) => svg("circle", { cx: x(p[0]), cy: y(p[1]), r: dots, fill: colour }, p[2] ? svg("title", {}, p[2]) : null)) : []));
  const box = `0 0 384 ${bottom + (names ? 76 : 36)}`;
  return html("figure", {}, html("figcaption", {}, title), svg("svg", { viewBox: box, role: "img", "aria-label": title }, axes, marks));
}
