"""Cameras that see all round: an equirectangular panorama, and two fisheyes back to back in one picture."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from fisheye_pose3d.errors import InputError
from fisheye_pose3d.geometry import lens
from fisheye_pose3d.geometry.arrays import Array, unit
from fisheye_pose3d.geometry.camera import Camera

# A line is drawn in this many pieces. The one that crosses a seam is left out, and is too short to miss.
_PIECES = 12


class _Spherical(Camera):
    """Neighbouring rays may land far apart, on the two sides of a seam."""

    is_spherical: ClassVar[bool] = True

    def project(self, points: ArrayLike) -> Array:
        return self.project_together(np.asarray(points, dtype=float)[..., None, :])[..., 0, :]

    def project_clamped(self, points: Array) -> Array:
        return self.project(points)

    def unproject(self, pixels: ArrayLike) -> Array:
        return self.unproject_together(np.asarray(pixels, dtype=float)[..., None, :])[..., 0, :]

    def traced(self, lines_px: Array) -> Array:
        start, end = self.unproject(lines_px).swapaxes(0, 1)
        rays = np.linspace(start, end, _PIECES + 1, axis=1)
        pieces = np.stack([rays[:, :-1], rays[:, 1:]], 2).reshape(-1, 2, 3)
        pixels = self.project(pieces)
        return pixels[np.isclose(pixels, self.project_together(pieces)).all((1, 2))]


class Equirectangular(_Spherical):
    """Columns are longitude and rows latitude, at `fx` and `fy` pixels a radian. z is at `cx`, `cy`."""

    projection: ClassVar[str] = "equirectangular"

    @staticmethod
    def filling(width: int, height: int) -> "Equirectangular":
        """The whole sphere in a picture of this size."""
        centre = (width - 1) / 2, (height - 1) / 2
        return Equirectangular(width / (2 * np.pi), height / np.pi, *centre, np.zeros(4), width, height)

    def off_axis_rad(self, points: Array) -> Array:
        """The angle from the equator, which is to a panorama what the axis is to a lens."""
        return np.asarray(np.abs(np.arcsin(unit(points)[..., 1])))

    def project_together(self, points: Array) -> Array:
        x, y, z = np.moveaxis(points, -1, 0)
        middle = np.arctan2(x.sum(-1), z.sum(-1))[..., None]
        longitude = middle + (np.arctan2(x, z) - middle + np.pi) % (2 * np.pi) - np.pi
        angles = np.stack([longitude, np.arctan2(y, np.hypot(x, z))], -1)
        return np.asarray(angles * self.intrinsics[:2] + self.intrinsics[2:4])

    def unproject_together(self, pixels: Array) -> Array:
        longitude, latitude = np.moveaxis((pixels - self.intrinsics[2:4]) / self.intrinsics[:2], -1, 0)
        level = np.cos(latitude)
        return np.stack([level * np.sin(longitude), np.sin(latitude), level * np.cos(longitude)], -1)


@dataclass(frozen=True, eq=False)
class DualFisheye(_Spherical):
    """The intrinsics and the frame are the first lens's, the left or upper one, in the whole picture.

    Each ray is taken from the lens that it is nearer to. The few centimetres between the two are ignored.
    """

    projection: ClassVar[str] = "dual_fisheye"
    back: tuple[float, ...] = (0.75, 0.5, 1.0, 0.0, np.pi, 0.0)
    """The second lens, which has the same `k`: its centre, as shares of the picture's sides; its focal
    length, as a share of the first's; and the rotation vector from its frame to the first's.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.back) != 6 or not np.isfinite(self.back).all() or self.back[2] <= 0:
            raise InputError(f"the second lens needs 6 finite terms, the third positive, not {self.back}")

    @property
    def distortion(self) -> Array:
        return np.append(self.k, self.back)

    @cached_property
    def lenses(self) -> tuple[Camera, Camera]:
        """Each alone, in its own frame."""
        first, (x, y, zoom) = _recast(self, Camera), self.back[:3]
        cx, cy = x * self.width - 0.5, y * self.height - 0.5
        return first, replace(first, fx=self.fx * zoom, fy=self.fy * zoom, cx=cx, cy=cy)

    @cached_property
    def back_rotation(self) -> Array:
        """From the second lens's frame to the first's."""
        return np.asarray(Rotation.from_rotvec(self.back[3:]).as_matrix())

    def off_axis_rad(self, points: Array) -> Array:
        return np.asarray(np.pi / 2 - np.abs(np.pi / 2 - lens.off_axis_angle(points)))

    def project_together(self, points: Array) -> Array:
        (first, second), pixels = self.lenses, np.empty((*points.shape[:-1], 2))
        behind = points[..., 2].sum(-1) < 0
        pixels[~behind] = first.project_clamped(points[~behind])
        turned = points[behind]
        pixels[behind] = second.project_clamped(
            (turned.reshape(-1, 3) @ self.back_rotation).reshape(turned.shape)
        )
        return pixels

    def unproject_together(self, pixels: Array) -> Array:
        (first, second), rays = self.lenses, np.empty((*pixels.shape[:-1], 3))
        near, far = (np.linalg.norm(pixels.mean(-2) - (one.cx, one.cy), axis=-1) for one in self.lenses)
        behind = far < near
        rays[~behind] = first.unproject(pixels[~behind])
        rays[behind] = second.unproject(pixels[behind]) @ self.back_rotation.T
        return rays


SPHERICAL = DualFisheye.projection, Equirectangular.projection


def as_projection(projection: str, pinhole: Camera, distortion: ArrayLike) -> Camera:
    """The camera that has this `projection` and `distortion`, with `pinhole`'s other intrinsics."""
    terms = np.asarray(distortion, dtype=float).ravel()
    if projection == Equirectangular.projection:
        if terms.any():
            raise InputError(f"a panorama has no distortion terms, not {terms.tolist()}")
        return _recast(pinhole, Equirectangular)
    if projection == DualFisheye.projection:
        return _recast(replace(pinhole, k=terms[:4]), DualFisheye, back=tuple(terms[4:].tolist()))
    if projection != Camera.projection:
        raise InputError(
            f"a camera's projection is single, {' or '.join(SPHERICAL)}, not {projection[:40]!r}"
        )
    return replace(pinhole, k=terms)


def _recast(camera: Camera, kind: type[Camera], **more: Any) -> Camera:
    return kind(**{field.name: getattr(camera, field.name) for field in fields(Camera)}, **more)
