"""How long the networks may take in a step, so that the node keeps up with its cameras."""

import statistics
from collections import deque

# A step's stages that take their time whatever the budget is.
_FIXED_STAGES = "calibrate", "track"
# Of the time between two frames. The rest is for receiving the next one.
_KEEPING_UP_SHARE = 0.85
# Of the longest time allowed. The last job that is begun runs past the budget, and a busy machine stalls.
_LIMIT_SHARE = 0.7
# About one look at one person on a CPU. With less, nobody would ever be looked at.
_MIN_S = 0.01
# The median of this many steps ignores the first, which learns the lens, and follows a change of load.
_STEPS = 9


class Budget:
    def __init__(self) -> None:
        self._overheads_s: deque[float] = deque([0.0] * (_STEPS // 2), maxlen=_STEPS)

    def learn(self, took_s: float, stages_s: dict[str, float]) -> None:
        """From the time of a whole frame, with decoding and publishing, and that of its step's stages."""
        networks_s = sum(time_s for stage, time_s in stages_s.items() if stage not in _FIXED_STAGES)
        self._overheads_s.append(max(took_s - networks_s, 0))

    def for_step(self, interval_s: float | None, limit_s: float) -> float | None:
        """`interval_s` is the time between steps, once that is known. A `limit_s` of 0 means no budget."""
        if not (limit_s and interval_s):
            return None
        overhead_s = statistics.median(self._overheads_s)
        # Where the overhead alone would fill the interval, frames are dropped rather than people missed.
        wanted_s = max(_KEEPING_UP_SHARE * interval_s - overhead_s, overhead_s)
        # Hurrying gets no more results from a camera that is slower than the limit.
        allowed_s = _LIMIT_SHARE * max(limit_s, interval_s) - overhead_s
        # On a machine too slow even for the limit, starving the networks would gain little and lose everyone.
        return max(min(wanted_s, allowed_s), overhead_s / 2, _MIN_S)
