"""The accuracy metrics. A figure with nothing to measure it on is None."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from fisheye_pose3d.evaluation.matching import MIN_IOU, Matching, joint_errors, rotated_iou
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.fitting import angles_deg, ray_fan
from fisheye_pose3d.geometry.skeleton import LIMBS, mid_hip

Figures = dict[str, Any]
_PCK_SHARE = 0.1
_ABSOLUTE_PCK_M = 0.15
_CHI2_95_3D = 7.815
_STILL_M_PER_S = 0.01


def mean(values: Iterable[Any], scale: float = 1) -> float | None:
    numbers = list(values)
    return round(scale * float(np.mean(numbers)), 4) if numbers else None


def detection_figures(matchings: list[Matching]) -> Figures:
    pairs = [pair for matching in matchings for pair in matching.pairs]
    found, missed, false = (
        len(pairs),
        sum(len(m.missed) for m in matchings),
        sum(len(m.false) for m in matchings),
    )
    return {
        "frames": len(matchings),
        "people": found + missed,
        "missed": missed,
        "false": false,
        "precision": _ratio(found, found + false),
        "recall": _ratio(found, found + missed),
        "f1": _ratio(2 * found, 2 * found + missed + false),
        "pck": mean(error < _PCK_SHARE for pair in pairs for error in joint_errors(*pair)),
    }


def pose_figures(matchings: list[Matching]) -> Figures:
    relative, roots, absolute, covered = [], [], [], []
    for label, person in (pair for matching in matchings for pair in matching.pairs):
        if (
            label.joints_cam_m is None
            or not np.isfinite(offset := person.root - mid_hip(label.joints_cam_m)).all()
        ):
            continue
        errors = (person.joints - label.joints_cam_m)[LIMBS]
        errors = errors[np.isfinite(errors).all(-1)]
        relative.append(np.linalg.norm(errors - offset, axis=-1).mean())
        absolute += list(np.linalg.norm(errors, axis=-1) < _ABSOLUTE_PCK_M)
        roots.append(np.linalg.norm(offset))
        covered.append(offset @ np.linalg.solve(person.root_covariance, offset) <= _CHI2_95_3D)
    counts = detection_figures(matchings)
    return {key: counts[key] for key in ("people", "missed", "recall")} | {
        "mpjpe_mm": mean(relative, 1000),
        "mrpe_mm": mean(roots, 1000),
        "absolute_pck": mean(absolute),
        "covariance_coverage": mean(covered),
    }


def posture_accuracy(matchings: list[Matching]) -> float | None:
    return mean(
        label.posture == person.posture for m in matchings for label, person in m.pairs if label.posture
    )


def tracking_figures(matchings: list[Matching]) -> Figures:
    """IDF1 (Ristani et al., 2016): F1 under the best single pairing of true and found ids."""
    together: Counter[tuple[Any, int]] = Counter()
    ids, total = set(), 0
    for matching in matchings:
        labels = [label for label, _ in matching.pairs] + matching.missed
        people = [person for _, person in matching.pairs] + matching.false
        total += len(labels) + len(people)
        ids |= {person.id for person in people}
        together.update(
            (label.person_id, person.id)
            for label in labels
            for person in people
            if rotated_iou(label.box, person.box) >= MIN_IOU
        )
    true_ids = {label.person_id for m in matchings for label in [pair[0] for pair in m.pairs] + m.missed}
    frames = np.array([[together[true, found] for found in ids] for true in true_ids]).reshape(
        len(true_ids), len(ids)
    )
    moving = [
        (label.velocity, person.velocity)
        for m in matchings
        for label, person in m.pairs
        if label.velocity is not None
    ]
    speeds = np.linalg.norm(np.reshape(moving, (-1, 2, 3)), axis=-1)
    return {
        "idf1": _ratio(2 * frames[linear_sum_assignment(frames, maximize=True)].sum(), total),
        "ids": len(ids),
        "true_ids": len(true_ids),
        "speed_error_m_per_s": mean(np.abs(speeds[:, 0] - speeds[:, 1])),
        "velocity_error_m_per_s": mean(np.linalg.norm(true - found) for true, found in moving),
        "standing_speed_m_per_s": mean(speeds[speeds[:, 0] < _STILL_M_PER_S, 1]),
    }


def ray_error_deg(true: Camera, estimated: Camera) -> float:
    """The mean angle between two lenses' rays, 5 to 80 degrees off-axis; 90 where the estimate has none."""
    rays = ray_fan(5, 80)
    pixels = true.project(rays)
    seen = true.contains(pixels)
    return float(np.nan_to_num(angles_deg(estimated.unproject(pixels[seen]), rays[seen]), nan=90).mean())


def _ratio(part: float, whole: float) -> float | None:
    return round(float(part / whole), 4) if whole else None
