"""Frames from one camera, in order."""

from dataclasses import replace

from numpy.typing import ArrayLike

from fisheye_pose3d.arrays import Array
from fisheye_pose3d.calibration.online import OnlineCalibrator
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.sampling import Pyramid
from fisheye_pose3d.hints import Hints, checked_pose
from fisheye_pose3d.io.images import as_bgr
from fisheye_pose3d.pipeline import Pipeline
from fisheye_pose3d.results import Frame
from fisheye_pose3d.settings import Thresholds
from fisheye_pose3d.tracking.clock import StampClock
from fisheye_pose3d.tracking.tracker import Tracker

_TRACKED_SCORE_SHARE = 0.5
# In between, tracks supply the crops. A newcomer waits this long and one frame at most.
_SWEEP_EVERY_S = 0.18


class Stream:
    """Made by `PoseEstimator.stream`. `thresholds` may be replaced between steps."""

    def __init__(self, pipeline: Pipeline, hints: Hints, thresholds: Thresholds) -> None:
        self.thresholds = thresholds
        self._pipeline = pipeline
        self._calibrator = OnlineCalibrator(pipeline, hints)
        self._clock = StampClock()
        self._tracker = Tracker()
        self._unswept_s = 0.0

    @property
    def confirmed(self) -> bool:
        """Whether people have been seen, which settles the parts of the calibration that are learned."""
        return self._calibrator.confirmed

    def use_camera(self, camera: Camera | None) -> None:
        """Take this lens from the next step on, keeping the tracks; None goes back to the learned one."""
        hints = self._calibrator.hints
        self._calibrator.hints = Hints.checked(camera, hints.up, hints.height)

    def step(self, image: Array, stamp_s: float, camera_pose: ArrayLike | None = None) -> Frame:
        """Process the frame taken at `stamp_s` seconds.

        On a moving camera, pass `camera_pose`, the 4x4 transform from the camera's frame to a fixed
        one. People are then tracked there; results stay in the camera's frame.
        """
        image, pose = as_bgr(image), None if camera_pose is None else checked_pose(camera_pose)
        self._calibrator.hints.camera_for(image)  # Raises for the wrong size before anything has changed.
        elapsed_s = self._clock.advance(stamp_s)
        pyramid, thresholds = Pyramid(image), self.thresholds
        calibration = self._calibrator.calibration_for(image, pyramid, self._clock.now_s)
        camera, up = calibration.camera, calibration.up

        lens_sigma = self._calibrator.hints.lens_sigma
        self._tracker.predict(elapsed_s, pose, lens_sigma)
        lenient = replace(thresholds, min_score=thresholds.min_score * _TRACKED_SCORE_SHARE)
        expected = self._tracker.expected(up)
        # Never twice running: on a slow machine, one sweep takes long enough to make the next one due.
        swept_last, self._unswept_s = self._unswept_s == 0, self._unswept_s + elapsed_s
        sweep = not expected or (self._unswept_s >= _SWEEP_EVERY_S and not swept_last)
        sightings = self._pipeline.sight(pyramid, camera, up, lenient, expected, sweep=sweep)
        self._unswept_s = 0.0 if sweep else self._unswept_s
        bodies = self._pipeline.bodies(sightings, calibration, self._calibrator.hints.height)
        self._tracker.update(bodies, thresholds.min_score)
        everyone = self._tracker.people(camera, up)
        self._calibrator.learn(bodies)
        people = [person.through_doubtful_lens(lens_sigma) for person in everyone[: thresholds.max_people]]
        return Frame(people, camera, up, self._calibrator.height, len(everyone) - len(people))
