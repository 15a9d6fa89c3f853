// A frame's skeletons over a metre grid, with z up. Drag or use the arrow keys to turn it.

function roomView(frame, bones, colour) {
  const side = 640, canvas = html("canvas", { width: side, height: side, tabindex: 0, "aria-label": "3D view" });
  const pen = canvas.getContext("2d"), known = (joint) => joint[0] !== null;
  const cameras = frame.cameras ?? [[0, 0, 0]], joints = [...frame.true, ...frame.found].flat().filter(known).concat(cameras);
  const extreme = (pick, axis) => cameras[0][axis] + Math.max(-25, Math.min(25, pick(...joints.map((joint) => joint[axis] - cameras[0][axis]))));
  const floor = frame.height_m === null ? extreme(Math.min, 2) : -frame.height_m;
  const low = [Math.floor(extreme(Math.min, 0)), Math.floor(extreme(Math.min, 1)), floor];
  const high = [Math.ceil(extreme(Math.max, 0)), Math.ceil(extreme(Math.max, 1)), Math.max(0, extreme(Math.max, 2))];
  const scale = side / Math.max(2, Math.hypot(...high.map((value, axis) => value - low[axis])));
  let [yaw, pitch] = [0.5, 0.45];

  function line(from, to, stroke, width) {
    pen.beginPath();
    for (const point of [from, to]) {
      const [x, y, z] = point.map((value, axis) => value - (low[axis] + high[axis]) / 2);
      const across = x * Math.sin(yaw) - y * Math.cos(yaw), away = x * Math.cos(yaw) + y * Math.sin(yaw);
      pen.lineTo(side / 2 + scale * across, side / 2 - scale * (z * Math.cos(pitch) + away * Math.sin(pitch)));
    }
    Object.assign(pen, { strokeStyle: stroke, lineWidth: width, lineCap: "round" }).stroke();
  }

  function turn(right, down) {
    yaw += right;
    pitch = Math.max(0, Math.min(Math.PI / 2, pitch + down));
    pen.clearRect(0, 0, side, side);
    for (let x = low[0]; x <= high[0]; x++) line([x, low[1], floor], [x, high[1], floor], "#dde1e7", 1.5);
    for (let y = low[1]; y <= high[1]; y++) line([low[0], y, floor], [high[0], y, floor], "#dde1e7", 1.5);
    for (const [x, y, z] of cameras) {
      line([x, y, floor], [x, y, z], "#aab1bc", 1.5);
      line([x, y, z], [x, y, z + 0.001], "#1d2430", 12);
    }
    for (const [bodies, stroke] of [[frame.true, "#8a93a2"], [frame.found, colour]])
      for (const body of bodies)
        for (const [a, b] of bones) if (known(body[a]) && known(body[b])) line(body[a], body[b], stroke, 3);
  }

  let held = null;
  canvas.onpointerdown = (event) => { held = event; canvas.setPointerCapture(event.pointerId); };
  canvas.onpointerup = () => { held = null; };
  canvas.onpointermove = (event) => {
    if (!held) return;
    turn((held.clientX - event.clientX) / 100, (event.clientY - held.clientY) / 100);
    held = event;
  };
  canvas.onkeydown = (event) => {
    const step = { ArrowLeft: [0.1, 0], ArrowRight: [-0.1, 0], ArrowUp: [0, -0.1], ArrowDown: [0, 0.1] }[event.key];
    if (step) { turn(...step); event.preventDefault(); }
  };
  turn(0, 0);
  return canvas;
}
