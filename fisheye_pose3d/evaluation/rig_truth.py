"""A rig's labelled frames, from several videos or from several topics of a bag."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from fisheye_pose3d.datasets.annotations import Label, LabelledImage
from fisheye_pose3d.datasets.clips import RigCamera, RigClip, in_world
from fisheye_pose3d.datasets.ground_truth import label_from, truth_frames, truth_in
from fisheye_pose3d.errors import InputError
from fisheye_pose3d.files import naming, reading
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.floor_frame import transformed
from fisheye_pose3d.images import Framing
from fisheye_pose3d.io.bags.frames import BagFrames
from fisheye_pose3d.io.frames import BagChoices, Source, SourceFrame
from fisheye_pose3d.io.rig_frames import moments, problems_of
from fisheye_pose3d.io.sources import open_source
from fisheye_pose3d.messages.topics import camera_names
from fisheye_pose3d.messages.transforms import TransformError, tf_name

_Step = tuple[LabelledImage, dict[str, Array]]
_Frames = dict[str, SourceFrame]
# A bag's lens and tf may begin a second or so after its images.
_FIRST_FRAMES = 30
# In metres, or radians. A pose that changes by more is no longer the one that the rig is scored against.
_SAME_POSE = 0.01


class RigTruth:
    """A camera that ends early leaves the others to go on."""

    is_sequence = True
    cameras: dict[str, RigCamera]

    def __init__(self, path: Path, sources: dict[str, Source], opened: ExitStack) -> None:
        self._path, self._sources = path, sources
        self.paths = [path, *(one for source in sources.values() for one in source.paths)]
        self.count = max(source.count for source in sources.values())
        self.problems: list[str] = []
        self.close = opened.pop_all().close

    def __iter__(self) -> Iterator[_Step]:
        try:
            for frames in moments(self._sources, dict.fromkeys(self._sources, 0.0), threading.Event()):
                yield from self._steps(frames)
        finally:
            self.problems += problems_of(self._sources)

    def _steps(self, frames: _Frames) -> Iterator[_Step]:
        raise NotImplementedError

    def _step(self, frames: _Frames, labels: list[Label] | None, rig_pose: Array | None) -> _Step:
        """Without `labels`, it is processed but not scored."""
        first = next(iter(frames.values()))
        truth = LabelledImage(self._path / f"frame {first.index}", 0, 0, labels or [], stamp_s=first.stamp_s)
        truth = replace(truth, camera_pose=rig_pose, labelling="none" if labels is None else "roots")
        return truth, {name: frame.image for name, frame in frames.items()}


class RigVideos(RigTruth):
    def __init__(self, path: Path, clip: RigClip, fps: float | None) -> None:
        self.cameras, self._clip = clip.cameras, clip
        with ExitStack() as opened:
            videos = {
                name: opened.enter_context(
                    closing(open_source(one.video, fps or clip.fps, None, Framing(one.lens)))
                )
                for name, one in clip.cameras.items()
            }
            super().__init__(path, videos, opened)

    def _steps(self, frames: _Frames) -> Iterator[_Step]:
        index = next(iter(frames.values())).index
        yield self._step(frames, self._clip.labels.get(index), self._clip.rig_poses.get(index))


class RigTopics(RigTruth):
    """The true lenses are the bag's `camera_info`, and the true poses tf's, in the floor's frame."""

    def __init__(self, path: Path, choices: list[BagChoices], truth_topic: str | None) -> None:
        with ExitStack() as opened:
            topics = [
                opened.enter_context(closing(truth_frames(path, replace(one, in_rig=True))))
                for one in choices
            ]
            self._topics = dict(zip(camera_names([one.topic for one in topics]), topics, strict=True))
            if len(self._topics) < len(topics):
                raise InputError("one camera is named twice")
            self.cameras = {name: _true_camera(one) for name, one in self._topics.items()}
            self._truth = truth_in(topics[0].bag, truth_topic)
            super().__init__(path, dict(self._topics), opened)

    def _steps(self, frames: _Frames) -> Iterator[_Step]:
        """One for each stamp, so that unsynchronised cameras are scored at the very time of the labels."""
        for stamp_s in sorted({frame.stamp_s or 0 for frame in frames.values()}):
            together = {name: frame for name, frame in frames.items() if frame.stamp_s == stamp_s}
            for name, frame in together.items():
                if (
                    frame.mount is not None
                    and np.abs(frame.mount - self.cameras[name].pose).max() > _SAME_POSE
                ):
                    raise InputError(
                        f"{self._path}: {name} moves in {frame.mount_frame!r}; "
                        "for a robot, name the frame on the floor under it with --floor-frame"
                    )
            with naming(f"{self._path}: {name}: frame {frame.index}"):
                labels = self._labels(self._topics[name], frame.stamp_ns)
            yield self._step(together, labels, frame.rig_pose)

    def _labels(self, topic: BagFrames, stamp_ns: int) -> list[Label] | None:
        if (message := self._truth.at(stamp_ns)) is None:
            return None
        locator = topic.locator
        with reading("the ground truth", TransformError):
            pose = locator.pose_in(
                locator.floor_frame or "", tf_name(message.header.frame_id), stamp_ns / 1e9
            )
            labels = list(map(label_from, message.skeletons))
            if any(label.joints_cam_m is None and not label.ignore for label in labels):
                raise ValueError("a rig is scored in 3D, and someone has no joints")
            return [
                in_world(label, transformed(pose, label.joints_cam_m), self.cameras)
                for label in labels
                if label.joints_cam_m is not None
            ]


def _true_camera(topic: BagFrames) -> RigCamera:
    for frame in islice(topic, _FIRST_FRAMES):
        if frame.camera and frame.mount is not None:
            return RigCamera(topic.bag.path, frame.camera.resized(*frame.image.shape[1::-1]), frame.mount)
    raise InputError(
        f"{topic.bag.path}: to be scored, {topic.topic} needs a camera_info, and tf from its frame to "
        f"{topic.locator.floor_frame!r} or another --floor-frame"
    )
