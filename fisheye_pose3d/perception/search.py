"""Where the detector looks in a stream: in windows where something happens, and seldom in whole sectors."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.calibration import Calibration
from fisheye_pose3d.geometry.regions import Region, overlaps
from fisheye_pose3d.networks.specs import WINDOW_PX
from fisheye_pose3d.perception.detection import NO_DETECTIONS, Detections, PersonDetector, Sector
from fisheye_pose3d.perception.movement import Movement
from fisheye_pose3d.runtime.frame import DeviceFrame

# What has changed is searched in the first frame this long after the last time. At any frame rate, a
# newcomer then waits under 0.3 s.
TURN_S = 0.23
# A sector costs about as much as six windows, so it is searched whole once this share of it has changed.
# Here and below, a pair is for a fixed camera and for a moving one, which brings a strip of new view.
_BROAD_SHARE, _MAX_WINDOWS = (0.15, 0.04), 3
# A sector is also searched this often for anyone who was passed over.
_IDLE_S = 20.0, 1.5
# People who stir may hide their neighbours' movements. So their sector is searched again after the first
# time, and from then on each time after this many times as long.
_FIRST_RECHECK_S, _RECHECK_GROWTH = 1.0, 2.5
# Someone of this extent, about 3 m away, fills a window.
NEAR_RAD = 0.5
# What a sector owes when its view is new: it is due within a second or two.
_SOON = 0.92
# A place where something moved and the detector saw nobody goes to the pose network, if it is this large
# in thumbnail pixels.
_BLIND_PIXELS, _SEEN_IOU = 8, 0.1
# In a busy scene nearly all such places are shadows and doors, so only the largest goes, and only this often.
_BLIND_S = 0.45
# In a window on a change, a weaker detection that did not make the change is clutter.
_BYSTANDER_SCORE = 0.35
# A box that is cut off, and scores this much, earns a window that is wider by this factor.
_CUT_SCORE, _WIDER = 0.3, 1.3


class Job(NamedTuple):
    """A search of a whole sector, or of a window round a region."""

    urgency: float
    target: "_SectorState | Region"
    blob: Array | None = None
    """The thumbnail's pixels whose change prompted it."""

    @property
    def pixels(self) -> int:
        return int(
            np.prod(WINDOW_PX if isinstance(self.target, Region) else self.target.sector.tile.view.size)
        )


class Findings(NamedTuple):
    found: Detections
    covered: Array
    """For each of the regions asked about: whether someone there should have been among `found`."""
    news: Detections
    """What may be someone new: most of `found`, and places where something moved undetected."""

    @staticmethod
    def nothing(asked: int) -> "Findings":
        return Findings(NO_DETECTIONS, np.zeros(asked, bool), NO_DETECTIONS)

    def besides(self, more: Detections) -> "Findings":
        return Findings((self.found + more).distinct(), self.covered, (self.news + more).distinct())


@dataclass
class _SectorState:
    sector: Sector
    mask: Array
    """The thumbnail's pixels that it covers."""
    searched_s: float
    owed: float
    """At 1 it is due for anyone who was passed over."""
    changed: bool
    recheck_s: float = _FIRST_RECHECK_S / _RECHECK_GROWTH
    """How soon it is due again, if someone stirs in it."""


class Search:
    """For one calibration. Each frame: `jobs`, then `run` those that there is time for.

    It goes on from the search `before`, for nearly the same calibration. With None, it searches all at once.
    """

    def __init__(
        self,
        detector: PersonDetector,
        calibration: Calibration,
        movement: Movement,
        now_s: float,
        before: "Search | None",
    ) -> None:
        self._detector, self._movement, self._now_s = detector, movement, now_s
        self._sectors = [
            _SectorState(sector, sector.tile.view.shows(movement.rays), now_s - 2 * TURN_S, _SOON, not before)
            for sector in detector.sectors(calibration.camera, calibration.up)
        ]
        if before and len(before._sectors) == len(self._sectors):
            self._sectors = [
                replace(old, sector=new.sector, mask=new.mask, searched_s=min(old.searched_s, new.searched_s))
                for old, new in zip(before._sectors, self._sectors, strict=True)
            ]
        self._masks = np.array([state.mask for state in self._sectors], np.float32).reshape(
            len(self._sectors), -1
        )
        self._turn_s = self._served_s = now_s - 2 * TURN_S
        self._blind_s = -np.inf

    def expect_company(self, newcomers: Region) -> None:
        """A near person's movement hides a companion's, whom a window that holds both shows too small."""
        if len(near := newcomers.direction[newcomers.extent.max(1) > NEAR_RAD]):
            for state in self._sectors:
                if not state.sector.min_px and state.sector.tile.view.shows(near).any():
                    state.recheck_s = TURN_S

    def jobs(
        self, thumbnail: Array, calibration: Calibration, now_s: float, known: Region, stirring: Array
    ) -> list[Job]:
        """`known` are the regions that are watched anyway, and `stirring` says which of them change."""
        movement, windows = self._movement, []
        elapsed_s, self._now_s = now_s - self._now_s, now_s
        moved, its_turn = movement.camera_moves, now_s >= self._turn_s + TURN_S
        if moved or its_turn:
            movement.compare(thumbnail, now_s, known)
            self._note_changes(elapsed_s if moved else now_s - self._turn_s, known.direction[stirring])
        if its_turn:
            self._turn_s, windows = now_s, self._windows(calibration)
        urgencies = [
            max(state.owed, state.changed * (now_s - state.searched_s) / TURN_S) for state in self._sectors
        ]
        ranked = sorted(zip(urgencies, self._sectors, strict=True), key=lambda pair: -pair[0])
        # Sectors take turns, so that no frame is much slower than the rest. Only a sudden change can't wait.
        turns = np.ceil(elapsed_s / TURN_S * (len(ranked) if moved else 1))
        return windows + [
            Job(urgency, state)
            for rank, (urgency, state) in enumerate(ranked)
            if urgency >= 1 and (rank < turns or (state.changed and not moved))
        ]

    def run(
        self, jobs: list[Job], frame: DeviceFrame, calibration: Calibration, min_score: float, asked: Region
    ) -> Findings:
        found, news, sectors, windows = NO_DETECTIONS, NO_DETECTIONS, list[Sector](), list[Sector]()
        for _, target, blob in jobs:
            here = NO_DETECTIONS
            if not isinstance(target, Region):
                here = self._search_whole(target, frame, calibration, min_score)
                sectors.append(target.sector)
            # To frame someone takes a window that shows all of them. For a change, any search there will do.
            elif not any(
                one.holds(target[None], whole=blob is None)[0]
                for one in (windows if blob is None else sectors)
            ):
                window, here = self._search_round(target, frame, calibration, min_score)
                sectors.append(window)
                windows.append(window)
            found += here
            if isinstance(target, Region) and blob is not None:
                here = here[here.score > _BYSTANDER_SCORE] + self._explain(blob, target, found, min_score)
            news += here
        covered = np.reshape([sector.holds(asked) for sector in sectors], (len(sectors), len(asked))).any(0)
        return Findings(found.distinct(), np.asarray(covered), news.distinct())

    def _search_whole(
        self, state: _SectorState, frame: DeviceFrame, calibration: Calibration, min_score: float
    ) -> Detections:
        state.searched_s, state.owed, state.changed = self._now_s, 0, False
        state.recheck_s *= _RECHECK_GROWTH
        self._movement.searched(state.mask)
        return self._detector.search(frame, state.sector, calibration.up, min_score)

    def _explain(self, blob: Array, place: Region, found: Detections, min_score: float) -> Detections:
        """Those of `found` who may have changed these pixels; or else the place itself, as a weak one."""
        movement, self._served_s = self._movement, self._now_s
        movement.searched(blob)
        movement.rest(blob, self._now_s)
        there = found[overlaps(place[None], found.region)[0] > _SEEN_IOU]
        if there or movement.camera_moves or np.count_nonzero(blob) < _BLIND_PIXELS:
            return there
        if self._now_s < self._blind_s + _BLIND_S:
            return there
        self._blind_s = self._now_s
        return Detections(place[None], np.full(1, min_score), np.zeros(1, int))

    def _search_round(
        self, target: Region, frame: DeviceFrame, calibration: Calibration, min_score: float
    ) -> tuple[Sector, Detections]:
        """Whoever a window cuts through has a wrong box. If that is who was sought, a wider one is tried."""
        found = NO_DETECTIONS
        for _ in range(2):
            window = self._detector.window(calibration.camera, target)
            here = self._detector.search(frame, window, calibration.up, min_score)
            whole = window.holds(here.region, whole=True)
            cut = here[
                ~whole & (here.score > _CUT_SCORE) & (overlaps(target[None], here.region)[0] > _SEEN_IOU)
            ]
            found += here[whole]
            if not cut:
                break
            target = Region(cut.region.rotation[0], np.maximum(cut.region.extent[0], target.extent) * _WIDER)
        return window, found

    def _note_changes(self, elapsed_s: float, stirring: Array) -> None:
        shares = self._masks @ self._movement.unexplained.ravel() / np.maximum(self._masks.sum(1), 1)
        moves = self._movement.camera_moves
        for state, share in zip(self._sectors, shares, strict=True):
            state.owed += elapsed_s / _IDLE_S[moves]
            due = self._now_s >= state.searched_s + state.recheck_s
            if due and state.sector.tile.view.shows(stirring).any():
                expects_company = state.recheck_s <= TURN_S
                state.owed = max(state.owed, 1 + expects_company)
            state.changed |= bool(share > _BROAD_SHARE[moves])

    def _windows(self, calibration: Calibration) -> list[Job]:
        movement, now_s = self._movement, self._now_s
        blobs = movement.blobs(now_s, _MAX_WINDOWS)
        blobs = [blob for blob in blobs if not any(s.changed and s.mask[blob].all() for s in self._sectors)]
        if not blobs:
            self._served_s = now_s
        urgency = 2 * max((now_s - self._served_s) / TURN_S, 1)
        return [Job(urgency, movement.body_round(blob, calibration), blob) for blob in blobs]
