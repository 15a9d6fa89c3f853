"""One time for cameras that are not synchronised, and that may stop, lag or keep another clock."""

import math
from dataclasses import dataclass

MAX_LAG_S = 1.0
"""A frame that is further behind the rig's time shows where people were, and not where they are."""
# A stamp that is further ahead is from another clock, unless every camera leaps with it.
_MAX_LEAD_S = 60.0
# A camera is silent after this long without a frame, and after this many of its own intervals.
_SILENT_S, _SILENT_INTERVALS = 2.0, 3


@dataclass
class Beat:
    """When one camera's frames come."""

    heard_s: float
    """The rig's `now_s` at its last frame."""
    interval_s: float = 0.0
    lag_s: float = 0.0
    """Of its last frame; negative if that was ahead."""
    astray_since_s: float | None = None
    """By its own stamps, since when no camera's frame has been in step."""

    @property
    def in_step(self) -> bool:
        return -_MAX_LEAD_S <= self.lag_s <= MAX_LAG_S


class RigClock:
    def __init__(self) -> None:
        self.now_s = 0.0
        """Only moves forward."""
        self.stamp_s = -math.inf
        """The same moment, as the cameras stamp it."""
        self.beats: dict[str, Beat] = {}

    def is_silent(self, camera: str) -> bool:
        beat = self.beats.get(camera)
        return beat is None or self.now_s - beat.heard_s > max(_SILENT_S, _SILENT_INTERVALS * beat.interval_s)

    def advance(self, stamps_s: dict[str, float]) -> float:
        """Seconds since the last step; infinite at the start, and when the cameras start again."""
        if not stamps_s:
            return 0.0
        before_s = self.stamp_s
        self._measure(stamps_s)
        if self._is_left_behind(stamps_s):
            self.stamp_s = sorted(stamps_s.values())[len(stamps_s) // 2]
            self._measure(stamps_s)
        if in_step := [stamp_s for name, stamp_s in stamps_s.items() if self.beats[name].in_step]:
            self.stamp_s = max(self.stamp_s, *in_step)
            self._measure(stamps_s)
            for beat in self.beats.values():
                beat.astray_since_s = None
        elapsed_s = self.stamp_s - before_s if self.stamp_s >= before_s else math.inf
        self.now_s += elapsed_s if math.isfinite(elapsed_s) else 0
        for name in stamps_s:
            beat = self.beats[name]
            # One long gap is an outage, and says nothing of the camera's rate.
            beat.interval_s = min(self.now_s - beat.heard_s, max(2 * beat.interval_s, _SILENT_S))
            beat.heard_s = self.now_s
        return elapsed_s

    def _measure(self, stamps_s: dict[str, float]) -> None:
        for name, stamp_s in stamps_s.items():
            beat = self.beats.setdefault(name, Beat(self.now_s))
            beat.lag_s = self.stamp_s - stamp_s
            if beat.astray_since_s is None:
                beat.astray_since_s = stamp_s

    def _is_left_behind(self, stamps_s: dict[str, float]) -> bool:
        """Whether no camera keeps the rig's time any more: all have leapt, or the rest have stopped."""
        keepers = [name for name, beat in self.beats.items() if beat.in_step and not self.is_silent(name)]
        if any(self.beats[name].in_step for name in stamps_s):
            return False
        return not keepers or any(
            (since_s := self.beats[name].astray_since_s) is not None and stamp_s - since_s > _SILENT_S
            for name, stamp_s in stamps_s.items()
        )
