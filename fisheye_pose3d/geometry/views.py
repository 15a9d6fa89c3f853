"""Upright virtual cameras, which undo the lens and the mount before a network looks.

Both projections are conformal, so a person keeps their shape anywhere in a view.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.spatial.transform import Rotation

from fisheye_pose3d.geometry.arrays import Array, Tensor, cross, namespace, squared_length, unit


class Projection(Protocol):
    """A picture whose pixels are rays of the real camera's frame."""

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""

    def rays(self, pixels: Array) -> Array: ...

    def pixels(self, rays_cam: Array) -> Array: ...

    def shows(self, rays_cam: Array) -> Array:
        """Which rays are in the picture."""
        ...


def look_at(direction: Array, up: Array) -> Array:
    """Rotations (..., 3, 3), view to camera, with z along `direction` and -y towards `up`."""
    forward = unit(direction)
    right = cross(forward, up)
    if (vertical := (right * right).sum(-1, keepdims=True) < 1e-12).any():
        # Looking straight up or down, every roll is as upright as any other.
        right = np.where(vertical, cross(forward, np.eye(3)[np.abs(forward).argmin(-1)]), right)
    right = unit(right)
    return np.stack([right, cross(forward, right), forward], -1)


def turn(axis: str, angle_rad: float) -> Array:
    """The rotation matrix about "x", "y" or "z"."""
    return np.asarray(Rotation.from_euler(axis, angle_rad).as_matrix())


def level_rotation(up: Array) -> Array:
    """Columns: the camera's forward, left and up directions with gravity's z, as in REP-103.

    For a camera that looks down, forward is the top of the picture.
    """
    up = unit(up)
    down = look_at(-up, np.array([0, 0, 1.0]) if abs(up[2]) < 0.9 else np.array([0, np.sign(up[2]), 0]))
    return np.column_stack([-down[:, 1], -down[:, 0], up])


def even_directions(count: int) -> Array:
    """Unit vectors (count, 3) spread evenly over the sphere."""
    z = 1 - (2 * np.arange(count) + 1) / count
    around, level = np.arange(count) * np.pi * (3 - 5**0.5), np.sqrt(1 - z * z)
    return np.column_stack([level * np.cos(around), level * np.sin(around), z])


def to_plane(points_view: Tensor) -> Tensor:
    """Stereographic projection: a pinhole near the axis, yet bounded for a person at arm's length."""
    rays = unit(points_view)
    return 2 * rays[..., :2] / (1 + 1e-9 + rays[..., 2:])


def from_plane(plane: Tensor) -> Tensor:
    """The unit rays (..., 3) that `to_plane` sends to `plane` (..., 2)."""
    quarter = squared_length(plane)[..., None] / 4
    return namespace(plane).concatenate([plane, 1 - quarter], -1) / (1 + quarter)


@dataclass(frozen=True)
class View:
    """A stereographic camera, or n of one size. A negative horizontal focal length mirrors it."""

    rotation: Array
    focal_px: Array
    size: tuple[int, int]

    def rays(self, pixels: Array) -> Array:
        return np.asarray(from_plane((pixels - self._centre) / self._focal) @ self.rotation.swapaxes(-1, -2))

    def pixels(self, rays_cam: Array) -> Array:
        return np.asarray(to_plane(rays_cam @ self.rotation) * self._focal + self._centre)

    def shows(self, rays_cam: Array) -> Array:
        return np.asarray((np.abs(self.pixels(rays_cam) - self._centre) <= self._centre).all(-1))

    @property
    def _focal(self) -> Array:
        return self.focal_px if self.rotation.ndim == 2 else self.focal_px[:, None]

    @property
    def _centre(self) -> Array:
        return (np.array(self.size) - 1) / 2


@dataclass(frozen=True)
class Panorama:
    """A Mercator strip about `rotation`'s -y axis; `origin` is the pixel of its z axis."""

    rotation: Array
    focal_px: float
    origin: Array
    size: tuple[int, int]

    def rays(self, pixels: Array) -> Array:
        azimuth, down = np.moveaxis((pixels - self.origin) / self.focal_px, -1, 0)
        level = 1 / np.cosh(down)
        rays = np.stack([level * np.sin(azimuth), np.tanh(down), level * np.cos(azimuth)], -1)
        return np.asarray(rays @ self.rotation.T)

    def pixels(self, rays_cam: Array) -> Array:
        x, y, z = np.moveaxis(unit(rays_cam) @ self.rotation, -1, 0)
        angles = np.stack([np.arctan2(x, z), np.arctanh(np.clip(y, -0.999999, 0.999999))], -1)
        return np.asarray(angles * self.focal_px + self.origin)

    def shows(self, rays_cam: Array) -> Array:
        x, y = np.moveaxis(self.pixels(rays_cam), -1, 0)
        return np.asarray((x % (2 * np.pi * self.focal_px) < self.size[0]) & (y >= 0) & (y < self.size[1]))
