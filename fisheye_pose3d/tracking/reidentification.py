"""Recognises someone who comes back after their track has ended."""

import numpy as np

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.tracking.tracks import Tracks

# A newcomer is compared once they are wholly in view and their colours have settled, and no later
# than a consumer would have come to rely on their new id.
_AGE_S = 0.2, 1.2
# With nothing but looks to go by, they must be as alike as one person in two frames, and this much
# more alike than the next best. Someone in a dark suit never is.
_SAME, _CLOSER = 0.3, 0.6
# Another camera sees other colours and another side. So in a rig a looser likeness will do, if it is this
# much the best, and they were seen this recently.
_SAME_ELSEWHERE, _CLOSER_ELSEWHERE, _HANDOVER_S = 0.55, 0.55, 20.0
# They must have been able to walk here since, give or take a step.
_WALKING_M_PER_S, _STEP_M = 2.0, 1.0


def is_newcomer(tracks: Tracks) -> Array:
    return np.asarray(
        (tracks.id > 0) & ~tracks.missed & (tracks.age_s >= _AGE_S[0]) & (tracks.age_s <= _AGE_S[1])
    )


def returned(tracks: Tracks, gone: Tracks, *, several_cameras: bool = False) -> tuple[Array, Array]:
    """Rows of `tracks` who are new, and the rows of `gone` who are clearly the same people."""
    if not gone:
        return np.zeros(0, int), np.zeros(0, int)
    rows = np.flatnonzero(is_newcomer(tracks))
    to_gone, to_present = (tracks.appearance[rows].distances(some.appearance) for some in (gone, tracks))
    others = (tracks.id > 0) & (tracks.id != tracks.id[rows, None]) & ~np.isin(tracks.key, gone.key)
    second = np.sort(np.hstack([to_gone, np.where(others, to_present, np.inf)]), 1)[:, 1]
    best = to_gone.argmin(1)
    limit, unseen_s = np.minimum(_SAME, _CLOSER * second) * ~gone.appearance.drab[best], gone.unseen_s[best]
    if several_cameras:
        elsewhere = np.minimum(_SAME_ELSEWHERE, _CLOSER_ELSEWHERE * second)
        limit = np.maximum(limit, (unseen_s < _HANDOVER_S) * elsewhere)
    apart_m = np.linalg.norm(tracks.last.root[rows] - gone.last.root[best], axis=-1)
    clear = (to_gone.min(1) < limit) & (unseen_s > tracks.age_s[rows])
    clear &= apart_m < _STEP_M + _WALKING_M_PER_S * unseen_s
    clear &= np.bincount(best[clear], minlength=len(gone))[best] == 1
    return rows[clear], best[clear]
