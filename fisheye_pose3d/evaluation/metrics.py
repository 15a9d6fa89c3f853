"""What each frame adds to the metrics. Every figure is made of sums, so memory stays flat."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.transform import Rotation

from fisheye_pose3d.datasets.annotations import Label
from fisheye_pose3d.evaluation.matching import MIN_IOU, Matching, ignored, joint_errors, rotated_iou
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.posture import POSTURES
from fisheye_pose3d.geometry.skeleton import LIMBS, mid_hip
from fisheye_pose3d.results import Person

_PCK_SHARE = 0.1
_ABSOLUTE_PCK_M = 0.15
_CHI2_95_3D = 7.815
_STILL_M_PER_S = 0.01
_AP_IOU = 0.5
_METRICS_3D = "mpjpe_mm", "pa_mpjpe_mm", "mrpe_mm", "absolute_error_mm", "absolute_pck", "covariance_coverage"


class Tally(defaultdict[tuple[Hashable, ...], float]):
    """Sums by key. A key that ends in "sum" has a twin that ends in "of", and the two make a mean."""

    def __init__(self) -> None:
        super().__init__(float)

    def mean(self, key: tuple[Hashable, ...], total: Any, count: float = 1) -> None:
        self[(*key, "sum")] += float(total)
        self[(*key, "of")] += count

    def absorb(self, other: "Tally") -> None:
        for key, value in other.items():
            self[key] += value


def count_found(tally: Tally, group: str, matching: Matching) -> None:
    found, missed = len(matching.pairs), len(matching.missed)
    tally[group, "people"] += found + missed
    tally[group, "missed"] += missed
    tally.mean((group, "recall"), found, found + missed)


def count_false(tally: Tally, group: str, matching: Matching) -> None:
    tally[group, "false"] += len(matching.false)
    tally.mean((group, "precision"), len(matching.pairs), len(matching.people))


def count_postures(tally: Tally, group: str, matching: Matching) -> None:
    """A word that is none of ours, such as "kneeling", could never be matched, so it is not scored."""
    words = [((label.posture or "").strip().lower(), person.posture) for label, person in matching.pairs]
    right = [true == found for true, found in words if true in POSTURES]
    tally.mean((group, "posture_accuracy"), sum(right), len(right))


def count_2d(tally: Tally, group: str, matching: Matching) -> None:
    tally[group, "frames"] += 1
    count_found(tally, group, matching)
    count_false(tally, group, matching)
    tally.mean((group, "f1"), 2 * len(matching.pairs), len(matching.labels) + len(matching.people))
    errors = np.concatenate([[], *(joint_errors(*pair) for pair in matching.pairs)])
    tally.mean((group, "pck"), (errors < _PCK_SHARE).sum(), len(errors))


def count_ranked(tally: Tally, group: str, labels: list[Label], people: list[Person]) -> None:
    """For AP50: in order of score, each person takes the best free label, as in COCO's protocol."""
    free = [label for label in labels if not label.ignore]
    for person in sorted(people, key=lambda person: -person.score):
        ious = [rotated_iou(label.box, person.box) for label in free]
        if hit := max(ious, default=0) >= _AP_IOU:
            free.pop(int(np.argmax(ious)))
        if hit or not ignored(labels, person):
            tally.mean(("ranked", group, round(person.score, 3)), hit)


def average_precision(hits: Array, counts: Array, people: float) -> float:
    """From hits and detections at each score, best first: the mean precision at 101 recalls."""
    found = np.cumsum(hits)
    precision = np.maximum.accumulate((found / np.maximum(np.cumsum(counts), 1))[::-1])[::-1]
    return float(np.append(precision, 0)[np.searchsorted(found / people, np.arange(101) / 100 - 1e-9)].mean())


def pose_errors(label: Label, person: Person) -> tuple[Array, Array] | None:
    """Each joint's error (17, 3), NaN where it has no label, and the root's; None without a root."""
    if (
        label.joints_cam_m is None
        or not np.isfinite(offset := person.root - mid_hip(label.joints_cam_m)).all()
    ):
        return None
    return person.joints - label.joints_cam_m, offset


def count_3d(tally: Tally, matching: Matching) -> None:
    count_found(tally, "3d", matching)
    for name in _METRICS_3D:
        tally.mean(("3d", name), 0, 0)
    count_postures(tally, "3d", matching)
    for label, person in matching.pairs:
        if (measured := pose_errors(label, person)) is None:
            continue
        errors, offset = measured[0][LIMBS], measured[1]
        valid = np.isfinite(errors).all(-1)
        errors, found = errors[valid], person.joints[LIMBS][valid]
        tally.mean(("3d", "mpjpe_mm"), 1000 * np.linalg.norm(errors - offset, axis=-1).mean())
        tally.mean(("3d", "pa_mpjpe_mm"), 1000 * aligned_error(found - errors, found))
        tally.mean(("3d", "mrpe_mm"), 1000 * np.linalg.norm(offset))
        absolute_m = np.linalg.norm(errors, axis=-1)
        tally.mean(("3d", "absolute_error_mm"), 1000 * absolute_m.mean())
        tally.mean(("3d", "absolute_pck"), (absolute_m < _ABSOLUTE_PCK_M).sum(), len(errors))
        chi2 = offset @ np.linalg.solve(person.root_covariance + 1e-12 * np.eye(3), offset)
        tally.mean(("3d", "covariance_coverage"), chi2 <= _CHI2_95_3D)


def aligned_error(true: Array, found: Array) -> float:
    """The mean distance after the best shift, rotation and scale. SciPy's `procrustes` would also mirror."""
    true, found = true - true.mean(0), found - found.mean(0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Joints in a line have many best rotations, all as good.
        turned = Rotation.align_vectors(true, found)[0].apply(found)
    return float(
        np.linalg.norm(true - turned * (true * turned).sum() / max((turned**2).sum(), 1e-12), axis=-1).mean()
    )


class Identities:
    """IDF1 (Ristani et al., 2016) and MOTA (Bernardin and Stiefelhagen, 2008)."""

    def __init__(self) -> None:
        self._partners: dict[int | None, int] = {}
        self._last_pairs: dict[int | None, int] = {}

    def count(self, tally: Tally, matching: Matching, *, by_boxes: bool = False) -> Matching:
        """Returns it with its switches. With `by_boxes`, any two that overlap count, and not only pairs."""
        labels, people = matching.labels, matching.people
        ious = np.zeros((len(labels), len(people)))
        if by_boxes:
            ious.flat[:] = [rotated_iou(label.box, person.box) for label in labels for person in people]
        else:
            ious[np.diag_indices(len(matching.pairs))] = 1
        near = ious >= MIN_IOU
        for row, column in np.argwhere(near):
            tally["together", labels[row].person_id, people[column].id] += 1
        for side, ids in (("true id", [a.person_id for a in labels]), ("found id", [b.id for b in people])):
            for number in ids:
                tally[side, number] += 1
        # A pair of the last frame that still overlaps stays a pair.
        kept = np.equal.outer([self._last_pairs.get(a.person_id, -1) for a in labels], [b.id for b in people])
        rows, columns = linear_sum_assignment(near * (ious + 1000 * kept), maximize=True)
        pairs = [(labels[i], people[j].id) for i, j in zip(rows, columns, strict=True) if near[i, j]]
        switches = tuple(
            (label, old, found)
            for label, found in pairs
            if (old := self._partners.get(label.person_id, found)) != found
        )
        partners = {label.person_id: found for label, found in pairs}
        self._partners |= partners
        self._last_pairs = partners if labels and people else self._last_pairs
        tally["tracking", "id_switches"] += len(switches)
        tally.mean(("tracking", "mota"), 2 * len(pairs) - len(people) - len(switches), len(labels))
        return replace(matching, switches=switches)


def count_speeds(tally: Tally, matching: Matching) -> None:
    moving = [
        (label.velocity, person.velocity) for label, person in matching.pairs if label.velocity is not None
    ]
    velocities = np.array(moving, float).reshape(-1, 2, 3)
    true, found = velocities[:, 0], velocities[:, 1]
    true_speed, speed, miss = (np.linalg.norm(one, axis=-1) for one in (true, found, true - found))
    for name, values in {
        "speed_error_m_per_s": np.abs(true_speed - speed),
        "velocity_error_m_per_s": miss,
        "standing_speed_m_per_s": speed[true_speed < _STILL_M_PER_S],
    }.items():
        tally.mean(("tracking", name), values.sum(), len(values))


def shared_ids(tally: Tally) -> int:
    """How many of our ids were matched to more than one person."""
    return sum(people > 1 for people in Counter(key[2] for key in tally if key[0] == "together").values())


def best_pairing(tally: Tally) -> list[tuple[Hashable, ...]]:
    """The "together" keys of the single pairing of true and found ids that agrees most often."""
    keys: list[Any] = [key for key in tally if key[0] == "together"]
    true, found = list(dict.fromkeys(key[1] for key in keys)), list(dict.fromkeys(key[2] for key in keys))
    frames = np.zeros((len(true), len(found)))
    for key in keys:
        frames[true.index(key[1]), found.index(key[2])] = tally[key]
    return [
        ("together", true[i], found[j])
        for i, j in zip(*linear_sum_assignment(frames, maximize=True), strict=True)
    ]
