"""Absolute 3D skeletons of everyone in view of a fisheye camera, or of several."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fisheye_pose3d.errors import InputError
    from fisheye_pose3d.estimator import PoseEstimator
    from fisheye_pose3d.geometry.camera import Camera
    from fisheye_pose3d.geometry.skeleton import JOINT_NAMES
    from fisheye_pose3d.perception.settings import Thresholds
    from fisheye_pose3d.results import Frame, Person
    from fisheye_pose3d.rig import Rig, RigFrame
    from fisheye_pose3d.stream import Stream

__all__ = [
    "JOINT_NAMES",
    "Camera",
    "Frame",
    "InputError",
    "Person",
    "PoseEstimator",
    "Rig",
    "RigFrame",
    "Stream",
    "Thresholds",
]

# Imported on first use: the pipeline's libraries load slowly, and a lens or `--help` needs few of them.
_HOMES = {
    "JOINT_NAMES": "geometry.skeleton",
    "Camera": "geometry.camera",
    "Frame": "results",
    "InputError": "errors",
    "Person": "results",
    "PoseEstimator": "estimator",
    "Rig": "rig",
    "RigFrame": "rig",
    "Stream": "stream",
    "Thresholds": "perception.settings",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
