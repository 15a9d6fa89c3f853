"""Results drawn on their frames, as pictures or as a video."""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.images import write_image
from fisheye_pose3d.io.frames import Source
from fisheye_pose3d.io.outputs import GrowingFile
from fisheye_pose3d.io.steps import Step
from fisheye_pose3d.viz.drawing import GridLimits, room_view, side_by_side, small_overlay
from fisheye_pose3d.viz.mosaic import Mosaic

# An ordinary MP4 is unreadable until its index is written, at the end. Here each frame carries its own.
_FRAGMENTED = {"movflags": "empty_moov+frag_every_frame+default_base_moof", "flush_packets": "1"}
# MPEG-4's quantiser, from 1 to 31. At 4, thin bones stay sharp. More threads would take from the networks.
_ENCODING = {"qmin": "4", "qmax": "4", "threads": "1"}


class Artist:
    """Draws a step: one camera's overlay, or those of the cameras in `rig`, beside the room."""

    def __init__(self, rig: Sequence[str], *, pictures: bool) -> None:
        self._pictures, self._mosaic = pictures, Mosaic(list(rig)) if rig else None
        self._limits = GridLimits()

    def draw(self, step: Step) -> Array:
        limits = None if step.source.stamp_s is None else self._limits
        if self._mosaic is None:
            (view,) = step.views.values()
            return side_by_side(view.image, view.frame, pictures=self._pictures, limits=limits)
        for name, view in step.views.items():
            self._mosaic.show(name, small_overlay(view.image, view.frame, pictures=self._pictures))
        grid = self._mosaic.picture
        return np.hstack(
            [grid, room_view(step.frame.people, np.eye(4), list(step.poses.values()), len(grid), limits)]
        )


class OverlayPictures:
    def __init__(self, folder: Path, source: Source, artist: Artist) -> None:
        self._artist = artist
        stems = Counter(path.stem for path in source.paths)
        self._paths = {
            path: folder / f"{path.stem if stems[path.stem] == 1 else path.name}.jpg" for path in source.paths
        }
        self.paths = list(self._paths.values())

    def write(self, step: Step) -> None:
        write_image(self._paths[step.source.path], self._artist.draw(step))

    def close(self) -> None:
        pass


class OverlayVideo:
    def __init__(self, path: Path, source: Source, artist: Artist) -> None:
        self.paths, self._file, self._artist, self._live = [path], GrowingFile(path), artist, source.live
        self._rate = Fraction(round(100 * float(np.clip(source.selected_fps or 30, 0.1, 240))), 100)
        self._video: Any = None
        self._start_s, self._tick = 0.0, -1
        self._encoded: list[bytes] = []

    def write(self, step: Step) -> None:
        import av

        picture: Any = self._artist.draw(step)
        if self._video is None:
            self._start_s = step.source.stamp_s or 0.0
            self._size = width, height = picture.shape[1::-1]
            sink: Any = SimpleNamespace(write=self._encoded.append)
            self._video = av.open(sink, "w", "mp4", container_options=_FRAGMENTED)
            self._video.metadata["comment"] = "fisheye-pose3d"
            self._stream = self._video.add_stream("mpeg4", self._rate, _ENCODING, width=width, height=height)
        if picture.shape[1::-1] != self._size:
            picture = cv2.resize(picture, self._size)
        # OpenCV converts the colours in a third of FFmpeg's time.
        planes: Any = cv2.cvtColor(picture, cv2.COLOR_BGR2YUV_I420)
        frame = av.VideoFrame.from_numpy_buffer(planes, "yuv420p")
        # A live camera's frames are dropped unevenly, and the video should still play at life's speed.
        due = round(((step.source.stamp_s or 0.0) - self._start_s) * self._rate) if self._live else 0
        frame.pts = self._tick = max(self._tick + 1, due)
        self._video.mux(self._stream.encode(frame))
        self._store()

    def close(self) -> None:
        if self._video is not None:
            self._video.mux(self._stream.encode())
            self._video.close()
            self._store()

    def _store(self) -> None:
        data, self._encoded[:] = b"".join(self._encoded), []
        self._file.append(data)
