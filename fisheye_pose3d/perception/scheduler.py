"""Chooses where the networks look in each frame of a stream. What has not changed costs nothing."""

from dataclasses import replace

import numpy as np

from fisheye_pose3d.geometry.arrays import Array, among
from fisheye_pose3d.geometry.calibration import Calibration
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.regions import overlaps
from fisheye_pose3d.perception.anchoring import SURE_DETECTION, anchored, claims, unclaimed
from fisheye_pose3d.perception.budget import SecondLooks, affordable
from fisheye_pose3d.perception.detection import Detections, PersonDetector
from fisheye_pose3d.perception.expected import Expected
from fisheye_pose3d.perception.exposure import Exposure
from fisheye_pose3d.perception.flow import NO_SHIFTS, JointFlow, Shifts
from fisheye_pose3d.perception.leads import Leads
from fisheye_pose3d.perception.movement import Movement
from fisheye_pose3d.perception.patches import PatchMemory, Recall
from fisheye_pose3d.perception.pose2d import Look, Pose2D
from fisheye_pose3d.perception.search import Findings, Job, Search
from fisheye_pose3d.perception.settings import SHARES, Thresholds
from fisheye_pose3d.perception.urgency import LOOK_S, anchor_urgency, lead_urgency, look_urgency
from fisheye_pose3d.perception.verifier import Candidates, Verifier
from fisheye_pose3d.runtime.frame import DeviceFrame

# Optical flow is no use between frames that are further apart.
_FLOW_S = 0.6
# After a longer gap between frames, tracks may have ended although nothing has changed, so all starts anew.
_GAP_S = 3.0
# Views that are off by less than this, in up and in the lens, are as good as upright.
_REPLAN_DEG, _REPLAN_SHARE = 2.0, 0.01
# Views that were off by more than this may have hidden people, so all are searched again at once.
_ASKEW_DEG = 10.0
# Something faint that overlaps a person by more is taken for a part of them, or for their chair.
_CROWDED_IOU = 0.15
# HPoseNet hardly ever overrules the student's first look at a newcomer when it scores this much.
_SURE_SCORE = 0.75
# Either network may doubt a dark figure from above. So the student keeps this share in a score
# that HPoseNet lowers, on a fixed camera, where evidence goes on gathering at the place.
_FIRST_SHARE = 0.5


class Scheduler:
    """For each frame: `carry` if it `can_carry`, and otherwise `candidates`, then `remember`."""

    def __init__(self, detector: PersonDetector, verifier: Verifier) -> None:
        self.budget_s: float | None = None
        """The seconds that a frame's networks may take. With None, the same frames give the same result."""
        self._detector, self._verifier = detector, verifier
        self._planned_for: Calibration | None = None
        self._camera: Camera | None = None
        self._thresholds = Thresholds()
        self._now_s = self._lens_changed_s = 0.0
        self._carried_s, self._frames_are_close = 0.0, False
        self._behind = False
        """Whether the budget has left a job undone, so that the next frame can't be carried."""
        self._flow: JointFlow | None = None
        self._active, self._newest_key = np.zeros(0, int), 0
        """The keys whose joints move, and the highest key that has been followed."""
        self._thumbnail: Array
        """That of the last `candidates`, levelled."""
        self._exposure: Exposure
        self._movement: Movement
        self._search: Search

    @property
    def camera_moves(self) -> bool:
        return self._movement.camera_moves

    def can_carry(self, calibration: Calibration, elapsed_s: float, thresholds: Thresholds) -> bool:
        """Whether the networks may skip a frame that was taken `elapsed_s` after the last `candidates`."""
        return (
            self._frames_are_close
            and elapsed_s < LOOK_S
            and not self._behind
            and thresholds == self._thresholds
            and self._has_lens(calibration.camera)
        )

    def carry(self, image: Array, elapsed_s: float) -> Shifts:
        self._carried_s = elapsed_s
        return self._flow.shifts(image) if self._flow else NO_SHIFTS

    def candidates(
        self,
        frame: DeviceFrame,
        calibration: Calibration,
        elapsed_s: float,
        expected: Expected,
        thresholds: Thresholds,
    ) -> Candidates:
        self._thresholds = thresholds
        self._advance(frame, calibration, elapsed_s)
        past = self._memory.recall(expected.where.key, self._thumbnail, expected.resting)
        self._active = expected.where.key[expected.followed & ((past.changed > 0) | ~expected.resting)]
        urgency = look_urgency(expected, past, self._now_s, self._lens_changed_s, thresholds)
        findings, budget_s = self._detect(frame, calibration, expected, past, urgency, thresholds)
        expected = replace(expected, where=anchored(expected, findings, past, thresholds.min_detection))
        looked, new = self._choose(expected, findings, urgency, budget_s)
        self._memory.note_searches(expected.where.key[findings.covered], self._now_s)
        self._memory.note_looks(expected.where.key[looked], self._thumbnail, self._now_s)
        watched = expected.where[(looked | findings.covered) & ~expected.followed]
        self._memory.watch(watched, self._thumbnail, calibration.camera, self._now_s)
        return self._orders(expected, past, looked, new, thresholds)

    def remember(self, frame: DeviceFrame, calibration: Calibration, poses: Pose2D, keys: Array) -> None:
        """`keys` name the regions in which `poses` will be expected from now on; 0 for none."""
        poses, self._flow = replace(poses, key=keys), None
        if (seen := poses.fresh & (keys > 0)).any():
            self._memory.remember(poses[seen], self._thumbnail, calibration.camera, self._now_s)
        if (carried := seen | among(keys, self._active)).any():
            self._flow = JointFlow(frame.image, calibration.camera, poses[carried])

    def _has_lens(self, camera: Camera) -> bool:
        return self._camera is not None and _alike(camera, self._camera)

    def _advance(self, frame: DeviceFrame, calibration: Calibration, elapsed_s: float) -> None:
        self._now_s += min(elapsed_s, _GAP_S)
        self._frames_are_close, self._carried_s = elapsed_s - self._carried_s < LOOK_S, 0.0
        if self._flow and elapsed_s < _FLOW_S and self._has_lens(calibration.camera):
            self._memory.move(*self._flow.shifts(frame.image))
        if elapsed_s > _GAP_S:
            self._planned_for = None
        self._plan(frame.thumbnail, calibration)
        self._thumbnail = self._exposure.levelled(frame.thumbnail)
        if calibration.camera != self._camera:
            self._camera, self._lens_changed_s = calibration.camera, self._now_s

    def _detect(
        self,
        frame: DeviceFrame,
        calibration: Calibration,
        expected: Expected,
        past: Recall,
        rival_urgency: Array,
        thresholds: Thresholds,
    ) -> tuple[Findings, float | None]:
        """Runs the searches that outrank the looks. Gives what they found, and the budget that is left."""
        regions, followed = expected.where.region, expected.followed
        # A moving camera can't tell when a watched region stirs, so what changes there is still news.
        known, keys = followed | (expected.resting & (not self.camera_moves)), expected.where.key
        if (arrived := followed & (keys > self._newest_key)).any():
            self._search.expect_company(regions[arrived])
            self._newest_key = keys[arrived].max()
        jobs = self._search.jobs(
            self._thumbnail, calibration, self._now_s, regions[known], past.changed[known] > 0
        )
        urgency = anchor_urgency(expected, past, self._now_s, thresholds)
        if (due := urgency >= 1).any():
            jobs += map(Job, urgency[due], expected[due].surroundings)
        if not jobs:
            self._behind = False
            return Findings.nothing(len(expected)), self.budget_s
        costs_s = np.array([job.pixels for job in jobs]) * self._detector.network.seconds_a_pixel
        chosen = affordable(
            np.append([job.urgency for job in jobs], rival_urgency),
            np.append(costs_s, np.full(len(expected), self._verifier.look_s)),
            self.budget_s,
        )[: len(jobs)]
        self._behind, jobs = not chosen.all(), [job for job, now in zip(jobs, chosen, strict=True) if now]
        findings = self._search.run(jobs, frame, calibration, thresholds.min_detection, regions)
        # Whoever is already seated when a stream begins may never move enough to be searched for again.
        if self.budget_s is None and not expected:
            camera, up = calibration.camera, calibration.up
            findings = findings.besides(
                self._detector.rest_of_crowd(findings.found, frame, camera, up, thresholds.min_detection)
            )
        return findings, None if self.budget_s is None else self.budget_s - costs_s[chosen].sum()

    def _choose(
        self, expected: Expected, findings: Findings, urgency: Array, budget_s: float | None
    ) -> tuple[Array, Detections]:
        """Which expected regions are looked at now, and which new ones."""
        where, followed, verifier = expected.where, expected.followed, self._verifier
        if findings.news:
            self._leads.forget(None if self.camera_moves else where.region[followed])
            self._leads.add(unclaimed(findings.news, expected), self._now_s)
        leads, waited_s = self._leads.waiting(self._now_s)
        # A detection in a watched region is taken for that region's, so that its evidence adds up.
        claimed = claims(where, leads)
        taken, urgency = claimed.any(0), np.maximum(urgency, claimed.any(1) & ~followed)
        urgency = np.append(urgency, ~taken * lead_urgency(leads, waited_s))
        # A detection's score is about the chance that it will need a second look.
        costs_s = verifier.look_s + np.append(0 * where.score, leads.score) * verifier.second_look_s
        chosen = affordable(urgency, costs_s, budget_s)
        self._behind |= bool((~chosen & (urgency >= 1)).any())
        looked, new = chosen[: len(where)], chosen[len(where) :]
        self._leads.close(taken | new)
        most = np.inf if budget_s is None else max(budget_s / (verifier.second_look_s + 1e-9), 1)
        self._second_looks.earn(self._now_s, where.key, int(followed.sum()), most)
        return looked, leads[new]

    def _orders(
        self, expected: Expected, past: Recall, looked: Array, leads: Detections, thresholds: Thresholds
    ) -> Candidates:
        """What the looks must score, and what stands where they find nobody or there are none."""
        where, followed, resting = expected.where, expected.followed, expected.resting
        tracked, watched, min_score = looked & followed, looked & ~followed, thresholds.min_score
        new = where[watched] + leads
        # Someone faint is worth a second look only where a fixed camera can go on to see them stir.
        lenient = overlaps(new.region, where.region[followed]).max(1, initial=0) < _CROWDED_IOU
        lenient[: watched.sum()] &= past.stirred[watched]
        faint = SHARES.faint * (new.score < SURE_DETECTION)
        # The pose of someone who keeps still may stand for hours, so it is worth the larger network.
        exacting = resting & ((where.score <= thresholds.min_detection) | (past.changed == 0))
        at_rest = past.present & resting & ~((past.changed > 0) & self.camera_moves)
        stands = at_rest | (followed & ~looked & ~past.missed & np.isfinite(past.seen_s))
        seniors = np.flatnonzero(resting & np.isfinite(expected.seniority))
        return Candidates(
            new=new,
            screen_score=min_score * np.where(lenient & (not self.camera_moves), faint, SHARES.stream_screen),
            keep_score=SHARES.faint * min_score,
            tracked=where[tracked],
            doubt_score=np.where(exacting, 1, SHARES.stream_screen * min_score)[tracked],
            tracked_score=SHARES.tracked * min_score,
            plain_score=SHARES.stream_screen * min_score,
            sure_score=max(_SURE_SCORE, min_score) if expected else np.inf,
            first_share=0 if self.camera_moves else _FIRST_SHARE,
            second_looks=self._second_looks,
            remembered=replace(
                self._memory.poses(where.key[stands]),
                detection_score=where.score[stands],
                # A pose that is remembered from before a look, or from someone lost, yields to any other.
                score=np.where(looked | ~followed, 0, past.score)[stands],
                look=np.where(looked, Look.MISSED, Look.UNCHANGED)[stands],
            ),
            seniors=tuple(where.key[seniors[np.argsort(expected.seniority[seniors])]].tolist()),
            stirring=() if self.camera_moves else tuple(where.key[past.stirred].tolist()),
        )

    def _plan(self, thumbnail: Array, calibration: Calibration) -> None:
        """Lay the views out again, if the calibration has changed by enough to matter."""
        camera, old = calibration.camera, self._planned_for
        same_size = old and _same_size(camera, old.camera)
        if old and _alike(camera, old.camera) and calibration.up @ old.up >= np.cos(np.radians(_REPLAN_DEG)):
            return
        if old and same_size:
            self._movement.use_camera(camera)
        else:
            self._movement, self._memory = Movement(thumbnail, camera), PatchMemory()
            self._leads, self._second_looks, self._exposure = Leads(), SecondLooks(), Exposure(thumbnail)
        nearly = old and same_size and calibration.up @ old.up >= np.cos(np.radians(_ASKEW_DEG))
        self._planned_for, before = calibration, self._search if nearly else None
        self._search = Search(self._detector, calibration, self._movement, self._now_s, before)


def _alike(camera: Camera, other: Camera) -> bool:
    return camera == other or (_same_size(camera, other) and camera.change_from(other) < _REPLAN_SHARE)


def _same_size(camera: Camera, other: Camera) -> bool:
    return (camera.width, camera.height) == (other.width, other.height)
