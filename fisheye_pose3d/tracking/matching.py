"""Decides which observations, by different cameras, are of one person."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.skeleton import LIMBS, MIRRORED, TORSO
from fisheye_pose3d.tracking.association import mahalanobis
from fisheye_pose3d.tracking.observations import WorldObservations

# What the covariances leave out: cameras' poses are a little wrong, and hidden legs put a range out.
_SLACK_M, _RANGE_SLACK_SHARE = 0.04, 0.04
# Someone who has no track yet, and so no velocity, may have walked on at this speed since they were seen.
_WALKING_M_PER_S = 1.0
# Costs are in nats, and a pair must cost less than this.
_APART_COST = 9.0
# Two views' poses of one person differ by about 0.1 m a joint, and two people's by twice that.
_POSE_COST_PER_M = 15.0
# Observations that were found in one track's regions are nearly always of one person.
_SAME_TRACK_CREDIT = 6.0


def match_views(seen: WorldObservations, camera: Array, age_s: Array) -> Array:
    """A number for each observation's person, counting from 0. No camera sees a person twice."""
    names, person = list(dict.fromkeys(camera.tolist())), np.full(len(seen), -1)
    if len(names) < 2:
        return np.arange(len(seen))
    cost = _pair_costs(seen, age_s)
    for name in names:
        rows = np.flatnonzero(camera == name)
        member = person == np.arange(person.max() + 1)[:, None]
        to_people = np.minimum(member @ cost[:, rows] / member.sum(1, keepdims=True), _APART_COST)
        people, columns = linear_sum_assignment(to_people)
        good = to_people[people, columns] < _APART_COST
        person[rows[columns[good]]] = people[good]
        others = rows[person[rows] < 0]
        person[others] = len(member) + np.arange(len(others))
    return person


def _pair_costs(seen: WorldObservations, age_s: Array) -> Array:
    torsos, sight = seen.root + seen.pose[:, TORSO].mean(1), seen.root - seen.eye
    slack_m2 = _SLACK_M**2 + (_WALKING_M_PER_S * age_s * np.where(seen.key > 0, 0.5, 1)) ** 2
    spread = (
        seen.covariance
        + slack_m2[:, None, None] * np.eye(3)
        + _RANGE_SLACK_SHARE**2 * sight[:, :, None] * sight[:, None]
    )
    cost = mahalanobis(torsos[:, None] - torsos, spread[:, None] + spread)[0] / 2
    cost -= _SAME_TRACK_CREDIT * ((seen.key[:, None] == seen.key) & (seen.key > 0))
    first, second = np.nonzero(cost < _APART_COST)
    gaps = [(seen.pose[first] - pose[second])[:, LIMBS] for pose in (seen.pose, seen.pose[:, MIRRORED])]
    cost[first, second] += _POSE_COST_PER_M * np.linalg.norm(gaps, axis=-1).mean(-1).min(0)
    # One view that is far off doesn't outvote several that agree.
    return np.asarray(np.minimum(cost, 2 * _APART_COST))
