"""Pictures of virtual views, sampled straight from the source image."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import cv2
import numpy as np

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.views import Projection

CELL_PX = 8
# The ray behind the lens maps to a whole circle, so a coarse map can't interpolate near it.
_MIN_RAY_Z = -0.7
_NOWHERE = -1e4
# The second difference of the coarse grid, in pixels, past which interpolating is a quarter of a pixel off.
_MAX_BEND_PX = 2.0


@dataclass(frozen=True)
class SamplingMap:
    """Where a view's pixels lie in a window of the source image, once that is halved `level` times.

    Halving keeps a shrunken view from aliasing. Only the window is halved, so the cost hardly
    depends on the image's size.
    """

    coarse: Array
    """Positions of a grid of cells that reaches one cell past the view on each side."""
    size: tuple[int, int]
    level: int
    window: tuple[slice, slice]
    exact: Array | None = None
    """Every pixel's position, for a view across a seam or over a pole, where `coarse` won't do."""

    @staticmethod
    def of(view: Projection, camera: Camera) -> "SamplingMap":
        return sampling_maps(view, camera)[0]

    def picture(self, image: Array, *, grey: bool = False) -> Array:
        """The view's picture; black where the camera sees nothing. `grey` costs a third as much."""
        part = image[self.window]
        for _ in range(self.level):
            part = cv2.resize(part, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        if grey:
            part = cv2.cvtColor(part, cv2.COLOR_BGR2GRAY)
        return cv2.remap(part, self._positions, None, cv2.INTER_LINEAR)

    @cached_property
    def _positions(self) -> Array:
        return np.maximum(_per_pixel(self.coarse, self.size), _NOWHERE) if self.exact is None else self.exact


def sampling_maps(views: Projection, camera: Camera) -> list[SamplingMap]:
    """A map for each view. The coarse grid is projected exactly, and the rest interpolated."""
    grid = _grid(views.size)
    rays = views.rays(grid.reshape(-1, 2)).reshape(-1, *grid.shape[:2], 3)
    coarse = camera.project(rays)
    x, y, sensor = coarse[..., 0], coarse[..., 1], np.array([camera.width, camera.height])
    if camera.is_spherical:  # A jump at a seam says nothing of the scale.
        steps = np.linalg.norm(np.diff(rays, axis=1), axis=-1) * camera.fy
    else:
        coarse[rays[..., 2] < _MIN_RAY_Z] = np.nan
        steps = np.hypot(x[:, 1:] - x[:, :-1], y[:, 1:] - y[:, :-1])
    counted = camera.contains(coarse[:, 1:]) & np.isfinite(steps)
    shrink = (steps.sum((1, 2), where=counted) + 1e-9) / np.maximum(counted.sum((1, 2)), 1) / CELL_PX
    levels = np.clip(np.log2(shrink) + 0.25, 0, np.log2(sensor.min())).astype(int)
    block = 2 ** levels[:, None]
    low, high = (
        np.column_stack([extreme.reduce(values, (1, 2), initial=start) for values in (x, y)])
        for extreme, start in ((np.fmin, 1e6), (np.fmax, 0))
    )
    if camera.is_spherical:  # The picture goes on from the last cell to the seam.
        low, high = low - 2 * CELL_PX * shrink[:, None], high + 2 * CELL_PX * shrink[:, None]
    # Whole blocks, so that a pixel has the same value in every window that holds it.
    low = np.clip(low // block - 1, 0, sensor // block - 1).astype(int) * block
    high = np.clip((high // block + 2) * block, low + block, sensor // block * block).astype(int)
    coarse = ((coarse + (0.5 - low)[:, None, None]) / block[:, None, None] - 0.5).astype(np.float32)
    coarse[np.isnan(coarse)] = 100 * _NOWHERE
    maps = [
        SamplingMap(cells, views.size, level, (slice(top, bottom), slice(left, right)))
        for cells, level, (left, top), (right, bottom) in zip(
            coarse, levels.tolist(), low.tolist(), high.tolist(), strict=True
        )
    ]
    return [_mended(*pair, camera) for pair in zip(maps, rays, strict=True)] if camera.is_spherical else maps


def _mended(where: SamplingMap, coarse_rays: Array, camera: Camera) -> SamplingMap:
    """Rays vary smoothly even where their pixels don't, so there it is they that are interpolated."""
    bent = np.zeros(where.coarse.shape[:2], bool)
    bent[1:-1] = np.abs(np.diff(where.coarse, 2, axis=0)).max(-1) > _MAX_BEND_PX
    bent[:, 1:-1] |= np.abs(np.diff(where.coarse, 2, axis=1)).max(-1) > _MAX_BEND_PX
    if not bent.any():
        return where
    wrong, exact = _per_pixel(bent, where.size) > 0, _per_pixel(where.coarse, where.size).copy()
    (rows, columns), block = where.window, 2**where.level
    low, high = np.array([(columns.start, rows.start), (columns.stop, rows.stop)])
    pixels = camera.project(_per_pixel(coarse_rays, where.size)[wrong])
    # Half a pixel past the picture's edge, the black beyond would show as a line along the seam.
    exact[wrong] = np.clip((pixels + 0.5 - low) / block - 0.5, 0, (high - low) / block - 1)
    return replace(where, exact=exact)


def _per_pixel(coarse: Array, size: tuple[int, int]) -> Array:
    fine = cv2.resize(coarse.astype(np.float32, copy=False), None, fx=CELL_PX, fy=CELL_PX)
    return fine[CELL_PX:, CELL_PX:][: size[1], : size[0]]


@lru_cache(maxsize=32)
def _grid(size: tuple[int, int]) -> Array:
    xs, ys = ((np.arange(-1, side // CELL_PX + 2) + 0.5) * CELL_PX - 0.5 for side in size)
    return np.stack(np.meshgrid(xs, ys), -1)
