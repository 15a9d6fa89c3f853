"""A signature of each person's clothes, hair and skin, to tell neighbours apart."""

from dataclasses import replace

import numpy as np

from fisheye_pose3d.geometry.arrays import Array, Tensor
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.skeleton import BODY_BONES, JOINTS
from fisheye_pose3d.networks.specs import BODY_TILES, TILE_PX
from fisheye_pose3d.perception.pose2d import Pose2D
from fisheye_pose3d.runtime.batching import Job
from fisheye_pose3d.runtime.frame import DeviceFrame
from fisheye_pose3d.runtime.model import Model

_JOINT = np.eye(JOINTS)
_EARS, _NECK, _HIPS = _JOINT[[3, 5, 11]] / 2 + _JOINT[[4, 6, 12]] / 2
# Each tile's two ends, as weights of the joints, and its width as a share of the body's extent.
_TILES = [
    ((_EARS + _NECK) / 2, 1.5 * _EARS - 0.5 * _NECK, 0.11),
    (_NECK, (_NECK + _HIPS) / 2, 0.17),
    ((_NECK + _HIPS) / 2, _HIPS, 0.15),
    *((*_JOINT[arm], 0.055) for arm in BODY_BONES[:4]),
    *((*_JOINT[leg], 0.07) for leg in BODY_BONES[4:8]),
]
_STARTS, _STOPS, _WIDTHS = map(np.array, zip(*_TILES, strict=True))
_MIDDLES_AND_STOPS = np.array([(_STARTS + _STOPS) / 2, _STOPS])[:, None]
_ALONG, _ACROSS = (np.indices((TILE_PX, TILE_PX)).reshape(2, -1) + 0.5) / TILE_PX - 0.5


def describing(network: Model, frame: DeviceFrame, camera: Camera, poses: Pose2D) -> Job[Pose2D]:
    """The poses, with signatures for those that are this frame's."""
    if not (fresh := poses.fresh).any():
        return poses
    tiles = body_tiles(frame, camera, poses.rays[fresh], poses.region.extent[fresh])
    seen = yield network, {"tiles": tiles, "confidence": poses.confidence[fresh]}
    signature = poses.signature.copy()
    signature[fresh] = seen["signature"]
    return replace(poses, signature=signature)


def body_tiles(frame: DeviceFrame, camera: Camera, rays: Array, extent: Array) -> Array:
    """Small pictures along each person's head, chest, belly and limbs, one below the other."""
    # Pixels are complex numbers here, so that a product turns a tile.
    middles, stops = camera.project_clamped(_MIDDLES_AND_STOPS @ rays) @ [[1], [1j]]
    body_px = extent.max(1)[:, None, None] * camera.fx
    width_px = body_px * _WIDTHS[:, None]
    # A limb that points at the camera has no length, and one across a panorama's seam has far too much.
    length_px = np.clip(2 * np.abs(stops - middles), width_px, body_px / 2)
    spots = middles + np.exp(1j * np.angle(stops - middles)) * (_ALONG * length_px + 1j * _ACROSS * width_px)
    return frame.colours(spots[..., None].view(float)).reshape(-1, BODY_TILES * TILE_PX, TILE_PX, 3)


def likeness(first: Tensor, second: Tensor) -> Tensor:
    """For signatures (..., n, d) and (..., m, d): the evidence, in nats, that a pair is of one person.

    It is about 4 for one person and -2 for two, and nearer 0 for dark or hidden clothes. It is linear, so
    the mean of someone's signatures stands for them all.
    """
    return first[..., 1:] @ second[..., 1:].swapaxes(-1, -2) - first[..., :1] - second[..., None, :, 0]
