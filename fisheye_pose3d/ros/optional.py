"""Message packages that may be missing. Their topics are then off, and the rest runs."""

from functools import cache
from importlib import import_module
from typing import Any

from fisheye_pose3d.ros.distributions import distribution

_LOSSES = {
    "fisheye_pose3d_msgs": "~/skeletons is off",
    "vision_msgs": "~/detections is off",
    "people_msgs": "~/people is off",
    "hri_msgs": "/humans/bodies/* is off",
    "tf2_msgs": "tf is neither read nor published",
}
_BUILD = "colcon build --base-paths src/fisheye_pose3d src/fisheye_pose3d/interfaces"
_HRI_RELEASES = ("humble", "jazzy")


class OptionalMessages:
    def __init__(self, log: Any) -> None:
        self._log = log
        self.load = cache(self._load)

    def _load(self, package: str) -> Any:
        """The package's `msg` module, or None after saying once how to get it."""
        try:
            return import_module(f"{package}.msg")
        except ImportError:
            text = f"{_LOSSES[package]}: {package} is not installed. To get it: {remedy(package)}"
            if package == "fisheye_pose3d_msgs":
                self._log.warning(text)
            else:
                self._log.info(text)
            return None


def remedy(package: str) -> str:
    """apt has only what was released for the distribution."""
    if package == "fisheye_pose3d_msgs":
        return _BUILD
    if package == "people_msgs":
        return "build it from github.com/wg-perception/people, branch ros2"
    if package == "hri_msgs" and distribution() not in _HRI_RELEASES:
        return "build it from github.com/ros4hri/hri_msgs, branch humble-devel"
    return f"sudo apt install ros-{distribution()}-{package.replace('_', '-')}"
