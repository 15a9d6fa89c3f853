"""What HRootNet reads from a whole picture."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from fisheye_pose3d.calibration.circle import Circle, field_circle
from fisheye_pose3d.geometry import lens
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.networks.specs import SCENE_SIDE_PX
from fisheye_pose3d.runtime.model import Model


@dataclass(frozen=True)
class SceneReading:
    rim_rad: float
    """The off-axis angle at the image circle's rim."""
    up_probabilities: Array
    """One for each of `UP_DIRECTIONS`."""
    features: Array


def read_scene(scene_branch: Model, image: Array, circle: Circle | None = None) -> SceneReading:
    circle = circle or field_circle(image)
    intrinsics, logits, features = (
        output[0].astype(float)
        for output in scene_branch(squares=circle.square(image, SCENE_SIDE_PX)[None]).values()
    )
    k = intrinsics[4:]
    rim_rad = np.nan_to_num(lens.undistort(1 / intrinsics[:1], k, lens.fold_angle(k)), nan=np.pi / 2)
    return SceneReading(float(rim_rad[0]), softmax(logits), features)
