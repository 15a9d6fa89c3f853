"""The floor frame: metres, with z up from the floor, and x and y as in REP-103."""

from dataclasses import dataclass

import numpy as np

from fisheye_pose3d.errors import InputError
from fisheye_pose3d.geometry.arrays import Array, cross, unit
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.skeleton import body_axes
from fisheye_pose3d.geometry.views import level_rotation

# The picture's left, right, top and bottom, in the optical frame.
_SIDES = np.array([(-1.0, 0, 0), (1, 0, 0), (0, -1, 0), (0, 1, 0)])
# Refinement moves up by a few degrees. One that has moved by 25 belongs to another mount.
_SAME_MOUNT_COSINE = np.cos(np.radians(25))
# Within 3 degrees of the horizon, a pixel's error is metres on the floor.
_MIN_DIP = np.sin(np.radians(3))


class FloorFrame:
    """The origin is under the camera, x is ahead of it, and y is to its left.

    For a camera that looks down, ahead is the top of the picture. y is one side of the picture, laid
    flat. Keep one of these for a stream: it holds on to that side, so refining up never turns the axes.
    """

    def __init__(self) -> None:
        self._mount, self._left = np.zeros(3), _SIDES[0]

    def from_camera(self, up: Array, height_m: float | None) -> Array:
        """The rigid 4x4 from the optical frame. While the height is unknown, the origin is at the camera."""
        up = unit(up)
        if up @ self._mount < _SAME_MOUNT_COSINE:
            self._mount, self._left = up, _SIDES[(_SIDES @ level_rotation(up)[:, 1]).argmax()]
        ahead, pose = unit(cross(self._left, up)), np.eye(4)
        pose[:3, :3], pose[2, 3] = (ahead, cross(up, ahead), up), height_m or 0
        return pose


def transformed(pose: Array, points: Array) -> Array:
    """Points (..., 3) through a 4x4 transform."""
    return np.asarray(points @ pose[:3, :3].T + pose[:3, 3])


def heading_deg(joints_floor_m: Array) -> Array:
    """The way that skeletons (..., 17, 3) face, anticlockwise from x as seen from above, from -180 to 180.

    The chest's direction says nothing once someone bends over, so the shoulders' and hips' counts too.
    """
    axes = body_axes(joints_floor_m)
    return np.degrees(np.arctan2(axes[..., 1, 0] - axes[..., 0, 1], axes[..., 0, 0] + axes[..., 1, 1]))


def carried(floor_from_camera: Array, fixed_from_camera: Array) -> Array:
    """For a camera that moves: the floor frame with the x and y of a fixed frame whose z is up."""
    x, y, _ = fixed_from_camera[:3, :3] @ floor_from_camera[0, :3]
    return along_floor(np.arctan2(y, x), complex(*fixed_from_camera[:2, 3])) @ floor_from_camera


def along_floor(turn_rad: float, shift_m: complex) -> Array:
    cos, sin = np.cos(turn_rad), np.sin(turn_rad)
    return np.array([(cos, -sin, 0, shift_m.real), (sin, cos, 0, shift_m.imag), (0, 0, 1, 0), (0, 0, 0, 1)])


@dataclass(frozen=True)
class Alignment:
    """Where a camera is on the user's plan."""

    plan_from_camera: Array
    """A rigid 4x4."""
    misfit_m: float
    """How far the worst landmark lands from its place. Two always fit."""

    @property
    def height_m(self) -> float:
        """Of the camera, by the distances between the landmarks."""
        return float(self.plan_from_camera[2, 3])

    def scaled(self, assumed_height_m: float | None) -> Array:
        """For positions that were worked out with another height, and so are all too near or too far."""
        scale = self.height_m / (assumed_height_m or self.height_m)
        return self.plan_from_camera * (scale, scale, scale, 1)


@dataclass(frozen=True)
class Landmarks:
    """Spots on the floor whose places in the picture and on the user's plan are both known."""

    pixels: Array
    plan_m: Array

    def __post_init__(self) -> None:
        if len(self.pixels) < 2 or not np.isfinite([self.pixels, self.plan_m]).all():
            raise InputError("a plan needs two or more landmarks, each with finite numbers")
        if any(len(np.unique(places, axis=0)) < len(places) for places in (self.pixels, self.plan_m)):
            raise InputError("two landmarks have the same pixel, or the same place on the plan")

    def align(self, camera: Camera, up: Array) -> Alignment:
        """The turn, shift and height that fit best. Raises if a landmark can't be on the floor."""
        level = FloorFrame().from_camera(up, None)
        rays = camera.unproject(self.pixels) @ level[:3, :3].T
        if not (on_floor := camera.contains(self.pixels) & (rays[:, 2] < -_MIN_DIP)).all():
            u, v = self.pixels[on_floor.argmin()]
            where = f"the {camera.width}x{camera.height} picture"
            raise InputError(f"the landmark at pixel {u:g},{v:g} is outside {where}, or above its horizon")
        # As complex numbers, a turn and a scale are one factor. These spots are for a height of one metre.
        spots, places = rays[:, :2] @ (1, 1j) / -rays[:, 2], self.plan_m @ (1, 1j)
        terms = np.column_stack([spots, np.ones(len(spots))])
        factor, shift = fit = np.linalg.lstsq(terms, places, rcond=None)[0]
        level[2, 3] = abs(factor)
        misfit_m = float(np.abs(terms @ fit - places).max())
        return Alignment(along_floor(np.angle(factor), shift) @ level, misfit_m)
