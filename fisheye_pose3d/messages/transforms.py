"""A small tf buffer, fed with `TransformStamped` messages from rclpy or from a bag."""

import math
import threading
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from fisheye_pose3d.calibration.hints import MAX_HEIGHT_M
from fisheye_pose3d.geometry.arrays import Array

# As long as tf2 keeps transforms.
_HISTORY_S = 10.0
# These bound the memory, whatever is published: a link's samples, and the links.
_MAX_SAMPLES, _MAX_FRAMES = 4000, 2000
# An image is often a little newer than the newest transform; this far, motion is continued.
_MAX_AHEAD_S = 0.25
# Continuing magnifies the noise of two samples, so it reaches at most this many times their distance.
_MAX_REACH = 2.0
# A transform this far behind the newest is either late, or the start of a looping bag.
_LATE_S = 1.0
# The first of these counts of late transforms in a row is believed, and the second replaces the history.
_RERUN_BELIEVED, _RERUN_CERTAIN = 3, 10


Link = tuple[str, Array]
"""A frame's parent, and its 4x4 pose in that."""


class TransformError(LookupError):
    """Two frames are not connected, or not at that time."""


def nanoseconds(stamp: Any) -> int:
    return int(stamp.sec) * 10**9 + int(stamp.nanosec)


def seconds(stamp: Any) -> float:
    return float(stamp.sec + stamp.nanosec * 1e-9)


def tf_name(frame_id: str) -> str:
    """ROS 1 drivers write a leading slash, which tf2 rejects."""
    return frame_id.lstrip("/")


def mount_of(floor_from_camera: Array) -> tuple[Array, float | None]:
    """Up and the camera's height, from its pose in a frame that has the floor at z = 0 and z up."""
    *up, height_m = floor_from_camera[2].tolist()
    return np.array(up), height_m if 0 < height_m <= MAX_HEIGHT_M else None


@dataclass
class _Samples:
    """Poses in the order of their stamps: translation, then quaternion."""

    stamps_s: list[float] = field(default_factory=list)
    poses: list[tuple[float, ...]] = field(default_factory=list)

    def add(self, stamp_s: float, pose: tuple[float, ...]) -> None:
        index = bisect_left(self.stamps_s, stamp_s)
        if self.stamps_s[index : index + 1] != [stamp_s]:
            self.stamps_s.insert(index, stamp_s)
            self.poses.insert(index, pose)
        self.keep(
            min(len(self.stamps_s) - bisect_left(self.stamps_s, self.stamps_s[-1] - _HISTORY_S), _MAX_SAMPLES)
        )

    def keep(self, newest: int) -> None:
        del self.stamps_s[:-newest], self.poses[:-newest]

    def covers(self, stamp_s: float) -> bool:
        stamps = self.stamps_s
        return bool(stamps) and stamps[0] - _MAX_AHEAD_S <= stamp_s <= stamps[-1] + _MAX_AHEAD_S

    def at(self, stamp_s: float) -> Array:
        stamps = self.stamps_s
        if len(stamps) == 1:
            return _matrix(self.poses[0])
        after = min(max(bisect_left(stamps, stamp_s), 1), len(stamps) - 1)
        # Past the newest sample, the other one is taken from as far back as the stamp is ahead.
        before = max(min(after, bisect_left(stamps, 2 * stamps[after] - stamp_s)) - 1, 0)
        share = np.clip(
            (stamp_s - stamps[before]) / (stamps[after] - stamps[before]), -_MAX_REACH, 1 + _MAX_REACH
        )
        start, end = np.array([self.poses[before], self.poses[after]])
        first, second = Rotation.from_quat(start[3:]), Rotation.from_quat(end[3:])
        turned = first * Rotation.from_rotvec((first.inv() * second).as_rotvec() * share)
        return _matrix((*(start + (end - start) * share)[:3], *turned.as_quat()))


def _matrix(pose: tuple[float, ...]) -> Array:
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_quat(pose[3:]).as_matrix(), pose[:3]
    return matrix


@dataclass
class _Link:
    """A frame's poses in its parent.

    A late transform joins the history, as in tf2. Where tf2 learns from /clock that time has started
    again, here that shows as a run of late transforms with no timely one between them.
    """

    parent: str
    static: bool
    history: _Samples = field(default_factory=_Samples)
    rerun: _Samples = field(default_factory=_Samples)

    def add(self, stamp_s: float, pose: tuple[float, ...]) -> None:
        behind_s = self.history.stamps_s[-1] - stamp_s if self.history.stamps_s else 0
        if behind_s > (0 if self.rerun.stamps_s else _LATE_S):
            self.rerun.add(stamp_s, pose)
        elif self.rerun.stamps_s:
            self.rerun = _Samples()
        self.history.add(stamp_s, pose)
        if len(late := self.rerun.stamps_s) >= _RERUN_CERTAIN and late[-1] - late[0] >= _LATE_S:
            self.history, self.rerun = self.rerun, _Samples()

    def at(self, stamp_s: float) -> Array | None:
        runs = [self.history, self.rerun][:: -1 if len(self.rerun.stamps_s) >= _RERUN_BELIEVED else 1]
        if self.static or stamp_s == 0:
            return _matrix(runs[0].poses[-1])
        return next((run.at(stamp_s) for run in runs if run.covers(stamp_s)), None)


class TransformBuffer:
    """Safe to feed from one thread and ask from another."""

    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}
        self._lock = threading.Lock()

    def add(self, transforms: Iterable[Any], *, static: bool) -> None:
        """Transforms that are not finite, or not rotations, are passed over."""
        for message in transforms:
            parent, child = tf_name(message.header.frame_id), tf_name(message.child_frame_id)
            t = message.transform.translation
            q = message.transform.rotation
            stamp_s = seconds(message.header.stamp)
            pose = (t.x, t.y, t.z, q.x, q.y, q.z, q.w)
            if parent == child or not (abs(math.hypot(*pose[3:]) - 1) < 0.1 and math.isfinite(sum(pose))):
                continue
            with self._lock:
                link = self._links.pop(child, None)
                if link is None:
                    self._make_room(stamp_s)
                if link is None or static or (link.parent, link.static) != (parent, static):
                    link = _Link(parent, static)
                link.add(stamp_s, pose)
                self._links[child] = link

    def lookup(self, target: str, source: str, stamp_s: float) -> Array:
        """The 4x4 transform from `source` to `target` at that time; a stamp of 0 means the latest."""
        with self._lock:
            ups = [self._ancestors(tf_name(frame)) for frame in (target, source)]
            common = next((frame for frame in ups[0] if frame in ups[1]), None)
            if common is None:
                raise TransformError(f"no transform connects {source!r} to {target!r}")
            to_common = [np.eye(4), np.eye(4)]
            for side, frames in enumerate(ups):
                for frame in frames[: frames.index(common)]:
                    link = self._links[frame]
                    if (step := link.at(stamp_s)) is None:
                        known = f"{link.history.stamps_s[0]:.2f} to {link.history.stamps_s[-1]:.2f}"
                        raise TransformError(
                            f"{link.parent!r} to {frame!r} is known from {known} s, not at {stamp_s:.2f} s"
                        )
                    to_common[side] = step @ to_common[side]
        return np.linalg.inv(to_common[0]) @ to_common[1]

    def mount(self, floor_frame: str, camera_frame: str, stamp_s: float) -> tuple[Array, float | None]:
        return mount_of(self.lookup(floor_frame, camera_frame, stamp_s))

    def check_free(self, name: str, parent: str, children: Iterable[str] = ()) -> None:
        """Raise if `name` under `parent`, or `children` under it, would get two parents or close a loop."""
        above = self.ancestors(parent)
        for frame, wanted in ({name: above[0]} | dict.fromkeys(children, name)).items():
            if frame in above or self.ancestors(frame)[1:2] not in ([], [wanted]):
                raise TransformError(f"tf already has a frame called {frame!r}; choose another level_frame")

    def ancestors(self, frame: str) -> list[str]:
        """The frame, its parent, and so on up to the root of its tree."""
        with self._lock:
            return self._ancestors(tf_name(frame))

    def _make_room(self, stamp_s: float) -> None:
        """Frames come and go, such as one for each person. Those that have gone shrink, and then go."""
        for link in self._links.values():
            if link.history.stamps_s[-1] < stamp_s - _HISTORY_S:
                link.history.keep(1)
        if len(self._links) >= _MAX_FRAMES:
            del self._links[min(self._links, key=lambda name: self._links[name].static)]

    def _ancestors(self, frame: str) -> list[str]:
        chain = [frame]
        while (link := self._links.get(chain[-1])) and link.parent not in chain:
            chain.append(link.parent)
        return chain
