"""A frame, a calibration and regions in; one batch of observations out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.calibration import Calibration
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.perception.appearance import describing
from fisheye_pose3d.perception.detection import Detections, PersonDetector
from fisheye_pose3d.perception.lifting import Pose3D, lift, lifting
from fisheye_pose3d.perception.placement import NOBODY, Observations, placing
from fisheye_pose3d.perception.pose2d import NO_POSES, Pose2D
from fisheye_pose3d.perception.settings import CLEAR_PEOPLE, Thresholds
from fisheye_pose3d.perception.verifier import Candidates, Verifier
from fisheye_pose3d.runtime.batching import Job, alone
from fisheye_pose3d.runtime.frame import DeviceFrame
from fisheye_pose3d.runtime.model import Model


@dataclass(frozen=True)
class Perceiver:
    """Verifies candidates, lifts their joints, and places the bodies along their rays."""

    detector: PersonDetector
    verifier: Verifier
    lifter: Model
    root_head: Model
    appearance: Model
    uses_the_lens: ClassVar[bool] = True
    """Whether bodies are placed through the calibration's lens, and so can help to refine it."""

    def perceive(self, frame: DeviceFrame, calibration: Calibration, candidates: Candidates) -> Observations:
        """The candidates who are people."""
        return self.place(frame, calibration, self.verifier.verify(frame, calibration, candidates))

    def measure(self, frame: DeviceFrame, calibration: Calibration, regions: Detections) -> Observations:
        """One observation for each region, whatever is in it."""
        return self.place(frame, calibration, self.verifier.examine(frame, calibration, regions))

    def place(self, frame: DeviceFrame, calibration: Calibration, poses: Pose2D) -> Observations:
        return alone(self.placing(frame, calibration, poses))

    def placing(self, frame: DeviceFrame, calibration: Calibration, poses: Pose2D) -> Job[Observations]:
        if not poses:
            return NOBODY
        lifted = yield from lifting(self.lifter, poses, calibration.up)
        return (yield from placing(self.root_head, poses, lifted, calibration))

    def following(self, frame: DeviceFrame, calibration: Calibration, poses: Pose2D) -> Job[Observations]:
        """`placing`, with the signatures that a tracker needs."""
        poses = yield from describing(self.appearance, frame, calibration.camera, poses)
        return (yield from self.placing(frame, calibration, poses))

    def search(self, frame: DeviceFrame, calibration: Calibration, thresholds: Thresholds) -> Candidates:
        """The candidates in the whole of a still."""
        found = self.detector.detect_in_depth(
            frame, calibration.camera, calibration.up, thresholds.min_detection
        )
        return Candidates.in_still(found, thresholds.min_score)

    def find_people(
        self, frame: DeviceFrame, camera: Camera, ups: Iterable[Array]
    ) -> Iterator[Pose3D | None]:
        """Searches under each of `ups`, and gives every clear person so far, lifted without knowing up."""
        poses = NO_POSES
        for up in ups:
            calibration = Calibration(camera, up)
            found = self.detector.detect(frame, camera, up, CLEAR_PEOPLE.min_detection)
            seen = self.verifier.verify(
                frame, calibration, Candidates.in_still(found, CLEAR_PEOPLE.min_score)
            )
            poses = (poses + seen).distinct(0)
            yield lift(self.lifter, poses, None) if poses else None
