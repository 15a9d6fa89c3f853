"""Steps a stream or a rig with what tf says, also where the images' `frame_id` is not an optical frame.

Many drivers name the camera's body frame (x forward, z up), although pictures are taken along z.
That shows in the direction of up: tf's agrees with the pictures' only once it is turned.
"""

import logging
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fisheye_pose3d.calibration.status import CalibrationStatus
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.fitting import angles_deg
from fisheye_pose3d.messages.locator import Location
from fisheye_pose3d.messages.transforms import Link
from fisheye_pose3d.results import Frame
from fisheye_pose3d.rig import Rig, RigFrame
from fisheye_pose3d.stream import Stream

_BODY_FROM_OPTICAL = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
# Not the usual `_optical`, which the robot's own description may have under another parent.
_SUFFIX = "_fisheye_optical"
# A learned up is good to a few degrees, and on the usual mounts the two readings are 90 degrees apart.
_AGREES_DEG, _CONTRADICTS_DEG = 20, 45
# A learned up that is wrong for a moment is put right within about this many frames.
_PATIENCE_FRAMES = 30
_log = logging.getLogger(__name__)


@dataclass
class _Axes:
    """What is known of one `frame_id`."""

    body: bool | None = None
    """None until the pictures have shown it."""
    anchor: Array = field(default_factory=lambda: np.eye(4))
    """Keeps the pose from jumping when `body` changes, so that tracks go on."""
    last_pose: Array = field(default_factory=lambda: np.eye(4))
    contradictions: int = 0

    @property
    def from_optical(self) -> Array:
        return _BODY_FROM_OPTICAL if self.body else np.eye(4)

    def optical_pose(self, pose: Array | None) -> Array | None:
        if pose is None:
            return None
        self.last_pose = pose
        return self.anchor @ pose @ self.from_optical

    def optical_up(self, up: Array | None) -> Array | None:
        """One that looks like a body frame's is held back until that is known: it would hide the people."""
        if up is None or (self.body is None and _oddness(up) > _oddness(up @ _BODY_FROM_OPTICAL[:3, :3])):
            return None
        return up @ self.from_optical[:3, :3]

    def switch(self) -> None:
        before = self.anchor @ self.last_pose @ self.from_optical
        self.body = not self.body
        self.anchor = before @ np.linalg.inv(self.last_pose @ self.from_optical)


def _oddness(up: Array) -> float:
    """Cameras are seldom rolled, upside down or looking up."""
    return float(abs(up[0]) + up[1:].clip(0).sum())


class _Frames:
    """The axes of each `frame_id`."""

    def __init__(self) -> None:
        self._axes = defaultdict[str, _Axes](_Axes)

    def axes(self, frame_id: str, location: Location) -> _Axes:
        in_doubt = _in_doubt(frame_id, location)
        return self._axes[frame_id] if in_doubt else self._axes.get(frame_id, _Axes(body=False))

    def learn(self, frame_id: str, location: Location, frame: Frame, status: CalibrationStatus) -> str:
        """Returns the name of the frame that `frame` is in."""
        axes, sure = self.axes(frame_id, location), status.confirmed or status.up.source in ("given", "saved")
        if _in_doubt(frame_id, location) and (sure or (axes.body is None and frame.people)):
            _compare(axes, frame_id, np.asarray(location.likely_up), frame.up)
        return frame_id + _SUFFIX * bool(axes.body)


def _in_doubt(frame_id: str, location: Location) -> bool:
    return location.likely_up is not None and "optical" not in frame_id.lower()


class OpticalStream:
    def __init__(self, stream: Stream) -> None:
        self._stream, self._frames = stream, _Frames()

    def step(
        self, image: Array, stamp_s: float, frame_id: str, camera: Camera | None, location: Location
    ) -> tuple[Frame, str]:
        """The result, and the frame that it is in: `frame_id`, or the child that `optical_link` gives it."""
        axes = self._frames.axes(frame_id, location)
        self._stream.receive(camera, axes.optical_up(location.up), location.height_m)
        frame = self._stream.step(image, stamp_s, axes.optical_pose(location.pose))
        return frame, self._frames.learn(frame_id, location, frame, self._stream.calibration_status)


class Sighting(NamedTuple):
    """One of a rig's pictures, with what its message, CameraInfo and `Locator.locate_in_rig` say."""

    image: Array
    stamp_s: float
    frame_id: str
    camera: Camera | None
    location: Location


class OpticalRig:
    def __init__(self, rig: Rig) -> None:
        self._rig, self._frames = rig, _Frames()

    def step(
        self, sightings: Mapping[str, Sighting], rig_pose: Array | None
    ) -> tuple[RigFrame, dict[str, tuple[Frame, str]]]:
        """The result, and for each camera whose picture was good, what `OpticalStream.step` would give."""
        rig, views = self._rig, {}
        for name, (_, _, frame_id, camera, location) in sightings.items():
            axes = self._frames.axes(frame_id, location)
            up = axes.optical_up(location.up)
            rig.cameras[name].receive(camera, up, location.height_m)
            if up is not None and location.mount is not None:
                rig.receive_pose(name, location.mount @ axes.from_optical)
        stamps_s = {name: one.stamp_s for name, one in sightings.items()}
        frame = rig.step({name: one.image for name, one in sightings.items()}, stamps_s, rig_pose)
        for name, status in rig.status.items():
            if (one := sightings.get(name)) and not status.bad_frame and (view := frame.view(name)):
                views[name] = view, self._frames.learn(one.frame_id, one.location, view, status.calibration)
        return frame, views


def _compare(axes: _Axes, frame_id: str, tf_up: Array, seen_up: Array) -> None:
    off_deg = [float(angles_deg(up, seen_up)) for up in (tf_up, tf_up @ _BODY_FROM_OPTICAL[:3, :3])]
    axes.body = bool(axes.body)
    if off_deg[axes.body] < _CONTRADICTS_DEG:
        return
    if off_deg[not axes.body] < _AGREES_DEG:
        axes.switch()
        _log.warning(
            f"frame_id {frame_id!r} is a body frame (x forward, z up), not an optical one. That is allowed "
            f"for: results are in its new child {frame_id + _SUFFIX!r} (x right, y down, z forward)"
            if axes.body
            else f"frame_id {frame_id!r} is an optical frame after all, and results are in it again"
        )
        return
    axes.contradictions += 1
    if axes.contradictions == _PATIENCE_FRAMES:
        _log.warning(
            f"by tf, up in {frame_id!r} is {off_deg[axes.body]:.0f} degrees from the pictures' up; "
            "check any up that you gave, and that frame's rotation, or results will be turned in other frames"
        )


def optical_link(frame_id: str) -> dict[str, Link]:
    """What joins the results' frame to the images', unless they are the same."""
    parent = frame_id.removesuffix(_SUFFIX)
    return {} if parent == frame_id else {frame_id: (parent, _BODY_FROM_OPTICAL)}
