"""Covers what a camera sees with upright views: a panorama, and a tile straight down."""

from dataclasses import dataclass, replace

import numpy as np

from fisheye_pose3d.geometry.arrays import Array, unit
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.views import Panorama, Projection, View, level_rotation, look_at

_MAX_OFF_AXIS_RAD = np.radians(100)
_PANORAMA_ELEVATION_RAD = np.radians([-69, 50])
_WRAP_RAD = np.radians(12)
_NADIR_HALF_SIDE = 0.85
_NADIR_ZOOM = 0.85
_STRIP_AREA_PX = 140_000
_STRIP_MARGIN_PX, _STRIP_SHARED_PX = 40, 8
# The two overlap between these elevations, so nobody falls in a gap.
PANORAMA_LOWEST_RAD, NADIR_HIGHEST_RAD = np.radians(-62), np.radians(-52)


@dataclass(frozen=True)
class Tile:
    """A view, and the elevations and columns at which it shows people well."""

    view: Projection
    low_rad: float
    high_rad: float
    columns: tuple[float, float] = (-np.inf, np.inf)

    def owns(self, directions: Array, up: Array, columns: Array) -> Array:
        """Which people, given by their centres' rays (n, 3) and columns, are this tile's to report."""
        elevation = np.arcsin(np.clip(directions @ up, -1, 1))
        within = (self.columns[0] <= columns) & (columns <= self.columns[1])
        return np.asarray(within & (self.low_rad <= elevation) & (elevation <= self.high_rad))

    def strips(self, multiple_px: int) -> list["Tile"]:
        """A long panorama in overlapping parts, which can be looked at in different frames."""
        width, height = self.view.size
        count = round(width * height / _STRIP_AREA_PX)
        if not isinstance(self.view, Panorama) or count < 2:
            return [self]
        side = -((width + (count - 1) * 2 * _STRIP_MARGIN_PX) // -(count * multiple_px)) * multiple_px
        step = (width - side) / (count - 1)
        edge = (side - step) / 2 - _STRIP_SHARED_PX
        return [
            replace(
                self,
                view=replace(self.view, origin=self.view.origin - (index * step, 0), size=(side, height)),
                columns=(edge if index else -np.inf, side - edge if index < count - 1 else np.inf),
            )
            for index in range(count)
        ]


def cover(camera: Camera, up: Array, focal_px: float, multiple_px: int) -> list[Tile]:
    """Views no larger than the field of view needs, their sides multiples of `multiple_px`."""
    up = unit(up)
    grid = np.meshgrid(np.linspace(0, camera.width - 1, 64), np.linspace(0, camera.height - 1, 64))
    rays = camera.unproject(np.stack(grid, -1).reshape(-1, 2))
    rays = np.vstack([rays[camera.off_axis_rad(rays) < _MAX_OFF_AXIS_RAD], (0, 0, 1)])
    elevation = np.arcsin(np.clip(rays @ up, -1, 1))
    forward = level_rotation(up)[:, 0]

    def padded(size: Array) -> tuple[int, int]:
        width, height = np.maximum(np.round(size / multiple_px), 2).astype(int) * multiple_px
        return int(width), int(height)

    tiles = []
    band = rays[(elevation > _PANORAMA_ELEVATION_RAD[0]) & (elevation < _PANORAMA_ELEVATION_RAD[1])]
    if len(band):
        level = look_at(forward, up)
        spots = Panorama(level, focal_px, np.zeros(2), (0, 0)).pixels(band)
        low, high = spots.min(0), spots.max(0)
        if high[0] - low[0] > 1.9 * np.pi * focal_px:
            low[0], high[0] = np.array([-1, 1]) * (np.pi + _WRAP_RAD) * focal_px
        size = padded(high - low)
        panorama = Panorama(level, focal_px, (np.array(size) - 1 - low - high) / 2, size)
        tiles.append(Tile(panorama, PANORAMA_LOWEST_RAD, np.pi / 2))
    if elevation.min() < PANORAMA_LOWEST_RAD:
        focal = np.full(2, focal_px * _NADIR_ZOOM)
        tiles.append(
            Tile(
                View(look_at(-up, forward), focal, padded(2 * _NADIR_HALF_SIDE * focal)),
                -np.pi / 2,
                NADIR_HIGHEST_RAD,
            )
        )
    return [strip for tile in tiles for strip in tile.strips(multiple_px)]
