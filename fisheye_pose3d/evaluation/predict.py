"""Runs the estimator over a dataset, telling it only what the protocol allows."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fisheye_pose3d.errors import InputError
from fisheye_pose3d.hints import Hints
from fisheye_pose3d.io.dataset import LabelledImage
from fisheye_pose3d.io.files import reading
from fisheye_pose3d.io.images import read_image
from fisheye_pose3d.results import Frame

if TYPE_CHECKING:
    from fisheye_pose3d.estimator import PoseEstimator

GIVABLE = ("lens", "up", "height", "boxes")


@dataclass(frozen=True)
class Outcome:
    truth: LabelledImage
    frame: Frame
    core_s: float = 0.0
    tracked: bool = False
    true_boxes: bool = False


def parse_given(text: str) -> set[str]:
    given = set(text.lower().replace(",", " ").split()) - {"nothing", "none"}
    if unknown := given - set(GIVABLE):
        raise InputError(f"--given takes {', '.join(GIVABLE)}, not {unknown.pop()!r}")
    return given


def predict(
    estimator: "PoseEstimator", images: list[LabelledImage], given: set[str], fps: float | None
) -> Iterator[Outcome]:
    """Images with stamps, or any with `fps`, go through one stream; the others are stills."""
    tracked = "boxes" not in given and (fps is not None or all(truth.stamp_s is not None for truth in images))
    first = _hints(images[0], given)
    stream = estimator.stream(first.camera, first.up, first.height)
    for index, truth in enumerate(images):
        image, hints = read_image(truth.path), _hints(truth, given)
        started = time.process_time()
        with reading(truth.path):
            if image.shape[:2] != (truth.height, truth.width):
                raise InputError(
                    f"it is {image.shape[1]}x{image.shape[0]}, but annotated as {truth.width}x{truth.height}"
                )
            if tracked:
                frame = stream.step(image, index / fps if fps else truth.stamp_s or 0.0, truth.camera_pose)
            else:
                boxes = (
                    np.array([label.box for label in truth.labels if not label.ignore])
                    if "boxes" in given
                    else None
                )
                frame = estimator.estimate(image, hints.camera, hints.up, hints.height, boxes=boxes)
        yield Outcome(truth, frame, time.process_time() - started, tracked, "boxes" in given)


def _hints(truth: LabelledImage, given: set[str]) -> Hints:
    if "boxes" in given and truth.camera is None and truth.mount is None:
        return Hints(truth.assumed_camera(), truth.assumed_up())  # An ordinary photograph, as in COCO.
    return Hints(
        truth.camera if "lens" in given else None,
        truth.up if "up" in given else None,
        truth.height_m if "height" in given else None,
    )
