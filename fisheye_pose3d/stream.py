"""The frame loop, for any number of cameras, and its case of one."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from fisheye_pose3d.calibration.calibrator import Calibrator
from fisheye_pose3d.calibration.files.store import read_calibration, write_calibration
from fisheye_pose3d.calibration.hints import Hints, checked_pose
from fisheye_pose3d.calibration.status import CalibrationStatus
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.calibration import Calibration
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.skeleton import nearest
from fisheye_pose3d.images import Levels, as_bgr
from fisheye_pose3d.perception.flow import Shifts
from fisheye_pose3d.perception.perceiver import Perceiver
from fisheye_pose3d.perception.placement import Observations
from fisheye_pose3d.perception.scheduler import Scheduler
from fisheye_pose3d.perception.settings import Thresholds
from fisheye_pose3d.results import Frame, People
from fisheye_pose3d.runtime.backend import Backend
from fisheye_pose3d.runtime.batching import together
from fisheye_pose3d.runtime.frame import DeviceFrame
from fisheye_pose3d.runtime.stopwatch import Stopwatch
from fisheye_pose3d.tracking.clock import StampClock
from fisheye_pose3d.tracking.world import Report, World


@dataclass(frozen=True)
class Shot:
    """A frame that is ready to be looked at."""

    feed: "Feed"
    frame: DeviceFrame
    calibration: Calibration
    elapsed_s: float
    """Since the last that the tracker had from that camera."""
    lag_s: float = 0.0
    """Behind the newest frame of any camera."""


class Feed:
    """What the frame loop keeps for one camera, and the means to change its calibration."""

    def __init__(
        self, backend: Backend, perceiver: Perceiver, calibrator: Calibrator, world: World, name: str = ""
    ) -> None:
        self.name, self.calibrator, self.clock = name, calibrator, StampClock()
        self._backend, self._perceiver, self._levels = backend, perceiver, Levels()
        self.join(world)

    def join(self, world: World) -> None:
        """Its tracker knows nobody whom this camera has found, so the search starts afresh."""
        self.world, self.scheduler = world, Scheduler(self._perceiver.detector, self._perceiver.verifier)
        self._reported, self._carried_s = world.reported(np.ones(3)), 0.0

    def close(self) -> None:
        self.calibrator.close()

    @property
    def calibration_status(self) -> CalibrationStatus:
        """Where each part comes from, its likely error, and any warnings. Safe to read from any thread."""
        return self.calibrator.status

    def use_camera(self, camera: Camera | None) -> None:
        """Take this lens from the next step on, keeping the tracks; None takes it back."""
        given, lens = self.calibrator.sources.given, Hints.checked(camera, None, None).camera
        self.calibrator.use(
            given=replace(given, camera=lens, lens_sigma_deg=given.lens_sigma_deg * (lens == given.camera))
        )

    def use_mount(self, up: ArrayLike | None, height: float | None) -> None:
        """Likewise for up and the height, which may change with every frame."""
        self.calibrator.use_mount(up, height)

    def receive(
        self, camera: Camera | None, up: ArrayLike | None = None, height: float | None = None
    ) -> None:
        """What a driver and tf say. It ranks below what is given, and holds unless contradicted."""
        self.calibrator.use(received=Hints.checked(camera, up, height))

    def finish_calibrating(self) -> None:
        """Work everything seen so far into the calibration, now."""
        self.calibrator.conclude()

    def save_calibration(self, path: str | os.PathLike[str]) -> None:
        """Write the lens as ROS YAML, with the mount and the likely errors."""
        write_calibration(self.calibrator.snapshot(), Path(path))

    def resume_calibration(self, path: str | os.PathLike[str], name: str | int | None = None) -> None:
        """Use a saved calibration for whatever is not given, until the pictures contradict it."""
        self.calibrator.reset(read_calibration(Path(path), name))

    def reset_calibration(self) -> None:
        """Forget what was saved or learned, keeping the tracks."""
        self.calibrator.reset()

    def take(self, image: Array, stamp_s: float) -> Shot:
        """Bad input raises before anything has changed."""
        image = as_bgr(image, self._levels)
        self.calibrator.sources.check_size(image)
        elapsed_s, frame = self._carried_s + self.clock.advance(stamp_s), self._backend.frame(image)
        self._carried_s, before = 0.0, self.calibrator.now
        calibration = self.calibrator.calibration_for(frame, self.clock.now_s)
        if before and before.camera.projection != calibration.camera.projection:
            # It is a 360° camera after all, or is not, so everyone so far was in the wrong place.
            self.join(self.world)
            elapsed_s = np.inf
        return Shot(self, frame, calibration, elapsed_s)

    def predict(self, shot: Shot, camera_pose: Array | None = None) -> None:
        """Bring a world that is this camera's alone to the shot's time."""
        sigma_share, jolted = shot.calibration.focal_sigma_share, self.calibrator.jolted
        self.world.predict(self.clock.now_s, shot.elapsed_s, camera_pose, sigma_share, jolted=jolted)

    def result(self, calibration: Calibration, max_people: int) -> Frame:
        """The people of a world that is this camera's alone."""
        self._reported = self.world.reported(calibration.up)
        return self._frame(self._reported.people, calibration, max_people)

    def can_carry(self, shot: Shot, thresholds: Thresholds) -> bool:
        return (
            self.scheduler.can_carry(shot.calibration, shot.elapsed_s, thresholds)
            and not self.calibrator.jolted
        )

    def follow(self, shot: Shot) -> Shifts:
        """How the joints have moved since the last look, for a shot that gets none."""
        self._carried_s = shot.elapsed_s
        return self.scheduler.carry(shot.frame.image, shot.elapsed_s)

    def carry(self, shot: Shot, camera_pose: Array | None, max_people: int) -> Frame:
        """The last `result`, moved on to this shot without the networks or the tracker."""
        step = self.world.viewpoint.step_to(camera_pose)
        people = self._reported.carried(self.follow(shot), shot.elapsed_s, step, shot.calibration.up)
        return self._frame(people, shot.calibration, max_people)

    def _frame(self, people: People, calibration: Calibration, max_people: int) -> Frame:
        kept = people[nearest(people.joints, max_people)]
        return kept.frame(calibration, self.calibrator.height_m, len(people))


class FrameLoop:
    """Looks for people in cameras' frames, and brings their tracks up to date."""

    def __init__(self, perceiver: Perceiver, thresholds: Thresholds) -> None:
        self.thresholds = thresholds
        """It may be replaced between steps."""
        self.budget_s: float | None = None
        """The seconds that a step may spend on networks. With None, the same frames give the same result."""
        self.stages_s: dict[str, float] = {}
        """The seconds that each stage of the last step took."""
        self._perceiver = perceiver

    def _observe(self, shots: list[Shot], watch: Stopwatch) -> list[tuple[Observations, Array]]:
        """For each shot, what it shows and the tracks' keys. Each camera's world must be at their time."""
        perceiver, thresholds, looks = self._perceiver, self.thresholds, []
        for shot in shots:
            feed, frame, calibration = shot.feed, shot.frame, shot.calibration
            expected = feed.world.expected(feed.name, calibration.up, shot.lag_s)
            watch.lap("track")
            feed.scheduler.budget_s = self.budget_s and self.budget_s / len(shots)
            candidates = feed.scheduler.candidates(frame, calibration, shot.elapsed_s, expected, thresholds)
            looks.append(perceiver.verifier.verifying(frame, calibration, candidates))
            watch.lap("detect")
        poses = together(looks)
        watch.lap("look")
        seen = together(
            [
                perceiver.following(shot.frame, shot.calibration, own)
                for shot, own in zip(shots, poses, strict=True)
            ]
        )
        watch.lap("lift")

        reports: dict[World, list[Report]] = {}
        for shot, own in zip(shots, seen, strict=True):
            feed, up = shot.feed, shot.calibration.up
            report = Report(
                feed.name, own, up, feed.calibrator.height_m, feed.scheduler.camera_moves, shot.lag_s
            )
            reports.setdefault(feed.world, []).append(report)
        keys: dict[str, Array] = {}
        for world, its in reports.items():
            keys |= world.update(its, thresholds.min_score)
        for shot, own in zip(shots, seen, strict=True):
            shot.feed.scheduler.remember(shot.frame, shot.calibration, own.pose2d, keys[shot.feed.name])
            watch.lap("track")
            if perceiver.uses_the_lens:
                shot.feed.calibrator.learn(own, keys[shot.feed.name])
            watch.lap("calibrate")
        return [(own, keys[shot.feed.name]) for shot, own in zip(shots, seen, strict=True)]


class Stream(Feed, FrameLoop):
    """Frames from one camera, in order. Made by `PoseEstimator.stream`.

    Close it, or use it in a `with` block, to end its calibration thread.
    """

    def __init__(
        self, backend: Backend, perceiver: Perceiver, calibrator: Calibrator, thresholds: Thresholds
    ) -> None:
        Feed.__init__(self, backend, perceiver, calibrator, World())
        FrameLoop.__init__(self, perceiver, thresholds)

    def __enter__(self) -> "Stream":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def step(self, image: Array, stamp_s: float, camera_pose: ArrayLike | None = None) -> Frame:
        """Process the frame taken at `stamp_s` seconds.

        On a moving camera, pass `camera_pose`, the 4x4 transform from the camera's frame to a fixed
        one. People are then tracked there; results stay in the camera's frame.
        """
        watch, pose = Stopwatch(), None if camera_pose is None else checked_pose(camera_pose)
        shot = self.take(image, stamp_s)
        watch.lap("calibrate")
        if self.can_carry(shot, self.thresholds):
            result = self.carry(shot, pose, self.thresholds.max_people)
        else:
            self.predict(shot, pose)
            self._observe([shot], watch)
            result = self.result(shot.calibration, self.thresholds.max_people)
        watch.lap("track")
        self.stages_s = watch.laps_s
        return result
