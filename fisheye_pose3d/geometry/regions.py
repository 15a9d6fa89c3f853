"""Where a person is on the sphere of rays, and the same thing as a rotated box of pixels."""

from dataclasses import dataclass

import numpy as np

from fisheye_pose3d.errors import InputError
from fisheye_pose3d.geometry.arrays import Array, unit
from fisheye_pose3d.geometry.batch import Batch
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.views import View, from_plane, look_at, to_plane

_TURN = np.linspace(0, 2 * np.pi, 16, endpoint=False)
_CIRCLE = np.stack([np.cos(_TURN), np.sin(_TURN)], -1)
# Limbs reach past a detector's box, and a tracked person moves between frames.
_CROP_MARGIN = 1.2


@dataclass(frozen=True)
class Region(Batch):
    """An upright rectangle, or n of them along a first axis.

    `rotation` looks at its centre; `extent` is about its size in radians.
    """

    rotation: Array
    extent: Array

    @staticmethod
    def around(rays_cam: Array, up: Array) -> "Region":
        """The upright region that just holds `rays_cam` (..., m, 3)."""
        rotation = look_at(unit(rays_cam).mean(-2), up)
        plane = to_plane(rays_cam @ rotation)
        middle = from_plane((plane.min(-2) + plane.max(-2)) / 2)
        rotation = look_at((rotation @ middle[..., None])[..., 0], up)
        return Region(rotation, np.maximum(2 * np.abs(to_plane(rays_cam @ rotation)).max(-2), 1e-4))

    @staticmethod
    def stack(regions: list["Region"]) -> "Region":
        return Region(
            np.array([region.rotation for region in regions]).reshape(-1, 3, 3),
            np.array([region.extent for region in regions]).reshape(-1, 2),
        )

    @staticmethod
    def of_box(box: Array, camera: Camera, up: Array) -> "Region":
        """The region of a rotated box in the picture."""
        rays = box_rays(box, camera)
        if not len(rays):
            raise InputError(f"the box {box.tolist()} is outside the lens's field")
        return Region.around(rays, up)

    @property
    def direction(self) -> Array:
        return self.rotation[..., 2]

    def towards(self, other: "Region", shares: Array, up: Array) -> "Region":
        """Each of n, moved by its share of the way to the other's place and size."""
        shares = shares[:, None]
        direction = unit(self.direction + shares * (other.direction - self.direction))
        return Region(look_at(direction, up), self.extent + shares * (other.extent - self.extent))

    def holds(self, rays_cam: Array, reach: float) -> Array:
        """Which unit rays (m, 3) are within `reach` times the extent of each region's centre: (n, m)."""
        axes = self.rotation.transpose(2, 0, 1).astype(np.float32)
        x, y, z = axes @ rays_cam.T.astype(np.float32)
        width, height = (self.extent.T[..., None] * reach / 2).astype(np.float32)
        return np.asarray((np.abs(x) < width * (1 + z)) & (np.abs(y) < height * (1 + z)))

    def crop(self, size: tuple[int, int]) -> View:
        """The view of `size` pixels that frames the region with a margin."""
        focal_px = (size / self.extent).min(-1, keepdims=True) / _CROP_MARGIN
        return View(self.rotation, focal_px.repeat(2, -1), size)

    def box(self, camera: Camera) -> Array:
        """The rotated box in the picture: cx, cy, w, h, degrees clockwise."""
        plane = _CIRCLE * self.extent[..., None, :] / 2
        outline = camera.project_together(from_plane(plane) @ self.rotation.swapaxes(-1, -2))
        across, down = outline[..., 0, :] - outline[..., 8, :], outline[..., 4, :] - outline[..., 12, :]
        angle_rad = np.arctan2(across[..., 1] - down[..., 0], across[..., 0] + down[..., 1])
        return enclosing_box(outline, np.degrees(angle_rad))


def enclosing_box(pixels: Array, angle_deg: Array) -> Array:
    """The smallest boxes (..., 5) turned by `angle_deg` (...) that hold `pixels` (..., n, 2)."""
    axes = _box_axes(angle_deg)
    along = pixels @ axes.swapaxes(-1, -2)
    low, high = along.min(-2), along.max(-2)
    centre = ((low + high)[..., None] / 2 * axes).sum(-2)
    return np.concatenate([centre, high - low, angle_deg[..., None]], -1)


def box_outline(box: Array) -> Array:
    """Pixels (..., 16, 2) round the ellipse inscribed in a rotated box (..., 5).

    An ellipse, unlike the corners, keeps about the person's extent when it is turned.
    """
    return np.asarray(box[..., None, :2] + (_CIRCLE * box[..., None, 2:4] / 2) @ _box_axes(box[..., 4]))


def upright_boxes(low: Array, high: Array) -> Array:
    """Boxes (n, 5) from their top left and bottom right corners (n, 2)."""
    return np.column_stack([(low + high) / 2, high - low, np.zeros(len(low))])


def box_rays(box: Array, camera: Camera) -> Array:
    """The rays of `box_outline` that the lens has."""
    rays = camera.unproject_together(box_outline(box))
    return rays[np.isfinite(rays).all(-1)]


def _box_axes(angle_deg: Array) -> Array:
    cos, sin = np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))
    return np.stack([cos, sin, -sin, cos], -1).reshape(*cos.shape, 2, 2)


def overlaps(first: Region, second: Region) -> Array:
    """About the intersection over union (len(first), len(second)) of each pair."""
    rotations, directions, a, b = first.rotation, second.direction, first.extent[:, None], second.extent
    apart = np.abs(to_plane(directions @ rotations))
    shared = np.clip((a + b) / 2 - apart, 0, np.minimum(a, b)).prod(-1) * (
        rotations[..., 2] @ directions.T > 0
    )
    return np.asarray(shared / (a.prod(-1) + b.prod(-1) - shared))
