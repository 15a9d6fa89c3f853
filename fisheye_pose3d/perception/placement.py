"""Sets each body's distance: by HRootNet's guess of its size, and by the floor under its feet."""

from dataclasses import dataclass

import numpy as np

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.batch import Batch
from fisheye_pose3d.geometry.calibration import Calibration
from fisheye_pose3d.geometry.posture import posture_probabilities
from fisheye_pose3d.geometry.root import (
    common_floor,
    drop_to_floor,
    feet_on_floor,
    root_covariance,
    size_from_floor,
)
from fisheye_pose3d.geometry.skeleton import JOINTS, mid_hip
from fisheye_pose3d.perception.lifting import Pose3D
from fisheye_pose3d.perception.pose2d import NO_POSES, Pose2D
from fisheye_pose3d.results import People
from fisheye_pose3d.runtime.batching import Job
from fisheye_pose3d.runtime.model import Model

# HRootNet learns its errors on renderings; real people and real lenses add these.
_EXTRA_RANGE_SIGMA_SHARE = 0.01
_EXTRA_LATERAL_SIGMA_M = 0.02


@dataclass(frozen=True)
class Observations(Batch):
    """What one frame shows of everyone in it, in the camera's frame."""

    pose2d: Pose2D
    joints: Array
    root_covariance: Array
    floor_log_size: Array
    """The log of the scale at which their feet would touch the floor."""
    floor_gain: Array
    """The share of that which `joints` have taken on."""
    intrinsics: Array
    """(n, 8): the lens through which `joints` land on the picture."""

    @property
    def joints_by_size(self) -> Array:
        """As they would be without the floor."""
        return np.asarray(self.joints / np.exp(self.floor_gain * self.floor_log_size)[:, None, None])

    def postures(self, up: Array, height_m: float | None) -> Array:
        """The probability of each, at the size that the networks guess: the floor would stretch someone
        whose hidden legs are taken to be straight until they stand.
        """
        return posture_probabilities(self.joints_by_size, self.pose2d.confidence, up, height_m)

    def numbered(self, up: Array, height_m: float | None) -> People:
        """As a still's people, who count from 1 and keep still."""
        ids, seen = np.arange(1, len(self) + 1), self.pose2d
        still, posture = np.zeros((len(self), 3)), self.postures(up, height_m).argmax(1)
        return People(
            ids, seen.score, seen.region, self.joints, seen.confidence, self.root_covariance, still, posture
        )


NOBODY = Observations(NO_POSES, *(np.zeros((0, *shape)) for shape in ((JOINTS, 3), (3, 3), (), (), (8,))))


def root_head_inputs(poses: Pose2D, lifted: Pose3D, scene_features: Array) -> dict[str, Array]:
    geometry = {name: getattr(lifted, name) for name in ("pose_m", "root_m", "rays", "confidence", "up")}
    return {"scene": np.tile(scene_features, (len(poses), 1)), "crop": poses.features, **geometry}


def placing(root_head: Model, poses: Pose2D, lifted: Pose3D, calibration: Calibration) -> Job[Observations]:
    """Without a height, the floor is the one that these people share."""
    head = yield root_head, root_head_inputs(poses, lifted, calibration.scene_features)
    joints, range_sigma = lifted.joints_cam_m * head["scale"][:, None, None], head["range_sigma"]
    drop_m, sigma_m = drop_to_floor(joints, lifted.confidence, calibration.up, calibration.up_sigma_deg)
    height_m, height_sigma = calibration.height_m, calibration.height_sigma_share
    if height_m is None and (feet := feet_on_floor(joints, lifted.confidence, calibration.up)).any():
        height_m, height_sigma = common_floor(drop_m[feet], sigma_m[feet])
    log_size = gain = np.zeros(len(joints))
    if height_m is not None:
        log_size, gain, range_sigma = size_from_floor(drop_m, sigma_m, range_sigma, height_m, height_sigma)
        joints = joints * np.exp(gain * log_size)[:, None, None]
    roots = mid_hip(joints)
    range_sigma_m = np.hypot(range_sigma, _EXTRA_RANGE_SIGMA_SHARE) * np.linalg.norm(roots, axis=-1)
    covariance = root_covariance(
        roots, range_sigma_m, np.hypot(head["lateral_sigma_m"], _EXTRA_LATERAL_SIGMA_M)
    )
    intrinsics = np.tile(calibration.camera.intrinsics, (len(joints), 1))
    return Observations(poses, joints, covariance, log_size, gain, intrinsics)
