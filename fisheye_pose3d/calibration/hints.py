"""What the caller knows of the camera, checked."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fisheye_pose3d.errors import InputError
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.camera import Camera

# Above any hall's roof. A larger figure is in centimetres or millimetres.
MAX_HEIGHT_M = 50.0


@dataclass(frozen=True)
class Hints:
    """What one source says of the calibration, which may be nothing."""

    camera: Camera | None = None
    lens_sigma_deg: float = 0.0
    up: Array | None = None
    up_sigma_deg: float = 0.0
    height_m: float | None = None
    height_sigma_share: float = 0.0

    @staticmethod
    def checked(camera: Camera | None, up: ArrayLike | None, height: float | None) -> "Hints":
        if camera is not None and not isinstance(camera, Camera):
            raise InputError(
                f"camera must be a Camera, such as Camera.load(path), not {type(camera).__name__}"
            )
        if height is not None and not 0 < height <= MAX_HEIGHT_M:
            raise InputError(f"height must be above 0 and at most {MAX_HEIGHT_M:g} metres, not {height}")
        return Hints(camera, up=None if up is None else checked_up(up), height_m=height)


def checked_up(up: ArrayLike) -> Array:
    """As a unit vector. `math.hypot` doesn't overflow, as the sum of squares would."""
    vector = np.asarray(up, dtype=float).ravel()
    if vector.shape != (3,) or not 1e-6 < (length := math.hypot(*vector)) < np.inf:
        raise InputError(f"up must be three finite numbers, not all zero, not {vector.tolist()}")
    return vector / length


def checked_boxes(boxes: ArrayLike) -> Array:
    array = np.array(boxes, dtype=float)
    if array.size and (array.ndim != 2 or array.shape[1] != 5 or not np.isfinite(array).all()):
        raise InputError("boxes must be rows of five finite numbers: cx, cy, w, h, degrees")
    return array.reshape(-1, 5)


def checked_pose(camera_pose: ArrayLike) -> Array:
    """A rigid 4x4 transform."""
    pose = np.array(camera_pose, dtype=float)
    if pose.shape != (4, 4) or not np.isfinite(pose).all():
        raise InputError("camera_pose must be a finite 4x4 matrix from the camera's frame to a fixed one")
    rotation = pose[:3, :3].clip(-2, 2)  # Huge terms would overflow below.
    if np.abs(rotation @ rotation.T - np.eye(3)).max() > 1e-2 or np.linalg.det(rotation) < 0:
        raise InputError("camera_pose must be rigid: its top left 3x3 is not a rotation")
    if np.abs(pose[3, :3]).max() > 1e-2:
        raise InputError("camera_pose must have its position in the last column, not in the last row")
    return pose


def checked_mount(pose: ArrayLike) -> Array:
    """A camera's pose in a world whose floor is at z = 0."""
    if not 0 < (height_m := (pose := checked_pose(pose))[2, 3]) <= MAX_HEIGHT_M:
        raise InputError(f"z must be up, and in metres from the floor, but the camera is at z = {height_m:g}")
    return pose
