"""One tracker, and the cameras that feed it."""

from copy import copy
from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np

from fisheye_pose3d.geometry.arrays import Array, among
from fisheye_pose3d.perception.expected import Expected
from fisheye_pose3d.perception.placement import Observations
from fisheye_pose3d.tracking.carrying import Reported
from fisheye_pose3d.tracking.matching import match_views
from fisheye_pose3d.tracking.moment import Moment
from fisheye_pose3d.tracking.sightings import Sightings
from fisheye_pose3d.tracking.tracker import Numbering, Tracker
from fisheye_pose3d.tracking.triangulation import triangulated
from fisheye_pose3d.tracking.viewpoint import Viewpoint

# An observation is combined with other cameras' for this long. By then a walker has taken a step.
_COMBINED_S = 0.5
# A second track of one person is found out within this long. Two older tracks are of two people, one of
# whom hides the other from a camera.
_TWIN_S = 1.5


@dataclass(frozen=True)
class Report:
    """What one camera found in one frame."""

    camera: str
    seen: Observations
    up: Array
    height_m: float | None
    camera_moves: bool
    lag_s: float
    """How long before the world's time the frame was taken."""


class World:
    """For one camera. Each step: `predict`, `expected`, `update`, and then `reported`."""

    several_cameras = False

    def __init__(self, numbering: Numbering | None = None) -> None:
        self.tracker = Tracker(numbering, several_cameras=self.several_cameras)
        self.viewpoint, self.now_s = Viewpoint(), 0.0

    def predict(
        self, now_s: float, elapsed_s: float, pose: Array | None, focal_sigma_share: float, *, jolted: bool
    ) -> None:
        """`pose` is that of whatever carries the cameras, in a fixed frame."""
        self.now_s, tracker = now_s, self.tracker
        if np.isinf(elapsed_s):
            tracker.forget()
        self.viewpoint.move(pose, elapsed_s)
        jolted = jolted and pose is None
        tracker.predict(
            now_s, self.viewpoint.drift_m2(tracker.tracks, elapsed_s, focal_sigma_share, jolted=jolted)
        )

    def expected(self, camera: str, up: Array, lag_s: float) -> Expected:
        return self.viewpoint.expected(self.tracker.tracks, up)

    def update(self, reports: list[Report], min_score: float) -> dict[str, Array]:
        """For each camera, the key of each observation's track, or 0."""
        (one,) = reports
        seen = self.viewpoint.to_world(one.seen, one.up, one.height_m)
        return {one.camera: self.tracker.update(seen, min_score, camera_moves=one.camera_moves)}

    def reported(self, up: Array) -> Reported:
        visible = self.tracker.visible
        return Reported(self.viewpoint.people(visible, up), visible)


class SharedWorld(World):
    """For cameras whose poses are known. Each person's views are made one before the tracker has them."""

    several_cameras = True

    def __init__(self, numbering: Numbering) -> None:
        super().__init__(numbering)
        self.mounts: dict[str, Array] = {}
        """From each camera's frame to the rig's."""
        self._sightings = Sightings.of("", 0, self.tracker.tracks.last)

    def remount(self, mounts: dict[str, Array], pivot: str | None) -> None:
        """With `pivot`, that camera has stayed where it was, and the rig's frame has moved instead."""
        if pivot in mounts and pivot in self.mounts:
            self.viewpoint = self._viewpoint(pivot).carrying(np.linalg.inv(mounts[pivot]))
        if self.mounts.keys() - mounts.keys():
            self._sightings = self._sightings[among(self._sightings.camera, list(mounts))]
        self.mounts = mounts

    def lose_sight(self, cameras: list[str]) -> None:
        """They have stopped, so whoever they alone saw is missed."""
        sightings = self._sightings
        self._sightings = replace(sightings, missed=sightings.missed | among(sightings.camera, cameras))

    def expected(self, camera: str, up: Array, lag_s: float) -> Expected:
        """Only whom this camera has seen: anyone else may be behind a wall, and its detector finds them."""
        tracks = self._sightings.as_seen_by(camera, self.tracker.tracks, self.now_s, lag_s)
        return self._viewpoint(camera).expected(tracks, up)

    def update(self, reports: list[Report], min_score: float) -> dict[str, Array]:
        tracker, now_s, cameras = self.tracker, self.now_s, [one.camera for one in reports]
        old = self._sightings
        new = reduce(add, map(self._sighted, reports), old[:0])
        others = old[~old.missed & ~among(old.camera, cameras)]
        pool = new + others[others.stamp_s >= now_s - _COMBINED_S]
        seen, age_s = pool.at(now_s, tracker.tracks), now_s - pool.stamp_s
        person = match_views(seen, pool.camera, age_s)

        # Only people who are in the new frames go to the tracker.
        found, is_new = np.unique(person[: len(new)]), np.arange(len(pool)) < len(new)
        used = among(person, found)
        seen, person = seen[used], np.searchsorted(found, person[used])
        member = person == np.arange(len(found))[:, None]
        lead = _best(member, seen.score + seen.fresh + 2 * is_new[used])
        fused = triangulated(seen, person, lead, age_s[used])
        # Where two cameras have each begun a track for one person, the older goes on.
        known_s = (seen.key[:, None] == tracker.tracks.key) @ (1 + self._standing_s())
        keys = tracker.update(
            replace(fused, key=seen.key[_best(member, known_s)]),
            min_score,
            camera_moves=any(one.camera_moves for one in reports),
            elsewhere=others.seen.key[~among(others.seen.key, seen.key[~is_new[used]])],
        )
        self._merge_twins(keys[person], seen.key)
        keys = keys[person[: len(new)]]
        self._sightings = old.followed_by(new.assigned(keys, tracker.tracks, now_s), cameras, tracker.tracks)
        return {camera: keys[new.camera == camera] for camera in cameras}

    def moment(self) -> Moment:
        visible = self.tracker.visible
        return Moment(
            replace(visible, id=visible.id.copy()),
            self._sightings,
            copy(self.viewpoint),
            self.mounts,
            self.now_s,
        )

    def _merge_twins(self, keys: Array, former_keys: Array) -> None:
        """Where a camera's person has gone over to another track, and left their own to nobody."""
        left = (keys > 0) & (former_keys > 0) & ~among(former_keys, keys)
        for key, former in set(zip(keys[left].tolist(), former_keys[left].tolist(), strict=True)):
            both = self.tracker.tracks[among(self.tracker.tracks.key, [key, former])]
            if len(both) == 2 and both.missed.any() and both.age_s.min() < _TWIN_S:
                self.tracker.merge(key, former)

    def _standing_s(self) -> Array:
        tracks = self.tracker.tracks
        return np.asarray(np.minimum(tracks.age_s, 1e6) * (tracks.id > 0))

    def _viewpoint(self, camera: str) -> Viewpoint:
        return self.viewpoint.carrying(self.mounts[camera])

    def _sighted(self, report: Report) -> Sightings:
        seen = self._viewpoint(report.camera).to_world(report.seen, report.up, report.height_m)
        return Sightings.of(report.camera, self.now_s - report.lag_s, seen)


def _best(member: Array, merit: Array) -> Array:
    """For each row of `member`, its column of the highest merit."""
    return np.where(member, merit, -1).argmax(1) if member.size else np.zeros(0, int)
