"""What the benchmark times: a scene at one size, and how the estimator is set up for it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from fisheye_pose3d.datasets.annotations import read_dataset
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.images import list_images, read_image, write_image
from fisheye_pose3d.io.sources import open_source

RATE_HZ = 30
SCENE_FRAMES = 60
SCENE_WIDTH_PX = 2880
WARM_UP_FRAMES = RATE_HZ
Figures = dict[str, Any]


@dataclass(frozen=True)
class Case:
    folder: Path
    frames: int
    """How many are timed, after the first second."""
    preset: str
    device: str
    threads: int
    weights: Path | None = None
    clip_fps: float | None = None
    """If set, `folder` is a video or a folder of its frames, played once from its start at this rate."""

    @property
    def rate_hz(self) -> float:
        return self.clip_fps or RATE_HZ

    @property
    def warm_up_frames(self) -> int:
        """The first second's."""
        return math.ceil(self.rate_hz)

    def images(self) -> Iterator[Array]:
        if self.clip_fps is None:
            return map(read_image, self.playlist())
        items = islice(open_source(self.folder, self.clip_fps), self.warm_up_frames + self.frames)
        return (item.image for item in items)

    def playlist(self) -> list[Path]:
        """The scene's frames forwards and backwards, so that nobody jumps."""
        paths = list_images(self.folder)
        loop = paths + paths[-2:0:-1]
        return [loop[index % len(loop)] for index in range(WARM_UP_FRAMES + self.frames)]

    def settings(self) -> dict[str, str]:
        chosen = {"preset": self.preset, "device": self.device, "threads": str(self.threads)}
        return chosen | ({"weights": str(self.weights)} if self.weights else {})


def square_frames(scene: Path, side_px: int) -> Path:
    """A folder with the scene's frames at this size; black bars make them square."""
    folder = scene / str(side_px)
    for truth in read_dataset(scene):
        if not (path := folder / truth.path.name).exists():
            bar = (truth.width - truth.height) // 2
            square = cv2.copyMakeBorder(read_image(truth.path), bar, bar, 0, 0, cv2.BORDER_CONSTANT)
            write_image(path, cv2.resize(square, (side_px, side_px), interpolation=cv2.INTER_AREA))
    return folder


def latency_figures(latencies_s: Any) -> Figures:
    median, slow = np.percentile(1000 * np.asarray(latencies_s), [50, 99]).tolist()
    return {"median_ms": round(median, 2), "p99_ms": round(slow, 2)}
