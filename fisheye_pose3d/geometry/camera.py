"""A lens on a sensor of a given size."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from fisheye_pose3d.errors import InputError
from fisheye_pose3d.geometry import lens
from fisheye_pose3d.geometry.arrays import Array

# As a share of the picture: real lenses are centred better, and a picture of half the size is not.
_MAX_OFF_CENTRE = 0.1


@dataclass(frozen=True, eq=False)
class Camera:
    """Kannala-Brandt intrinsics, which ROS calls `equidistant`.

    The frame is optical: x right, y down, z forward. `k` takes any four numbers.
    """

    projection: ClassVar[str] = "single"
    """One lens. The cameras of `geometry.sphere` are "dual_fisheye" and "equirectangular"."""
    is_spherical: ClassVar[bool] = False

    fx: float
    fy: float
    cx: float
    cy: float
    k: Array
    width: int
    height: int
    sigma_deg: float = 0.0
    """The likely error of its rays, such as the misfit to another tool's model. It is no part of equality."""
    size_is_guess: bool = False
    """For a file that gives no size. The first picture's is then adopted, and nothing is scaled."""

    def __post_init__(self) -> None:
        k = np.array(self.k, dtype=float)
        k.flags.writeable = False
        object.__setattr__(self, "k", k)
        if k.shape != (4,):
            raise InputError(f"a camera has 4 distortion terms, not {k.size}")
        if not np.isfinite(self.intrinsics).all():
            raise InputError(f"camera intrinsics must be finite, not {self.intrinsics.tolist()}")
        if min(self.fx, self.fy) <= 0:
            raise InputError(f"focal lengths must be positive, not {self.fx} and {self.fy}")
        if min(self.width, self.height) <= 0:
            raise InputError(f"a camera's size must be positive, not {self.width}x{self.height}")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Camera) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    @cached_property
    def _key(self) -> tuple[object, ...]:
        terms = *self.intrinsics[:4].tolist(), *self.distortion.tolist()
        return self.projection, *terms, self.width, self.height

    @cached_property
    def intrinsics(self) -> Array:
        """fx, fy, cx, cy, k1, k2, k3, k4."""
        return np.array([self.fx, self.fy, self.cx, self.cy, *self.k], dtype=float)

    @property
    def distortion(self) -> Array:
        """Every term but fx, fy, cx and cy: what files and CameraInfo keep as D."""
        return self.k

    @cached_property
    def fold_rad(self) -> float:
        """The off-axis angle past which the lens polynomial folds back and means nothing."""
        return lens.fold_angle(self.k)

    def project(self, points: ArrayLike) -> Array:
        """Points (..., 3) in the camera frame to pixels (..., 2); NaN past the fold."""
        points = np.asarray(points, dtype=float)
        seen = lens.off_axis_angle(points) <= self.fold_rad + 1e-9
        return np.where(seen[..., None], lens.project(points, self.intrinsics), np.nan)

    def project_clamped(self, points: Array) -> Array:
        """Like `project`, but a point past the fold lands on the fold."""
        theta = lens.off_axis_angle(points)
        if (theta > self.fold_rad).any():
            points = _rays(np.minimum(theta, self.fold_rad), points[..., :2])
        return lens.project(points, self.intrinsics)

    def unproject(self, pixels: ArrayLike) -> Array:
        """Pixels (..., 2) to unit rays (..., 3); NaN past the fold."""
        plane = (np.asarray(pixels, dtype=float) - self.intrinsics[2:4]) / self.intrinsics[:2]
        radius = np.hypot(plane[..., 0], plane[..., 1])
        return _rays(lens.undistort(radius, self.k, self.fold_rad), plane)

    def project_together(self, points: Array) -> Array:
        """Like `project_clamped`, but each group (..., m, 3) stays on one side of any seam."""
        return self.project_clamped(points)

    def unproject_together(self, pixels: Array) -> Array:
        """The inverse of `project_together`."""
        return self.unproject(pixels)

    def traced(self, lines_px: Array) -> Array:
        """What to draw for lines (n, 2, 2) between two pixels: pieces (m, 2, 2) that cross no seam."""
        return lines_px

    def off_axis_rad(self, points: Array) -> Array:
        """The angle of points (..., 3) from the axis of the lens that sees them."""
        return lens.off_axis_angle(points)

    def contains(self, pixels: Array) -> Array:
        """Which of `pixels` (..., 2) lie on the sensor."""
        x, y = pixels[..., 0], pixels[..., 1]
        return np.asarray((x >= -0.5) & (x <= self.width - 0.5) & (y >= -0.5) & (y <= self.height - 0.5))

    def fits(self, width: int, height: int) -> bool:
        """Whether a picture of this size has the sensor's aspect ratio, to within a pixel."""
        if self.size_is_guess:
            return max(abs(self.cx / width - 0.5), abs(self.cy / height - 0.5)) < _MAX_OFF_CENTRE
        return abs(width * self.height - height * self.width) <= max(self.width, self.height, width, height)

    def change_from(self, other: "Camera") -> float:
        """The largest difference of the intrinsics, with those in pixels as shares of the focal length."""
        if self.projection != other.projection:
            return np.inf
        in_pixels = np.abs(self.intrinsics[:4] - other.intrinsics[:4]).max() / self.fx
        return float(max(in_pixels, np.abs(self.distortion - other.distortion).max()))

    def with_intrinsics(self, intrinsics: Array) -> "Camera":
        fx, fy, cx, cy = intrinsics[:4].tolist()
        return replace(self, fx=fx, fy=fy, cx=cx, cy=cy, k=intrinsics[4:])

    def resized(self, width: int, height: int) -> "Camera":
        """The same lens for pictures scaled to another size, with the same aspect ratio."""
        if self.size_is_guess and self.fits(width, height):
            return replace(self, width=width, height=height, size_is_guess=False)
        if self.size_is_guess:
            raise InputError(
                f"the image is {width}x{height} but the lens is centred at {self.cx:.0f}, {self.cy:.0f}; "
                "add image_width and image_height to its file"
            )
        if (width, height) == (self.width, self.height):
            return self
        sx, sy = width / self.width, height / self.height
        if not self.fits(width, height):
            raise InputError(
                f"the image is {width}x{height} but the calibration is for "
                f"{self.width}x{self.height}, another aspect ratio"
            )
        cx, cy = (self.cx + 0.5) * sx - 0.5, (self.cy + 0.5) * sy - 0.5
        return replace(self, fx=self.fx * sx, fy=self.fy * sy, cx=cx, cy=cy, width=width, height=height)

    @staticmethod
    def load(path: str | os.PathLike[str], name: str | int | None = None) -> "Camera":
        """Read a calibration file of ROS, OpenCV, Kalibr, COLMAP or another tool.

        `name` chooses among several cameras, by name or index; the default is the first.
        """
        from fisheye_pose3d.calibration.files.store import read_calibration

        return read_calibration(Path(path), name).camera

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a ROS calibration YAML, atomically."""
        from fisheye_pose3d.calibration.files.store import SavedCalibration, write_calibration

        write_calibration(SavedCalibration(self), Path(path))


def _rays(theta_rad: Array, towards_xy: Array) -> Array:
    bearing = np.arctan2(towards_xy[..., 1], towards_xy[..., 0])
    sine = np.sin(theta_rad)
    return np.stack([sine * np.cos(bearing), sine * np.sin(bearing), np.cos(theta_rad)], -1)
