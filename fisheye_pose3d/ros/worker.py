"""A thread that always works on the newest thing it was given."""

import threading
from collections.abc import Callable

Job = Callable[[], None]


class NewestWorker:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._waiting: Job | None = None
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name="inference", daemon=True)
        self._thread.start()

    def offer(self, job: Job) -> Job | None:
        """Queue `job`, and return the one that it displaces, if any."""
        with self._changed:
            displaced, self._waiting = self._waiting, job
            self._changed.notify()
        return displaced

    def stop(self) -> None:
        """Finish the job in hand, and drop the one waiting."""
        with self._changed:
            self._stopping = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while job := self._next():
            job()
            del job

    def _next(self) -> Job | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._stopping)
            job, self._waiting = self._waiting, None
            return None if self._stopping else job
