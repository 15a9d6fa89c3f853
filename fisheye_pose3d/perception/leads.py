"""The detections that no pose network has looked at yet, and the clutter that one has."""

from dataclasses import dataclass

import numpy as np

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.batch import Batch
from fisheye_pose3d.geometry.regions import Region, overlaps
from fisheye_pose3d.perception.detection import MAX_CANDIDATES, NO_DETECTIONS, Detections

# A detection repeats an earlier one in about the same place, unless it scores clearly more, as a
# newcomer there would.
_REPEAT_IOU, _CLEARLY_MORE = 0.5, 0.1
# How long a detection first stands for its repeats, by its score. Most weak ones are clutter, while a strong
# one that came to nothing was more often someone half hidden. The time doubles with each examination.
_STANDS_S_BY_SCORE, _MAX_DOUBLINGS = ((0.25, 0.5), (6.0, 0.3)), 3


@dataclass(frozen=True)
class _Leads(Batch):
    where: Detections
    found_s: Array
    repeats: Array
    waiting: Array


class Leads:
    def __init__(self) -> None:
        self._leads = _Leads(NO_DETECTIONS, np.zeros(0), np.zeros(0), np.zeros(0, bool))

    def add(self, found: Detections, now_s: float) -> None:
        old = self._leads
        stands_s = np.interp(old.where.score, *_STANDS_S_BY_SCORE) * 2**old.repeats
        age = (now_s - old.found_s) / stands_s
        same = overlaps(found.region, old.where.region) > _REPEAT_IOU
        same &= found.score[:, None] < old.where.score + _CLEARLY_MORE
        due = ~(same & (old.waiting | (age < 1))).any(1)
        repeats = np.minimum((same[due] * (old.repeats + 1)).max(1, initial=0), _MAX_DOUBLINGS)
        new = _Leads(found[due], np.full(len(repeats), now_s), repeats, np.ones(len(repeats), bool))
        self._leads = (new + old[old.waiting | ((age < 4) & ~same[due].any(0))])[:MAX_CANDIDATES]

    def forget(self, people: Region | None = None) -> None:
        """Those that were examined and proved to be these people; with None, all that were examined."""
        leads = self._leads
        clutter = people is not None and overlaps(leads.where.region, people).max(1, initial=0) < _REPEAT_IOU
        self._leads = leads[leads.waiting | clutter]

    def waiting(self, now_s: float) -> tuple[Detections, Array]:
        """With the seconds that each has waited."""
        if not (rows := self._leads.waiting).any():
            return NO_DETECTIONS, np.zeros(0)
        return self._leads.where[rows], now_s - self._leads.found_s[rows]

    def close(self, done: Array) -> None:
        """`done` has a flag for each of `waiting`."""
        self._leads.waiting[self._leads.waiting.copy()] = ~done
