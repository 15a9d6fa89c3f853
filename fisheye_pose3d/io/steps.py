"""One frame's results, with their place on the floor: what every output is written from."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fisheye_pose3d.errors import InputError
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.floor_frame import (
    Alignment,
    FloorFrame,
    Landmarks,
    carried,
    heading_deg,
    transformed,
)
from fisheye_pose3d.geometry.skeleton import mid_hip
from fisheye_pose3d.io.frames import SourceFrame
from fisheye_pose3d.results import Frame
from fisheye_pose3d.rig import RigFrame

FLOOR_FRAME = "fisheye_pose3d_floor"
FLOOR_FIELDS = "floor_x", "floor_y", "floor_z", "heading_deg"
# A fixed frame whose z is further from up than 25 degrees has no floor in its x and y.
_UPRIGHT_COSINE = 0.9
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class View:
    """One camera's picture, and what it sees there."""

    image: Array
    frame: Frame


@dataclass(frozen=True)
class Step:
    source: SourceFrame
    """Of a rig: its newest frame, with the step's number and the world's name."""
    frame: Frame | RigFrame
    views: dict[str, View]
    """By name, of the cameras that have a picture in this step."""
    to_floor: Array | None
    """4x4, from the people's frame to the floor frame. None while the landmarks don't fit."""
    to_own_floor: Array
    """To the floor under the camera, whatever its pose and the landmarks say."""
    knows_height: bool

    @cached_property
    def on_floor(self) -> list[list[float | None]]:
        """Each person's `FLOOR_FIELDS`."""
        if self.to_floor is None:
            return [[None] * len(FLOOR_FIELDS) for _ in self.frame.people]
        bodies = [transformed(self.to_floor, person.joints) for person in self.frame.people]
        places = [(*mid_hip(body).round(4).tolist(), round(float(heading_deg(body)), 1)) for body in bodies]
        return [[x, y, z if self.knows_height else None, heading] for x, y, z, heading in places]

    @property
    def poses(self) -> dict[str, Array]:
        """From the optical frame of each camera that is placed, to the people's frame."""
        poses = self.frame.poses if isinstance(self.frame, RigFrame) else {"camera": np.eye(4)}
        return {name: pose for name, pose in poses.items() if pose is not None}


class Floor:
    """A run's floor frame: the user's plan, or else a moving camera's fixed frame, or else its own."""

    def __init__(self, landmarks: Landmarks | None = None) -> None:
        self.landmarks, self._own = landmarks, FloorFrame()
        self.alignment: Alignment | None = None
        self.problem = ""
        """Why the landmarks did not fit the last frame. A calibration that is still learned may mend that."""
        self._pose: Array | None = None

    def step(self, source: SourceFrame, frame: Frame, camera_pose: Array | None = None) -> Step:
        own, views = self._own.from_camera(frame.up, frame.height), {"camera": View(source.image, frame)}
        if self.landmarks:
            return Step(source, frame, views, self._to_plan(self.landmarks, frame), own, True)
        return Step(source, frame, views, self._to_fixed(own, camera_pose), own, frame.height is not None)

    def rig_step(
        self, source: SourceFrame, frame: RigFrame, views: dict[str, View], rig_pose: Array | None
    ) -> Step:
        """A rig's world is on the floor already. Landmarks are in its first camera's picture."""
        if not self.landmarks:
            return Step(source, frame, views, self._to_fixed(np.eye(4), rig_pose), np.eye(4), True)
        (name, pose), *_ = frame.poses.items()
        to_floor = None
        if pose is not None and (view := frame.view(name)):
            to_plan = self._to_plan(self.landmarks, replace(view, up=pose[2, :3], height=pose[2, 3]))
            to_floor = None if to_plan is None else to_plan @ np.linalg.inv(pose)
        return Step(source, frame, views, to_floor, np.eye(4), True)

    def _to_fixed(self, own: Array, pose: Array | None) -> Array:
        """Through a gap in `pose`, the camera stays where it was."""
        if pose is not None and pose[2, :3] @ own[2, :3] > _UPRIGHT_COSINE:
            self._pose = pose
        return own if self._pose is None else carried(own, self._pose)

    def _to_plan(self, landmarks: Landmarks, frame: Frame) -> Array | None:
        try:
            self.alignment, self.problem = landmarks.align(frame.camera, frame.up), ""
        except InputError as error:
            if not self.problem:
                _log.warning("%s; meanwhile there are no positions on the floor", error)
            self.alignment, self.problem = None, str(error)
        return self.alignment.scaled(frame.height) if self.alignment else None
