"""Gives observations lasting ids, velocities and steady joints."""

from dataclasses import replace
from itertools import count

import numpy as np
from numpy.typing import ArrayLike

from fisheye_pose3d.geometry.arrays import Array, among
from fisheye_pose3d.perception.placement import NOBODY
from fisheye_pose3d.perception.settings import MAX_PEOPLE, UNSEEN_S
from fisheye_pose3d.tracking.appearance import Appearance
from fisheye_pose3d.tracking.association import associate
from fisheye_pose3d.tracking.observations import WorldObservations
from fisheye_pose3d.tracking.occlusion import behind, crowded
from fisheye_pose3d.tracking.reidentification import SEAT_KEPT_S, is_remembered, may_have_returned, returned
from fisheye_pose3d.tracking.tracks import Tracks
from fisheye_pose3d.tracking.viewpoint import Viewpoint

# Someone who is back within this may keep their id. Later they could be anywhere in a room.
_REMEMBER_S = 5.0
# Someone who had settled and is not found within this has not walked off, so their id waits at their spot.
_PINNED_AFTER_S = 1.2
# Someone who was seen for this long can be recognised by their looks after their track ends.
_KNOWN_S = 0.5
# Whoever is missed after showing less of their body than this was passing out of view, and doesn't coast.
_WHOLE_CONFIDENCE = 0.6
# Only someone who usually scores this much is believed to be there while they are hidden.
_CLEAR_SCORE = 0.6
# People, lost ids and watched clutter together.
_MAX_TRACKS = 3 * MAX_PEOPLE


class Numbering:
    """Hands out keys and ids. Trackers that share one never use one another's."""

    def __init__(self) -> None:
        self._keys, self._ids = count(1), count(1)

    def keys(self, wanted: int) -> Array:
        return np.fromiter(self._keys, int, wanted)

    def ids(self, wanted: int) -> Array:
        return np.fromiter(self._ids, int, wanted)


class Tracker:
    """For each moment at which any camera took a frame: `predict` to its stamp, then `update`."""

    def __init__(self, numbering: Numbering | None = None, *, several_cameras: bool = False) -> None:
        self._several_cameras = several_cameras
        self.tracks = self._gone = Tracks.start(
            Viewpoint().to_world(NOBODY, np.ones(3), None), np.zeros(0, int), 1
        )
        self._stamp_s = -np.inf
        self._numbering = numbering or Numbering()

    @property
    def visible(self) -> Tracks:
        """The people who were seen just now or a moment ago, or are hidden behind one who was."""
        tracks = self.tracks
        coasts = (tracks.absent_s <= UNSEEN_S) & (
            tracks.settled | (tracks.hidden_s > 0) | (tracks.last.confidence.mean(1) > _WHOLE_CONFIDENCE)
        )
        shown = tracks.existence.confirmed & ~tracks.vacated & (coasts | ~tracks.missed)
        return tracks if shown.all() else tracks[shown]

    def forget(self) -> None:
        """Everyone so far. Their ids are not used again."""
        self.tracks = self._gone = self.tracks[:0]

    def predict(self, stamp_s: float, drift_m2: Array | float = 0.0) -> None:
        """`drift_m2` is the variance, for each of `tracks`, of apparent movement that is not their own."""
        elapsed_s, self._stamp_s = max(stamp_s - self._stamp_s, 0), max(stamp_s, self._stamp_s)
        if self._gone:
            self._gone = replace(self._gone, unseen_s=self._gone.unseen_s + elapsed_s)
            if not (recent := is_remembered(self._gone)).all():
                self._gone = self._gone[recent]
        if not (tracks := self.tracks):
            return
        motion = tracks.motion.predicted(min(elapsed_s, _REMEMBER_S), np.broadcast_to(drift_m2, len(tracks)))
        tracks = replace(tracks, unseen_s=tracks.unseen_s + elapsed_s, motion=motion)
        waiting = tracks.settled & (tracks.id > 0) & (tracks.unseen_s > _PINNED_AFTER_S)
        waiting = tracks.vacated | (waiting & (tracks.missed | (elapsed_s > _REMEMBER_S)))
        kept = tracks.unseen_s <= np.where(waiting & ~tracks.vacated, SEAT_KEPT_S, _REMEMBER_S)
        kept &= ~tracks.existence.disproved & (np.arange(len(tracks)) < _MAX_TRACKS)
        if not kept.all():
            self._gone = (tracks[~kept & _known(tracks)] + self._gone)[:MAX_PEOPLE]
        if waiting.any() or not kept.all():
            tracks = tracks[kept & ~waiting] + tracks[kept & waiting].pinned()
        self.tracks = tracks

    def update(
        self,
        seen: WorldObservations,
        min_score: float,
        *,
        camera_moves: bool = False,
        elsewhere: ArrayLike = (),
    ) -> Array:
        """Continue the tracks that are `seen`, and start others. Gives each observation's key, or 0.

        The keys in `elsewhere` are of people whom another camera has in view, so they are not missed.
        """
        tracks, keys, min_score = self.tracks, np.zeros(len(seen), int), max(min_score, 1e-6)
        if not (tracks or seen):
            return keys
        old, new = associate(tracks, seen, seen.fresh & (seen.score >= min_score))
        # Faint observations are watched only where the picture keeps still round them.
        newcomers = (seen.fresh) & (seen.score >= min_score * camera_moves)
        missed = np.ones(len(tracks), bool)
        keys[new], newcomers[new], missed[old] = tracks.key[old], False, False
        self.tracks = tracks[old]
        if len(old):
            self.tracks = self.tracks.corrected(seen[new], min_score, crowded(seen, tracks)[new])
        if newcomers.any():
            started = Tracks.start(seen[newcomers], self._numbering.keys(int(newcomers.sum())), min_score)
            keys[newcomers] = started.key
            self.tracks += started
        if missed.any():
            lost = tracks[missed]
            self.tracks += self._missing(lost, lost.missed | ~among(lost.key, elsewhere))
        self._hold_vacated(tracks[old])
        self._part_from_strangers()
        unnamed = self.tracks.existence.confirmed & (self.tracks.id == 0)
        self.tracks.id[unnamed] = self._numbering.ids(unnamed.sum())
        self._recognise()
        return keys

    def merge(self, key: int, other_key: int) -> None:
        """Two tracks are of one person. The first goes on, under the id that has been known longer."""
        tracks = self.tracks
        both = np.flatnonzero(among(tracks.key, [key, other_key]))
        senior = both[(tracks.age_s[both] + (tracks.id[both] > 0) * 1e6).argmax()]
        ids, age_s = (
            np.where(tracks.key == key, column[senior], column) for column in (tracks.id, tracks.age_s)
        )
        self.tracks = replace(tracks, id=ids, age_s=age_s)[tracks.key != other_key]

    def _missing(self, lost: Tracks, missed: Array) -> Tracks:
        """Nobody vanishes in the middle of a room: whoever went behind someone who is seen is still there."""
        hidden = missed & (~lost.missed | lost.hidden | (lost.absent_s <= UNSEEN_S)) & (lost.id > 0)
        hidden &= (lost.unseen_s < _REMEMBER_S) & (lost.mean_score > _CLEAR_SCORE)
        if hidden.any():
            hidden[hidden] = behind(lost[hidden], self.tracks[self.tracks.id > 0])
        return replace(
            lost, missed=missed, hidden=hidden, hidden_s=np.where(hidden, lost.unseen_s, lost.hidden_s)
        )

    def _hold_vacated(self, before: Tracks) -> None:
        """A passer-by can drag a seated person's track away. So a spot that was left is watched for a
        while, and if the same person turns out to be there still, the id is theirs again.

        `before` are the first of `tracks`, as they were.
        """
        for row in np.flatnonzero(before.vacated):
            self.tracks.id[(self.tracks.id == before.id[row]) & (self.tracks.key != before.key[row])] = 0
        if (left := before.settled & (before.id > 0) & (self.tracks.stayed_s[: len(before)] == 0)).any():
            self.tracks += replace(self._lost_copy(before[left]), vacated=left[left]).pinned()

    def _part_from_strangers(self) -> None:
        """A track that has slid onto somebody else starts afresh, and whom it was following is lost."""
        tracks = self.tracks
        if not (slid := tracks.appearance.changed).any():
            return
        was = tracks[slid & _known(tracks) & ~among(tracks.id, tracks.id[tracks.vacated])]
        cleared = replace(was.appearance, suspicion=np.zeros(len(was)))
        was = replace(self._lost_copy(was), unseen_s=cleared.suspected_s, appearance=cleared)
        self._gone = was[~was.settled] + self._gone
        new = tracks[slid]
        appearance = Appearance.start(replace(new.last, signature=new.appearance.recent))
        zeros = np.zeros(len(new))
        new = replace(new, id=0 * new.id, age_s=zeros, stayed_s=zeros, appearance=appearance)
        self.tracks = tracks[~slid] + new + was[was.settled].pinned()

    def _lost_copy(self, tracks: Tracks) -> Tracks:
        return replace(tracks, key=self._numbering.keys(len(tracks)), missed=np.ones(len(tracks), bool))

    def _recognise(self) -> None:
        tracks = self.tracks
        if not may_have_returned(tracks).any():
            return
        lost = tracks[tracks.missed & _known(tracks)]
        gone = lost + self._gone[~among(self._gone.id, tracks.id)]
        rows, before = returned(tracks, gone, several_cameras=self._several_cameras)
        if len(rows):
            tracks.id[rows], tracks.age_s[rows] = gone.id[before], np.inf
            self.tracks, self._gone = (
                some[~np.isin(some.key, gone.key[before])] for some in (tracks, self._gone)
            )


def _known(tracks: Tracks) -> Array:
    return np.asarray(tracks.existence.confirmed & (tracks.age_s >= _KNOWN_S) & ~tracks.vacated)
