"""Takes a source's frames through the estimator, for every command that does."""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from typer import Exit

from fisheye_pose3d.calibration.sources import Sources
from fisheye_pose3d.errors import InputError
from fisheye_pose3d.estimator import PoseEstimator
from fisheye_pose3d.io.frames import Source, SourceFrame
from fisheye_pose3d.messages.locator import Location
from fisheye_pose3d.messages.optical import OpticalStream
from fisheye_pose3d.results import Frame
from fisheye_pose3d.stream import Stream
from fisheye_pose3d.viz.progress import progress_bar

_INTERRUPTED = 130
_log = logging.getLogger(__name__)


def process(
    estimator: PoseEstimator, source: Source, given: Sources, stop: threading.Event
) -> Iterator[tuple[SourceFrame, Frame, Stream]]:
    """Frames with stamps are tracked, and the others are stills."""
    with estimator.stream_from(given) as stream, progress_bar() as bar:
        task, optical = bar.add_task("", total=source.selected_count), OpticalStream(stream)
        for item in source.read_ahead(stop):
            try:
                if item.stamp_s is None:
                    frame = estimator.estimate_from(item.image, given)
                else:
                    location = Location(item.pose, item.up, item.height_m, item.likely_up)
                    frame, frame_id = optical.step(
                        item.image, item.stamp_s, item.frame_id, item.camera, location
                    )
                    item = replace(item, frame_id=frame_id)
            except InputError as error:
                one_each = len(source.paths) == source.count
                source.note(
                    f"{item.path}: {error}" if one_each else f"{item.path}: frame {item.index}: {error}"
                )
                continue
            yield item, frame, stream
            description = f"frame {item.index + 1}: {len(frame.people)} people"
            bar.update(task, advance=1, description=description)


@contextmanager
def between_frames(problems: list[str], *, quiet: bool = False) -> Iterator[threading.Event]:
    """Ctrl-C only sets the event, so that outputs are finished. Afterwards, exit as the run deserves.

    With `quiet`, Ctrl-C is the normal end, as it is for a live camera.
    """
    stop = threading.Event()
    before = {
        number: signal.signal(number, lambda *_: stop.set()) for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if problems:
        raise InputError("\nerror: ".join(problems))
    if stop.is_set() and not quiet:
        _log.warning("interrupted; the output holds the frames that were finished")
        raise Exit(_INTERRUPTED)
