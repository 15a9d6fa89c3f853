"""The colours of a person's clothes, to tell neighbours apart."""

import cv2
import numpy as np

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.skeleton import JOINTS
from fisheye_pose3d.runtime.frame import DeviceFrame

# Each patch lies between these joints: head, chest, belly, upper arms, thighs, shins.
_PATCHES = [
    (3, 4),
    (5, 6, 5, 6, 11, 12),
    (5, 6, 11, 12, 11, 12),
    (5, 7),
    (6, 8),
    (11, 13),
    (12, 14),
    (13, 15),
    (14, 16),
]
_BETWEEN = np.array([np.bincount(joints, minlength=JOINTS) / len(joints) for joints in _PATCHES])
# Left and right are pooled, so that the colours don't depend on which way someone faces.
_POOLING = np.eye(5)[[0, 1, 1, 2, 2, 3, 3, 4, 4]].T
# Lightness counts for less, since shade changes it. A distance of 1 is another garment.
_LAB_WEIGHTS = np.array([0.4, 1, 1]) / 30
# The step between a patch's nine samples, as a share of the body's extent: they stay on a limb.
_PATCH_SHARE = 0.016
_TAPS = np.mgrid[-1:2, -1:2].reshape(2, -1).T
PARTS = len(_POOLING)
# Suits and winter coats are under this lightness, of 255, and this chroma. Such people all look alike.
_DARK_LIGHTNESS, _GREY_CHROMA, _SEEN_WEIGHT = 90, 15, 0.1


def is_drab(colours: Array) -> Array:
    """For `body_colours` (n, 5, 4): whether the clothes that were seen are dark and colourless throughout."""
    lab, seen = colours[:, 1:, :3] / _LAB_WEIGHTS - (0, 128, 128), colours[:, 1:, 3] > _SEEN_WEIGHT
    telling = (lab[..., 0] > _DARK_LIGHTNESS) | (np.hypot(lab[..., 1], lab[..., 2]) > _GREY_CHROMA)
    return np.asarray(~(telling & seen).any(1))


def body_colours(frame: DeviceFrame, camera: Camera, rays: Array, confidence: Array, extent: Array) -> Array:
    """For each person's five parts (n, 5, 4): three colour values, and how well the part was seen."""
    reach = _PATCH_SHARE * extent.max(1) * camera.fx
    spots = camera.project_clamped(_BETWEEN @ rays)[:, :, None] + reach[:, None, None, None] * _TAPS
    lab = cv2.cvtColor(frame.colours(spots).mean(2).astype(np.uint8), cv2.COLOR_BGR2Lab) * _LAB_WEIGHTS
    weights = _POOLING * ((confidence @ _BETWEEN.T) ** 2 + 1e-6)[:, None]
    total = weights.sum(-1, keepdims=True)
    return np.concatenate([weights @ lab / total, total / _POOLING.sum(1, keepdims=True)], -1)
