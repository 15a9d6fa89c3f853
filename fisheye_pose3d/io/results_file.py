"""Writes a run's results: a JSON line for each frame, and any other formats that are asked for."""

import json
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

from fisheye_pose3d.errors import InputError
from fisheye_pose3d.io.earlier_run import earlier_files
from fisheye_pose3d.io.floor_plan_file import FloorPlanFile
from fisheye_pose3d.io.frames import Source
from fisheye_pose3d.io.outputs import GrowingFile, check_replaceable
from fisheye_pose3d.io.overlays import Artist, OverlayPictures, OverlayVideo
from fisheye_pose3d.io.records import camera_record, rounded
from fisheye_pose3d.io.sources import ImageFiles
from fisheye_pose3d.io.steps import FLOOR_FIELDS, Step, View
from fisheye_pose3d.io.tables import Counts, CsvResults, TrcResults
from fisheye_pose3d.results import Frame, Person
from fisheye_pose3d.rig import RigFrame

FORMAT_VERSION = 1
_ARRAYS = {
    "box": 2,
    "root": 4,
    "root_covariance": 6,
    "velocity": 4,
    "joints": 4,
    "pixels": 2,
    "confidence": 3,
}


def frame_record(frame: Frame) -> dict[str, Any]:
    return _calibration_record(frame) | {"people": list(map(_person_record, frame.people))}


def _rig_record(frame: RigFrame, views: dict[str, View]) -> dict[str, Any]:
    cameras = {
        name: _calibration_record(view.frame) | {"pose": rounded(frame.poses[name], 5)}
        for name, view in views.items()
    }
    people = [_person_record(one) | {"seen_by": frame.seen_by[one.id]} for one in frame.people]
    return {"cameras": cameras, "people": people}


def _calibration_record(frame: Frame) -> dict[str, Any]:
    camera = camera_record(frame.camera) | {"width": frame.camera.width, "height": frame.camera.height}
    return {"camera": camera, "up": rounded(frame.up, 5), "height": frame.height}


def _person_record(person: Person) -> dict[str, Any]:
    arrays = {name: rounded(getattr(person, name), decimals) for name, decimals in _ARRAYS.items()}
    return {"id": person.id, "score": round(person.score, 3), "posture": person.posture} | arrays


class Sink(Protocol):
    paths: list[Path]
    """The files that it would write over."""

    def write(self, step: Step) -> None: ...

    def close(self) -> None: ...


class ResultsWriter:
    """`results.jsonl`, the counts, the floor plan and each of `formats`. All are valid after every frame.

    Nothing is touched before the first frame, which removes an earlier run's files.
    A frame is written while the next is worked on.
    """

    def __init__(
        self,
        folder: Path,
        source: Source,
        other_inputs: list[Path],
        formats: Collection[str],
        *,
        rig: Sequence[str] = (),
        pictures: bool = True,
        on_plan: bool = False,
    ) -> None:
        """For a rig, `source` is its fastest, and `rig` names its cameras."""
        artist = Artist(rig, pictures=pictures)
        sinks: dict[str, Sink] = {
            "results.jsonl": _JsonLines(folder / "results.jsonl"),
            "counts.csv": Counts(folder / "counts.csv"),
            "floorplan.png": FloorPlanFile(
                folder / "floorplan.png", source.selected_fps, x_is_up=not on_plan
            ),
        }
        if "overlay" in formats and isinstance(source, ImageFiles) and not rig:
            sinks["overlays"] = OverlayPictures(folder / "overlays", source, artist)
        elif "overlay" in formats:
            sinks["overlay.mp4"] = OverlayVideo(folder / "overlay.mp4", source, artist)
        if "csv" in formats:
            sinks["results.csv"] = CsvResults(folder / "results.csv")
        if "trc" in formats:
            if source.fps is None:
                raise InputError("TRC needs a sequence: give a video, a bag, or --fps")
            sinks["trc"] = TrcResults(folder / "trc", source.fps, source.wanted.step)
        if "mcap" in formats:
            from fisheye_pose3d.io.bags.writer import ResultsBag

            sinks["bag"] = ResultsBag(folder / "bag")
        self._names, self._sinks = list(sinks), list(sinks.values())
        self._folder, self._earlier = folder, earlier_files(folder)
        outputs = [path for sink in self._sinks for path in sink.paths]
        check_replaceable(outputs, self._earlier, source.paths + other_inputs)
        self._pool = ThreadPoolExecutor(1, "writing")
        self._writing = self._pool.submit(lambda: None)

    def write(self, step: Step) -> None:
        self.wait()
        self._writing = self._pool.submit(self._write, step)

    def wait(self) -> None:
        """Returns once the last frame is written, or raises what kept it from that."""
        self._writing.result()

    def _write(self, step: Step) -> None:
        while self._earlier:
            (path := self._earlier.pop(0)).unlink(missing_ok=True)
            if path.parent != self._folder:
                with suppress(OSError):  # It holds other files.
                    path.parent.rmdir()
        for sink in self._sinks:
            sink.write(step)

    def close(self) -> None:
        """Closes everything, and then raises the first failure: on a full disk, the others only follow."""
        jobs = [self._writing, *(self._pool.submit(sink.close) for sink in self._sinks)]
        self._pool.shutdown()
        for job in jobs:
            job.result()

    def written(self) -> list[Path]:
        """The files and folders, with `results.jsonl` last."""
        return [path for name in reversed(self._names) if (path := self._folder / name).exists()]


class _JsonLines:
    def __init__(self, path: Path) -> None:
        self.paths, self._file = [path], GrowingFile(path)

    def write(self, step: Step) -> None:
        source, frame = step.source, step.frame
        record: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "source": source.path.name,
            "index": source.index,
            "stamp_s": source.stamp_s,
            **(_rig_record(frame, step.views) if isinstance(frame, RigFrame) else frame_record(frame)),
            "to_floor": rounded(step.to_floor, 5),
        }
        for person, on_floor in zip(record["people"], step.on_floor, strict=True):
            person |= zip(FLOOR_FIELDS, on_floor, strict=True)
        self._file.append(f"{json.dumps(record)}\n".encode())

    def close(self) -> None:
        pass
