"""The loss that ties pose, root and lens together."""

from torch import Tensor

from fisheye_pose3d.geometry import lens


def reprojection_error(points_cam: Tensor, intrinsics: Tensor, pixels: Tensor) -> Tensor:
    """The L1 distances (n, j) to `pixels` (n, j, 2) of points (n, j, 3) through lenses (n, 8)."""
    return (lens.project(points_cam, intrinsics[:, None]) - pixels).abs().sum(-1)
