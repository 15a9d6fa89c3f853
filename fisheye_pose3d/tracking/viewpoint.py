"""Where a camera is in the world: takes its observations there, and brings tracks back."""

from copy import copy

import numpy as np
from scipy.spatial.transform import Rotation

from fisheye_pose3d.geometry.arrays import Array, squared_length
from fisheye_pose3d.geometry.regions import Region
from fisheye_pose3d.geometry.skeleton import mid_hip
from fisheye_pose3d.geometry.views import look_at
from fisheye_pose3d.perception.detection import Detections
from fisheye_pose3d.perception.expected import Expected
from fisheye_pose3d.perception.placement import Observations
from fisheye_pose3d.perception.settings import UNSEEN_S
from fisheye_pose3d.results import People
from fisheye_pose3d.tracking.observations import WorldObservations
from fisheye_pose3d.tracking.tracks import Tracks

# A wrong lens moves people the same way for about this long, so its errors don't average out sooner.
_DRIFT_PERSISTS_S = 0.5
# How far a knock may have turned the camera.
_JOLT_RAD = 0.4
# While the pose is missing, the camera's last motion goes on, and dies away over about this long.
_COASTING_S = 2.0
# How quickly a robot may meanwhile change its speed and its rate of turn.
_ACCELERATION_M_PER_S2, _TURNING_RAD_PER_S2 = 1.0, 0.7
# A walker who is lost is sought where they were heading for this long. After that the guess is too poor.
_SOUGHT_S = 1.0
# A region grows as its person comes nearer, by at most this factor until they are seen again.
_MOST_GROWTH = 1.3
# The joints of someone who is behind another person are guesses, and keep this share of their confidence.
_HIDDEN_CONFIDENCE = 0.25


class Viewpoint:
    """Of a camera, or of a rig as a whole. The world frame is its own at the first frame."""

    def __init__(self) -> None:
        self._pose = self._before = np.eye(4)
        self._anchor: Array | None = None
        """From the caller's fixed frame to the world. None while the pose is missing."""
        self._twist = np.zeros(6)
        """The camera's velocity and rate of turn, in its own frame."""
        self._blind_s = np.inf

    def carrying(self, mount: Array) -> "Viewpoint":
        """That of a camera which is fixed to this one, with the transform `mount` from its frame."""
        carried = copy(self)
        carried._pose, carried._before = self._pose @ mount, self._before @ mount
        return carried

    def move(self, camera_pose: Array | None, elapsed_s: float) -> None:
        self._before = self._pose
        if camera_pose is not None and self._anchor is not None and np.isfinite(elapsed_s):
            self._pose, self._blind_s = self._anchor @ camera_pose, 0.0
            step = np.linalg.solve(self._before, self._pose)
            if elapsed_s > 0:
                self._twist = (
                    np.append(step[:3, 3], Rotation.from_matrix(step[:3, :3]).as_rotvec()) / elapsed_s
                )
            return
        self._blind_s += elapsed_s
        if self._blind_s < 2 * _COASTING_S:
            shift, turn = (
                self._twist.reshape(2, 3) * elapsed_s * np.exp(-((self._blind_s / _COASTING_S) ** 2))
            )
            step = np.eye(4)
            step[:3, :3], step[:3, 3] = Rotation.from_rotvec(turn).as_matrix(), shift
            self._pose = self._pose @ step
        # Tracks carry over without a jump, from before the first pose and across a gap.
        self._anchor = None if camera_pose is None else self._pose @ np.linalg.inv(camera_pose)

    def step_to(self, camera_pose: Array | None) -> Array:
        """The transform from the camera's frame at the last `move` to its frame at `camera_pose`."""
        if camera_pose is None or self._anchor is None:
            return np.eye(4)
        return np.linalg.solve(self._anchor @ camera_pose, self._pose)

    def drift_m2(self, tracks: Tracks, elapsed_s: float, focal_sigma_share: float, *, jolted: bool) -> Array:
        """Through a lens that is a little wrong, people seem to slide as the camera moves, and so
        they do while its pose is missing.

        After a jolt they could be anywhere, and are told apart by their looks.
        """
        roots = _into(self._pose, tracks.last.root)
        swept = roots - _into(self._before, tracks.last.root)
        persistence = max(1, _DRIFT_PERSISTS_S / max(elapsed_s, 0.01))
        ranges_m2, blind_s = squared_length(roots), self._blind_s if self._blind_s < 2 * _COASTING_S else 0
        unknown_m2 = (_ACCELERATION_M_PER_S2**2 + _TURNING_RAD_PER_S2**2 * ranges_m2) * (
            blind_s * min(elapsed_s, blind_s)
        ) ** 2
        sliding_m2 = (focal_sigma_share**2 * squared_length(swept) + unknown_m2) * persistence
        return np.asarray(sliding_m2 + jolted * _JOLT_RAD**2 * ranges_m2)

    def to_world(self, seen: Observations, up: Array, height_m: float | None) -> WorldObservations:
        rotation, eye = self._pose[:3, :3], self._pose[:3, 3]
        roots, pose2d = mid_hip(seen.joints), seen.pose2d
        centres = pose2d.region.direction * np.linalg.norm(roots, axis=-1, keepdims=True)
        return WorldObservations(
            root=roots @ rotation.T + eye,
            covariance=rotation @ seen.root_covariance @ rotation.T,
            pose=(seen.joints - roots[:, None]) @ rotation.T,
            signature=pose2d.signature,
            postures=seen.postures(up, height_m),
            key=pose2d.key,
            look=pose2d.look,
            stirred=pose2d.stirred,
            confidence=pose2d.confidence,
            score=pose2d.score,
            detection_score=pose2d.detection_score,
            floor_log_size=seen.floor_log_size,
            floor_gain=seen.floor_gain,
            eye=np.tile(eye, (len(seen), 1)),
            offset=(centres - roots) @ rotation.T,
            extent=pose2d.region.extent,
        )

    def expected(self, tracks: Tracks, up: Array) -> Expected:
        """Where to look: at whoever was there a moment ago, and where the doubtful and the lost were."""
        recent = ~tracks.missed | ((tracks.absent_s <= UNSEEN_S) & ~tracks.hidden)
        where = Detections(self._regions(tracks, up), tracks.last.detection_score, tracks.key)
        return Expected(
            where,
            recent & tracks.existence.confirmed,
            tracks.resting,
            tracks.seated,
            self._spread_rad(tracks),
            np.where(tracks.id > 0, tracks.id, np.inf),
        )[(recent | tracks.resting | ((tracks.absent_s < _SOUGHT_S) & (tracks.id > 0))) & ~tracks.vacated]

    def _spread_rad(self, tracks: Tracks) -> Array:
        sight = tracks.motion.mean()[:, :3] - self._pose[:3, 3]
        reach, squares = tracks.motion.reach(), squared_length(sight) + 1e-6
        along = (sight[:, None] @ reach @ sight[..., None])[:, 0, 0] / squares
        return np.asarray(np.sqrt((reach.trace(0, 1, 2) - along) / 2 / squares) * ~tracks.resting)

    def _regions(self, tracks: Tracks, up: Array) -> Region:
        state, last = tracks.motion.mean(), tracks.last
        centres = _into(self._pose, state[:, :3] + last.offset)
        # From the last root, and not the filter's, whose range differs by that look's error.
        sight = last.root + state[:, 3:] * tracks.unseen_s[:, None] - self._pose[:3, 3]
        growth = np.sqrt(squared_length(last.root - last.eye) / (squared_length(sight) + 1e-6))
        return Region(look_at(centres, up), last.extent * np.minimum(growth, _MOST_GROWTH)[:, None])

    def people(self, tracks: Tracks, up: Array) -> People:
        rotation, state = self._pose[:3, :3], tracks.motion.mean()
        coasting = tracks.motion.reach() * (tracks.unseen_s > 0)[:, None, None]
        return People(
            id=tracks.id,
            score=tracks.last.score,
            region=self._regions(tracks, up),
            joints=_into(self._pose, tracks.limbs.settled() + state[:, None, :3]),
            confidence=tracks.last.confidence * np.where(tracks.hidden_s > 0, _HIDDEN_CONFIDENCE, 1)[:, None],
            root_covariance=rotation.T @ (tracks.last.covariance + coasting) @ rotation,
            velocity=state[:, 3:] @ rotation,
            posture=tracks.posture.current,
        )


def _into(pose: Array, points_world: Array) -> Array:
    return np.asarray((points_world - pose[:3, 3]) @ pose[:3, :3])
