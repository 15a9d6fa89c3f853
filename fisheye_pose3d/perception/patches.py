"""Remembers how each person's patch of the picture looked, to tell whether they stirred or left."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fisheye_pose3d.geometry.arrays import Array, among, unit
from fisheye_pose3d.geometry.batch import Batch
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.regions import Region
from fisheye_pose3d.geometry.skeleton import ON_BODY, TORSO
from fisheye_pose3d.geometry.views import from_plane, look_at
from fisheye_pose3d.perception.change import CHANGE_LEVELS, largest
from fisheye_pose3d.perception.detection import Detections
from fisheye_pose3d.perception.pose2d import NO_POSES, Pose2D

# Points across a person's region and a little beyond it, about a hand's width apart.
_GRID = np.stack(np.meshgrid(np.linspace(-0.55, 0.55, 12), np.linspace(-0.55, 0.55, 20)), -1).reshape(-1, 2)
# Compression and flicker change a body's colours by less than this; a movement, by more.
_REPLACED_LEVELS = 2 * CHANGE_LEVELS
# A hand that moves changes this share of a patch. A body stirs if this share of it changes, which never
# happens to a poster or a jacket. With less of it replaced than the last share, someone is still there.
_MOVED_SHARE, _STIRRED_SHARE, _LEFT_SHARE = 0.01, 0.08, 0.35
# Someone who fidgets changes much of their body between looks, so that much more of it must be replaced.
# Each look has this share in how much that usually is, and it counts up to the second figure.
_RESTLESS_RATE, _MOST_RESTLESS = 0.3, 0.35


class Recall(NamedTuple):
    """For each of several keys. One that is not remembered has changed, and is not present."""

    changed: Array
    """The share of the patch that has, since the last look."""
    moved: Array
    """How far a joint has been carried at most, as a share of the body's extent."""
    stirred: Array
    """Whether the body has changed since the last look."""
    present: Array
    """Whether the body that was last seen is still there."""
    score: Array
    seen_s: Array
    looked_s: Array
    searched_s: Array

    @property
    def missed(self) -> Array:
        """Whether the last look found nobody."""
        return np.asarray(self.seen_s < self.looked_s)


@dataclass(frozen=True)
class _Patches(Batch):
    pose: Pose2D
    shift: Array
    """What optical flow has added to its rays."""
    spots: Array
    """Flat indices into the thumbnail: `_GRID`, then `ON_BODY`."""
    seen_colours: Array
    looked_colours: Array
    """At the last look, whatever that found."""
    seen_s: Array
    looked_s: Array
    searched_s: Array
    """When the detector last had them in view."""
    replaced: Array
    """The share of the body that differed from `seen_colours` at the last `recall`."""
    restless: Array
    """What that usually is when they are seen again, and have stayed where they were."""


class PatchMemory:
    """The last pose that was seen under each key, and the thumbnail's colours there."""

    def __init__(self) -> None:
        spots = np.zeros((0, len(_GRID) + len(ON_BODY)), int)
        colours, times_s = np.zeros((*spots.shape, 3), np.int16), np.zeros((5, 0))
        self._patches = _Patches(NO_POSES, NO_POSES.rays, spots, colours, colours, *times_s)

    def remember(self, poses: Pose2D, thumbnail: Array, camera: Camera, now_s: float) -> None:
        grid = from_plane(_GRID * poses.region.extent[:, None]) @ poses.region.rotation.swapaxes(1, 2)
        spots, old = _indices(np.hstack([grid, ON_BODY @ poses.rays]), thumbnail, camera), self._patches
        colours, times_s = _colours(thumbnail, spots), np.full((3, len(poses)), now_s)
        rows, before = (poses.key[:, None] == old.pose.key).nonzero()
        times_s[2, rows] = old.searched_s[before]
        shares = np.zeros((2, len(poses)))
        usual = old.restless[before]
        shares[1, rows] = usual + _RESTLESS_RATE * (old.replaced[before] - usual)
        others = old[np.delete(np.arange(len(old)), before)]
        self._patches = (
            _Patches(poses, 0 * poses.rays, spots, colours, colours.copy(), *times_s, *shares) + others
        )

    def watch(self, where: Detections, thumbnail: Array, camera: Camera, now_s: float) -> None:
        """Regions that have no patch get one, so that they too are looked at only when they change."""
        if unknown := where[~among(where.key, self._patches.pose.key)]:
            self.remember(Pose2D.blank(unknown), thumbnail, camera, now_s)
            self._patches.seen_s[: len(unknown)] = -np.inf

    def recall(self, keys: Array, thumbnail: Array, resting: Array) -> Recall:
        """Every other key is forgotten."""
        known, rows = (keys[:, None] == self._patches.pose.key).nonzero()
        self._patches = patches = self._patches[rows]
        colours = _colours(thumbnail, patches.spots)
        weights = (patches.pose.confidence @ ON_BODY.T) ** 2 + 1e-6
        since_look, since_seen = (
            largest(np.abs(colours - one)) for one in (patches.looked_colours, patches.seen_colours)
        )
        shares, past = np.ones((3, len(keys))), np.full((4, len(keys)), -np.inf)
        shares[0, known] = (since_look[:, : len(_GRID)] > CHANGE_LEVELS).mean(1)
        on_body = np.array([since_look, since_seen])[..., len(_GRID) :] > _REPLACED_LEVELS
        shares[1:, known] = (on_body * weights).sum(-1) / weights.sum(-1)
        past[:, known] = patches.pose.score, patches.seen_s, patches.looked_s, patches.searched_s
        moved = np.zeros(len(keys))
        moved[known] = np.linalg.norm(patches.shift, axis=-1).max(1) / patches.pose.region.extent.max(1)
        changed = shares[0] * (shares[0] >= _MOVED_SHARE)
        shares[2, known] -= self._note_fidgeting(shares[2, known], resting[known])
        present = (shares[2] < _LEFT_SHARE) & np.isfinite(past[1])
        return Recall(changed, moved, shares[1] >= _STIRRED_SHARE, present, *past)

    def _note_fidgeting(self, replaced: Array, resting: Array) -> Array:
        """Gives the share of each body that is usually replaced while they stay where they are."""
        self._patches.replaced[:], self._patches.restless[~resting] = replaced * resting, 0
        return np.minimum(self._patches.restless, _MOST_RESTLESS)

    def move(self, keys: Array, shifts: Array) -> None:
        rows, theirs = (self._patches.pose.key[:, None] == keys).nonzero()
        self._patches.shift[rows] += shifts[theirs]

    def note_searches(self, keys: Array, now_s: float) -> None:
        self._patches.searched_s[among(self._patches.pose.key, keys)] = now_s

    def note_looks(self, keys: Array, thumbnail: Array, now_s: float) -> None:
        patches = self._patches
        rows = among(patches.pose.key, keys)
        patches.looked_colours[rows], patches.looked_s[rows] = _colours(thumbnail, patches.spots[rows]), now_s

    def poses(self, keys: Array) -> Pose2D:
        """Where they have been carried to, in the order that `recall` was asked in."""
        rows = among(self._patches.pose.key, keys)
        poses, shift = self._patches.pose[rows], self._patches.shift[rows]
        if not shift.any():
            return poses
        rotation = look_at(poses.region.direction + shift[:, TORSO].mean(1), -poses.region.rotation[..., 1])
        return replace(poses, rays=unit(poses.rays + shift), region=Region(rotation, poses.region.extent))


def _colours(thumbnail: Array, indices: Array) -> Array:
    return thumbnail.reshape(-1, 3).take(indices, 0).astype(np.int16)


def _indices(rays: Array, thumbnail: Array, camera: Camera) -> Array:
    size = np.array(thumbnail.shape[1::-1])
    spots = (camera.project_clamped(rays) + 0.5) * (size / (camera.width, camera.height))
    return np.asarray(np.clip(spots, 0, size - 1).astype(int) @ (1, size[0]))
