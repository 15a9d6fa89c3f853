"""Decides which candidates are people, and spends the larger pose network only where it is needed."""

from dataclasses import dataclass, replace

import numpy as np

from fisheye_pose3d.geometry.arrays import Array, among
from fisheye_pose3d.geometry.calibration import Calibration
from fisheye_pose3d.networks.specs import CROP_SIZES
from fisheye_pose3d.perception.anchoring import SURE_DETECTION
from fisheye_pose3d.perception.budget import SecondLooks
from fisheye_pose3d.perception.detection import NO_DETECTIONS, Detections, suppress_repeats
from fisheye_pose3d.perception.pose2d import NO_POSES, Look, Pose2D, estimating_poses
from fisheye_pose3d.perception.settings import SHARES
from fisheye_pose3d.runtime.batching import Job, alone
from fisheye_pose3d.runtime.frame import DeviceFrame
from fisheye_pose3d.runtime.model import Model

# Claims on a second look, against that of someone at rest who is in doubt. A walker will be lost without
# one; anything else has the same claim at this score.
_WALKER_STAKE, _USUAL_STAKE_SCORE = 4.0, 0.2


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
    plain_score: float = 0.0
    """A newcomer with this much at a first look is sure of a second."""
    sure_score: float = np.inf
    """With this much, the second look may be by the same network."""
    first_share: float = 0.0
    """A first look's share in the score, where the second is lower."""
    second_looks: SecondLooks | None = None
    """What rations the others. With None, all are granted."""
    remembered: Pose2D = NO_POSES
    """Poses that stand unless a look finds a better one of the same person."""
    seniors: tuple[int, ...] = ()
    """Keys of people at rest, the longest known first. Two poses of one of them take the earlier key."""
    stirring: tuple[int, ...] = ()
    """Keys whose bodies have moved."""

    @staticmethod
    def in_still(found: Detections, min_score: float) -> "Candidates":
        screen_score = SHARES.still_screen * min_score * (found.score < SURE_DETECTION)
        return Candidates(found, screen_score, min_score)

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
        repeats |= poses.covered()
        return replace(poses, key=keys, stirred=among(keys, self.stirring))[
            suppress_repeats(repeats | ((keys[:, None] == keys) & (keys > 0)))
        ]

    def in_doubt(self, followed: Pose2D) -> Array:
        """Which first looks at `tracked` want a second. A walker of whom one shows nothing is elsewhere."""
        there = (followed.score >= self.keep_score) | among(followed.key, self.remembered.key)
        return np.asarray(there & (followed.score < self.doubt_score))

    def granted(self, doubtful: Pose2D, likely: Pose2D, followed: Pose2D) -> tuple[Array, Array]:
        """Which of these first looks, at tracked people and at others, get a second."""
        walking = ~among(doubtful.key, self.remembered.key)
        plain = (likely.score >= self.plain_score) & ~among(likely.key, self.remembered.key)
        if plain.any() and followed:  # A better pose of someone who is followed is no newcomer.
            plain &= ~(likely + followed).repeats()[: len(likely), len(likely) :].any(1)
        stakes = np.append(
            np.where(walking, _WALKER_STAKE, 1), np.where(plain, np.inf, likely.score / _USUAL_STAKE_SCORE)
        )
        keys = np.append(doubtful.key, likely.key)
        granted = self.second_looks.grant(keys, stakes) if self.second_looks else np.ones(len(keys), bool)
        return granted[: len(doubtful)], granted[len(doubtful) :]

    def undecided(self, keys: Array) -> "Candidates":
        """For these, a first look that found nobody is no proof, since the second has to wait."""
        if not len(keys):
            return self
        looks = np.where(among(self.remembered.key, keys), Look.UNCHANGED, self.remembered.look)
        return replace(self, remembered=replace(self.remembered, look=looks))


@dataclass(frozen=True)
class Verifier:
    """One network looks at every candidate, once."""

    network: Model

    @property
    def look_s(self) -> float:
        """What a first look at one region has taken lately."""
        return _crop_s(self.network)

    @property
    def second_look_s(self) -> float:
        return 0.0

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
    """The student follows tracks and screens the rest. HPoseNet decides on anyone in doubt."""

    student: Model

    @property
    def look_s(self) -> float:
        return _crop_s(self.student)

    @property
    def second_look_s(self) -> float:
        return _crop_s(self.network)

    def verifying(self, frame: DeviceFrame, calibration: Calibration, candidates: Candidates) -> Job[Pose2D]:
        tracked = candidates.tracked
        poses = yield from estimating_poses(self.student, frame, calibration, tracked + candidates.new)
        followed, new = poses[: len(tracked)], poses[len(tracked) :]
        doubtful, settled = candidates.in_doubt(followed), candidates.settled(followed)
        # The student may frame parts of two neighbours as one, so a sure detection has half the say.
        shares = (candidates.new.score > SURE_DETECTION) / 2
        new = replace(new, region=new.region.towards(candidates.new.region, shares, calibration.up))
        likely = new.distinct(candidates.screen_score, besides=settled)
        plain = likely.score >= candidates.sure_score
        sure = yield from estimating_poses(self.student, frame, calibration, _framed(likely[plain]))
        likely = likely[~plain]
        if not (likely or doubtful.any()):
            return candidates.settled(followed + sure) if sure else settled
        again, admitted = candidates.granted(followed[doubtful], likely, settled)
        waiting = np.concatenate([tracked.key[doubtful][~again], likely.key[~admitted]])
        doubtful[doubtful] = again
        second_look = yield from self.examining(
            frame, calibration, tracked[doubtful] + _framed(likely[admitted])
        )
        lead = np.append(followed.score[doubtful], likely.score[admitted]) - second_look.score
        score = second_look.score + candidates.first_share * np.maximum(lead, 0)
        second_look = replace(second_look, score=score)
        return candidates.undecided(waiting).settled(followed[~doubtful] + sure + second_look)


class MirrorVerifier(Verifier):
    """One look screens new candidates. Those that pass, and tracks, are seen both plain and mirrored."""

    @property
    def look_s(self) -> float:
        return 2 * _crop_s(self.network)

    @property
    def second_look_s(self) -> float:
        return _crop_s(self.network)

    def verifying(self, frame: DeviceFrame, calibration: Calibration, candidates: Candidates) -> Job[Pose2D]:
        first_look = yield from super().examining(frame, calibration, candidates.new)
        likely = first_look.distinct(candidates.screen_score, besides=candidates.remembered)
        poses = yield from self.examining(frame, calibration, candidates.tracked + _framed(likely))
        return candidates.settled(poses)

    def examining(self, frame: DeviceFrame, calibration: Calibration, regions: Detections) -> Job[Pose2D]:
        return estimating_poses(self.network, frame, calibration, regions, mirror=True)


def _framed(first_look: Pose2D) -> Detections:
    """Regions for a second look, as the first one saw them."""
    return Detections(first_look.region, first_look.detection_score, first_look.key)


def _crop_s(network: Model) -> float:
    width, height = CROP_SIZES[network.spec.name]
    return network.seconds_a_pixel * width * height
