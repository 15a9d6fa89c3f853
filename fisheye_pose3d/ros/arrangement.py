"""What differs between a node for one camera and a node for several."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from std_msgs.msg import Header

from fisheye_pose3d.estimator import PoseEstimator
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.messages.scene import Scene
from fisheye_pose3d.perception.settings import Thresholds
from fisheye_pose3d.results import Frame
from fisheye_pose3d.ros.camera_input import CameraInput, Shot


@dataclass(frozen=True)
class View:
    """A result as one camera has it: in its optical frame, and with its pixels."""

    header: Header
    frame: Frame
    image: Array


@dataclass(frozen=True)
class Result:
    header: Header
    scene: Scene
    floor: Array
    """4x4, from the header's frame to the level frame."""
    views: dict[str, View] = field(default_factory=dict)
    """Of the cameras that had a new picture, by name."""
    seen_by: dict[int, str] = field(default_factory=dict)
    """For each id, the camera that sees that person best."""
    left_out: int = 0


class Engine(Protocol):
    """A `Stream` or a `Rig`."""

    thresholds: Thresholds
    budget_s: float | None
    stages_s: dict[str, float]

    def save_calibration(self, path: Path) -> None: ...
    def resume_calibration(self, path: Path) -> None: ...
    def reset_calibration(self) -> None: ...
    def close(self) -> None: ...


class Arrangement(Protocol):
    cameras: list[CameraInput]
    files: list[Path]
    """The user's calibration files."""
    store_name: str
    """Of the saved calibration, without its folder and suffix."""
    resumes: bool
    """Whether to start from that."""

    def start(self, estimator: PoseEstimator) -> Engine: ...

    def step(self, shots: list[Shot]) -> Result | None:
        """On the worker's thread. It also publishes the static frames. None while there is nothing to say."""

    def statuses(self, values: dict[str, str], warnings: tuple[str, ...], idle: str | None) -> list[Any]:
        """The node's `DiagnosticStatus`, which includes `values` and `warnings`, and then any others."""
