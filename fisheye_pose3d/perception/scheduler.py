"""Chooses where the networks look in each frame of a stream. What has not changed costs nothing."""

from dataclasses import dataclass, replace

import numpy as np

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.batch import Batch
from fisheye_pose3d.geometry.calibration import Calibration
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.regions import overlaps
from fisheye_pose3d.perception.detection import MAX_CANDIDATES, Detections, PersonDetector
from fisheye_pose3d.perception.movement import Movement
from fisheye_pose3d.perception.patches import PatchMemory
from fisheye_pose3d.perception.pose2d import LIKELY_DETECTION, Look, Pose2D
from fisheye_pose3d.perception.search import SectorSearch
from fisheye_pose3d.perception.settings import SHARES, Thresholds
from fisheye_pose3d.perception.verifier import Candidates
from fisheye_pose3d.runtime.frame import DeviceFrame

# A detection that overlaps a track this much supports it. Without one, the track's detection score
# fades before its sector's next search, or a false alarm would last forever.
_SUPPORT_IOU, _SUPPORT_FADE_S = 0.3, 0.25
# Views that are off by less than this, in up and in the lens, are as good as upright.
_REPLAN_DEG, _REPLAN_SHARE = 2.0, 0.01
# A detection continues the region that it overlaps most, if by this much.
_ANCHOR_IOU = 0.45
# Something faint that overlaps a person by more is taken for a part of them, or for their chair.
_CROWDED_IOU = 0.15
# A motionless person is looked at this often all the same, if they are in doubt or the lens has changed.
_REFRESH_S = 2.0
# One place gets a second look at most this often: sooner ones would only repeat it.
_VERIFY_S = 0.6
# The detector is seldom this sure of clutter, so such a candidate gets a second look whatever the first saw.
_SURE_DETECTION = 0.5


@dataclass(frozen=True)
class Expected(Batch):
    """Regions in which the caller expects someone, or suspects it."""

    where: Detections
    followed: Array
    """Whether someone was there a moment ago. Other regions are only watched."""
    resting: Array
    """Whether they kept still."""
    seniority: Array
    """Lower for those who have been known longer; infinite for what may be clutter."""


class Scheduler:
    """Each frame: `candidates`, then `remember`."""

    def __init__(self, detector: PersonDetector) -> None:
        self.budget_s: float | None = None
        """The seconds that a frame's networks may take. With None, the same frames give the same result."""
        self._detector = detector
        self._planned_for: Calibration | None = None
        self._camera: Camera | None = None
        self._now_s = self._lens_changed_s = 0.0
        self._movement: Movement

    @property
    def camera_moves(self) -> bool:
        return self._movement.camera_moves

    def candidates(
        self,
        frame: DeviceFrame,
        calibration: Calibration,
        elapsed_s: float,
        expected: Expected,
        thresholds: Thresholds,
    ) -> Candidates:
        self._plan(frame.thumbnail, calibration)
        self._now_s += min(elapsed_s, 2 * _REFRESH_S)
        if calibration.camera != self._camera:
            self._camera, self._lens_changed_s = calibration.camera, self._now_s
        thumbnail, now_s, followed = frame.thumbnail, self._now_s, expected.followed
        min_score, min_detection = thresholds.min_score, thresholds.min_detection
        current, novel = self._search.advance(frame, calibration.up, elapsed_s, min_detection)
        where = _anchored(expected.where, current, self._search.known, elapsed_s, min_detection)
        explained = where.region + self._search.known.region
        moving = self._movement.proposals(thumbnail, calibration, now_s, explained, min_detection)

        past = self._memory.recall(where.key, thumbnail)
        # A detection from before a resting body was replaced says nothing for what is there now.
        outdated = expected.resting & ~past.present & ~(_best_overlaps(where, current) > _SUPPORT_IOU).any(1)
        where = replace(
            where, score=np.where(outdated, np.minimum(where.score, LIKELY_DETECTION), where.score)
        )
        present = past.present & expected.resting & ~(past.changed & self.camera_moves)
        # The student goes on believing in a crop that has crept onto clutter, but the detector doesn't.
        unsupported = (where.score <= min_detection) & expected.resting
        verifiable = now_s >= past.verified_s + _VERIFY_S
        stale = (now_s > past.looked_s + _REFRESH_S) & (
            unsupported | (past.score < min_score) | (past.seen_s < self._lens_changed_s)
        )
        tracked = followed & (past.changed | ~present | stale | (verifiable & (past.seen_s < past.looked_s)))
        # A detection in a watched region is taken for that region's, so that its evidence adds up.
        claims, stirring = _best_overlaps(where, novel) > _ANCHOR_IOU, verifiable & past.stirred
        watched = ~followed & (claims.any(1) | (stirring & expected.resting))
        new, looked = where[watched] + (novel[~claims.any(0)] + moving)[:MAX_CANDIDATES], tracked | watched
        self._memory.note_looks(where.key[looked], where.key[looked & verifiable], thumbnail, now_s)

        # Someone faint is worth a second look only where a fixed camera can go on to see them stir.
        lenient = overlaps(new.region, where.region[followed]).max(1, initial=0) < _CROWDED_IOU
        lenient[: watched.sum()] &= stirring[watched]
        faint = SHARES.faint * (new.score < _SURE_DETECTION)
        doubt_score = np.where(unsupported, 1, SHARES.stream_screen * min_score) * verifiable
        # A pose that is remembered from before a look, or from someone lost, yields to any other.
        scores = np.where(looked | ~followed, 0, past.score)[present]
        looks = np.where(looked, Look.MISSED, Look.UNCHANGED)[present]
        seniors = expected[expected.resting & np.isfinite(expected.seniority)]
        return Candidates(
            new=new,
            screen_score=min_score * np.where(lenient & (not self.camera_moves), faint, SHARES.stream_screen),
            keep_score=SHARES.faint * min_score,
            tracked=where[tracked],
            doubt_score=doubt_score[tracked],
            tracked_score=SHARES.tracked * min_score,
            remembered=replace(
                self._memory.poses(where.key[present]),
                detection_score=where.score[present],
                score=scores,
                look=looks,
            ),
            seniors=tuple(seniors.where.key[np.argsort(seniors.seniority)].tolist()),
            stirring=() if self.camera_moves else tuple(where.key[past.stirred].tolist()),
        )

    def remember(self, frame: DeviceFrame, calibration: Calibration, poses: Pose2D, keys: Array) -> None:
        """`keys` name the regions in which `poses` will be expected from now on; 0 for none."""
        if (seen := (poses.look <= Look.STIRRING) & (keys > 0)).any():
            self._memory.remember(
                replace(poses, key=keys)[seen], frame.thumbnail, calibration.camera, self._now_s
            )

    def _plan(self, thumbnail: Array, calibration: Calibration) -> None:
        """Lay the views out again, if the calibration has changed by enough to matter."""
        camera, old, (rows, columns) = calibration.camera, self._planned_for, thumbnail.shape[:2]
        same_size = old and (camera.width, camera.height) == (old.camera.width, old.camera.height)
        if (
            old
            and same_size
            and calibration.up @ old.up >= np.cos(np.radians(_REPLAN_DEG))
            and camera.change_from(old.camera) < _REPLAN_SHARE
        ):
            return
        pixels = np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), -1) + 0.5
        rays = camera.unproject(pixels * (camera.width / columns, camera.height / rows) - 0.5)
        self._planned_for, self._search = calibration, SectorSearch(self._detector, calibration, rays)
        if old and same_size:
            self._movement.rays = rays
        else:
            self._movement, self._memory = Movement(thumbnail, rays), PatchMemory()


def _anchored(
    expected: Detections, current: Detections, known: Detections, elapsed_s: float, min_detection: float
) -> Detections:
    """Left to itself, a track's crop creeps onto part of the body, so the detector's replaces it."""
    rows = np.arange(len(expected))
    tracks, found = (_best_overlaps(expected, current) > _ANCHOR_IOU).nonzero()
    rows[tracks] = len(expected) + found
    support = (_best_overlaps(expected, known) > _SUPPORT_IOU) * known.score
    scores = np.maximum(
        support.max(1, initial=min_detection), expected.score * np.exp(-elapsed_s / _SUPPORT_FADE_S)
    )
    return Detections((expected.region + current.region)[rows], scores, expected.key)


def _best_overlaps(expected: Detections, found: Detections) -> Array:
    """Each of `found`, a column, counts only for the expected region that it overlaps most."""
    shared = overlaps(expected.region, found.region)
    return shared * (shared == shared.max(0, initial=0))
