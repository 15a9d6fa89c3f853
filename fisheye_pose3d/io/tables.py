"""Results for spreadsheets and for biomechanics tools."""

import csv
import io
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from fisheye_pose3d.files import replacing, writing
from fisheye_pose3d.geometry.floor_frame import transformed
from fisheye_pose3d.geometry.posture import POSTURES
from fisheye_pose3d.geometry.skeleton import JOINT_NAMES, SHOULDERS
from fisheye_pose3d.io.outputs import GrowingFile
from fisheye_pose3d.io.steps import FLOOR_FIELDS, Step

_COLUMNS = [
    *("source", "frame_id", "index", "stamp_s", "id", "posture", "score"),
    *(f"{name}_{axis}" for name in ("root", "velocity") for axis in "xyz"),
    *(f"{name}_{part}" for name in JOINT_NAMES for part in ("x", "y", "z", "u", "v", "confidence")),
    *FLOOR_FIELDS,
]
_COUNTED = *POSTURES[1:], POSTURES[0]
# The names in Pose2Sim's COCO marker set for OpenSim. Its neck is midway between the shoulders.
_MARKERS = [
    "".join([side[0].upper(), part.title()]) if part else side.title()
    for side, _, part in (name.partition("_") for name in JOINT_NAMES)
] + ["Neck"]


class CsvResults:
    """One row for each person in each frame."""

    def __init__(self, path: Path) -> None:
        self.paths, self._file = [path], GrowingFile(path)

    def write(self, step: Step) -> None:
        source, rows = step.source, list[list[Any]]([] if self._file.size else [_COLUMNS])
        start = [_as_text(source.path.name), _as_text(source.frame_id), source.index, source.stamp_s]
        for one, on_floor in zip(step.frame.people, step.on_floor, strict=True):
            joints = np.column_stack([one.joints, one.pixels, one.confidence]).ravel()
            numbers = np.concatenate([[one.score], one.root, one.velocity, joints]).round(4).tolist()
            rows.append([*start, one.id, one.posture, *numbers, *on_floor])
        self._file.append(_table(rows))

    def close(self) -> None:
        pass


class Counts:
    """One row for each frame, also for one with nobody in it."""

    def __init__(self, path: Path) -> None:
        self.paths, self._file = [path], GrowingFile(path)

    def write(self, step: Step) -> None:
        source, postures = step.source, [person.posture for person in step.frame.people]
        header = [] if self._file.size else [["source", "index", "stamp_s", "people", *_COUNTED]]
        start = [_as_text(source.path.name), source.index, source.stamp_s]
        self._file.append(_table([*header, [*start, len(postures), *map(postures.count, _COUNTED)]]))

    def close(self) -> None:
        pass


def _table(rows: Iterable[Iterable[Any]], **dialect: Any) -> bytes:
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue().encode(errors="replace")


def _as_text(name: str) -> str:
    """A spreadsheet would run a cell that starts like a formula; some split at semicolons and tabs."""
    return re.sub(r"(^|[;\t\r\n])(?=\s*[-=+@])", r"\1'", name)


class _Trial:
    """One person's file. Its header counts the rows, so it is rewritten after each."""

    def __init__(self, path: Path, fps: float, first: int) -> None:
        self._file, self._rate, self._first, self._count = GrowingFile(path), f"{fps:.6g}", first, 0

    def add(self, row: list[str]) -> None:
        path, old, new = self._file.path, self._header(self._count), self._header(self._count + 1)
        self._file.append((b"" if self._count else new) + _tabbed([row]))
        self._count += 1
        if len(new) == len(old):
            with writing(path), path.open("r+b") as file:
                file.write(new)
        else:  # The count has gained a digit.
            with replacing(path) as scratch:
                self._file.size = scratch.write_bytes(new + path.read_bytes()[len(old) :])

    def _header(self, count: int) -> bytes:
        rate = self._rate
        return _tabbed(
            [
                ["PathFileType", 4, "(X/Y/Z)", self._file.path.name],
                [
                    *("DataRate", "CameraRate", "NumFrames", "NumMarkers", "Units"),
                    *("OrigDataRate", "OrigDataStartFrame", "OrigNumFrames"),
                ],
                [rate, rate, count, len(_MARKERS), "m", rate, self._first, count],
                ["Frame#", "Time", *(cell for name in _MARKERS for cell in (name, "", ""))],
                ["", "", *(f"{axis}{n}" for n in range(1, len(_MARKERS) + 1) for axis in "XYZ")],
                [],
            ]
        )


def _tabbed(rows: list[list[Any]]) -> bytes:
    return _table(rows, delimiter="\t", lineterminator="\n")


class TrcResults:
    """One file for each id, in metres on the floor under the camera, with y up, as OpenSim has it."""

    def __init__(self, folder: Path, fps: float, stride: int) -> None:
        self.paths = [path for path in folder.glob("person_*.trc") if re.fullmatch(r"person_\d+", path.stem)]
        self._folder, self._fps, self._stride = folder, fps / stride, stride
        self._trials: dict[int, _Trial] = {}
        self._start_s: float | None = None

    def write(self, step: Step) -> None:
        source = step.source
        if self._start_s is None:
            self._start_s = source.stamp_s or 0.0
        number = source.index // self._stride + 1
        for one in step.frame.people:
            if one.id not in self._trials:
                self._trials[one.id] = _Trial(self._folder / f"person_{one.id}.trc", self._fps, number)
            joints = transformed(step.to_own_floor, one.joints)[:, [0, 2, 1]] * (1, 1, -1)
            markers = np.append(joints, joints[SHOULDERS].mean(0)).tolist()
            values = [(source.stamp_s or 0) - self._start_s, *markers]
            self._trials[one.id].add([str(number), *(f"{value:.4f}" for value in values)])

    def close(self) -> None:
        pass
