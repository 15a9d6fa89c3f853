"""Makes one skeleton of several cameras' observations of a person."""

from dataclasses import replace

import numpy as np

from fisheye_pose3d.geometry.arrays import Array, unit
from fisheye_pose3d.geometry.sides import order_like
from fisheye_pose3d.geometry.skeleton import TORSO, mid_hip
from fisheye_pose3d.tracking.observations import WorldObservations

# A joint that is plainly seen is off by this much across its ray, and by this angle more.
_ACROSS_M, _ACROSS_RAD = 0.02, 0.003
# Along its ray, a joint is placed by the lifter, to about this much against the rest of the body.
_ALONG_M = 0.12
# A hidden joint is the lifter's guess, which is about as good as a sighting of this confidence.
_LEAST_CONFIDENCE = 0.15
# Limbs swing at about this speed, which blurs an observation from another moment.
_SWING_M_PER_S = 0.7
# A view that is this many sigmas from the others' joint counts half.
_OUTLIER_SIGMAS = 2.5
# The hips are hidden in the body, and the networks' guess at them is off alike in every view.
_HIP_SIGMA_M = 0.015


def triangulated(seen: WorldObservations, person: Array, lead: Array, age_s: Array) -> WorldObservations:
    """A row for each person. Someone who was seen once keeps that observation as it is.

    `person` says whose each row of `seen` is, and `lead` which row is each person's best. What is not
    geometry comes from that one.
    """
    member = (person == np.arange(len(lead))[:, None]).astype(float)
    shared, best = member.sum(1) > 1, seen[lead]
    if not shared.any():
        return best

    def total(values: Array) -> Array:
        return np.asarray(member @ values.reshape(len(seen), -1)).reshape(len(lead), *values.shape[1:])

    def meeting(points: Array, precision: Array) -> Array:
        return np.linalg.solve(total(precision), total(precision @ points[..., None]))[..., 0]

    # One view says little of a body's distance, so first each is slid along its rays to where they meet.
    blur_m2 = (_SWING_M_PER_S * age_s) ** 2
    precision = np.linalg.inv(seen.covariance + blur_m2[:, None, None] / 4 * np.eye(3))
    torsos = seen.root + seen.pose[:, TORSO].mean(1)
    scale = _length(meeting(torsos, precision)[person] - seen.eye) / _length(torsos - seen.eye)
    sights = ((seen.root - seen.eye)[:, None] + seen.pose) * scale[:, None, None]
    joints, leader = sights + seen.eye[:, None], lead[person]
    order = order_like(
        joints[leader], seen.confidence[leader], joints, sights[leader], seen.eye - seen.eye[leader]
    )
    at = np.arange(len(seen))[:, None], order
    joints, sights, confidence = joints[at], sights[at], seen.confidence[at]

    across_m2 = (_ACROSS_M**2 + (_ACROSS_RAD * _length(sights)) ** 2) / np.maximum(
        confidence, _LEAST_CONFIDENCE
    ) ** 2
    weights = _ray_precision(
        unit(sights), across_m2 + blur_m2[:, None], across_m2 + blur_m2[:, None] + _ALONG_M**2
    )
    off = (joints - meeting(joints, weights)[person])[..., None]
    chi2 = (off * (weights @ off)).sum((-1, -2), keepdims=True)
    fused = meeting(joints, weights / (1 + chi2 / _OUTLIER_SIGMAS**2))

    root, views = mid_hip(fused), member.sum(1)
    covariance = np.linalg.inv(total(precision))
    # The share of the doubt about their distance that the other views have removed. Cameras that are
    # back to back, or in line with the person, remove none: their guesses at the size err alike.
    line = unit(best.root - best.eye)
    parallax = total(1 - (unit(seen.root - seen.eye) * line[person]).sum(-1) ** 2)
    range_m2 = (line[:, None] @ best.covariance @ line[..., None])[:, 0, 0]
    measured = parallax * range_m2 / (parallax * range_m2 + 2 * _ACROSS_M**2)
    covariance += ((1 - measured) * range_m2 * (1 - 1 / views))[:, None, None] * (
        line[:, :, None] * line[:, None]
    )
    # The size that was measured stands in for the floor's, and so is remembered for single views.
    log_size = total(seen.floor_gain * seen.floor_log_size + np.log(scale)) / views
    gain = np.maximum(best.floor_gain, measured)
    merged = {
        "root": root,
        "pose": fused - root[:, None],
        "covariance": covariance + _HIP_SIGMA_M**2 * np.eye(3),
        "confidence": (member[..., None] * confidence).max(1),
        "postures": total(seen.postures) / views[:, None],
        "floor_log_size": log_size / np.maximum(gain, 1e-3),
        "floor_gain": gain,
    }
    for name, values in merged.items():
        values[~shared] = getattr(best, name)[~shared]
    return replace(best, **merged)


def _ray_precision(rays: Array, across_m2: Array, along_m2: Array) -> Array:
    along = rays[..., None] * rays[..., None, :]
    return np.asarray((np.eye(3) - along) / across_m2[..., None, None] + along / along_m2[..., None, None])


def _length(vectors: Array) -> Array:
    return np.asarray(np.sqrt((vectors * vectors).sum(-1)))
