"""Tells who is in whose way: when someone who is missed is only hidden, and who may be taken for whom."""

import numpy as np

from fisheye_pose3d.geometry.arrays import Array, unit
from fisheye_pose3d.geometry.skeleton import ON_BODY, spine
from fisheye_pose3d.tracking.observations import WorldObservations
from fisheye_pose3d.tracking.tracks import Tracks

# A body hides what is this close to its skeleton: its own half width, and enough of the other's chest for
# the networks to lose them.
_COVER_M = 0.3
# Nearer in range than this, the two may be one person whose distance was misjudged.
_BEHIND_M = 0.6
# Both must have been seen side by side for this long, or one may be the other's old track.
_TOGETHER_S = 0.4
# A crop holds whoever is within about this of the line of sight to its person.
_BESIDE_M = 0.7


def behind(lost: Tracks, seen: Tracks) -> Array:
    """For each of `lost`, whether one of `seen` is between its chest and the camera."""
    eye = seen.last.eye[:, None]
    bodies = ON_BODY @ seen.last.pose + seen.last.root[:, None] - eye
    chests = lost.motion.mean()[:, :3] + spine(lost.limbs.pose) / 2 - eye
    ranges_m = np.linalg.norm(seen.last.root[:, None] - eye, axis=-1)
    covers = (unit(chests) @ unit(bodies).swapaxes(1, 2)).max(-1) > np.cos(
        _COVER_M / np.maximum(ranges_m, 0.5)
    )
    covers &= np.linalg.norm(chests, axis=-1) > ranges_m + _BEHIND_M
    covers &= lost.age_s >= _TOGETHER_S
    return np.asarray((covers & (seen.age_s[:, None] >= lost.unseen_s + _TOGETHER_S)).any(0))


def crowded(seen: WorldObservations, tracks: Tracks) -> Array:
    """For each of `seen`, whether several people, lost ones too, are near there, and not all are settled."""
    near = seen.sideways_m(tracks.last.root[:, None] - seen.root) < _BESIDE_M
    near &= ((tracks.id > 0) & ~tracks.vacated)[:, None]
    return np.asarray((near.sum(0) > 1) & near[~tracks.settled].any(0))
