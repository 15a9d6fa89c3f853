"""Where a rig's cameras are."""

from collections.abc import Mapping

from fisheye_pose3d.calibration.calibrator import Calibrator
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.calibration import Calibration
from fisheye_pose3d.geometry.floor_frame import FloorFrame


class Survey:
    def __init__(
        self, calibrators: Mapping[str, Calibrator], distance: tuple[str, str, float] | None
    ) -> None:
        self._calibrators, self._floor_frame = calibrators, FloorFrame()
        self.given: dict[str, Array] = {}
        self.received: dict[str, Array] = {}
        self.calibrations: dict[str, Calibration] = {}

    @property
    def pivot(self) -> str | None:
        """The camera whose floor frame is the world, while no pose is known otherwise."""
        return None if self.given or self.received else next(iter(self._calibrators))

    def mounts(self) -> dict[str, Array]:
        if (first := self.pivot) in self.calibrations:
            up, height_m = self.calibrations[first].up, self._calibrators[first].height_m
            return {first: self._floor_frame.from_camera(up, height_m)}
        return self.received | self.given

    def source(self, name: str) -> str:
        if name == self.pivot and name in self.calibrations and self._calibrators[name].height_m:
            return "learned"
        return "given" if name in self.given else "received" if name in self.received else "unknown"
