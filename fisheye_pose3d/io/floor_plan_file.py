"""`floorplan.png`."""

import time
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin

from fisheye_pose3d.files import replacing
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.io.steps import Step
from fisheye_pose3d.viz.floor_plan import FloorPlan

# A live camera's run has no end to wait for. Drawing this seldom costs next to nothing.
_REDRAW_S = 30.0


class FloorPlanFile:
    def __init__(self, path: Path, fps: float | None, *, x_is_up: bool) -> None:
        self.paths, self._plan = [path], FloorPlan(fps, x_is_up=x_is_up)
        self._due_s, self._changed = time.monotonic() + _REDRAW_S, False

    def write(self, step: Step) -> None:
        places = zip(step.frame.people, step.on_floor, strict=True)
        self._plan.add(
            {one.id: np.array([x, y]) for one, (x, y, *_) in places if x is not None}, step.source.stamp_s
        )
        if step.to_floor is not None:
            self.show_cameras({name: step.to_floor @ pose for name, pose in step.poses.items()})
        self._changed = True
        if time.monotonic() > self._due_s:
            self._draw()

    def show_cameras(self, poses: Mapping[str, Array | None]) -> None:
        self._plan.cameras = {name: pose for name, pose in poses.items() if pose is not None}
        self._changed = True

    def close(self) -> None:
        if self._changed:
            self._draw()

    def _draw(self) -> None:
        self._due_s, self._changed = time.monotonic() + _REDRAW_S, False
        (tag := PngImagePlugin.PngInfo()).add_text("Software", "fisheye-pose3d")
        with replacing(self.paths[0]) as scratch:
            Image.fromarray(self._plan.picture()[..., ::-1]).save(scratch, pnginfo=tag, compress_level=3)
