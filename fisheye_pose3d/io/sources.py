"""Frames from an image, a folder of images, a video, a bag or a live camera."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import cv2

from fisheye_pose3d.errors import InputError
from fisheye_pose3d.files import is_bag, naming
from fisheye_pose3d.images import (
    AS_SHOWN,
    IMAGE_SUFFIXES,
    Framing,
    Levels,
    as_bgr,
    check_size,
    list_images,
    read_image,
)
from fisheye_pose3d.io.address import Address, is_address
from fisheye_pose3d.io.earlier_run import floor_plans
from fisheye_pose3d.io.frames import BagChoices, Source, SourceFrame

_QUIET = "-8"
# A container's frame count is sometimes an estimate from its duration.
_COUNT_TOLERANCE = 0.03
# The EXIF orientation for each clockwise rotation, in degrees.
_ORIENTATIONS = {90: 6, 180: 3, 270: 8}
_GREY_16 = int.from_bytes(b"Y1\0\x10", "little")


class ImageFiles(Source):
    """Unrelated stills, unless `fps` makes them a sequence."""

    def __init__(self, paths: list[Path], fps: float | None, framing: Framing = AS_SHOWN) -> None:
        super().__init__(paths, len(paths), fps)
        self._framing = framing

    def __iter__(self) -> Iterator[SourceFrame]:
        levels = Levels() if self.fps else None
        for index, path in islice(enumerate(self.paths), self.wanted.start, None, self.wanted.step):
            try:
                image = read_image(path, self._framing, levels)
                yield SourceFrame(path, index, image, index / self.fps if self.fps else None)
            except InputError as error:
                self.note(str(error))


class Video(Source):
    """Stamps are the file's own, unless `fps` replaces them."""

    def __init__(self, path: Path, fps: float | None, framing: Framing = AS_SHOWN) -> None:
        os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", _QUIET)
        self._capture = cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG)
        if not self._capture.isOpened():
            raise InputError(f"{path}: it is not an image or a video, or it is truncated")
        check_size(
            int(self._capture.get(cv2.CAP_PROP_FRAME_WIDTH)),
            int(self._capture.get(cv2.CAP_PROP_FRAME_HEIGHT)),
        )
        self._framing, get = framing, self._capture.get
        self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 0)
        self._orientation = _ORIENTATIONS.get(round(get(cv2.CAP_PROP_ORIENTATION_META)) % 360, 1)
        wide, high = get(cv2.CAP_PROP_SAR_NUM), get(cv2.CAP_PROP_SAR_DEN)
        self._pixel_aspect = wide / high if min(wide, high) > 0 else 1.0
        if get(cv2.CAP_PROP_CODEC_PIXEL_FORMAT) == _GREY_16:
            self._capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)  # Its conversion keeps only the top 8 bits.
        self._given_fps, self._step_s = fps, 1 / (fps or self._capture.get(cv2.CAP_PROP_FPS))
        super().__init__([path], max(0, int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT))), 1 / self._step_s)

    def close(self) -> None:
        self._capture.release()

    def __iter__(self) -> Iterator[SourceFrame]:
        index, stamp_s, levels = 0, -self._step_s, Levels()
        while self._capture.grab():
            own_s = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            stamp_s = own_s if own_s > stamp_s and not self._given_fps else stamp_s + self._step_s
            if self.wants(index, stamp_s):
                with naming(self.paths[0]):
                    stored = as_bgr(self._capture.retrieve()[1], levels)
                    image = self._framing.apply(stored, self._orientation, self._pixel_aspect)
                yield SourceFrame(self.paths[0], index, image, stamp_s)
            index += 1
        # With a variable frame rate, fewer frames than counted can still reach the end.
        reached = (
            max(index, stamp_s * self._capture.get(cv2.CAP_PROP_FPS) + 1) if not self._given_fps else index
        )
        if index == 0 or reached < self.count * (1 - _COUNT_TOLERANCE) - 1:
            self.problems.append(
                f"{self.paths[0]}: the video breaks off after {index} of {self.count} frames"
            )


def open_source(
    name: Path | str, fps: float | None, choices: BagChoices | None = None, framing: Framing = AS_SHOWN
) -> Source:
    """An address must come as text, since a `Path` drops one of its slashes."""
    if camera := _live_camera(str(name)):
        from fisheye_pose3d.io.live import LiveCamera

        return LiveCamera(camera, fps, framing)
    path = Path(name)
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if is_bag(path):
        from fisheye_pose3d.io.bags.frames import BagFrames

        return BagFrames(path, choices or BagChoices(), fps)
    if path.is_dir():
        if not (paths := _images(path) or ((path / "images").is_dir() and _images(path / "images"))):
            raise InputError(f"{path}: there are no images in this folder")
        return ImageFiles(paths, fps, framing)
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return ImageFiles([path], fps, framing)
    return Video(path, fps, framing)


def _live_camera(name: str) -> Address | Path | None:
    if is_address(name):
        return Address(name)
    if name.isdigit() and not Path(name).exists():
        return Path(f"/dev/video{name}")
    return Path(name) if Path(name).is_char_device() else None


def _images(folder: Path) -> list[Path]:
    """A folder may be its own run's output."""
    ours = floor_plans(folder)
    return [path for path in list_images(folder) if path not in ours]
