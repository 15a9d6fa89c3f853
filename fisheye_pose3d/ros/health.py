"""Counts what happens to frames, and judges it once a second for /diagnostics."""

import threading
import time
from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

OK, WARN, ERROR = 0, 1, 2
# Each frame that is received ends as one of the next four. The missed are dropped before the node saw them.
_EVENTS = ("received", "processed", "dropped", "rejected", "failed", "missed")
# A problem stays in the diagnostics this long, so that one at a slow camera's pace doesn't blink.
_HOLD_S = 2.5
# Dropping frames is by design. But results this late, for this many frames, are of no use to a robot.
_LATE_S, _LATE_FRAMES = 2.0, 5
# Frames that are missed while the worker is mostly idle were lost on the way. It must show in two spans of
# this length in a row, so that one burst or one stall doesn't count.
_LOSS_SPAN_S, _LOST_SHARE, _IDLE_SHARE = 3.0, 0.3, 0.5


@dataclass(frozen=True)
class Report:
    level: int
    message: str
    values: dict[str, str]


class Health:
    """Written from the executor's thread and the worker's. What it counts, the `whole` counts too."""

    def __init__(self, whole: "Health | None" = None) -> None:
        self._lock, self._whole = threading.Lock(), whole
        self._totals: Counter[str] = Counter()
        self._reported: Counter[str] = Counter()
        self._problems: dict[str, tuple[int, str, float]] = {}
        self._latencies_s: deque[float] = deque(maxlen=100)
        self._reported_s = time.monotonic()

    @property
    def totals(self) -> Counter[str]:
        with self._lock:
            return self._totals.copy()

    def count(self, event: str, frames: int = 1, latencies_s: Iterable[float] = ()) -> None:
        with self._lock:
            self._totals[event] += frames
            self._latencies_s.extend(latencies_s)
        if self._whole:
            self._whole.count(event, frames, latencies_s)

    def processed(self, latency_s: float) -> None:
        self.count("processed", latencies_s=[latency_s])
        with self._lock:
            recent_s = list(self._latencies_s)[-_LATE_FRAMES:]
        if len(recent_s) == _LATE_FRAMES and min(recent_s) > _LATE_S:
            advice = "try preset:=fast, a GPU or a less busy machine"
            self.problem("slow", WARN, f"results are {latency_s:.0f} s late; {advice}", hold_s=2 * latency_s)

    def problem(self, kind: str, level: int, text: str, hold_s: float = _HOLD_S) -> None:
        with self._lock:
            self._problems[kind] = level, text, time.monotonic() + hold_s

    def solved(self, kind: str) -> None:
        with self._lock:
            self._problems.pop(kind, None)

    def report(self, warnings: Iterable[str] = ()) -> Report:
        """`warnings` are problems that hold just now."""
        with self._lock:
            now_s = time.monotonic()
            recent, span_s = self._totals - self._reported, max(now_s - self._reported_s, 1e-3)
            self._reported, self._reported_s = self._totals.copy(), now_s
            self._problems = {kind: one for kind, one in self._problems.items() if now_s < one[2]}
            problems = sorted(
                [*self._problems.values(), *((WARN, text, 0.0) for text in warnings)], reverse=True
            )
            latencies_ms = 1000 * np.array(self._latencies_s or [0])
            totals = {f"frames {event}": str(self._totals[event]) for event in _EVENTS}
        values = {
            "input rate (Hz)": f"{recent['received'] / span_s:.1f}",
            "output rate (Hz)": f"{recent['processed'] / span_s:.1f}",
            "median latency (ms)": f"{np.median(latencies_ms):.0f}",
            "max latency (ms)": f"{latencies_ms.max():.0f}",
        }
        return Report(
            problems[0][0] if problems else OK, "; ".join(problem[1] for problem in problems), values | totals
        )


class Losses:
    """Tells frames that the transport loses from those that the node has no time for."""

    def __init__(self) -> None:
        self._start: tuple[float, Counter[str], float] | None = None
        self._shares = deque([0.0, 0.0], maxlen=2)

    def share(self, now_s: float, totals: Counter[str], worked_s: float) -> float:
        """Of the recent frames, if it is worth a warning, or else 0. `worked_s` is the worker's total."""
        start_s, start_totals, start_worked_s = self._start = self._start or (now_s, totals, worked_s)
        if now_s - start_s >= _LOSS_SPAN_S:
            recent, self._start = totals - start_totals, (now_s, totals, worked_s)
            idle = worked_s - start_worked_s < (1 - _IDLE_SHARE) * (now_s - start_s)
            self._shares.append(idle * recent["missed"] / max(recent["received"], 1))
        return self._shares[-1] if min(self._shares) > _LOST_SHARE else 0.0
