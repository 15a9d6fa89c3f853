"""Proposes people anywhere in a fisheye frame, by searching upright views of it."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from scipy.special import expit

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.batch import Batch
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.regions import Region, box_outline, overlaps, upright_boxes
from fisheye_pose3d.geometry.sampling import SamplingMap
from fisheye_pose3d.geometry.tiling import Tile, cover
from fisheye_pose3d.geometry.views import View, from_plane
from fisheye_pose3d.networks.specs import DETECTOR_MULTIPLE_PX, DETECTOR_STRIDE_PX, WINDOW_PX
from fisheye_pose3d.perception.settings import MAX_PEOPLE, PRESETS
from fisheye_pose3d.runtime.frame import DeviceFrame
from fisheye_pose3d.runtime.model import Model

# Neighbours who stand shoulder to shoulder overlap by less than this; two boxes on one person, by more.
SAME_PERSON_IOU = 0.55
# About half of the candidates are people, so this leaves room for as many people as may be reported.
MAX_CANDIDATES = 2 * MAX_PEOPLE
# The detector finds people up to 220 px tall. A second, coarser set of views brings nearer ones within
# that, and reports only those that the fine views could hardly hold.
_COARSE_ZOOM, _COARSE_MIN_PX = 0.4, 55
_MAX_PX = 220
# The top, bottom and sides of a region: less what a person can lose and still be found, or a little beyond.
_ENDS, _REACH = np.array([(0, -1), (0, 1), (-1, 0), (1, 0)]), (0.4, 0.53)
# A window is this many times its region, and magnifies a small one by up to this much more than a sector.
_WINDOW_MARGIN, _WINDOW_ZOOM = 1.6, 1.3
# A window that is shrunk to hold a near person leaves anyone smaller than this to a finer one.
_SHRUNK_MIN_PX = 40
# Lenses that see less far off-axis than this show people small in angle, so their views are magnified.
_USUAL_HALF_FIELD_RAD = 1.4
# Where this many likely people are under this size, others are too small or too close together to be
# found, and a still is searched again at this resolution.
_CROWD, _CROWD_SCORE, _SMALL_RAD, _CROWD_PX_PER_RAD = 8, 0.3, 0.3, 340


@dataclass(frozen=True)
class Detections(Batch):
    region: Region
    score: Array
    key: Array
    """The caller's name for a region in which it expects someone; 0 for any other."""

    @staticmethod
    def certain(regions: list[Region]) -> "Detections":
        return Detections(Region.stack(regions), np.ones(len(regions)), np.zeros(len(regions), int))

    def distinct(self) -> "Detections":
        """The best of each group that shows the same person, best first."""
        ranked = self[np.argsort(-self.score, kind="stable")]
        return ranked[suppress_repeats(overlaps(ranked.region, ranked.region) > SAME_PERSON_IOU)]


NO_DETECTIONS = Detections.certain([])


@dataclass(frozen=True)
class Sector:
    """One of the detector's views. People under `min_px` in it are left to a finer one."""

    tile: Tile
    sampling: SamplingMap
    min_px: float = 0

    def holds(self, regions: Region, *, whole: bool = False) -> Array:
        """Which are in it, and of a size that is found there. With `whole`, they must not touch its edge."""
        view, ends = (
            self.tile.view,
            from_plane(_ENDS * _REACH[whole] * regions.extent[:, None]) @ regions.rotation.swapaxes(1, 2),
        )
        height_px = np.abs(np.diff(view.pixels(ends[:, :2]), axis=1)).max((1, 2))
        return np.asarray(view.shows(ends).all(1) & (height_px >= self.min_px) & (height_px <= _MAX_PX))


@dataclass(frozen=True)
class PersonDetector:
    network: Model
    px_per_rad: float
    """The views' resolution, which sets the cost and the smallest person found."""

    def sectors(self, camera: Camera, up: Array) -> list[Sector]:
        """Together they cover the picture."""
        return _sectors(camera, tuple(up.round(2)), self.px_per_rad)

    def window(self, camera: Camera, region: Region) -> Sector:
        """A small view with room for someone in or at the edge of `region`."""
        fitting_px = (WINDOW_PX / region.extent).min() / _WINDOW_MARGIN
        fine_px = _fine_px_per_rad(camera, self.px_per_rad)
        focal_px = min(fitting_px, _WINDOW_ZOOM * fine_px)
        view = View(region.rotation, np.full(2, focal_px), WINDOW_PX)
        min_px = _SHRUNK_MIN_PX * (focal_px < fine_px)
        return Sector(Tile(view, -np.pi / 2, np.pi / 2), SamplingMap.of(view, camera), min_px)

    def detect(self, frame: DeviceFrame, camera: Camera, up: Array, min_score: float) -> Detections:
        """Candidates in the whole picture, best first."""
        found = (self.search(frame, sector, up, min_score) for sector in self.sectors(camera, up))
        return sum(found, NO_DETECTIONS).distinct()[:MAX_CANDIDATES]

    def detect_in_depth(self, frame: DeviceFrame, camera: Camera, up: Array, min_score: float) -> Detections:
        """`detect`, and again more finely if that shows a distant crowd."""
        found = self.detect(frame, camera, up, min_score)
        if (
            np.count_nonzero((found.score > _CROWD_SCORE) & (found.region.extent.max(1) < _SMALL_RAD))
            < _CROWD
        ):
            return found
        finer = PersonDetector(self.network, _CROWD_PX_PER_RAD).detect(frame, camera, up, min_score)
        return (found + finer[finer.region.extent.max(1) < 2 * _SMALL_RAD]).distinct()[:MAX_CANDIDATES]

    def rest_of_crowd(
        self, found: Detections, frame: DeviceFrame, camera: Camera, up: Array, min_score: float
    ) -> Detections:
        """If `found` are many, the candidates of `accurate`'s finer views, which part close neighbours."""
        finer = PersonDetector(self.network, PRESETS["accurate"].px_per_rad)
        wanted = finer.px_per_rad > self.px_per_rad and np.count_nonzero(found.score > _CROWD_SCORE) >= _CROWD
        return finer.detect(frame, camera, up, min_score) if wanted else NO_DETECTIONS

    def search(self, frame: DeviceFrame, sector: Sector, up: Array, min_score: float) -> Detections:
        """Candidates in one sector."""
        outputs = self.network(images=frame.sample([sector.sampling]))
        logits = outputs["centre_logits"][0]
        scores = expit(logits)
        peaks = (scores >= min_score) & (logits >= cv2.dilate(logits, np.ones((3, 3), np.uint8)))
        if not peaks.any():
            return NO_DETECTIONS
        best = np.argsort(-scores[peaks])[:MAX_PEOPLE]
        cells = (np.argwhere(peaks)[best, ::-1] + 0.5) * DETECTOR_STRIDE_PX - 0.5
        sides = outputs["sides_px"][0][peaks][best]
        boxes = upright_boxes(cells - sides[:, :2], cells + sides[:, 2:])
        regions = Region.around(sector.tile.view.rays(box_outline(boxes)), up)
        kept = (boxes[:, 2:4].max(1) >= sector.min_px) & sector.tile.owns(regions.direction, up, boxes[:, 0])
        return Detections(regions, scores[peaks][best].astype(float), np.zeros(len(best), int))[kept]


def suppress_repeats(same: Array) -> Array:
    """Non-maximum suppression: which of n ranked things to keep, where `same[i, j]` says that i repeats j."""
    kept = np.ones(len(same), bool)
    repeats = np.tril(same, -1)
    for index in np.flatnonzero(repeats.any(1)):
        kept[index] = not (repeats[index] & kept).any()
    return kept


def _fine_px_per_rad(camera: Camera, px_per_rad: float) -> float:
    half_diagonal_rad = np.hypot(camera.width / camera.fx, camera.height / camera.fy) / 2
    return px_per_rad * max(1.0, _USUAL_HALF_FIELD_RAD / half_diagonal_rad)


@lru_cache(maxsize=8)
def _sectors(camera: Camera, up: tuple[float, ...], px_per_rad: float) -> list[Sector]:
    fine = _fine_px_per_rad(camera, px_per_rad)
    return [
        Sector(tile, SamplingMap.of(tile.view, camera), min_px)
        for focal_px, min_px in ((fine, 0), (fine * _COARSE_ZOOM, _COARSE_MIN_PX))
        for tile in cover(camera, np.array(up), focal_px, DETECTOR_MULTIPLE_PX)
    ]
