"""From 2D joints to a 3D pose on their rays."""

from dataclasses import dataclass

import numpy as np

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.batch import Batch
from fisheye_pose3d.geometry.root import onto_rays, solve_root
from fisheye_pose3d.geometry.views import to_plane
from fisheye_pose3d.perception.pose2d import Pose2D
from fisheye_pose3d.runtime.batching import Job, alone
from fisheye_pose3d.runtime.model import Model


@dataclass(frozen=True)
class Pose3D(Batch):
    """Poses of average size and their least-squares roots, each in its own view's frame."""

    rotation: Array
    """From the view's frame to the camera's."""
    pose_m: Array
    root_m: Array
    rays: Array
    confidence: Array
    up: Array

    @property
    def joints_cam_m(self) -> Array:
        joints = onto_rays(self.pose_m + self.root_m[:, None], self.rays, self.confidence)
        return np.asarray(joints @ self.rotation.swapaxes(1, 2))


def lift(lifter: Model, poses: Pose2D, up: Array | None) -> Pose3D:
    return alone(lifting(lifter, poses, up))


def lifting(lifter: Model, poses: Pose2D, up: Array | None) -> Job[Pose3D]:
    """Without `up`, the poses owe nothing to it, and so are evidence of where it is."""
    rotation, confidence = poses.region.rotation, poses.confidence
    rays, up_view = poses.rays @ rotation, (np.zeros(3) if up is None else up) @ rotation
    lifted = yield (
        lifter,
        {"plane": to_plane(rays), "confidence": confidence, "depth_m": poses.depth_m, "up_view": up_view},
    )
    pose_m = lifted["pose_m"].astype(float)
    return Pose3D(rotation, pose_m, solve_root(pose_m, rays, confidence), rays, confidence, up_view)
