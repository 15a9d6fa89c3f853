"""Follows joints by optical flow, for the frames in which no network looks at them."""

from typing import NamedTuple

import cv2
import numpy as np

from fisheye_pose3d.geometry.arrays import Array, squared_length, unit
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.regions import Region
from fisheye_pose3d.geometry.sampling import sampling_maps
from fisheye_pose3d.geometry.skeleton import JOINTS, TORSO
from fisheye_pose3d.perception.exposure import as_bright_as
from fisheye_pose3d.perception.pose2d import Pose2D

# Each person gets an upright tile of this size. It is wider than a crop by the margin, which is how far
# a runner, or a turning camera, moves them between two looks.
_TILE_PX, _MARGIN = (96, 128), 1.2
# The window holds a thigh with both its edges, and two coarser levels let it follow a swinging foot.
_WINDOW_PX, _LEVELS, _STOP = (13, 13), 2, (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.05)
# A joint whose window differs by more grey levels than this, on average, has been lost or covered.
_MAX_RESIDUAL = 25
# A joint with less confidence is hidden, so what moves there is something else.
_SEEN_CONFIDENCE = 0.4
# A sleeve or a trouser leg looks the same all along, so flow lets an elbow or a knee slide up and down it.
# In that direction they go with the shoulder or the hip, which is two joints earlier.
_HINGES = np.array([7, 8, 13, 14])
# A shoulder or a hip that leaves the rest of the torso by less than this has only slipped on plain cloth.
_SLIP_PX = 3.0


class Shifts(NamedTuple):
    """How the joints under these keys have moved since they were placed."""

    keys: Array
    rays: Array
    """(n, 17, 3): what to add to each joint's unit ray."""


NO_SHIFTS = Shifts(np.zeros(0, int), np.zeros((0, JOINTS, 3)))


class JointFlow:
    """From the picture in which `poses` were placed to any that follows soon after."""

    def __init__(self, image: Array, camera: Camera, poses: Pose2D) -> None:
        self._keys, self._rays, self._seen = poses.key, poses.rays, poses.confidence > _SEEN_CONFIDENCE
        self._views = Region(poses.region.rotation, poses.region.extent * _MARGIN).crop(_TILE_PX)
        self._maps = sampling_maps(self._views, camera)
        self._tiles = self._mosaic(image)
        self._corners = np.arange(len(poses))[:, None, None] * (0, _TILE_PX[1])
        self._start_px = self._now_px = (self._views.pixels(poses.rays) + self._corners).astype(np.float32)
        self._bones = unit(self._start_px[:, _HINGES] - self._start_px[:, _HINGES - 2])

    def shifts(self, image: Array) -> Shifts:
        """Joints that can't be followed go with the torso."""
        found_px, tracked, residual = cv2.calcOpticalFlowPyrLK(
            self._tiles,
            as_bright_as(self._mosaic(image), self._tiles),
            self._start_px.reshape(-1, 2),
            self._now_px.reshape(-1, 2).copy(),
            winSize=_WINDOW_PX,
            maxLevel=_LEVELS,
            criteria=_STOP,
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        )
        good = self._seen & ((tracked > 0) & (residual < _MAX_RESIDUAL)).reshape(-1, JOINTS)
        moved_px = (found_px.reshape(-1, JOINTS, 2) - self._start_px) * good[..., None]
        torso_px = moved_px[:, TORSO].sum(1) / np.maximum(good[:, TORSO].sum(1, keepdims=True), 1)
        own_px = self._plausible((moved_px - torso_px[:, None]) * good[..., None])
        self._now_px = self._start_px + (torso_px[:, None] + own_px).astype(np.float32)
        return Shifts(self._keys, self._views.rays(self._now_px - self._corners) - self._rays)

    def _plausible(self, own_px: Array) -> Array:
        """The joints' movements against the torso, without what flow gets wrong on clothes."""
        lengths_px = np.sqrt(squared_length(own_px[:, TORSO]))[..., None]
        own_px[:, TORSO] *= 1 - (_SLIP_PX / np.maximum(lengths_px, _SLIP_PX)) ** 2
        slid_px = ((own_px[:, _HINGES] - own_px[:, _HINGES - 2]) * self._bones).sum(-1, keepdims=True)
        own_px[:, _HINGES] -= slid_px * self._bones
        return own_px

    def _mosaic(self, image: Array) -> Array:
        """All the tiles, one below another, so that one call follows everyone."""
        return np.vstack([where.picture(image, grey=True) for where in self._maps])
