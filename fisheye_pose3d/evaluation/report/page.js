// Lays out one run, or two side by side.

const { runs } = JSON.parse(document.getElementById("runs").textContent);
const COLOURS = ["#1565c0", "#d95f02"];
const GROUPS = {
  "3d": "In 3D", "2d": "In the picture", "2d_crowds": "Crowds", "2d_with_crowds": "With the crowds",
  video: "On the labelled frames", tracking: "Tracking", calibration: "Calibration", delivery: "Delivery",
};
const LABELS = {
  mpjpe_mm: "MPJPE (mm)", pa_mpjpe_mm: "PA-MPJPE (mm)", mrpe_mm: "MRPE (mm)", f1: "F1", pck: "PCK", ap50: "AP50",
  idf1: "IDF1", mota: "MOTA", absolute_pck: "Absolute PCK", false: "False people", error_mm: "Error from the root (mm)",
  absolute_error_mm: "Absolute joint error (mm)", shared_view_mrpe_mm: "MRPE in the shared view (mm)",
};
const label = (name) =>
  LABELS[name] ?? name[0].toUpperCase() + name.slice(1).replace("_m_per_s", " (m/s)").replace("_deg", " (°)").replace("_mm", " (mm)").replaceAll("_", " ");
const shown = (value) =>
  value === null || value === undefined ? "–" : Number.isInteger(value) || Math.abs(value) >= 20 ? value.toFixed(0) : value.toFixed(Math.abs(value) < 1 ? 3 : 2);
const inked = (index) => ({ style: `color: ${COLOURS[index]}` });
const interval = (run, group, name) => run.metrics.intervals[group]?.[name]?.map(shown).join(" to ") ?? "";
const measured = (group, name) => runs.some((run) => (run.metrics[group]?.[name] ?? null) !== null);

function section(title, note, parts, layout = "row") {
  const present = parts.filter(Boolean);
  if (present.length) document.body.append(html("section", {}, html("h2", {}, title), html("p", {}, note), html("div", { class: layout }, present)));
}

function card([group, name]) {
  const beside = (run) => {
    const figures = run.metrics[group];
    return name === "recall" && figures ? `${figures.missed} of ${figures.people} missed` : interval(run, group, name);
  };
  return measured(group, name) && html("div", { class: "card" }, label(name),
    runs.map((run, i) => [html("b", inked(i), shown(run.metrics[group]?.[name])), html("small", {}, beside(run))]));
}

function table([group, title]) {
  const names = [...new Set(runs.flatMap((run) => Object.keys(run.metrics[group] ?? {})))].filter((name) => measured(group, name));
  const cells = (name) => runs.map((run, i) =>
    html("td", inked(i), shown(run.metrics[group]?.[name]), " ", html("small", {}, interval(run, group, name).replace(/.+/, "($&)"))));
  return names.length && html("table", {}, html("tr", {}, html("th", { colspan: runs.length + 1 }, title)),
    names.map((name) => html("tr", {}, html("td", {}, label(name)), cells(name))));
}

function differences() {
  const listing = (title, rows, none) => html("table", { class: "differences" },
    html("tr", {}, html("th", {}, title), runs.map((run, i) => html("th", inked(i), run.name))),
    rows.length ? rows.map(([name, ...values]) => html("tr", {}, html("td", {}, name), values.map((value, i) => html("td", inked(i), value))))
      : html("tr", {}, html("td", { colspan: 3 }, none)));
  const moved = figureDifferences(runs).map(([group, name]) =>
    [`${GROUPS[group]}: ${label(name)}`, ...runs.map((run) => shown(run.metrics[group][name]))]);
  return [listing("Settings", settingDifferences(runs), "They are the same."), listing("Figures", moved, "None differs by more than chance.")];
}

function curves(axis, names, options) {
  return names.map((name) => chart(label(name), runs.map((run, i) => ({
    colour: COLOURS[i], line: !options.names,
    points: (run.curves[axis][name] ?? []).map(([x, y, count]) => [x, y, `${shown(y)}, from ${count} people`]),
  })), options));
}

function floorPlan(run, index) {
  const series = new Map();
  for (const [side, id, x, y] of run.plan) {
    const key = run.tracked ? `${side} ${id}` : side;
    const colour = { true: "#aab1bc", camera: "#1d2430" }[side] ?? (run.tracked ? idColour(id) : COLOURS[index]);
    const looks = run.tracked ? { width: side === "true" ? 5 : 1.5, dots: side === "camera" ? 3 : 0.8 } : { line: false, dots: side === "camera" ? 4 : 1.8 };
    if (!series.has(key)) series.set(key, { side, colour, points: [], ...looks });
    series.get(key).points.push([x, y]);
  }
  const faults = Object.entries(FAULT_COLOURS).map(([kind, colour]) => ({
    colour, line: false, dots: 3.5,
    points: (run.faults ?? []).filter((fault) => fault.kind === kind && fault.floor_m).map((fault) => [...fault.floor_m, worded(fault).join(" · ")]),
  }));
  return chart(run.name, [...[...series.values()].sort((a, b) => b.side.localeCompare(a.side)), ...faults], { xLabel: "metres", square: true });
}

function worstFrames(run, index) {
  return html("div", { class: "row" }, run.worst.map((frame) =>
    html("figure", { class: "wide" },
      html("figcaption", inked(index), `${frame.name}: ${frame.missed} of ${frame.people} missed, ${frame.false} false`),
      html("div", { class: "pair" },
        thumbnail(frame.jpeg, frame.name), roomView(frame, run.bones, COLOURS[index])))));
}

document.body.append(html("h1", {}, "fisheye_pose3d evaluation"), ...runs.map((run, i) =>
  html("p", {}, html("b", inked(i), run.name), ": ", Object.entries(run.facts).map(([key, value]) => `${key} ${value}`).join(" · "))));
if (runs.length > 1) section("What differs", "Figures are listed if their 95% intervals don't overlap. A dash is a setting that a run doesn't state.", differences());
const people = ["3d", "2d", "video"].find((group) => measured(group, "recall")) ?? "2d_crowds";
section("Headline figures", "Errors are over the people who were found. Small print is the 95% bootstrap interval.", [
  [people, "recall"], ["3d", "mpjpe_mm"], ["3d", "mrpe_mm"], ["2d", "f1"], ["2d", "pck"], ["video", "precision"], ["tracking", "idf1"],
  ["calibration", "ray_error_deg"], ["calibration", "position_error_mm"], ["delivery", "frames_dropped"],
].map(card));
const errors = measured("3d", "mrpe_mm") ? ["mrpe_mm", "mpjpe_mm", "recall"] : ["pck", "recall"];
section("By distance", "Point at a dot for its number of people.", curves("range", errors, { xLabel: "metres from the nearest camera" }));
section("By off-axis angle", "Of the centre of each person's box.", curves("angle", errors, { xLabel: "degrees" }));
section("By joint", "Over the labelled joints of the people who were found.",
  curves("joint", ["error_mm", "pck"], { names: runs[0].joint_names.map((name) => name.replace("_", " ")) }));
section("Learned against true lens", "One line for each of up to 60 frames. A true lens lies on zero.", [
  chart("Learned less true off-axis angle (°)",
    runs.flatMap((run, i) => run.lenses.map((points) => ({ points, colour: COLOURS[i], dots: 0, opacity: 0.45, width: 1 }))),
    { xLabel: "true off-axis angle, degrees" })]);
section("Missed people and id switches", "Red is a miss, and a purple diamond a switch. Click any of them to enlarge its picture.",
  runs.map((run, i) => faultsOf(run, inked(i))), "columns");
section("Floor plan", "Roots from above. The truth is grey, cameras are black, misses red and switches purple. On a stream each id has a colour.", runs.map(floorPlan));
section("All figures", "With their 95% bootstrap intervals.", Object.entries(GROUPS).map(table));
section("Worst frames", "Labels are white boxes, and red where missed; click to enlarge. In 3D the truth is grey; drag to turn.", runs.map(worstFrames), "columns");
