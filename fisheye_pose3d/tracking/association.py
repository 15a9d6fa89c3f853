"""Decides which observation continues which track."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from fisheye_pose3d.geometry.arrays import Array, squared_length
from fisheye_pose3d.geometry.skeleton import LIMBS
from fisheye_pose3d.perception.appearance import likeness
from fisheye_pose3d.tracking.appearance import singled_out
from fisheye_pose3d.tracking.observations import WorldObservations
from fisheye_pose3d.tracking.tracks import Tracks

# Wide, since a half-hidden body's root jumps by more than its covariance admits.
_GATE_CHI2 = 30.0
# What neither covariance holds: the hips move within a body as it turns or bends.
_SLACK = 0.08**2 * np.eye(3)
# Costs are in nats. Wholly other clothes cost nearly as much as starting a track; another pose costs
# a sixth of that, and says nothing after about a step.
_NEW_TRACK_COST = 14.0
_COST_BY_LIKENESS = (-4.0, 6.0), (12.0, -1.0)
_POSE_COST_PER_M, _POSE_MEMORY_S = 8.0, 0.7
# An observation from a resting track's own region is nearly always that person, which is worth this much.
# That, or one of someone settled, may be off in range by this share, as hidden legs are guessed anew.
_OWN_REGION_CREDIT, _OWN_RANGE_SIGMA_SHARE = 3.0, 0.12
# Someone who has settled seldom leaves, while others often pass close by.
_LEAVING_COST = 4.0
# Something that may be clutter yields to a person who fits nearly as well.
_UNCONFIRMED_COST = 3.0
# What a root may be off by, across the line of sight.
_ROOT_ERROR_M = 0.5
# Someone who was missed, and turns up further than this from where they were heading, must clearly be the
# same: by this many nats, beyond what everyone else has in common with them.
_UNEXPECTED_M, _CLEARLY_SAME = 0.7, 2.0
# After this long, another person may have stepped into their place, so they must look the same there too.
_STEP_S, _ALIKE = 1.0, 1.0
# Whoever turns up at a settled person's spot is nearly always them, unless they look plainly different.
_ALIKE_AT_SPOT = -1.0


def associate(tracks: Tracks, seen: WorldObservations, plain: Array) -> tuple[Array, Array]:
    """Indices of the tracks and observations that pair up. Costs are negative log likelihoods.

    `plain` says which observations leave no doubt that someone is there.
    """
    if not tracks:
        return np.zeros(0, int), np.zeros(0, int)
    own, sight = tracks.key[:, None] == seen.key, seen.root - seen.eye
    spread = (tracks.motion.reach() + tracks.last.covariance / 2)[:, None] + seen.covariance / 2 + _SLACK
    spread += (own | tracks.settled[:, None])[..., None, None] * (
        _OWN_RANGE_SIGMA_SHARE**2 * sight[:, :, None] * sight[:, None]
    )
    gap = seen.root - tracks.motion.mean()[:, None, :3]
    # One bad pose can throw a seated person's filter off, but not their spot.
    to_spot = seen.root - tracks.spot[:, None]
    at_spot = tracks.settled[:, None] & (
        seen.sideways_m(to_spot) < np.minimum(seen.sideways_m(gap), _ROOT_ERROR_M / 2)
    )
    gap = np.where(at_spot[..., None], to_spot, gap)
    chi2, determinant = mahalanobis(gap, spread)
    bend = tracks.limbs.pose[:, None, LIMBS] - seen.pose[:, LIMBS]
    bend_m = np.sqrt(squared_length(bend)).mean(-1)
    alike = likeness(tracks.appearance.signature, seen.signature)
    cost = (
        (chi2 + np.log(determinant / 0.1**6) / 2) / 2
        + np.interp(alike, *_COST_BY_LIKENESS)
        + _POSE_COST_PER_M * np.minimum(bend_m, 0.3) * np.exp(-tracks.unseen_s / _POSE_MEMORY_S)[:, None]
        + _UNCONFIRMED_COST * ~tracks.existence.confirmed[:, None]
        + _LEAVING_COST * (tracks.settled[:, None] & ~own & (seen.sideways_m(gap) > _ROOT_ERROR_M / 2))
        - _OWN_REGION_CREDIT * (own & tracks.resting[:, None])
    )
    # A remembered pose is its own track's, and nobody else's.
    allowed = (chi2 < _GATE_CHI2) & (own | (seen.fresh))
    if tracks.missed.any():
        allowed &= own | ~tracks.missed[:, None] | _may_resume(tracks, seen, gap, alike)
    allowed &= ~tracks.vacated[:, None] | (plain & (alike > _ALIKE) & ~own)
    cost = np.where(allowed, np.minimum(cost, _NEW_TRACK_COST), _NEW_TRACK_COST)
    old, new = linear_sum_assignment(cost)
    good = cost[old, new] < _NEW_TRACK_COST
    return old[good], new[good]


def _may_resume(tracks: Tracks, seen: WorldObservations, gap: Array, alike: Array) -> Array:
    """In doubt, a new id is better than somebody else's."""
    reach_m = _ROOT_ERROR_M + (tracks.top_speed * tracks.unseen_s)[:, None]
    reachable = seen.sideways_m(seen.root - tracks.last.root[:, None]) < reach_m
    clear = singled_out(alike, ((tracks.id > 0) & ~tracks.vacated)[:, None]) > _CLEARLY_SAME
    same = np.where(tracks.settled, _ALIKE_AT_SPOT, _ALIKE)[:, None]
    unchanged = (tracks.unseen_s[:, None] < _STEP_S) | (alike > same)
    return np.asarray(reachable & (clear | (unchanged & (seen.sideways_m(gap) < _UNEXPECTED_M))))


def mahalanobis(gap: Array, spread: Array) -> tuple[Array, Array]:
    """Squared distances and determinants by Cholesky's method, written out: LAPACK is slow on 3x3s."""
    (a, b, c), (_, d, e), (_, _, f) = spread.transpose(2, 3, 0, 1)
    x, y, z = gap.transpose(2, 0, 1)
    d, e, y = d - b * b / a, e - b * c / a, y - x * b / a
    f, z = f - c * c / a - e * e / d, z - x * c / a - y * e / d
    return x * x / a + y * y / d + z * z / f, a * d * f
