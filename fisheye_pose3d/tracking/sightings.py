"""What each camera of a rig last saw of each track."""

from dataclasses import dataclass, replace

import numpy as np

from fisheye_pose3d.geometry.arrays import Array, among
from fisheye_pose3d.geometry.batch import Batch
from fisheye_pose3d.tracking.observations import WorldObservations
from fisheye_pose3d.tracking.tracks import Tracks


@dataclass(frozen=True)
class Sightings(Batch):
    camera: Array
    """Its name."""
    stamp_s: Array
    missed: Array
    """Whether a later frame of that camera lacked them."""
    seen: WorldObservations
    """By that camera alone. Its `key` is the track's."""

    @staticmethod
    def of(camera: str, stamp_s: float, seen: WorldObservations) -> "Sightings":
        count = len(seen)
        return Sightings(np.full(count, camera, object), np.full(count, stamp_s), np.zeros(count, bool), seen)

    def at(self, stamp_s: float, tracks: Tracks) -> WorldObservations:
        """As if they had been seen at that time, having moved on as their tracks do."""
        if not (age_s := stamp_s - self.stamp_s).any():
            return self.seen
        shift = (self.seen.key[:, None] == tracks.key) @ tracks.motion.mean()[:, 3:] * age_s[:, None]
        return replace(self.seen, root=self.seen.root + shift, eye=self.seen.eye + shift)

    def assigned(self, keys: Array, tracks: Tracks, stamp_s: float) -> "Sightings":
        """To the tracks that they have just corrected. Each region is then kept from its track's root,
        so that a camera whose pose is a little wrong still looks where it sees the person.
        """
        seen = replace(self, seen=replace(self.seen, key=keys)).at(stamp_s, tracks)
        sight, centre = (keys[:, None] == tracks.key) @ tracks.last.root - seen.eye, seen.root - seen.eye
        centre = centre + seen.offset
        scale = np.linalg.norm(sight, axis=-1, keepdims=True) / np.linalg.norm(centre, axis=-1, keepdims=True)
        return replace(self, seen=replace(self.seen, key=keys, offset=centre * scale - sight))[keys > 0]

    def followed_by(self, new: "Sightings", cameras: list[str], tracks: Tracks) -> "Sightings":
        """After `cameras` have seen `new`, and nobody else."""
        again = (self.camera[:, None] == new.camera) & (self.seen.key[:, None] == new.seen.key)
        older = replace(self, missed=self.missed | among(self.camera, cameras))
        return new + older[~again.any(1) & among(self.seen.key, tracks.key)]

    def as_seen_by(self, camera: str, tracks: Tracks, now_s: float, lag_s: float = 0.0) -> Tracks:
        """Those of `tracks` whom that camera has seen, as it saw them, for a frame that is `lag_s` old."""
        rows, own = np.nonzero((tracks.key[:, None] == self.seen.key) & (self.camera == camera))
        tracks, seen = tracks[rows], self.seen
        last = replace(
            tracks.last,
            offset=seen.offset[own] - lag_s * tracks.motion.mean()[:, 3:],
            extent=seen.extent[own],
            detection_score=seen.detection_score[own],
        )
        unseen_s = now_s - lag_s - self.stamp_s[own]
        return replace(tracks, last=last, missed=self.missed[own], unseen_s=unseen_s)
