"""Pairs the people found in a frame with the labelled ones."""

from dataclasses import dataclass, replace
from typing import TypeVar

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from fisheye_pose3d.datasets.annotations import Label
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.regions import box_rays, enclosing_box
from fisheye_pose3d.results import Person

MIN_IOU = 0.3
_IGNORED_IOU = 0.1
_MAX_JOINT_DISTANCE = 0.25
_IGNORED_REACHES = 1.5
_TOO_FAR = 1e6
_Boxed = TypeVar("_Boxed", Label, Person)


@dataclass(frozen=True)
class Matching:
    pairs: list[tuple[Label, Person]]
    missed: list[Label]
    false: list[Person]
    """Leftover people, less those who lie on an `ignore` box."""
    switches: tuple[tuple[Label, int, int], ...] = ()
    """Those whose id of ours has changed, each with the old one and the new."""

    @property
    def labels(self) -> list[Label]:
        """Those that count, the matched ones first."""
        return [label for label, _ in self.pairs] + self.missed

    @property
    def people(self) -> list[Person]:
        """Likewise, and the matched ones in the same order."""
        return [person for _, person in self.pairs] + self.false


def rotated_iou(first: Array, second: Array) -> float:
    if np.linalg.norm(first[:2] - second[:2]) > (np.hypot(*first[2:4]) + np.hypot(*second[2:4])) / 2:
        return 0.0
    a, b = (cv2.boxPoints((box[:2].tolist(), box[2:4].tolist(), float(box[4]))) for box in (first, second))
    shared = cv2.intersectConvexConvex(a, b)[0]
    return float(shared / max(first[2] * first[3] + second[2] * second[3] - shared, 1e-9))


def match_boxes(labels: list[Label], people: list[Person]) -> Matching:
    """Greedily, at a rotated IoU of 0.3 or more."""
    counted = [label for label in labels if not label.ignore]
    costs = [[-rotated_iou(label.box, person.box) for person in people] for label in counted]
    return _greedy(labels, people, np.array(costs), -MIN_IOU)


def match_joints(labels: list[Label], people: list[Person]) -> Matching:
    """Greedily, at a mean 2D joint distance under a quarter of the label's longer box side."""
    counted = [label for label in labels if not label.ignore]
    costs = [
        [np.mean(errors) if (errors := joint_errors(label, person)).size else np.inf for person in people]
        for label in counted
    ]
    return _greedy(labels, people, np.array(costs), _MAX_JOINT_DISTANCE)


def match_in_order(labels: list[Label], people: list[Person]) -> Matching:
    """For people who were estimated from the labels' own boxes."""
    return Matching(list(zip([label for label in labels if not label.ignore], people, strict=True)), [], [])


def match_within_reach(labels: list[Label], people: list[Person], reaches: Array) -> Matching:
    """As many as can be paired within a distance of 1 in `reaches`, and of such pairings the closest."""
    ignore = np.array([label.ignore for label in labels], bool)
    costs = np.where((reaches <= 1) & ~ignore[:, None], reaches, _TOO_FAR)
    partner = {i: j for i, j in zip(*linear_sum_assignment(costs), strict=True) if costs[i, j] < _TOO_FAR}
    excused = (reaches[ignore] <= _IGNORED_REACHES).any(0)
    return Matching(
        pairs=[(labels[i], people[j]) for i, j in partner.items()],
        missed=[label for i, label in enumerate(labels) if not label.ignore and i not in partner],
        false=[person for j, person in enumerate(people) if not excused[j] and j not in partner.values()],
    )


def across_seams(
    labels: list[Label], people: list[Person], camera: Camera
) -> tuple[list[Label], list[Person]]:
    """For a 360° camera: everyone's box and pixels on one side of the seam, that of the nearest label.

    Distances and overlaps in pixels then mean what they should.
    """
    if not (camera.is_spherical and labels):
        return labels, people
    centres = camera.unproject([label.box[:2] for label in labels])

    def moved(one: _Boxed) -> _Boxed:
        own = camera.unproject(one.box[None, :2])
        nearest = np.nan_to_num(centres @ own[0]).argmax()

        def beside(rays: Array) -> Array:
            # A group goes to the side of its sum, which this much longer ray decides.
            return camera.project_together(np.vstack([1e9 * centres[nearest], np.nan_to_num(rays, nan=1)]))[
                1:
            ]

        box = one.box
        if np.abs(beside(own) - box[:2]).max() > 1:
            box = enclosing_box(beside(box_rays(box, camera)), labels[nearest].box[4])
        return replace(one, box=box, pixels=beside(camera.unproject(one.pixels)))

    return list(map(moved, labels)), list(map(moved, people))


def joint_errors(label: Label, person: Person) -> Array:
    """For each labelled joint, the 2D distance as a share of the box's longer side."""
    return np.linalg.norm(person.pixels - label.pixels, axis=-1)[label.visibility > 0] / label.box[2:4].max()


def _greedy(labels: list[Label], people: list[Person], costs: Array, limit: float) -> Matching:
    counted = [label for label in labels if not label.ignore]
    partner: dict[int, int] = {}
    for flat in np.argsort(costs, axis=None, kind="stable")[: np.count_nonzero(costs <= limit)]:
        row, column = divmod(int(flat), len(people))
        if row not in partner and column not in partner.values():
            partner[row] = column
    leftover = [person for column, person in enumerate(people) if column not in partner.values()]
    return Matching(
        pairs=[(counted[row], people[column]) for row, column in partner.items()],
        missed=[label for row, label in enumerate(counted) if row not in partner],
        false=[person for person in leftover if not ignored(labels, person)],
    )


def ignored(labels: list[Label], person: Person) -> bool:
    return any(label.ignore and rotated_iou(label.box, person.box) >= _IGNORED_IOU for label in labels)
