"""Decides which candidates are people, and spends the larger pose network only where it is needed."""

from dataclasses import dataclass, replace

import numpy as np

from fisheye_pose3d.geometry.arrays import Array, among
from fisheye_pose3d.geometry.calibration import Calibration
from fisheye_pose3d.perception.detection import NO_DETECTIONS, Detections, suppress_repeats
from fisheye_pose3d.perception.pose2d import NO_POSES, Look, Pose2D, estimating_poses
from fisheye_pose3d.perception.settings import SHARES
from fisheye_pose3d.runtime.batching import Job, alone
from fisheye_pose3d.runtime.frame import DeviceFrame
from fisheye_pose3d.runtime.model import Model


@dataclass(frozen=True)
class Candidates:
    """Where to look for people, and what they must score."""

    new: Detections
    screen_score: Array
    """For each of `new`: with less at a first look, it gets no second."""
    keep_score: float
    tracked: Detections = NO_DETECTIONS
    doubt_score: Array | float = 0.0
    """For each of `tracked`: with less at a first look, it gets a second."""
    tracked_score: float = 0.0
    remembered: Pose2D = NO_POSES
    """Poses that stand unless a look finds a better one of the same person."""
    seniors: tuple[int, ...] = ()
    """Keys of people at rest, the longest known first. Two poses of one of them take the earlier key."""
    stirring: tuple[int, ...] = ()
    """Keys whose bodies have moved."""

    @staticmethod
    def in_still(found: Detections, min_score: float) -> "Candidates":
        return Candidates(found, np.full(len(found), SHARES.still_screen * min_score), min_score)

    def settled(self, poses: Pose2D) -> Pose2D:
        """Each person once, from `poses` and those remembered."""
        least = np.where(among(poses.key, self.tracked.key), self.tracked_score, self.keep_score)
        poses = poses[poses.score >= least] + self.remembered
        poses = poses[np.argsort(-poses.score, kind="stable")]
        repeats, keys = poses.repeats(), poses.key
        if self.seniors and poses:
            ranks = np.array(
                [self.seniors.index(key) if key in self.seniors else np.inf for key in keys.tolist()]
            )
            rivals = np.where(repeats | repeats.T, ranks, np.inf)
            walking = np.isinf(ranks) & among(keys, self.tracked.key)
            keys = np.where((rivals.min(1) < ranks) & ~walking, keys[rivals.argmin(1)], keys)
        look = np.where((poses.look == Look.SEEN) & among(keys, self.stirring), Look.STIRRING, poses.look)
        repeats |= poses.covered()
        return replace(poses, key=keys, look=look)[
            suppress_repeats(repeats | ((keys[:, None] == keys) & (keys > 0)))
        ]

    def screened(self, first_look: Pose2D, followed: Pose2D) -> Detections:
        """Those of `new` that deserve a second look, framed as the first one saw them."""
        likely = first_look.distinct(self.screen_score, besides=followed)
        return Detections(likely.region, likely.detection_score, likely.key)


@dataclass(frozen=True)
class Verifier:
    """One network looks at every candidate, once."""

    network: Model

    def verify(self, frame: DeviceFrame, calibration: Calibration, candidates: Candidates) -> Pose2D:
        return alone(self.verifying(frame, calibration, candidates))

    def examine(self, frame: DeviceFrame, calibration: Calibration, regions: Detections) -> Pose2D:
        return alone(self.examining(frame, calibration, regions))

    def verifying(self, frame: DeviceFrame, calibration: Calibration, candidates: Candidates) -> Job[Pose2D]:
        """The candidates who are people, each once."""
        poses = yield from self.examining(frame, calibration, candidates.tracked + candidates.new)
        return candidates.settled(poses)

    def examining(self, frame: DeviceFrame, calibration: Calibration, regions: Detections) -> Job[Pose2D]:
        """The best look that there is at each region."""
        return estimating_poses(self.network, frame, calibration, regions)


@dataclass(frozen=True)
class StudentVerifier(Verifier):
    """The student follows tracks and screens the rest. HPoseNet decides on anyone new or doubtful."""

    student: Model

    def verifying(self, frame: DeviceFrame, calibration: Calibration, candidates: Candidates) -> Job[Pose2D]:
        tracked = candidates.tracked
        poses = yield from estimating_poses(self.student, frame, calibration, tracked + candidates.new)
        followed, new = poses[: len(tracked)], poses[len(tracked) :]
        likely = candidates.screened(new, candidates.settled(followed)) if new else NO_DETECTIONS
        doubtful = followed.score < candidates.doubt_score
        second_look = yield from self.examining(frame, calibration, tracked[doubtful] + likely)
        return candidates.settled(followed[~doubtful] + second_look)


class MirrorVerifier(Verifier):
    """One look screens new candidates. Those that pass, and tracks, are seen both plain and mirrored."""

    def verifying(self, frame: DeviceFrame, calibration: Calibration, candidates: Candidates) -> Job[Pose2D]:
        first_look = yield from super().examining(frame, calibration, candidates.new)
        likely = candidates.screened(first_look, candidates.remembered)
        poses = yield from self.examining(frame, calibration, candidates.tracked + likely)
        return candidates.settled(poses)

    def examining(self, frame: DeviceFrame, calibration: Calibration, regions: Detections) -> Job[Pose2D]:
        return estimating_poses(self.network, frame, calibration, regions, mirror=True)
