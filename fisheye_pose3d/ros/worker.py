"""The one thread that uses the stream, so that the executor never waits for it."""

import threading
import time
from collections import deque
from collections.abc import Callable

Job = Callable[[], None]


class Worker:
    """Works in order. An exception goes to `on_error`, and the next job is done."""

    def __init__(self, on_error: Callable[[Exception], None], on_idle: Callable[[], object]) -> None:
        self._on_error, self._on_idle, self._changed = on_error, on_idle, threading.Condition()
        self._jobs: deque[Job] = deque()
        self._stopping, self._began_s, self._worked_s = False, 0.0, 0.0
        self.busy = False
        """Whether it has a job, in hand or waiting."""
        self._thread = threading.Thread(target=self._run, name="inference", daemon=True)
        self._thread.start()

    @property
    def busy_s(self) -> float:
        """For how long it has been at the job in hand."""
        return time.monotonic() - began_s if (began_s := self._began_s) else 0.0

    @property
    def worked_s(self) -> float:
        """At all its jobs so far."""
        return self._worked_s + self.busy_s

    def submit(self, job: Job) -> None:
        with self._changed:
            self._jobs.append(job)
            self.busy = True
            self._changed.notify_all()

    def offer(self, job: Job) -> None:
        """Submit `job`, unless it is waiting already."""
        with self._changed:
            if job not in self._jobs:
                self.submit(job)

    def finish(self) -> None:
        """Wait until every job is done."""
        with self._changed:
            self._changed.wait_for(lambda: not self.busy)

    def stop(self) -> None:
        """Finish the job in hand, and drop those waiting."""
        with self._changed:
            self._stopping = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while job := self._next():
            self._began_s = time.monotonic()
            try:
                job()
            except Exception as error:
                self._on_error(error)
            self._worked_s, self._began_s = self.worked_s, 0.0
            with self._changed:
                self.busy = bool(self._jobs)
                self._changed.notify_all()
            if not self.busy:
                self._on_idle()

    def _next(self) -> Job | None:
        with self._changed:
            self._changed.wait_for(lambda: self._jobs or self._stopping)
            return None if self._stopping else self._jobs.popleft()
