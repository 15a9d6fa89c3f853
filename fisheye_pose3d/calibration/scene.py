"""What HRootNet reads from a whole picture."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from fisheye_pose3d.arrays import Array
from fisheye_pose3d.calibration.circle import field_circle
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.networks.hrootnet import SCENE_SIDE_PX
from fisheye_pose3d.runtime.backend import Runner

# Most circular fisheyes are near equidistant and 185 degrees. On real rooms, that guess is as good
# as the branch, which learned from renderings; so the two are averaged.
_USUAL_LENS = np.array([1, 1, 0, 0, 0, 0, 0, 0]) / np.radians(185 / 2)


@dataclass(frozen=True)
class Calibration:
    """The lens and mount that a frame is processed with, and HRootNet's features of the room."""

    camera: Camera
    up: Array
    features: Array


@dataclass(frozen=True)
class SceneReading:
    camera: Camera
    up_chances: Array
    """One for each of `UP_DIRECTIONS`."""
    features: Array
    has_circle: bool


def read_scene(scene_branch: Runner, image: Array) -> SceneReading:
    circle = field_circle(image)
    intrinsics, logits, features = (
        output[0] for output in scene_branch(circle.square(image, SCENE_SIDE_PX)[None])
    )
    if circle.seen:
        intrinsics = (intrinsics + _USUAL_LENS) / 2
    fx, fy = (intrinsics[:2] * circle.radius).tolist()
    cx, cy = (intrinsics[2:4] * circle.radius + circle.centre).tolist()
    camera = Camera(fx, fy, cx, cy, intrinsics[4:], image.shape[1], image.shape[0])
    return SceneReading(camera, softmax(logits.astype(float)), features, circle.seen)
