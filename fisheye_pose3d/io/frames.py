"""What every source of frames has in common."""

import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.messages.locator import Location

# A screenful. A file that is damaged throughout would otherwise give a line for each frame.
_MAX_PROBLEMS = 20
POLL_S = 0.004
"""How often live cameras are asked for a frame: an eighth of the time between two."""


@dataclass(frozen=True)
class BagChoices:
    """Topics and tf frames. Each that is None is found by itself, or done without."""

    topic: str | None = None
    camera_info: str | None = None
    fixed_frame: str | None = None
    floor_frame: str | None = None
    in_rig: bool = False
    """Whether tf is also asked where the camera is in its rig."""


@dataclass(frozen=True)
class SourceFrame:
    path: Path
    index: int
    image: Array
    stamp_s: float | None
    """None for a still."""
    header_ns: int | None = None
    frame_id: str = "camera"
    camera: Camera | None = None
    transforms: Sequence[tuple[Any, bool]] = ()
    """A bag's tf messages since the last frame, and whether each is static."""
    pose: Array | None = None
    up: Array | None = None
    height_m: float | None = None
    likely_up: Array | None = None
    mount: Array | None = None
    """What a bag's tf says. From `pose` to here, the fields are those of `Location`."""
    mount_frame: str = ""
    """The tf frame that `mount` leads to."""

    @property
    def location(self) -> Location:
        return Location(self.pose, self.up, self.height_m, self.likely_up, mount=self.mount)

    @property
    def rig_pose(self) -> Array | None:
        """4x4, from `mount_frame` to the fixed frame, if tf has the camera in both."""
        return None if self.pose is None or self.mount is None else self.pose @ np.linalg.inv(self.mount)

    @property
    def stamp_ns(self) -> int:
        """For a message's header: the one that the image had, if any. Stills are a second apart."""
        if self.header_ns is not None:
            return self.header_ns
        return round(1e9 * (self.index if self.stamp_s is None else self.stamp_s))


class Source(ABC):
    """What can't be read lands in `problems`, and the rest is still given."""

    live = False
    """Whether frames come in their own time, never end, and are dropped unless they are taken."""

    def __init__(
        self, paths: list[Path], count: int, fps: float | None, problems: list[str] | None = None
    ) -> None:
        self.paths, self.count, self.fps = paths, count, fps
        self.problems = [] if problems is None else problems
        self.wanted = range(sys.maxsize)
        """The indices of the frames to give. The others cost as little as the format allows."""
        self.max_frames: int | None = None
        self._start_s = 0.0
        self._first_stamp_s: float | None = None

    def select(self, start: int, stride: int, max_frames: int | None, start_s: float = 0.0) -> None:
        """With `start_s`, the frames begin that long after the first, and `start` is only a guess."""
        self.wanted, self.max_frames, self._start_s = range(start, sys.maxsize, stride), max_frames, start_s

    def wants(self, index: int, stamp_s: float) -> bool:
        """Ask this of every frame, in order."""
        if self._start_s:
            self._first_stamp_s = stamp_s if self._first_stamp_s is None else self._first_stamp_s
            if round(stamp_s - self._first_stamp_s, 4) < self._start_s:
                return False
            self.select(index, self.wanted.step, self.max_frames)
        return index in self.wanted

    @property
    def selected_count(self) -> int | None:
        """None if it is not known."""
        if not self.count:
            return self.max_frames
        return len(range(self.wanted.start, self.count, self.wanted.step)[: self.max_frames])

    @property
    def selected_fps(self) -> float | None:
        return self.fps and self.fps / self.wanted.step

    @abstractmethod
    def __iter__(self) -> Iterator[SourceFrame]: ...

    def newest(self) -> SourceFrame | None:
        """Of a live source, without waiting. None if no frame has come since the last call."""
        raise NotImplementedError

    def close(self) -> None:  # noqa: B027
        """Let go of any files."""

    def note(self, problem: str) -> None:
        if len(self.problems) <= _MAX_PROBLEMS:
            self.problems.append(
                problem if len(self.problems) < _MAX_PROBLEMS else "and more frames after those"
            )

    def read_ahead(self, stop: threading.Event | None = None) -> Iterator[SourceFrame]:
        """The selected frames until `stop` is set, each decoded while the one before it is worked on."""
        frames, given = islice(self, self.max_frames), 0
        with ThreadPoolExecutor(1, "reading") as pool:
            coming = pool.submit(next, frames, None)
            while (frame := coming.result()) is not None:
                coming, given = pool.submit(next, frames, None), given + 1
                yield frame
                if stop and stop.is_set():
                    return
        if (self.wanted.start or self._start_s) and not given and not self.problems:
            self.note(f"{self.paths[0]}: it ends before --start")
