"""Turns the stamps that real drivers send into time that only moves forward."""

import math
import time

from fisheye_pose3d.errors import InputError

_RESTART_S = 1.0


class StampClock:
    def __init__(self) -> None:
        self.now_s = 0.0
        self._latest_s: float | None = None
        self._previous_s = math.nan
        self._arrived_s = 0.0

    def advance(self, stamp_s: float) -> float:
        """Seconds since the last frame; infinite at the start, and when a looping bag starts again."""
        stamp_s = float(stamp_s)
        if not math.isfinite(stamp_s):
            raise InputError(f"a stamp must be a finite number of seconds, not {stamp_s}")
        arrived_s = time.monotonic()
        if self._latest_s is None or stamp_s < self._latest_s - _RESTART_S:
            elapsed_s, self._latest_s = math.inf, stamp_s
        elif stamp_s == self._previous_s:
            # A driver that leaves its stamps unset gives no time but that of arrival.
            elapsed_s = arrived_s - self._arrived_s
        else:
            elapsed_s, self._latest_s = max(stamp_s - self._latest_s, 0), max(stamp_s, self._latest_s)
        self._previous_s, self._arrived_s = stamp_s, arrived_s
        self.now_s += elapsed_s if math.isfinite(elapsed_s) else 0
        return elapsed_s
