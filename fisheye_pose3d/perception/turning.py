"""Measures how a camera turns from its thumbnails, so that an old one can be held against a new one."""

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.camera import Camera

# Corners to follow: enough that people, who move by themselves, hold under half of them.
_CORNERS, _CORNER_QUALITY, _CORNER_SPACING_PX, _MIN_CORNERS = 60, 0.02, 8, 8
# A turn moves a picture smoothly, so it is worked out for one pixel in this many, each way.
_STEP_PX = 4


def turn_between(before: Array, after: Array, camera: Camera) -> Array:
    """The rotation that takes the first thumbnail's rays to the second's; none if they show too little."""
    first, second = (cv2.cvtColor(thumbnail, cv2.COLOR_BGR2GRAY) for thumbnail in (before, after))
    corners = cv2.goodFeaturesToTrack(first, _CORNERS, _CORNER_QUALITY, _CORNER_SPACING_PX)
    if corners is None:
        return np.eye(3)
    found, tracked, _ = cv2.calcOpticalFlowPyrLK(first, second, corners, corners.copy(), winSize=(11, 11))
    rays = rays_at(np.array([corners, found]).reshape(2, -1, 2), before, camera)
    old, new = rays[:, tracked.ravel().astype(bool) & np.isfinite(rays).all((0, 2))]
    if len(old) < _MIN_CORNERS:
        return np.eye(3)
    kept = np.ones(len(old), bool)
    for _ in range(3):  # Each round fits the half that agreed best with the last.
        rotation = Rotation.align_vectors(new[kept], old[kept])[0].as_matrix()
        misses = np.linalg.norm(old @ rotation.T - new, axis=-1)
        kept = misses <= np.median(misses)
    return np.asarray(rotation)


def turned(thumbnail: Array, rotation: Array, camera: Camera) -> Array:
    """As the camera would see it after that turn; black where it had no view."""
    size = np.array(thumbnail.shape[1::-1])
    grid = np.meshgrid(*((np.arange(-1, side // _STEP_PX + 2) + 0.5) * _STEP_PX - 0.5 for side in size))
    pixels = camera.project(rays_at(np.stack(grid, -1), thumbnail, camera) @ rotation)
    coarse = np.nan_to_num((pixels + 0.5) * size / (camera.width, camera.height) - 0.5, nan=-1e4)
    fine = cv2.resize(coarse.astype(np.float32), None, fx=_STEP_PX, fy=_STEP_PX)[_STEP_PX:, _STEP_PX:]
    return cv2.remap(thumbnail, fine[: size[1], : size[0]], None, cv2.INTER_LINEAR)


def rays_at(pixels: Array, thumbnail: Array, camera: Camera) -> Array:
    """For a thumbnail's pixels (..., 2)."""
    return camera.unproject((pixels + 0.5) * (camera.width, camera.height) / thumbnail.shape[1::-1] - 0.5)
