"""Labelled frames, from an annotations file, a clip's or a rig's labels, or a bag with ground truth."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from fisheye_pose3d.datasets.annotations import LabelledImage, read_dataset
from fisheye_pose3d.datasets.clips import Clip, read_clip
from fisheye_pose3d.datasets.ground_truth import label_from, truth_frames, truth_in
from fisheye_pose3d.errors import InputError
from fisheye_pose3d.evaluation.rig_truth import RigTopics, RigTruth, RigVideos
from fisheye_pose3d.files import is_bag, naming
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.images import Levels
from fisheye_pose3d.io.frames import BagChoices
from fisheye_pose3d.io.sources import open_source


class AnnotatedFrames:
    def __init__(self, path: Path, fps: float | None) -> None:
        self._images = read_dataset(path)
        if not self._images:
            raise InputError(f"{path}: it lists no images")
        if fps:
            self._images = [replace(truth, stamp_s=index / fps) for index, truth in enumerate(self._images)]
        self.paths, self.count = [path, *(truth.path for truth in self._images)], len(self._images)
        self.is_sequence = all(truth.stamp_s is not None for truth in self._images)
        self.problems: list[str] = []

    def __iter__(self) -> Iterator[tuple[LabelledImage, Array]]:
        levels = Levels() if self.is_sequence else None
        for truth in self._images:
            image = truth.read(levels)
            if image.shape[:2] != (truth.height, truth.width):
                sizes = f"{image.shape[1]}x{image.shape[0]}, but annotated as {truth.width}x{truth.height}"
                raise InputError(f"{truth.path}: it is {sizes}")
            yield truth, image

    def close(self) -> None:
        pass


class BagTruth:
    """The true lens is the bag's `camera_info`, and the true mount comes from its tf."""

    is_sequence = True

    def __init__(self, path: Path, choices: BagChoices, topic: str | None) -> None:
        self._frames = truth_frames(path, choices)
        self._labels = truth_in(self._frames.bag, topic)
        self.paths, self.count, self.problems = self._frames.paths, self._frames.count, self._frames.problems

    def __iter__(self) -> Iterator[tuple[LabelledImage, Array]]:
        """Frames that have no ground truth are passed over."""
        for frame in self._frames.read_ahead():
            if (message := self._labels.at(frame.stamp_ns)) is None:
                continue
            name, (height, width) = frame.path / f"frame {frame.index}", frame.image.shape[:2]
            with naming(name):
                labels = list(map(label_from, message.skeletons))
                camera = frame.camera and frame.camera.resized(width, height)
            truth = LabelledImage(name, width, height, labels, camera, frame.up, frame.height_m)
            yield replace(truth, stamp_s=frame.stamp_s, camera_pose=frame.pose), frame.image

    def close(self) -> None:
        self._frames.close()


class ClipTruth:
    """Every frame of a video, since a stream needs them all; few have labels."""

    is_sequence = True

    def __init__(self, path: Path, clip: Clip, fps: float | None) -> None:
        self._labels, self._frames = clip.labels, open_source(clip.video, fps or clip.fps)
        self.paths, self.count, self.problems = [path, clip.video], self._frames.count, self._frames.problems

    def __iter__(self) -> Iterator[tuple[LabelledImage, Array]]:
        for frame in self._frames.read_ahead():
            name, (height, width) = frame.path / f"frame {frame.index}", frame.image.shape[:2]
            truth = LabelledImage(
                name, width, height, self._labels.get(frame.index, []), stamp_s=frame.stamp_s
            )
            yield replace(truth, labelling="torsos" if frame.index in self._labels else "none"), frame.image

    def close(self) -> None:
        self._frames.close()


Truth = AnnotatedFrames | BagTruth | ClipTruth | RigTruth


def open_truth(
    path: Path, fps: float | None = None, choices: list[BagChoices] | None = None, topic: str | None = None
) -> Truth:
    """`choices` are a bag's, with one for each camera."""
    choices = choices or [BagChoices()]
    if path.exists() and is_bag(path) and not (path / "annotations.json").exists():
        return RigTopics(path, choices, topic) if len(choices) > 1 else BagTruth(path, choices[0], topic)
    if len(choices) > 1:
        raise InputError("--topic is for bags")
    # A clip is named by its labels or by the video beside them, and a rig by its labels or their folder.
    labels = path.with_suffix(".json") if path.is_file() else path / "labels.json"
    if labels.is_file() and (clip := read_clip(labels)):
        return ClipTruth(labels, clip, fps) if isinstance(clip, Clip) else RigVideos(labels, clip, fps)
    return AnnotatedFrames(path, fps)
