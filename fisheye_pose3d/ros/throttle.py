"""Limits log messages by cause. rclpy limits them by line of code, so one cause would hide another."""

import re
import threading
import time

_PERIOD_S = 5.0
_MAX_CAUSES = 20


class Throttle:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._said_s: dict[str, float] = {}

    def allows(self, text: str) -> bool:
        """Whether to say `text` now. Messages that differ only in their numbers share a cause."""
        now_s, cause = time.monotonic(), re.sub(r"\d+", "", text)
        with self._lock:
            self._said_s = {old: said_s for old, said_s in self._said_s.items() if now_s - said_s < _PERIOD_S}
            if cause in self._said_s or len(self._said_s) >= _MAX_CAUSES:
                return False
            self._said_s[cause] = now_s
            return True
