"""The paper's way with each person: its networks see plain crops of the distorted picture."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.calibration import Calibration
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.regions import box_outline
from fisheye_pose3d.geometry.root import root_covariance
from fisheye_pose3d.geometry.skeleton import mid_hip
from fisheye_pose3d.perception.perceiver import Perceiver
from fisheye_pose3d.perception.placement import NOBODY, Observations
from fisheye_pose3d.perception.pose2d import Pose2D
from fisheye_pose3d.runtime.batching import Job
from fisheye_pose3d.runtime.frame import DeviceFrame
from fisheye_pose3d.runtime.model import Model

# Round a person's box, as in RootNet, which the paper follows.
_MARGIN = 1.25
# The paper gives no uncertainty, so the covariance is nominal.
_RANGE_SIGMA_SHARE, _LATERAL_SIGMA_M = 0.15, 0.15


def squares_round(boxes: Array) -> Array:
    """For rotated boxes (..., 5), upright squares (..., 3) with a margin: x, y and side, in pixels."""
    sides = np.ptp(box_outline(boxes), axis=-2).max(-1, keepdims=True)
    return np.concatenate([boxes[..., :2], np.maximum(_MARGIN * sides, 4)], -1)


def whole_square(width: int, height: int) -> Array:
    """Positions and intrinsics are in this square's sides, from its centre."""
    return np.array([(width - 1) / 2, (height - 1) / 2, max(width, height)])


def cut_square(image: Array, square: Array, side_px: int) -> Array:
    large = side_px * int(np.clip(np.ceil(square[2] / side_px), 1, 4))
    zoom = large / square[2]
    cut = cv2.warpAffine(
        image, np.column_stack([zoom * np.eye(2), (large - 1) / 2 - zoom * square[:2]]), (large, large)
    )
    return cv2.resize(cut, (side_px, side_px), interpolation=cv2.INTER_AREA)


def paper_inputs(image: Array, squares: Array, camera: Camera, side_px: int) -> dict[str, Array]:
    """The arguments of `PaperNet`."""
    whole = whole_square(camera.width, camera.height)
    pinhole = np.array([camera.fx, camera.cx - whole[0], camera.cy - whole[1]]) / whole[2]
    return {
        "crops": np.array([cut_square(image, square, side_px) for square in squares]),
        "wholes": np.repeat(cut_square(image, whole, side_px)[None], len(squares), 0),
        "boxes": (squares - whole * (1, 1, 0)) / whole[2],
        "pinholes": np.tile(pinhole, (len(squares), 1)),
    }


@dataclass(frozen=True)
class PaperPerceiver(Perceiver):
    """People are found as usual, and then only their boxes are used."""

    network: Model
    side_px: int
    has_camera: bool
    """Its camera head learns from re-projection alone, and means nothing without it."""
    uses_the_lens = False

    def placing(self, frame: DeviceFrame, calibration: Calibration, poses: Pose2D) -> Job[Observations]:
        if not poses:
            return NOBODY
        camera, count = calibration.camera, len(poses)
        inputs = paper_inputs(frame.image, squares_round(poses.region.box(camera)), camera, self.side_px)
        outputs = yield self.network, inputs
        seen = {name: output.astype(float) for name, output in outputs.items()}
        f, _, x, y, *k = seen["intrinsics"].mean(0)
        cx, cy, side = whole_square(camera.width, camera.height)
        lens = (
            [f * side, f * side, cx + x * side, cy + y * side, *k] if self.has_camera else camera.intrinsics
        )
        roots = mid_hip(seen["joints_m"])
        range_sigma_m = _RANGE_SIGMA_SHARE * np.linalg.norm(roots, axis=-1)
        return Observations(
            pose2d=replace(poses, confidence=seen["confidence"]),
            joints=seen["joints_m"],
            root_covariance=root_covariance(roots, range_sigma_m, np.full(count, _LATERAL_SIGMA_M)),
            floor_log_size=np.zeros(count),
            floor_gain=np.zeros(count),
            intrinsics=np.tile(lens, (count, 1)),
        )
