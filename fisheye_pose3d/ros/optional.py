"""Message packages that may be missing. Their topics are then off, and the rest runs."""

import os
from functools import cache
from importlib import import_module
from typing import Any

_LOSSES = {
    "fisheye_pose3d_msgs": "~/skeletons is off",
    "vision_msgs": "~/detections is off",
    "people_msgs": "~/people is off",
    "hri_msgs": "humans/bodies/* is off",
    "tf2_msgs": "tf is neither read nor published",
}
_BUILD = "colcon build --base-paths src/fisheye_pose3d src/fisheye_pose3d/interfaces"


class OptionalMessages:
    def __init__(self, log: Any) -> None:
        self._log = log
        self.load = cache(self._load)

    def _load(self, package: str) -> Any:
        """The package's `msg` module, or None after saying once how to get it."""
        try:
            return import_module(f"{package}.msg")
        except ImportError:
            own = package == "fisheye_pose3d_msgs"
            install = (
                f"sudo apt install ros-{os.environ.get('ROS_DISTRO', 'jazzy')}-{package.replace('_', '-')}"
            )
            text = f"{_LOSSES[package]}: {package} is not installed. To get it: {_BUILD if own else install}"
            if own:
                self._log.warning(text)
            else:
                self._log.info(text)
            return None
