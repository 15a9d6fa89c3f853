"""Turns the stamps that real drivers send into time that only moves forward."""

import math
import reprlib
import time

from fisheye_pose3d.errors import InputError

# A step back of more than this is a bag that starts again; reordered frames are closer.
_RESTART_S = 1.0
# The year 5138. Today's date in milliseconds, or any finer unit, is larger.
_LATEST_S = 1e11
# Eleven days, or a millisecond in nanoseconds. A clock that is being set leaps so far once, but not twice.
_LEAP_S = 1e6


class StampClock:
    def __init__(self) -> None:
        self.now_s = 0.0
        self.stamp_s = math.nan
        """The same moment, as the camera stamps it, or would if its stamps were not stuck."""
        self._latest_s: float | None = None
        self._previous_s = math.nan
        self._arrived_s = 0.0
        self._offered_s, self._leaps = math.nan, 0

    def advance(self, stamp_s: float) -> float:
        """Seconds since the last frame; infinite at the start, and when a looping bag starts again."""
        stamp_s, arrived_s = self._checked(stamp_s), time.monotonic()
        stuck = stamp_s == self._previous_s
        if self._latest_s is None or stamp_s < self._latest_s - _RESTART_S:
            elapsed_s, self._latest_s = math.inf, stamp_s
        elif stuck:
            # A driver that leaves its stamps unset gives no time but that of arrival.
            elapsed_s = arrived_s - self._arrived_s
        else:
            elapsed_s, self._latest_s = max(stamp_s - self._latest_s, 0), max(stamp_s, self._latest_s)
        self._previous_s, self._arrived_s = stamp_s, arrived_s
        self.now_s += elapsed_s if math.isfinite(elapsed_s) else 0
        self.stamp_s = self.stamp_s + elapsed_s if stuck else self._latest_s
        return elapsed_s

    def _checked(self, stamp: float) -> float:
        stamp_s = checked_stamp(stamp)
        self._leaps = self._leaps + 1 if stamp_s - self._offered_s > _LEAP_S else 0
        self._offered_s = stamp_s
        if abs(stamp_s) > _LATEST_S or self._leaps > 1:
            raise InputError(
                f"a stamp must be in seconds, and {stamp_s:.0f} looks like nanoseconds or milliseconds"
            )
        return stamp_s


def checked_stamp(stamp: float) -> float:
    try:
        stamp_s = float(stamp)
    except (TypeError, ValueError, OverflowError):
        stamp_s = math.nan
    if not math.isfinite(stamp_s):
        raise InputError(f"a stamp must be a finite number of seconds, not {reprlib.repr(stamp)}")
    return stamp_s
