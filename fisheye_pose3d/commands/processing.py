"""Takes a command's inputs through the estimator."""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from typer import Exit

from fisheye_pose3d.calibration.status import CalibrationStatus
from fisheye_pose3d.commands.inputs import Inputs
from fisheye_pose3d.errors import InputError
from fisheye_pose3d.estimator import PoseEstimator
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.io.frames import SourceFrame
from fisheye_pose3d.io.rig_frames import moments
from fisheye_pose3d.io.steps import FLOOR_FRAME, Floor, Step, View
from fisheye_pose3d.messages.optical import OpticalRig, OpticalStream, Sighting, optical_link
from fisheye_pose3d.viz.progress import progress_bar

_INTERRUPTED = 130
_log = logging.getLogger(__name__)


class OneCamera:
    """Frames with stamps are tracked, and the others are stills."""

    def __init__(self, estimator: PoseEstimator, inputs: Inputs) -> None:
        self._estimator, self._source, self._given = estimator, inputs.fastest, inputs.given["camera"]
        self.engine = estimator.stream_from(self._given)

    def statuses(self) -> dict[str, CalibrationStatus]:
        return {"camera": self.engine.calibration_status}

    def steps(self, floor: Floor, stop: threading.Event) -> Iterator[Step]:
        source, optical = self._source, OpticalStream(self.engine)
        for item in source.read_ahead(stop):
            try:
                if item.stamp_s is None:
                    frame, frame_id = self._estimator.estimate_from(item.image, self._given), item.frame_id
                else:
                    frame, frame_id = optical.step(
                        item.image, item.stamp_s, item.frame_id, item.camera, item.location
                    )
            except InputError as error:
                one_each = len(source.paths) == source.count
                source.note(
                    f"{item.path}: {error}" if one_each else f"{item.path}: frame {item.index}: {error}"
                )
                continue
            yield floor.step(replace(item, frame_id=frame_id), frame, _optical_pose(item, frame_id))


class SeveralCameras:
    """A rig. Its world is the frame that tf places its cameras in, or else the floor under the first."""

    def __init__(self, estimator: PoseEstimator, inputs: Inputs) -> None:
        self._inputs, self._world = inputs, ""
        self._frame_ids: dict[str, str] = {}
        self.engine = estimator.rig_from(inputs.given, distance=inputs.distance)
        if inputs.rig_file:
            self.engine.resume_calibration(inputs.rig_file)

    def statuses(self) -> dict[str, CalibrationStatus]:
        return {name: status.calibration for name, status in self.engine.status.items()}

    def steps(self, floor: Floor, stop: threading.Event) -> Iterator[Step]:
        sources, optical = self._inputs.sources, OpticalRig(self.engine)
        merged = moments(sources, self._inputs.offsets_s, stop)
        for index, items in zip(self._inputs.fastest.wanted, merged, strict=False):
            latest = max(items.values(), key=lambda item: item.stamp_s or 0)
            sightings = {name: self._sighting(item) for name, item in items.items()}
            frame, seen = optical.step(sightings, rig_pose := self._rig_pose(items))
            views = {}
            for name, item in items.items():
                if name in seen:
                    own, self._frame_ids[name] = seen[name]
                    views[name] = View(item.image, own)
                else:
                    sources[name].note(f"{name}: frame {item.index}: {self.engine.status[name].bad_frame}")
            if views:
                whole = replace(latest, path=Path("rig"), index=index, frame_id=self._world or FLOOR_FRAME)
                yield floor.rig_step(whole, frame, views, rig_pose)

    def _sighting(self, item: SourceFrame) -> Sighting:
        """The first floor frame that tf gives for any camera is the world. A pose in another is not used."""
        self._world = self._world or item.mount_frame
        location = item.location if item.mount_frame == self._world else replace(item.location, mount=None)
        return Sighting(item.image, item.stamp_s or 0, item.frame_id, item.camera, location)

    def _rig_pose(self, items: dict[str, SourceFrame]) -> Array | None:
        """From the world to the fixed frame, through the newest picture whose camera is known in both."""
        for name, item in sorted(items.items(), key=lambda pair: -(pair[1].stamp_s or 0)):
            if item.mount_frame == self._world and (by_tf := item.rig_pose) is not None:
                return by_tf
            pose = _optical_pose(item, self._frame_ids.get(name, ""))
            if pose is not None and (mount := self.engine.poses[name]) is not None:
                return np.asarray(pose @ np.linalg.inv(mount))
        return None


def _optical_pose(item: SourceFrame, frame_id: str) -> Array | None:
    """tf's pose, for the frame that the results are in."""
    link = optical_link(frame_id).get(frame_id)
    return item.pose @ link[1] if link and item.pose is not None else item.pose


@contextmanager
def tracking(estimator: PoseEstimator, inputs: Inputs) -> Iterator[OneCamera | SeveralCameras]:
    cameras = SeveralCameras(estimator, inputs) if inputs.is_rig else OneCamera(estimator, inputs)
    with cameras.engine:
        yield cameras


def with_progress(steps: Iterator[Step], count: int | None) -> Iterator[Step]:
    with progress_bar() as bar:
        task = bar.add_task("", total=count)
        for step in steps:
            yield step
            bar.update(
                task, advance=1, description=f"frame {step.source.index + 1}: {len(step.frame.people)} people"
            )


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
