"""One camera's part in a rig's survey: its poses from every source, and what it has seen."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np

from fisheye_pose3d.calibration.calibrator import Calibrator
from fisheye_pose3d.calibration.glimpses import NO_GLIMPSES, Glimpses
from fisheye_pose3d.calibration.hints import Hints
from fisheye_pose3d.calibration.stations import Station
from fisheye_pose3d.calibration.steadiness import Steadiness
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.floor_frame import FloorFrame
from fisheye_pose3d.perception.placement import Observations
from fisheye_pose3d.perception.settings import CLEAR_PEOPLE

_RANKS = "given", "received", "saved"
# Often enough to interpolate a walk. A camera keeps about a minute of three people.
_GLIMPSE_EVERY_S, _MAX_GLIMPSES = 0.07, 2000


class Post:
    def __init__(self, calibrator: Calibrator) -> None:
        self.calibrator, self.steadiness, self.floor_frame = calibrator, Steadiness(), FloorFrame()
        self.claims: dict[str, Array] = {}
        """Poses from outside, by rank."""
        self.noted: dict[str, Array | None] = {}
        """Each as it was when it last changed by enough to be another."""
        self.place: Array | None = None
        """What has been learned: the turn and shift from its floor frame to the world."""
        self.moved = self.contradicted = False
        self.glimpses: deque[Glimpses] = deque()
        self._count, self._glimpsed_s = 0, -np.inf

    @property
    def source(self) -> str:
        if self.moved:
            return "unknown"
        if self.place is not None:
            return "learned" if self.calibrator.height_m else "unknown"
        return next((rank for rank in _RANKS if rank in self.claims), "unknown")

    @property
    def mount(self) -> Array | None:
        """Its pose. Until the height is known, a learned one has the floor at the camera."""
        if self.place is not None and self.calibrator.now and not self.moved:
            return self.place @ self.above_floor()
        return self.claims.get(self.source)

    def above_floor(self) -> Array:
        assert self.calibrator.now
        return self.floor_frame.from_camera(self.calibrator.now.up, self.calibrator.height_m)

    def offer(self, seen: Observations, keys: Array, stamp_s: float) -> bool:
        """Whether anything was kept."""
        poses, now = seen.pose2d, self.calibrator.now
        clear = poses.fresh & (poses.score >= CLEAR_PEOPLE.min_score) & (keys > 0)
        if stamp_s < self._glimpsed_s + _GLIMPSE_EVERY_S or now is None or not clear.any():
            return False
        self.glimpses.append(Glimpses.of(seen[clear], keys[clear], stamp_s, now.camera))
        self._count, self._glimpsed_s = self._count + len(self.glimpses[-1]), stamp_s
        while self._count > _MAX_GLIMPSES:
            self._count -= len(self.glimpses.popleft())
        return True

    def forget_glimpses(self) -> None:
        self.glimpses, self._count, self.contradicted = deque(), 0, False

    def state_mount(self) -> None:
        """A given pose is also a given up and height, for as long as it holds."""
        pose = self.claims["given"] if self.source == "given" else None
        up, height_m = (None, None) if pose is None else (pose[2, :3], float(pose[2, 3]))
        self.calibrator.use_mount(up, height_m)

    def station(self) -> Callable[[], Station]:
        """As it is now. Most of the work is left to the job's thread."""
        calibrator, source, mount = self.calibrator, self.source, self.mount
        own, now, sources = calibrator.own, calibrator.now, calibrator.sources
        assert own and now
        learned_lens = sources.lens.value is None and not own.camera.is_spherical
        own = replace(
            own,
            height_m=own.height_m or calibrator.height_m,
            lens_sigma_deg=own.lens_sigma_deg * learned_lens,
            up_sigma_deg=0 if sources.up.is_live else max(own.up_sigma_deg, 1e-3),
            height_sigma_share=0 if sources.height.is_live else max(own.height_sigma_share, 1e-3),
        )
        pose, parts = self.above_floor() if mount is None else mount, list(self.glimpses)
        return lambda: Station(
            reduce(add, parts, NO_GLIMPSES), own, now, pose, source != "unknown", source in _RANKS
        )

    def take(self, station: Station) -> None:
        """What a survey has made of it."""
        now = station.now
        lens = Hints(now.camera, now.lens_sigma_deg) if station.own.lens_sigma_deg else Hints()
        if station.fixed:
            self.calibrator.use_surveyed(lens)
            return
        if self.source != "learned":
            self.claims.pop("saved", None)
            self.steadiness.accept()
        mount = now.up, now.up_sigma_deg, now.height_m, now.height_sigma_share
        self.calibrator.use_surveyed(Hints(lens.camera, lens.lens_sigma_deg, *mount))
        self.place = station.pose @ np.linalg.inv(self.floor_frame.from_camera(now.up, now.height_m))
        self.moved = False
