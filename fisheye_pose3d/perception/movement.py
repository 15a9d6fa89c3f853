"""Says whether the camera itself moves, and what else does that nobody who is known explains."""

import cv2
import numpy as np

from fisheye_pose3d.geometry.arrays import Array, unit
from fisheye_pose3d.geometry.calibration import Calibration
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.regions import Region
from fisheye_pose3d.geometry.views import look_at
from fisheye_pose3d.perception import change
from fisheye_pose3d.perception.turning import rays_at, turn_between, turned

# A slow camera takes about this long to shift the whole picture.
_MOVING_S = 1.5
# Twice what counts as a change, over a few pixels of the thumbnail: a hand, and not compression.
_MOVED_LEVELS, _MIN_PIXELS = 2 * change.CHANGE_LEVELS, 7
# A person explains what changes this far from their region's centre, as a share of its extent.
_EXPLAINED_SHARE = 0.65
# Past this share of the picture, every sector is searched, whoever may explain a part of it.
_SWEEPING_SHARE = 0.3
# A screen or a curtain moves all day, so a place that keeps moving rests twice as long each time.
_FIRST_REST_S, _LONGEST_REST_S = 0.2, 3.0
# What moves is often only a head or a hand. The region holds a seated body, whose middle is this high.
_BODY_M, _BODY_HEIGHT_M, _RANGE_M = np.array([0.8, 1.2]), 0.9, (1.2, 8.0)
_NEIGHBOURHOOD = np.ones((5, 5), np.uint8)


class Movement:
    """Holds the thumbnail against a background: each pixel as it was when the detector last saw it."""

    def __init__(self, thumbnail: Array, camera: Camera) -> None:
        self._thumbnail, self._background, self._outlines = (
            thumbnail,
            thumbnail.copy(),
            change.outlines(thumbnail),
        )
        self._camera_moved_s = -np.inf
        self._rested_s, self._rest_s = np.full(thumbnail.shape[:2], -np.inf), np.zeros(thumbnail.shape[:2])
        self.camera_moves = False
        self.unexplained = np.zeros(thumbnail.shape[:2], bool)
        """The pixels that differed from the background at the last `compare`."""
        self.use_camera(camera)

    def use_camera(self, camera: Camera) -> None:
        pixels = np.moveaxis(np.indices(self._thumbnail.shape[:2])[::-1], 0, -1)
        self._camera, self.rays = camera, rays_at(pixels, self._thumbnail, camera)

    def compare(self, thumbnail: Array, now_s: float, explained: Region) -> None:
        if change.differs_all_over(outlines := change.outlines(thumbnail), self._outlines):
            self._outlines, self._camera_moved_s = outlines, now_s
        self.camera_moves = now_s < self._camera_moved_s + _MOVING_S
        moved = change.largest(cv2.absdiff(thumbnail, self._background)) > _MOVED_LEVELS
        if self.camera_moves:  # What matches unturned is fixed to the camera, like the rim or the robot.
            moved &= self._differs_once_turned(thumbnail)
        self.unexplained, self._thumbnail = moved, thumbnail
        if np.count_nonzero(moved) < _SWEEPING_SHARE * moved.size:
            rays = self.rays[moved]
            moved[moved] = ~explained.holds(rays, _EXPLAINED_SHARE).any(0) & np.isfinite(rays[:, 0])

    def _differs_once_turned(self, thumbnail: Array) -> Array:
        """Also brings the background to this view. Edges never quite line up, so a neighbour may match."""
        turn = turn_between(self._thumbnail, thumbnail, self._camera)
        expected = turned(self._background, turn, self._camera)
        near = np.ones((3, 3), np.uint8)
        lighter = cv2.subtract(thumbnail, cv2.dilate(expected, near))
        differs = (
            change.largest(cv2.max(lighter, cv2.subtract(cv2.erode(expected, near), thumbnail)))
            > _MOVED_LEVELS
        )
        # What matches is taken afresh, since every turn would blur it a little more.
        self._background = np.where(differs[..., None], expected, thumbnail)
        return np.asarray(differs)

    def blobs(self, now_s: float, count: int) -> list[Array]:
        """Masks of the largest few groups of unexplained pixels that are not resting."""
        moved = self.unexplained & (self._rested_s < now_s)
        if np.count_nonzero(moved) < _MIN_PIXELS:
            return []
        labels: Array = cv2.connectedComponents(cv2.dilate(moved.astype(np.uint8), _NEIGHBOURHOOD))[1] * moved
        sizes = np.bincount(labels[moved])
        return [labels == label for label in np.argsort(-sizes)[:count] if sizes[label] >= _MIN_PIXELS]

    def searched(self, mask: Array) -> None:
        """The background stays as it was under known people, so that the floor is no news once they pass."""
        mask = mask & self.unexplained
        self._background[mask], self.unexplained = self._thumbnail[mask], self.unexplained & ~mask

    def rest(self, blob: Array, now_s: float) -> None:
        place = cv2.dilate(blob.astype(np.uint8), _NEIGHBOURHOOD) > 0
        again = now_s < self._rested_s[place] + _LONGEST_REST_S
        self._rest_s[place] = np.clip(2 * self._rest_s[place] * again, _FIRST_REST_S, _LONGEST_REST_S)
        self._rested_s[place] = now_s + self._rest_s[place]

    def body_round(self, blob: Array, calibration: Calibration) -> Region:
        rays, up = self.rays[blob], calibration.up
        direction, drop_m = unit(rays.mean(0)), (calibration.height_m or 0) - _BODY_HEIGHT_M
        # From a low camera the floor says nothing of distance, so the middle of the range stands in.
        steepness = max(float(-direction @ up), 1e-3)
        range_m = np.clip(drop_m / steepness, *_RANGE_M) if drop_m > 1 else np.mean(_RANGE_M)
        return Region(look_at(direction, up), np.maximum(Region.around(rays, up).extent, _BODY_M / range_m))
