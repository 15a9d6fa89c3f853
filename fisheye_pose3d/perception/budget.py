"""Shares a stream's network time among the jobs that want it."""

import numpy as np

from fisheye_pose3d.geometry.arrays import Array

# One place gets a second look at most this often: sooner ones would only repeat it. A place that has
# never had one counts as having waited the second figure when it first asks.
_REPEAT_S, _FIRST_WAIT_S = 0.6, 3.0
# Second looks a second, for a stream and for each of its people. At eight times a first look's cost, this
# keeps them to about a tenth of a stream's time.
_STREAM_RATE, _PERSON_RATE = 0.3, 0.01
# They can be saved up for this long, for when several people pass one another.
_SAVED_S = 5.0


def affordable(urgency: Array, cost_s: Array, budget_s: float | None) -> Array:
    """Which jobs to do now: of those that are due, at an urgency of 1, the most urgent that fit.

    The first is done whatever it costs, or it would wait for good.
    """
    chosen = urgency >= 1
    if budget_s is not None:
        order = np.argsort(-urgency, kind="stable")
        chosen[order[1:]] &= np.cumsum(cost_s[order])[1:] <= budget_s
    return chosen


class SecondLooks:
    """Rations the larger network's opinion on places that are in doubt."""

    def __init__(self) -> None:
        self._saved, self._now_s, self._most = np.inf, 0.0, np.inf
        self._last_s: dict[int, float] = {}

    def earn(self, now_s: float, keys: Array, people: int, most: float) -> None:
        """`keys` are those that still exist, and `most` is how many second looks fit in this frame."""
        rate = _STREAM_RATE + _PERSON_RATE * people
        self._saved = (
            min(self._saved + rate * (now_s - self._now_s), rate * _SAVED_S) if keys.size else np.inf
        )
        self._now_s, self._most = now_s, most
        self._last_s = {key: self._last_s[key] for key in keys.tolist() if key in self._last_s}

    def grant(self, keys: Array, stakes: Array) -> Array:
        """Which requests get one: those that have waited longest for their stakes, and all infinite ones."""
        never_s = self._now_s - _FIRST_WAIT_S
        self._last_s = dict.fromkeys(keys[keys > 0].tolist(), never_s) | self._last_s
        waited_s = self._now_s - np.array([self._last_s.get(key, never_s) for key in keys.tolist()])
        granted = np.isinf(stakes)
        asking = np.flatnonzero(~granted & (waited_s >= _REPEAT_S))
        count = int(min(self._saved, self._most, len(asking)))
        granted[asking[np.argsort(-(stakes * waited_s)[asking], kind="stable")[:count]]] = True
        self._saved -= count
        self._last_s |= dict.fromkeys(keys[granted & (keys > 0)].tolist(), self._now_s)
        return granted
