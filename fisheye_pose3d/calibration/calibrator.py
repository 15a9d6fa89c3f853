"""A stream's calibration: the winning source for each part, and what is learned for the rest."""

import logging
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fisheye_pose3d.calibration.checks import judge_height, judge_lens
from fisheye_pose3d.calibration.easing import eased
from fisheye_pose3d.calibration.files.store import SavedCalibration
from fisheye_pose3d.calibration.hints import Hints
from fisheye_pose3d.calibration.notices import Notices, warnings
from fisheye_pose3d.calibration.refinement import Refinement
from fisheye_pose3d.calibration.room import Room, Senses
from fisheye_pose3d.calibration.sources import Claim, Sources, Verdict
from fisheye_pose3d.calibration.status import CalibrationStatus, Origin
from fisheye_pose3d.errors import InputError
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.calibration import Calibration
from fisheye_pose3d.perception.change import is_blank
from fisheye_pose3d.perception.placement import Observations
from fisheye_pose3d.perception.settings import CLEAR_PEOPLE
from fisheye_pose3d.runtime.frame import DeviceFrame

# Nobody reaches a new place sooner.
_LEARN_EVERY_S = 0.15
# A fitted height that is this many times what the feet now say was fitted before any adult came.
_OUTGROWN = 1.25
_log = logging.getLogger(__name__)


class Calibrator:
    """Each frame: `calibration_for`, then `learn`."""

    def __init__(self, senses: Senses, sources: Sources) -> None:
        self.sources, self._senses = sources, senses
        self._pool, self._notices = ThreadPoolExecutor(1, "calibration"), Notices()
        self._now_s = self._learned_s = -np.inf
        self._made_from: tuple[Sources, tuple[int, ...]] = sources, ()
        self._start_again()

    def _start_again(self) -> None:
        self.sources = replace(self.sources, doubts=())
        self._refinement: Refinement | None = None
        self._now: Calibration | None = None
        self._checked: dict[str, Claim[Any]] = {}
        """For each part, the claim that was last held against the pictures."""
        self._restarts = 0
        self.surveyed = Hints()
        """What a rig's cameras have learned together. It wins over all that the caller does not set."""

    def close(self) -> None:
        self._pool.shutdown()

    def reset(self, saved: Hints | None = None) -> None:
        """Start again, from `saved` or from nothing but what the caller sets."""
        filed = self.sources.filed if saved else Hints()
        self.sources = replace(self.sources, filed=filed, saved=saved or Hints())
        self._start_again()

    def use(self, **hints: Hints) -> None:
        """Replace fields of `sources`."""
        self.sources = self.sources.with_hints(**hints)

    def use_mount(self, up: ArrayLike | None, height_m: float | None) -> None:
        """Replace what the user has given of these, and keep any lens that they gave."""
        given, mount = self.sources.given, Hints.checked(None, up, height_m)
        self.use(given=replace(mount, camera=given.camera, lens_sigma_deg=given.lens_sigma_deg))

    def use_surveyed(self, surveyed: Hints) -> None:
        self.surveyed, own = surveyed, self.own
        self._now = own and self._with_surveyed(own)

    @property
    def now(self) -> Calibration | None:
        return self._now

    @property
    def own(self) -> Calibration | None:
        """As it would be without `surveyed`."""
        now, refinement = self._now, self._refinement
        return (
            self._own_target(refinement, now.camera.width, now.camera.height) if now and refinement else None
        )

    @property
    def jolted(self) -> bool:
        return self._refinement is not None and self._refinement.jolted

    @property
    def height_m(self) -> float | None:
        """Known from the very frame in which feet are first seen."""
        now, refinement = self._now, self._refinement
        return (now.height_m if now else None) or (_learned_height(refinement)[0] if refinement else None)

    def calibration_for(self, frame: DeviceFrame, now_s: float) -> Calibration:
        size = frame.image.shape[1::-1]
        if self._now and self._stands(size, now_s):
            return self._now
        if (refinement := self._refinement) and (
            not refinement.evidence.best.lens.camera.fits(*size)
            or (not refinement.has_picture and not is_blank(frame.thumbnail))
        ):
            self._start_again()
        elif refinement:
            self._take(refinement.collect(now_s))
        refinement = self._refinement = self._with_lens_checked(frame)
        if self._is_new(self.sources.up) and self.sources.up.value is not None:
            refinement.recheck()
        if any(self._is_new(claim) and claim.is_live for claim in self.sources.claims("height")[:1]):
            refinement.forget_height()  # The camera may be on a lift.
        refinement.advance(frame, now_s, self.sources)
        target, elapsed_s, self._now_s = self._target(refinement, *size), now_s - self._now_s, now_s
        self._now = eased(self._now, target, elapsed_s, self.sources) if self._now else target
        self._notices.say(self.sources, target.lens_sigma_deg * refinement.has_picture)
        self._made_from = self.sources, size
        return self._now

    def learn(self, seen: Observations, ids: Array) -> None:
        refinement, sources = self._refinement, self.sources
        if refinement is None or self._now is None:
            return
        if seen and (refinement.floor is None or self._now_s >= self._learned_s + _LEARN_EVERY_S):
            self._learned_s, clear = self._now_s, seen.pose2d.score >= CLEAR_PEOPLE.min_score
            refinement.offer(seen[clear], ids[clear], self._now)
        # Feet are measured along up, so a height is not replaced while that may yet be.
        claims = [
            claim for claim in sources.claims("height") if claim.rank == "given" or not refinement.is_busy
        ]
        self._take(judge_height(refinement.floor, claim, sources) for claim in claims)

    def conclude(self) -> None:
        """Use everything seen so far, at once."""
        if self._refinement and self._now:
            self._take(self._refinement.collect())
            self._refinement.conclude(self.sources)
            self._now = self._target(self._refinement, self._now.camera.width, self._now.camera.height)

    @property
    def status(self) -> CalibrationStatus:
        sources, refinement = self.sources, self._refinement
        if refinement is None:
            return CalibrationStatus(_origin(sources.lens, 0) if sources.lens.is_live else Origin())
        evidence = refinement.evidence
        surveyed = self.surveyed
        lens = _origin(sources.lens, surveyed.lens_sigma_deg or evidence.best.lens.sigma_deg)
        return CalibrationStatus(
            lens,
            _origin(sources.up, surveyed.up_sigma_deg or evidence.best.up_sigma_deg),
            _origin(sources.height, surveyed.height_sigma_share or _learned_height(refinement)[1])
            if self.height_m
            else Origin(),
            evidence.people_seen or _learned_height(refinement)[0] is not None,
            warnings(sources, lens.sigma * refinement.has_picture),
        )

    def snapshot(self) -> SavedCalibration:
        """What to save. An up that nobody has confirmed is left out."""
        if (now := self._now) is None or self._refinement is None or not self._refinement.has_picture:
            raise InputError("there is no calibration to save yet: no picture has been seen")
        status = self.status
        up = now.up if status.confirmed or status.up.source != "learned" else None
        return SavedCalibration(
            now.camera, status.lens.sigma, up, status.up.sigma, self.height_m, status.height.sigma
        )

    def _stands(self, size: tuple[int, ...], now_s: float) -> bool:
        """Whether the last calibration serves as it is, as on most frames of a fast camera."""
        refinement, (sources, last_size) = self._refinement, self._made_from
        if not refinement or not refinement.has_picture or refinement.jolted or refinement.is_due(now_s):
            return False
        return sources is self.sources and size == last_size

    def _is_new(self, claim: Claim[Any]) -> bool:
        """True once for each claim that is unlike the last for its part."""
        if claim.is_like(self._checked.get(claim.part)):
            return False
        self._checked[claim.part] = claim
        return True

    def _with_lens_checked(self, frame: DeviceFrame) -> Refinement:
        """A new lens is judged before it is used, since through a wrong one nothing else can be."""
        refinement, room = self._refinement, None
        while self._is_new(claim := self.sources.lens) and claim.value:
            room = room or (refinement and refinement.room_in(frame)) or self._room_in(frame)
            self.sources = self.sources.judged([judge_lens(room, claim, at_a_glance=True)])
        if refinement is None or not (self.sources.lens.value or refinement.evidence.pictures):
            room, self._restarts = room or self._room_in(frame), 0
            refinement = Refinement(self._senses, self._pool, room, frame, self.sources)
            self._checked.pop("up", None)
        if room and self.sources.lens.value:
            refinement.recheck()
        return refinement

    def _room_in(self, frame: DeviceFrame) -> Room:
        return Room(self._senses, frame.image.copy(), self.sources.stated_projection)

    def _take(self, verdicts: Iterable[Verdict]) -> None:
        """Act on these, and on whatever else the last job found."""
        refinement, before = self._refinement, self.sources
        assert refinement is not None
        self.sources = before.judged(verdicts)
        if not (self.sources.lens.is_like(before.lens) and self.sources.up.is_like(before.up)):
            refinement.forget_height()
        if refinement.evidence.restarts != self._restarts:
            self._restarts, self.sources = refinement.evidence.restarts, self.sources.without_saved_height()
            _log.warning(
                "the camera was moved, or its first picture was poor; its calibration is learned again"
            )
        self._notices.say(self.sources)

    def _target(self, refinement: Refinement, width: int, height: int) -> Calibration:
        return self._with_surveyed(self._own_target(refinement, width, height))

    def _with_surveyed(self, own: Calibration) -> Calibration:
        surveyed, sources = self.surveyed, self.sources
        if surveyed.camera and sources.lens.value is None:
            lens = surveyed.camera.resized(own.camera.width, own.camera.height)
            own = replace(own, camera=lens, lens_sigma_deg=surveyed.lens_sigma_deg)
        if surveyed.up is not None and not sources.up.is_live:
            own = replace(own, up=surveyed.up, up_sigma_deg=surveyed.up_sigma_deg)
        if surveyed.height_m and not sources.height.is_live:
            own = replace(own, height_m=surveyed.height_m, height_sigma_share=surveyed.height_sigma_share)
        return own

    def _own_target(self, refinement: Refinement, width: int, height: int) -> Calibration:
        best, sources = refinement.evidence.best, self.sources
        lens_sigma_deg = _origin(sources.lens, best.lens.sigma_deg).sigma
        height_m, height_sigma = _learned_height(refinement)
        return Calibration(
            sources.camera_for(width, height) or best.lens.stated_camera.resized(width, height),
            best.up if sources.up.value is None else sources.up.value,
            sources.height.value or height_m,
            lens_sigma_deg,
            _origin(sources.height, height_sigma).sigma,
            _origin(sources.up, best.up_sigma_deg).sigma,
            refinement.evidence.room.scene.features,
        )


def _learned_height(refinement: Refinement) -> tuple[float | None, float]:
    """With its error as a share. Until there is a fit, or if that was to a child, it is the feet's own."""
    best, floor = refinement.evidence.best, refinement.floor
    if floor and not (best.height_m and best.height_m < _OUTGROWN * floor.height_m):
        return floor.height_m, floor.sigma_share
    return best.height_m, best.height_sigma_share


def _origin(claim: Claim[object], learned_sigma: float) -> Origin:
    return Origin(claim.source, learned_sigma if claim.value is None else claim.sigma)
