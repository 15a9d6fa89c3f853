"""The loss that ties pose, root and lens together."""

from torch import Tensor

from fisheye_pose3d.geometry import lens


def reprojection_loss(points_cam: Tensor, intrinsics: Tensor, pixels: Tensor, weights: Tensor) -> Tensor:
    """The weighted mean L1 distance to `pixels` (n, j, 2) of points (n, j, 3) through lenses (n, 8)."""
    miss = (lens.project(points_cam, intrinsics[:, None]) - pixels).abs().sum(-1)
    return (miss * weights).sum() / (weights > 0).sum().clamp(min=1)
