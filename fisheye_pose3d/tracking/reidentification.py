"""Recognises someone who comes back after their track has ended."""

import numpy as np

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.perception.appearance import likeness
from fisheye_pose3d.tracking.appearance import singled_out
from fisheye_pose3d.tracking.tracks import Tracks

# A newcomer is compared once they are wholly in view and their signature has settled, and no later
# than a consumer would have come to rely on their new id.
_AGE_S = 0.2, 1.5
# The evidence, in nats, that gives an id back. Someone in a dark suit has it only just after they were lost.
_SAME = 2.0
# Another camera sees other colours and another side. So in a rig this much less will do, for this long.
_HANDOVER_CREDIT, _HANDOVER_S = 1.0, 20.0
# They must have been able to walk here since, give or take a step.
_STEP_M = 1.0
# A stranger may turn up anywhere within about this, so turning up within a smaller reach is evidence too.
_ROOM_M = 6.0
# Someone whose track has ended is recognised anywhere for a minute.
_RECOGNISE_S = 60.0
SEAT_KEPT_S = 600.0
"""For so long, they are recognised at their own seat."""
# Whoever sits down this close to a seat is more often its last occupant than anyone else, which is worth so
# many nats. They are compared until they have been there for the last figure.
_SEAT_M, _SEAT_CREDIT, _SITTING_DOWN_S = 0.4, 1.0, 5.0


def is_remembered(gone: Tracks) -> Array:
    return np.asarray(gone.unseen_s < np.where(np.isnan(gone.seat[:, 0]), _RECOGNISE_S, SEAT_KEPT_S))


def may_have_returned(tracks: Tracks) -> Array:
    return np.asarray((tracks.id > 0) & ~tracks.missed & (_is_new(tracks) | _has_just_sat(tracks)))


def _is_new(tracks: Tracks) -> Array:
    return np.asarray((tracks.age_s >= _AGE_S[0]) & (tracks.age_s <= _AGE_S[1]))


def _has_just_sat(tracks: Tracks) -> Array:
    return np.asarray(tracks.seated & (tracks.stayed_s <= _SITTING_DOWN_S) & (tracks.age_s >= _AGE_S[0]))


def returned(tracks: Tracks, gone: Tracks, *, several_cameras: bool = False) -> tuple[Array, Array]:
    """Rows of `tracks` who have just come or sat down, and those of `gone` who are clearly the same."""
    if not gone:
        return np.zeros(0, int), np.zeros(0, int)
    rows = np.flatnonzero(may_have_returned(tracks))
    new, unseen_s = tracks[rows], gone.unseen_s[:, None]
    present = (tracks.id > 0) & ~np.isin(tracks.key, gone.key)
    others = np.vstack(
        [np.ones((len(gone), len(new)), bool), present[:, None] & (tracks.id[:, None] != new.id)]
    )
    signatures = np.vstack([gone.appearance.signature, tracks.appearance.signature])
    evidence = singled_out(likeness(signatures, new.appearance.signature), others)[: len(gone)]
    # Someone who had settled is known again only at their spot.
    reach_m = _STEP_M + unseen_s * (gone.top_speed * ~gone.settled)[:, None]
    apart_m = np.linalg.norm(new.last.root - gone.appearance.root[:, None], axis=-1)
    arrived = _is_new(new) & (apart_m < reach_m) & (unseen_s < _RECOGNISE_S)
    at_seat = _has_just_sat(new) & (new.last.sideways_m(new.spot - gone.seat[:, None]) < _SEAT_M)
    evidence += np.maximum(2 * np.log(_ROOM_M / reach_m) * arrived, _SEAT_CREDIT * at_seat)
    evidence += several_cameras * _HANDOVER_CREDIT * (unseen_s < _HANDOVER_S)
    odds = np.exp(np.minimum(evidence - _SAME, 30)) * ((arrived | at_seat) & (unseen_s > new.age_s))
    # A pair must be likelier than a stranger and all its rivals together.
    before, now = (3 * odds > 1 + odds.sum(0) + odds.sum(1, keepdims=True)).nonzero()
    return rows[now], before
