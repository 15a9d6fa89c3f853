"""Finds people anywhere in a fisheye frame, by looking at upright views of it."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from fisheye_pose3d.arrays import Array, sigmoid
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.regions import Region, box_outline, overlaps
from fisheye_pose3d.geometry.sampling import Pyramid, SamplingMap
from fisheye_pose3d.geometry.tiling import Tile, cover
from fisheye_pose3d.geometry.views import Projection
from fisheye_pose3d.networks.detector import SIZE_MULTIPLE_PX, STRIDE_PX
from fisheye_pose3d.runtime.backend import Runner

_SAME_PERSON_IOU = 0.55
_MAX_PER_VIEW = 200
# A coarser sweep is only for people too near to fit the detector in the finer one.
_COARSE_FACTOR = 0.4
_COARSE_MIN_PX = 55


@dataclass(frozen=True)
class Detection:
    region: Region
    score: float


class PersonFinder:
    """`px_per_rad` sets the views' resolution, and with it the cost and the smallest person found."""

    def __init__(self, detector: Runner, px_per_rad: float) -> None:
        self._detector = detector
        self._px_per_rad = px_per_rad

    def find(self, pyramid: Pyramid, camera: Camera, up: Array, min_score: float) -> list[Detection]:
        """Candidates, best first."""
        found = []
        for tile, sampling, min_px in _sweep(camera, tuple(up.round(2)), self._px_per_rad):
            picture = pyramid.sample(sampling)
            found += [
                detection
                for detection in detect(self._detector, picture, tile.view, up, min_score, min_px)
                if tile.owns(float(detection.region.direction @ up))
            ]
        return distinct(found)


def detect(
    detector: Runner, picture: Array, view: Projection, up: Array, min_score: float, min_px: float = 0
) -> list[Detection]:
    """The people in one view's picture."""
    logits, sides = (output[0] for output in detector(picture[None]))
    scores = sigmoid(logits)
    rows, columns = np.nonzero(
        (scores >= min_score) & (logits >= cv2.dilate(logits, np.ones((3, 3), np.uint8)))
    )
    detections = []
    for index in np.argsort(-scores[rows, columns])[:_MAX_PER_VIEW]:
        row, column = rows[index], columns[index]
        cell = (np.array([column, row]) + 0.5) * STRIDE_PX - 0.5
        before, after = sides[row, column].reshape(2, 2)
        if (before + after).max() >= min_px:
            outline = box_outline(np.array([*(cell + (after - before) / 2), *(before + after), 0]))
            detections.append(Detection(Region.around(view.rays(outline), up), float(scores[row, column])))
    return detections


def distinct(detections: list[Detection]) -> list[Detection]:
    """The best of each group that shows the same person, best first."""
    ranked = sorted(detections, key=lambda detection: -detection.score)
    regions = [detection.region for detection in ranked]
    same = overlaps(regions, regions) > _SAME_PERSON_IOU
    kept: list[int] = []
    for index in range(len(ranked)):
        if not same[index, kept].any():
            kept.append(index)
    return [ranked[index] for index in kept]


def supported(expected: list[Detection], found: list[Detection], min_score: float) -> list[Detection]:
    """What was found, and the expected regions that it misses, whose old scores are then cut."""
    overlap = overlaps([one.region for one in expected], [one.region for one in found])
    missed = [
        one for one, row in zip(expected, overlap, strict=True) if row.max(initial=0) < _SAME_PERSON_IOU
    ]
    return found + [Detection(one.region, min(one.score, min_score)) for one in missed]


@lru_cache(maxsize=8)
def _sweep(camera: Camera, up: tuple[float, ...], px_per_rad: float) -> list[tuple[Tile, SamplingMap, float]]:
    # A long lens shows people small in angle, so its views are magnified to match.
    half_diagonal_rad = np.hypot(camera.width / camera.fx, camera.height / camera.fy) / 2
    fine = px_per_rad * max(1.0, 1.4 / half_diagonal_rad)
    return [
        (tile, SamplingMap.of(tile.view, camera), min_px)
        for focal_px, min_px in ((fine, 0), (fine * _COARSE_FACTOR, _COARSE_MIN_PX))
        for tile in cover(camera, np.array(up), focal_px, SIZE_MULTIPLE_PX)
    ]
