"""One frame's results, with their place on the floor: what every output is written from."""

import logging
from dataclasses import dataclass
from functools import cached_property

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

FLOOR_FIELDS = "floor_x", "floor_y", "floor_z", "heading_deg"
# A fixed frame whose z is further from up than 25 degrees has no floor in its x and y.
_UPRIGHT_COSINE = 0.9
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Step:
    source: SourceFrame
    frame: Frame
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
    def camera_poses(self) -> dict[str, Array]:
        """From each camera's optical frame to the floor frame."""
        return {} if self.to_floor is None else {"camera": self.to_floor}


class Floor:
    """A run's floor frame: the user's plan, or else a moving camera's fixed frame, or else its own."""

    def __init__(self, landmarks: Landmarks | None = None) -> None:
        self.landmarks, self._own = landmarks, FloorFrame()
        self.alignment: Alignment | None = None
        self.problem = ""
        """Why the landmarks did not fit the last frame. A calibration that is still learned may mend that."""
        self._pose: Array | None = None

    def step(self, source: SourceFrame, frame: Frame, camera_pose: Array | None = None) -> Step:
        """Through a gap in `camera_pose`, the camera stays where it was."""
        own = self._own.from_camera(frame.up, frame.height)
        if self.landmarks:
            self._align(self.landmarks, frame)
            to_plan = self.alignment.scaled(frame.height) if self.alignment else None
            return Step(source, frame, to_plan, own, True)
        if camera_pose is not None and camera_pose[2, :3] @ frame.up > _UPRIGHT_COSINE:
            self._pose = camera_pose
        to_floor = own if self._pose is None else carried(own, self._pose)
        return Step(source, frame, to_floor, own, frame.height is not None)

    def _align(self, landmarks: Landmarks, frame: Frame) -> None:
        try:
            self.alignment, self.problem = landmarks.align(frame.camera, frame.up), ""
        except InputError as error:
            if not self.problem:
                _log.warning("%s; meanwhile there are no positions on the floor", error)
            self.alignment, self.problem = None, str(error)
