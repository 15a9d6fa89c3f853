"""What each camera of a rig saw of people and when, and the same moments as another camera saw them."""

from dataclasses import dataclass, replace

import numpy as np

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.batch import Batch
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.skeleton import JOINTS, KNEES, LIMBS, spine
from fisheye_pose3d.perception.placement import Observations

# A body moves evenly enough for this long to be interpolated. Stamps this close are the same moment.
_SMOOTH_S, _SAME_MOMENT_S = 0.3, 0.01


@dataclass(frozen=True)
class Glimpses(Batch):
    stamp_s: Array
    key: Array
    """Of their track."""
    spots: Array
    """The joints' places in the image, as shares of its sides, so that they outlast a change of lens."""
    range_m: Array
    """Each joint's distance, by this camera alone."""
    confidence: Array
    stature_m: Array
    """As the networks alone guess it."""

    @staticmethod
    def of(seen: Observations, keys: Array, stamp_s: float, camera: Camera) -> "Glimpses":
        return Glimpses(
            np.full(len(seen), stamp_s),
            keys,
            (camera.project_clamped(seen.pose2d.rays) + 0.5) / (camera.width, camera.height),
            np.linalg.norm(seen.joints, axis=-1),
            seen.pose2d.confidence,
            stature_m(seen.joints_by_size),
        )

    def rays(self, camera: Camera) -> Array:
        """A joint that is past this lens's fold looks along its axis, and so is an outlier."""
        rays = camera.unproject(self.spots * (camera.width, camera.height) - 0.5)
        return np.where(np.isnan(rays), (0, 0, 1), rays)

    def joints(self, camera: Camera) -> Array:
        return np.asarray(self.rays(camera) * self.range_m[..., None])

    def at(self, stamps_s: Array) -> tuple[Array, "Glimpses"]:
        """Everyone who was in view at each of those times, with the index of the time."""
        own = self[np.lexsort((self.stamp_s, self.key))]
        following = np.minimum(np.arange(len(own)) + 1, len(own) - 1)
        gap_s = (own.stamp_s[following] - own.stamp_s) * (own.key[following] == own.key)
        # A leap across the picture is a 360 degree camera's seam.
        leaps = np.abs(own.spots[following] - own.spots)[:, LIMBS].max((1, 2), initial=0) > 0.25
        gap_s = gap_s * ((gap_s < _SMOOTH_S) & ~leaps)
        after_s = stamps_s[:, None] - own.stamp_s
        times, rows = np.nonzero(
            (after_s >= -_SAME_MOMENT_S) & (after_s < np.maximum(gap_s - _SAME_MOMENT_S, _SAME_MOMENT_S))
        )
        share = (np.maximum(after_s[times, rows], 0) / np.where(gap_s, gap_s, np.inf)[rows])[:, None]
        before, after = own[rows], own[following[rows]]
        return times, replace(
            before,
            spots=before.spots + share[..., None] * (after.spots - before.spots),
            range_m=before.range_m + share * (after.range_m - before.range_m),
        )


NO_GLIMPSES = Glimpses(*(np.zeros((0, *shape)) for shape in ((), (), (JOINTS, 2), (JOINTS,), (JOINTS,), ())))


def stature_m(joints: Array) -> Array:
    """The length of the back and a leg, from the shoulders to the ankles, however they are bent."""
    legs = joints[..., KNEES.start :, :] - joints[..., KNEES.start - 2 : -2, :]
    return np.asarray(np.linalg.norm(spine(joints), axis=-1) + np.linalg.norm(legs, axis=-1).sum(-1) / 2)
