"""Where the detector looks in a stream: in windows where something happens, and seldom in whole sectors."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.calibration import Calibration
from fisheye_pose3d.geometry.regions import Region, overlaps
from fisheye_pose3d.perception.detection import NO_DETECTIONS, WINDOW_PX, Detections, PersonDetector, Sector
from fisheye_pose3d.perception.movement import Movement
from fisheye_pose3d.runtime.frame import DeviceFrame

# What has changed is searched in the first frame this long after the last time. At any frame rate, a
# newcomer then waits under 0.3 s.
TURN_S = 0.23
# A sector costs about as much as six windows, so it is searched whole once this share of it has changed.
_BROAD_SHARE, _MAX_WINDOWS = 0.15, 4
# A sector is also searched for anyone who was passed over: after the first time if nothing stirs in it, and
# sooner by how many people do, whose neighbours' movements they may hide.
_IDLE_S, _STIRRING_PERSON_S = 20.0, 8.0
# A place where something moved and the detector saw nobody goes to the pose network, if it is this large
# in thumbnail pixels.
_BLIND_PIXELS, _SEEN_IOU = 8, 0.1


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
    """What may be someone new: all in a sector, and in a window what prompted it, detected or not."""

    @staticmethod
    def nothing(asked: int) -> "Findings":
        return Findings(NO_DETECTIONS, np.zeros(asked, bool), NO_DETECTIONS)


@dataclass
class _SectorState:
    sector: Sector
    mask: Array
    """The thumbnail's pixels that it covers."""
    searched_s: float
    owed: float = 0.0
    """At 1 it is due for anyone who was passed over."""
    changed: bool = True


class Search:
    """For one calibration. Each frame: `jobs`, then `run` those that there is time for."""

    def __init__(self, detector: PersonDetector, calibration: Calibration, movement: Movement, now_s: float):
        self._detector, self._movement, self._now_s = detector, movement, now_s
        self._sectors = [
            _SectorState(sector, sector.tile.view.shows(movement.rays), now_s - 2 * TURN_S)
            for sector in detector.sectors(calibration.camera, calibration.up)
        ]
        self._masks = np.array([state.mask for state in self._sectors], np.float32).reshape(
            len(self._sectors), -1
        )
        self._turn_s = self._served_s = now_s - 2 * TURN_S

    def jobs(
        self, thumbnail: Array, calibration: Calibration, now_s: float, known: Region, stirring: Array
    ) -> list[Job]:
        """`known` are the regions that are watched anyway, and `stirring` says which of them change."""
        movement, windows = self._movement, []
        elapsed_s, self._now_s = now_s - self._now_s, now_s
        if now_s >= self._turn_s + TURN_S:
            movement.compare(thumbnail, now_s, known)
            self._note_changes(now_s - self._turn_s, known.direction[stirring])
            self._turn_s, windows = now_s, self._windows(calibration)
        urgencies = [
            max(state.owed, (state.changed or movement.camera_moves) * (now_s - state.searched_s) / TURN_S)
            for state in self._sectors
        ]
        # Sectors take turns, so that no frame is much slower than the rest; a sudden change can't wait.
        turns = np.ceil(len(urgencies) * elapsed_s / TURN_S) if movement.camera_moves else 1
        ranked = sorted(zip(urgencies, self._sectors, strict=True), key=lambda pair: -pair[0])
        return windows + [
            Job(urgency, state)
            for rank, (urgency, state) in enumerate(ranked)
            if urgency >= 1 and (rank < turns or state.changed)
        ]

    def run(
        self, jobs: list[Job], frame: DeviceFrame, calibration: Calibration, min_score: float, asked: Region
    ) -> Findings:
        found, news, covered, blind = NO_DETECTIONS, NO_DETECTIONS, np.zeros(len(asked), bool), []
        for _, target, blob in jobs:
            if isinstance(target, Region):
                sector = self._detector.window(calibration.camera, target)
            else:
                sector, target.searched_s, target.owed, target.changed = target.sector, self._now_s, 0, False
                self._movement.searched(target.mask)
            here = self._detector.search(frame, sector, calibration.up, min_score)
            if isinstance(target, Region):
                # A neighbour whom the window cuts through has a wrong box.
                wanted = overlaps(target[None], here.region)[0] > _SEEN_IOU
                news += here[wanted]
                here = here[wanted | sector.holds(here.region)]
                if blob is not None:
                    self._movement.searched(blob)
                    self._movement.rest(blob, self._now_s)
                    self._served_s = self._now_s
                    if not wanted.any() and np.count_nonzero(blob) >= _BLIND_PIXELS:
                        blind.append(target)
            else:
                news += here
            found, covered = found + here, covered | sector.holds(asked)
        moving = Detections(Region.stack(blind), np.full(len(blind), min_score), np.zeros(len(blind), int))
        return Findings(found.distinct(), covered, news.distinct() + moving)

    def _note_changes(self, elapsed_s: float, stirring: Array) -> None:
        shares = self._masks @ self._movement.unexplained.ravel() / np.maximum(self._masks.sum(1), 1)
        for state, share in zip(self._sectors, shares, strict=True):
            people = np.count_nonzero(state.sector.tile.view.shows(stirring)) if len(stirring) else 0
            state.owed += elapsed_s * (1 / _IDLE_S + people / _STIRRING_PERSON_S)
            state.changed |= bool(share > _BROAD_SHARE) and not self._movement.camera_moves

    def _windows(self, calibration: Calibration) -> list[Job]:
        movement, now_s = self._movement, self._now_s
        blobs = [] if movement.camera_moves else movement.blobs(now_s, _MAX_WINDOWS)
        blobs = [blob for blob in blobs if not any(s.changed and s.mask[blob].all() for s in self._sectors)]
        if not blobs:
            self._served_s = now_s
        urgency = 2 * max((now_s - self._served_s) / TURN_S, 1)
        return [Job(urgency, movement.body_round(blob, calibration), blob) for blob in blobs]
