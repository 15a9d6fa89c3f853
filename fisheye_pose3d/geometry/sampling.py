"""Pictures of virtual views, sampled straight from the source image."""

from dataclasses import dataclass

import cv2
import numpy as np

from fisheye_pose3d.arrays import Array
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.views import Projection

_CELL_PX = 8
# The ray behind the lens maps to a whole circle, so a coarse map can't interpolate near it.
_MIN_RAY_Z = -0.7
_NOWHERE = -1e4


@dataclass(frozen=True)
class SamplingMap:
    """For each pixel of a view, its position in the source image halved `level` times."""

    positions: Array
    level: int

    @staticmethod
    def of(view: Projection, camera: Camera) -> "SamplingMap":
        """Project a coarse grid exactly and interpolate the rest."""
        width, height = view.size
        xs, ys = ((np.arange(-1, side // _CELL_PX + 2) + 0.5) * _CELL_PX - 0.5 for side in view.size)
        rays = view.rays(np.stack(np.meshgrid(xs, ys), -1))
        coarse = camera.project(rays)
        coarse[rays[..., 2] < _MIN_RAY_Z] = np.nan
        steps = np.linalg.norm(np.diff(coarse, axis=0), axis=-1)[camera.contains(coarse[1:])]
        steps = steps[np.isfinite(steps)]
        shrink = steps.mean() / _CELL_PX if steps.size else 1.0
        level = int(np.clip(np.log2(shrink) + 0.25, 0, np.log2(min(camera.width, camera.height))))
        coarse = np.nan_to_num((coarse + 0.5) / 2**level - 0.5, nan=_NOWHERE * 100)
        fine = cv2.resize(coarse.astype(np.float32), None, fx=_CELL_PX, fy=_CELL_PX)
        return SamplingMap(np.maximum(fine[_CELL_PX:, _CELL_PX:][:height, :width], _NOWHERE), level)


class Pyramid:
    """An image with halved copies, made when first needed, so that shrinking doesn't alias."""

    def __init__(self, image: Array) -> None:
        self._levels = [image]

    def sample(self, where: SamplingMap) -> Array:
        """The view's picture; black where the camera sees nothing."""
        while len(self._levels) <= where.level:
            last = self._levels[-1]
            self._levels.append(cv2.resize(last, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
        return cv2.remap(self._levels[where.level], where.positions, None, cv2.INTER_LINEAR)
