"""Draws the README's moving picture: a rendered room, tracked with nothing given, beside its floor plan.

fisheye-pose3d synthesize --bag --mount ceiling --people 5 --seed 1 --held-out \
    --fps 10 --frames 80 --width 768 --output room
python scripts/make_demo.py room/annotations.json docs/demo.webp
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from fisheye_pose3d import PoseEstimator
from fisheye_pose3d.datasets.annotations import read_dataset
from fisheye_pose3d.geometry.floor_frame import FloorFrame
from fisheye_pose3d.images import read_image
from fisheye_pose3d.viz import floor_plan
from fisheye_pose3d.viz.drawing import GridLimits, overlay, room_view

# Three panels of this side fill a README's width on a sharp screen.
PANEL_PX = 520
# The plan's lettering has a fixed size, so a small plan stays legible where a shrunken one would not.
floor_plan._SIDE_PX = 400


class SteadyPlan(floor_plan.FloorPlan):
    """Shows the whole clip's floor from the first frame, instead of zooming out as people walk."""

    def __init__(self, places_m):
        super().__init__(None, x_is_up=True)
        self._places_m = places_m

    def _extent(self, *_):
        return self._places_m


def panel(bgr):
    return ImageOps.pad(Image.fromarray(bgr[..., ::-1]), (PANEL_PX, PANEL_PX), color="white")


def main(annotations, output):
    shots, floor = read_dataset(Path(annotations)), FloorFrame()
    with PoseEstimator("fast").stream() as stream:
        frames = [stream.step(read_image(shot.path), shot.stamp_s) for shot in shots]
    poses = [floor.from_camera(frame.up, frame.height) for frame in frames]
    places = [
        {person.id: person.transformed(pose).root[:2] for person in frame.people}
        for frame, pose in zip(frames, poses, strict=True)
    ]
    everywhere = np.array([place for now in places for place in now.values()])
    plan, limits, pictures = SteadyPlan(everywhere), GridLimits(), []
    limits.holding(everywhere)  # The 3D view, too, then keeps still from the first frame.
    for shot, frame, pose, now in zip(shots, frames, poses, places, strict=True):
        plan.cameras = {"camera": pose}
        plan.add(now, shot.stamp_s)
        room = room_view(frame.people, pose, [pose], PANEL_PX, limits)
        views = overlay(read_image(shot.path), frame), room, plan.picture()
        pictures.append(Image.fromarray(np.hstack([panel(view) for view in views])))
    interval_ms = round(1000 * (shots[1].stamp_s - shots[0].stamp_s))
    pictures[0].save(output, save_all=True, append_images=pictures[1:], duration=interval_ms, quality=45)


if __name__ == "__main__":
    main(*sys.argv[1:])
