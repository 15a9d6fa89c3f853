"""Several cameras' frames, merged by time."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import islice

from fisheye_pose3d.io.frames import POLL_S, Source, SourceFrame

# Frames within this share of the fastest camera's period go into one step, so that their crops are batched.
_TOGETHER = 0.9
_Take = Callable[[str], SourceFrame | None]


def moments(
    sources: Mapping[str, Source], offsets_s: Mapping[str, float], stop: threading.Event
) -> Iterator[dict[str, SourceFrame]]:
    """At most one frame of each camera at a time. The others go on when one ends, or is lost."""
    first = next(iter(sources.values()))

    def shifted(name: str, frame: SourceFrame | None) -> SourceFrame | None:
        return frame and _later(frame, offsets_s[name])

    if first.live:
        return islice(
            _live(list(sources), lambda name: shifted(name, sources[name].newest()), stop), first.max_frames
        )
    readers = {name: source.read_ahead() for name, source in sources.items()}
    span_s = _TOGETHER / max(source.selected_fps or 1 for source in sources.values())
    return _recorded(list(sources), lambda name: shifted(name, next(readers[name], None)), span_s, stop)


def problems_of(sources: Mapping[str, Source]) -> list[str]:
    """Each once, although a bag's are found through every topic."""
    return list(dict.fromkeys(line for source in sources.values() for line in source.problems))


def _live(names: list[str], take: _Take, stop: threading.Event) -> Iterator[dict[str, SourceFrame]]:
    while not stop.is_set():
        if frames := {name: frame for name in names if (frame := take(name))}:
            yield frames
        else:
            time.sleep(POLL_S)


def _recorded(
    names: list[str], take: _Take, span_s: float, stop: threading.Event
) -> Iterator[dict[str, SourceFrame]]:
    heads = {name: take(name) for name in names}
    # A bag can't hold a time before 0, which a negative offset gives to a video's first frames.
    early_s = -min([0, *(frame.stamp_s or 0 for frame in heads.values() if frame)])
    while not stop.is_set() and (waiting := {name: frame for name, frame in heads.items() if frame}):
        until_s = min(frame.stamp_s or 0 for frame in waiting.values()) + span_s
        frames = {name: frame for name, frame in waiting.items() if (frame.stamp_s or 0) <= until_s}
        yield {name: _later(frame, early_s) for name, frame in frames.items()}
        heads |= {name: take(name) for name in frames}


def _later(frame: SourceFrame, by_s: float) -> SourceFrame:
    """The stamp of its message is dropped, since the results' messages would carry it as it was."""
    return replace(frame, stamp_s=(frame.stamp_s or 0) + by_s, header_ns=None) if by_s else frame
