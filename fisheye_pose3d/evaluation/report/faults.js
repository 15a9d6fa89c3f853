// When and where people were missed, and ids switched.

const FAULT_COLOURS = { missed: "#d0202a", switch: "#7b1fa2" };
// Golden-angle steps keep nearby ids apart, over the hues that are not a fault's red or purple.
const idColour = (id) => `hsl(${40 + ((id * 0.618034) % 1) * 200} 70% 42%)`;
const counted = (count, thing) => `${count} ${thing}${count === 1 ? "" : "s"}`;

function worded(fault) {
  const who = fault.person === null ? "Someone" : `Person ${fault.person}`, frames = fault.spell?.frames;
  const what = fault.kind === "switch" ? `id ${fault.from} became ${fault.to}` : frames > 1 ? `missed in ${frames} labelled frames` : "missed";
  const when = fault.time_s === null ? fault.name : `${fault.name}, ${fault.time_s.toFixed(1)} s`;
  return [`${who}: ${what}`, when + (fault.floor_m ? `, at (${fault.floor_m.map((m) => m.toFixed(1)).join(", ")})\u00a0m` : "")];
}

function showFault(run, fault) {
  const frame = run.fault_frames[fault.frame]?.jpeg, caption = worded(fault).join(" · ");
  if (frame) enlarge(frame, caption, fault.spot);
  else if (fault.jpeg) enlarge(fault.jpeg, caption);
}

function clickable(node, run, fault) {
  node.classList.add("fault");
  node.onclick = () => showFault(run, fault);
  return node;
}

// A row for each labelled person, coloured by the id that they had.
function timeline(run) {
  if (!run.spells?.length) return null;
  const people = [...new Set(run.spells.map((spell) => spell.person))].sort((a, b) => `${a}`.localeCompare(`${b}`, "en", { numeric: true }));
  const times = ticks(0, run.spells.reduce((last, spell) => Math.max(last, spell.end_s), 0));
  const [left, right, step] = [64, 530, 18], bottom = step * people.length + 4;
  const x = (time) => left + (time / times.at(-1)) * (right - left), y = (person) => 4 + step * people.indexOf(person);
  const bar = (spell, fill, tip) =>
    svg("rect", { x: x(spell.start_s) - 2, y: y(spell.person), width: x(spell.end_s) - x(spell.start_s) + 4, height: step - 5, fill }, svg("title", {}, tip));
  const bars = run.spells.map((spell) => spell.id === null ? bar(spell, FAULT_COLOURS.missed, "missed") : bar(spell, idColour(spell.id), `id ${spell.id}`));
  const numbers = run.spells.filter((spell) => spell.id !== null && x(spell.end_s) - x(spell.start_s) > 28).map((spell) =>
    svg("text", { x: x((spell.start_s + spell.end_s) / 2), y: y(spell.person) + 10.5, "text-anchor": "middle", style: "fill: white" }, `${spell.id}`));
  const marks = run.faults.filter((fault) => people.includes(fault.person)).map((fault) => {
    const tip = worded(fault).join(" · ");
    return clickable(fault.kind === "missed" ? bar(fault.spell, FAULT_COLOURS.missed, tip) : svg("path",
      { d: `M${x(fault.time_s)} ${y(fault.person) - 1}l6 7.5l-6 7.5l-6 -7.5z`, fill: FAULT_COLOURS.switch, stroke: "white" }, svg("title", {}, tip)), run, fault);
  });
  return html("figure", { class: "wide" }, html("figcaption", {}, "Each person's id over time"),
    svg("svg", { viewBox: `0 0 548 ${bottom + 32}`, role: "img", "aria-label": "Each person's id over time" },
      times.map((time) => [svg("line", { x1: x(time), x2: x(time), y1: 0, y2: bottom, stroke: "#e8ebef" }),
        svg("text", { x: x(time), y: bottom + 12, "text-anchor": "middle" }, `${time}`)]).flat(),
      people.map((person) => svg("text", { x: left - 7, y: y(person) + 11, "text-anchor": "end" }, `person ${person}`)),
      svg("text", { x: (left + right) / 2, y: bottom + 27, "text-anchor": "middle" }, "seconds"), bars, numbers, marks));
}

// Every fault of a stream on one of its frames.
function faultMap(run) {
  const jpeg = run.tracked && run.fault_frames[0]?.jpeg;
  return jpeg ? html("figure", { class: "wide" }, html("figcaption", {}, "Their places, on the first frame with a fault"),
    html("div", { class: "map" }, html("img", { src: source(jpeg), alt: "" }), run.faults.filter((fault) => fault.spot).map((fault) =>
      clickable(html("span", { class: `mark ${fault.kind}`, title: worded(fault).join(" · "), style: `${at(fault.spot)}; background: ${FAULT_COLOURS[fault.kind]}` }), run, fault)))) : null;
}

function faultsOf(run, ink) {
  const heading = (text) => html("p", {}, html("b", ink, run.name), ": ", text);
  if (!run.faults) return heading("its report is from a release that did not keep them.");
  const count = (kind) => run.faults.filter((fault) => fault.kind === kind).length;
  const cards = run.faults.map((fault) => {
    const [what, where] = worded(fault);
    return html("div", { class: "crop" }, thumbnail(fault.jpeg, what, () => showFault(run, fault)),
      html("b", { style: `color: ${FAULT_COLOURS[fault.kind]}` }, what), html("small", {}, where));
  });
  const more = run.faults_left_out ? `, and ${run.faults_left_out} later faults that are not shown` : "";
  return html("div", {}, heading(`missed ${counted(count("missed"), "time")}, switched ${counted(count("switch"), "time")}${more}.`),
    html("div", { class: "row faults" }, timeline(run), faultMap(run), cards.length > 0 && html("div", { class: "crops" }, cards)));
}
