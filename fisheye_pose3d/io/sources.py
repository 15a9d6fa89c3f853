"""Frames from an image, a folder of images or a video."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2

from fisheye_pose3d.arrays import Array
from fisheye_pose3d.errors import InputError
from fisheye_pose3d.io.images import IMAGE_SUFFIXES, check_size, list_images, read_image

_QUIET = "-8"
# A container's frame count is sometimes an estimate from its duration.
_COUNT_TOLERANCE = 0.03


@dataclass(frozen=True)
class SourceFrame:
    path: Path
    index: int
    image: Array
    stamp_s: float | None


class ImageFiles:
    """Unrelated stills, unless `fps` makes them a sequence. An unreadable one lands in `problems`."""

    def __init__(self, paths: list[Path], fps: float | None) -> None:
        self.paths, self.fps, self.count = paths, fps, len(paths)
        self.problems: list[str] = []

    def __iter__(self) -> Iterator[SourceFrame]:
        for index, path in enumerate(self.paths):
            try:
                yield SourceFrame(path, index, read_image(path), index / self.fps if self.fps else None)
            except InputError as error:
                self.problems.append(str(error))


class Video:
    """Stamps are the file's own, unless `fps` replaces them. A break in it lands in `problems`."""

    def __init__(self, path: Path, fps: float | None) -> None:
        os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", _QUIET)
        self._capture = cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG)
        if not self._capture.isOpened():
            raise InputError(f"{path}: it is not an image or a video, or it is truncated")
        check_size(
            int(self._capture.get(cv2.CAP_PROP_FRAME_WIDTH)),
            int(self._capture.get(cv2.CAP_PROP_FRAME_HEIGHT)),
        )
        self.paths, self._given_fps = [path], fps
        self.fps: float = fps or self._capture.get(cv2.CAP_PROP_FPS)
        self.count = max(0, int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT)))
        self.problems: list[str] = []

    def __iter__(self) -> Iterator[SourceFrame]:
        index, stamp_s = 0, -1 / self.fps
        while (read := self._capture.read())[0]:
            own_s = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            stamp_s = own_s if own_s > stamp_s and not self._given_fps else stamp_s + 1 / self.fps
            yield SourceFrame(self.paths[0], index, read[1], stamp_s)
            index += 1
        # With a variable frame rate, fewer frames than counted can still reach the end.
        reached = (
            max(index, stamp_s * self._capture.get(cv2.CAP_PROP_FPS) + 1) if not self._given_fps else index
        )
        if index == 0 or reached < self.count * (1 - _COUNT_TOLERANCE) - 1:
            self.problems.append(
                f"{self.paths[0]}: the video breaks off after {index} of {self.count} frames"
            )


def open_source(path: Path, fps: float | None) -> ImageFiles | Video:
    if path.is_dir():
        if not (paths := list_images(path)):
            raise InputError(f"{path}: there are no images in this folder")
        return ImageFiles(paths, fps)
    if not path.is_file():
        raise InputError(f"{path}: no such file or folder")
    return ImageFiles([path], fps) if path.suffix.lower() in IMAGE_SUFFIXES else Video(path, fps)
