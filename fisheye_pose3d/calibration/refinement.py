"""Decides when a stream's calibration is worked on, and does that beside the frames."""

from collections.abc import Callable
from concurrent.futures import Executor, Future
from dataclasses import replace
from enum import Enum, auto
from functools import partial

import cv2
import numpy as np

from fisheye_pose3d.calibration.adjustment import MIN_KEYFRAMES
from fisheye_pose3d.calibration.evidence import Evidence, first_look, look_again, with_people
from fisheye_pose3d.calibration.floor import Floor, floor_under
from fisheye_pose3d.calibration.keyframes import NO_KEYFRAMES, with_new_places
from fisheye_pose3d.calibration.room import Room, Senses
from fisheye_pose3d.calibration.sources import Sources, Verdict
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.calibration import Calibration
from fisheye_pose3d.geometry.sphere import SPHERICAL
from fisheye_pose3d.perception import change
from fisheye_pose3d.perception.placement import Observations
from fisheye_pose3d.runtime.frame import DeviceFrame

# A result is taken up this long after its job began, however quick that was, so that runs repeat exactly.
_JOB_S = 1.0
# Pictures are compared at most this often, which is just under a frame at 10 Hz. A knock lasts longer.
_ADVANCE_S = 0.095
# A camera has come to rest after this long without a change. A robot that waits at a door is still
# for less than the second figure, so only a camera that was still for longer counts as knocked.
_RESTING_S, _FIXED_S = 0.5, 10.0
# A fit is repeated once this share of its keyframes is new; fewer would hardly move it.
_FRESH_SHARE = 0.25
# A picture is another once this share of it has changed by this many grey levels, as when the light
# changes or a hand is taken away; people change less. A first picture is often torn, and is looked at
# again after the smaller share.
_ANOTHER_SHARE, _FIRST_SHARE, _CHANGED_LEVELS = 0.2, 0.03, 16


class State(Enum):
    BLANK = auto()
    """No picture so far has shown anything, as when a camera starts with black frames."""
    STEADY = auto()
    """The room's edges and its people refine the calibration."""
    MOVING = auto()
    """A camera that was still is moving. At rest it is STEADY again, and its mount is learned anew."""


class _Backoff:
    """Waits that double, since each repeat of a job has less to add."""

    def __init__(self, shortest_s: float, longest_s: float) -> None:
        self._shortest_s, self._longest_s = shortest_s, longest_s
        self.restart()

    def restart(self) -> None:
        self._due_s, self._wait_s = -np.inf, self._shortest_s

    def take(self, now_s: float) -> bool:
        if now_s < self._due_s:
            return False
        self._due_s, self._wait_s = now_s + self._wait_s, min(2 * self._wait_s, self._longest_s)
        return True


class Refinement:
    """Each frame: `collect`, then `advance`."""

    def __init__(
        self, senses: Senses, pool: Executor, room: Room, frame: DeviceFrame, sources: Sources
    ) -> None:
        self._senses, self._pool = senses, pool
        self.evidence = first_look(room, frame, sources.camera_for(*room.size), sources.up.value)
        self.state = State.BLANK if change.is_blank(frame.thumbnail) else State.STEADY
        self.jolted = False
        """Whether a camera that stood still has moved since the last frame."""
        self.floor: Floor | None = None
        """Straight from the keyframes, so it is there from the first feet in view."""
        self._job: tuple[float, Future[Evidence]] | None = None
        self._looked_at = self._room_picture = self._last_picture = frame.thumbnail
        self._room_outlines = self._last_outlines = change.outlines(frame.thumbnail)
        self._changed_s = self._unsteady_s = self._advanced_s = -np.inf
        self._unchecked, self._another_share = False, _FIRST_SHARE
        self._room_backoff, self._picture_backoff = _Backoff(3, 30), _Backoff(2, 6)
        self._up_backoff, self._people_backoff = _Backoff(2, 8), _Backoff(2, 20)
        self._check_backoff = _Backoff(1, 8)
        self._keyframes, self._fitted_to = NO_KEYFRAMES, -1

    @property
    def has_picture(self) -> bool:
        return self.state is not State.BLANK

    @property
    def is_busy(self) -> bool:
        return self._unchecked or self._job is not None

    def is_due(self, now_s: float) -> bool:
        return now_s >= self._advanced_s + _ADVANCE_S

    def room_in(self, frame: DeviceFrame) -> Room | None:
        """The last one that was looked at, if this frame still shows it."""
        same = self._job is None and _changed_share(frame.thumbnail, self._room_picture) < _FIRST_SHARE
        return self.evidence.room if same else None

    def recheck(self) -> None:
        """What is in use has changed, so hold it against the next picture."""
        self._unchecked = True

    def offer(self, seen: Observations, ids: Array, calibration: Calibration) -> None:
        if (keyframes := with_new_places(self._keyframes, seen, ids, calibration)) is not self._keyframes:
            self._keyframes, self.floor = keyframes, floor_under(keyframes.drop_m, keyframes.person_id)

    def forget_people(self) -> None:
        self._keyframes, self._fitted_to = NO_KEYFRAMES, -1
        self._people_backoff.restart()

    def forget_height(self) -> None:
        self.forget_people()
        self.floor, self.evidence = (
            None,
            replace(self.evidence, best=replace(self.evidence.best, height_m=None)),
        )

    def collect(self, now_s: float = np.inf) -> tuple[Verdict, ...]:
        """Take up the result of a job that is due, waiting for it if need be."""
        if self._job is None or now_s < self._job[0]:
            return ()
        future, self._job, before = self._job[1], None, self.evidence
        self.evidence = future.result()
        if self.evidence.restarts != before.restarts:
            self.forget_height()
        return self.evidence.verdicts

    def advance(self, frame: DeviceFrame, now_s: float, sources: Sources) -> None:
        self.jolted = False
        if self.has_picture and not self.is_due(now_s):
            return
        self._advanced_s = now_s
        if change.is_blank(frame.thumbnail) or frame.thumbnail.shape != self._looked_at.shape:
            return
        if _changed_share(frame.thumbnail, self._last_picture) > _ANOTHER_SHARE:
            self._last_picture, self._unsteady_s = frame.thumbnail, now_s
        outlines = change.outlines(frame.thumbnail)
        if change.differs_all_over(outlines, self._last_outlines):
            self.jolted = now_s - self._changed_s > _FIXED_S
            self._last_outlines, self._changed_s = outlines, now_s
            self.state = State.MOVING if self.jolted else self.state
        elif self.state is State.MOVING and now_s - self._changed_s > _RESTING_S:
            self.state = State.STEADY
            self.forget_people()
            self._room_backoff.restart()
        if self._job is None and (job := self._next_job(frame, outlines, now_s, sources)):
            self._job = now_s + _JOB_S, self._pool.submit(job)

    def conclude(self, sources: Sources) -> None:
        """Use all the people seen so far."""
        if len(self._keyframes) >= MIN_KEYFRAMES:
            self.evidence = self._fit(sources)()

    def _next_job(
        self, frame: DeviceFrame, outlines: Array, now_s: float, sources: Sources
    ) -> Callable[[], Evidence] | None:
        evidence, keyframes, picture = self.evidence, self._keyframes, frame.thumbnail
        turned = change.differs_all_over(outlines, self._room_outlines)
        changed_share = _changed_share(picture, self._room_picture)
        # Under a wrong up nobody is detected, so until someone is, whatever moves is looked at every way up.
        unsure = not evidence.people_seen and change.differs(picture, self._looked_at)
        check = self._unchecked and self._check_backoff.take(now_s)
        seek_up = (
            check or (turned and self._room_backoff.take(now_s)) or (unsure and self._up_backoff.take(now_s))
        )
        if seek_up:
            self._looked_at, self._unchecked = picture, False
            new_picture = turned or changed_share > (_FIRST_SHARE if check else self._another_share)
        else:
            steady = now_s - self._unsteady_s > _RESTING_S
            new_picture = steady and changed_share > self._another_share and self._picture_backoff.take(now_s)
        if new_picture:
            self._room_picture, self._room_outlines, self._another_share = picture, outlines, _ANOTHER_SHARE
        if new_picture or seek_up:
            # A 360° camera stays one, although a dark or covered picture doesn't show it.
            kept, known = frame.detached(), evidence.room.projection
            projection = known if known in SPHERICAL else sources.stated_projection
            return lambda: look_again(
                evidence,
                Room(self._senses, kept.image, projection) if new_picture else evidence.room,
                kept,
                sources,
                turned=turned,
                seek_up=seek_up or turned,
            )
        fresh = np.count_nonzero(keyframes.number > self._fitted_to)
        if fresh >= max(MIN_KEYFRAMES, _FRESH_SHARE * len(keyframes)) and self._people_backoff.take(now_s):
            self._fitted_to = keyframes.number[-1]
            return self._fit(sources)
        return None

    def _fit(self, sources: Sources) -> Callable[[], Evidence]:
        camera = sources.camera_for(*self.evidence.room.size)
        return partial(with_people, self.evidence, self._keyframes, camera, sources.up.value)


def _changed_share(first: Array, second: Array) -> float:
    """Of two thumbnails."""
    if first.shape != second.shape:
        return 1.0
    changed = cv2.cvtColor(cv2.absdiff(first, second), cv2.COLOR_BGR2GRAY) > _CHANGED_LEVELS
    return float(np.count_nonzero(changed) / changed.size)
