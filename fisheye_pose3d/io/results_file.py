"""Writes a run's results: one JSON line and one picture for each frame."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import cv2

from fisheye_pose3d.errors import InputError
from fisheye_pose3d.io.dataset import camera_record, rounded
from fisheye_pose3d.io.drawing import side_by_side
from fisheye_pose3d.io.files import refuse_overwriting
from fisheye_pose3d.io.images import write_image
from fisheye_pose3d.io.sources import ImageFiles, SourceFrame, Video
from fisheye_pose3d.results import Frame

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
    people = [
        {"id": person.id, "score": round(person.score, 3), "posture": person.posture}
        | {name: rounded(getattr(person, name), decimals) for name, decimals in _ARRAYS.items()}
        for person in frame.people
    ]
    camera = camera_record(frame.camera) | {"width": frame.camera.width, "height": frame.camera.height}
    return {"camera": camera, "up": rounded(frame.up, 5), "height": frame.height, "people": people}


class ResultsWriter:
    """`results.jsonl`, and `overlay.mp4` or `overlays/`. Closed at any point, both are valid."""

    def __init__(
        self, folder: Path, source: ImageFiles | Video, other_inputs: list[Path], *, draw: bool
    ) -> None:
        self._source, self._draw = source, draw
        self._lines_path, self._video_path = folder / "results.jsonl", folder / "overlay.mp4"
        stems = Counter(path.stem for path in source.paths)
        self._pictures = {
            path: folder / "overlays" / f"{path.stem if stems[path.stem] == 1 else path.name}.jpg"
            for path in source.paths
        }
        refuse_overwriting(
            [self._lines_path, self._video_path, *self._pictures.values()], source.paths + other_inputs
        )
        self._video: cv2.VideoWriter | None = None
        self._started = False

    def write(self, source: SourceFrame, frame: Frame) -> None:
        if not self._started:
            self._lines_path.parent.mkdir(parents=True, exist_ok=True)
        record = {
            "format_version": FORMAT_VERSION,
            "source": source.path.name,
            "index": source.index,
            "stamp_s": source.stamp_s,
        }
        with self._lines_path.open("a" if self._started else "w", encoding="utf-8") as lines:
            print(json.dumps(record | frame_record(frame)), file=lines)
        self._started = True
        if not self._draw:
            return
        picture = side_by_side(source.image, frame)
        if not isinstance(self._source, Video):
            write_image(self._pictures[source.path], picture)
            return
        if self._video is None:
            codec = cv2.VideoWriter.fourcc(*"mp4v")
            self._video = cv2.VideoWriter(
                str(self._video_path), codec, round(self._source.fps, 2), picture.shape[1::-1]
            )
            if not self._video.isOpened():
                raise InputError(f"{self._video_path}: it can't be written")
        self._video.write(picture)

    def close(self) -> None:
        if self._video is not None:
            self._video.release()
