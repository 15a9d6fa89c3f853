"""Predictions for labelled frames: the estimator's, told only what the protocol allows, or a recording's."""

import time
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fisheye_pose3d.calibration.files.camera_info import InfoReader
from fisheye_pose3d.calibration.hints import Hints
from fisheye_pose3d.calibration.sources import Sources
from fisheye_pose3d.datasets.annotations import LabelledImage
from fisheye_pose3d.datasets.clips import RigCamera
from fisheye_pose3d.datasets.ground_truth import TRUTH_TOPIC
from fisheye_pose3d.errors import InputError
from fisheye_pose3d.estimator import PoseEstimator
from fisheye_pose3d.evaluation.rig_truth import RigTruth
from fisheye_pose3d.evaluation.truth import ClipTruth, Truth
from fisheye_pose3d.files import naming
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.io.bags.reader import Bag
from fisheye_pose3d.io.bags.stamped import ByStamp
from fisheye_pose3d.messages.bag_types import CAMERA_INFO, SKELETONS
from fisheye_pose3d.messages.builders import person_from
from fisheye_pose3d.results import Frame

GIVABLE = ("lens", "up", "height", "boxes")
RIG_GIVABLE = ("lens", "poses", "first-pose", "height", "first-height")


@dataclass(frozen=True)
class CameraOutcome:
    """One camera's part in a rig's frame."""

    name: str
    true: RigCamera
    image: Array | None
    frame: Frame | None
    """In its own frame and pixels."""
    pose: Array | None
    """As the rig has it, to the labels' world."""

    @property
    def lens(self) -> Camera:
        """The true one, at the size of the pictures."""
        lens, seen = self.true.lens, self.frame
        return lens.resized(seen.camera.width, seen.camera.height) if seen else lens


@dataclass(frozen=True)
class Outcome:
    truth: LabelledImage
    image: Array
    frame: Frame | None
    """None for a frame that a live node dropped."""
    core_s: float = 0.0
    tracked: bool = False
    true_boxes: bool = False
    recorded: bool = False
    has_lens: bool = True
    """Whether `frame.camera` is the one that the estimator used."""
    cameras: tuple[CameraOutcome, ...] = ()
    """A rig's. The labels' joints and `frame`'s people are then in its world."""


def parse_given(text: str, frames: Truth) -> set[str]:
    given = set(text.lower().replace(",", " ").split()) - {"nothing", "none"}
    if given and isinstance(frames, ClipTruth):
        raise InputError("--given has nothing to give: a clip's labels hold no calibration and no boxes")
    givable, kind = (RIG_GIVABLE, "a rig") if isinstance(frames, RigTruth) else (GIVABLE, "one camera")
    if unknown := given - set(givable):
        raise InputError(f"--given takes {', '.join(givable)} for {kind}, not {unknown.pop()!r}")
    return given


def predict(
    estimator: PoseEstimator, frames: Truth, given: set[str], projection: str = "auto"
) -> Generator[Outcome, None, None]:
    """Several cameras go through a rig, and a sequence through one stream; other images are stills."""
    if isinstance(frames, RigTruth):
        yield from _through_rig(estimator, frames, given, projection)
        return
    tracked = "boxes" not in given and frames.is_sequence
    with estimator.stream(projection=projection) as stream:
        for truth, image in frames:
            hints, started = _hints(truth, given), time.process_time()
            with naming(truth.path):
                if tracked:
                    stream.use_camera(hints.camera)
                    stream.use_mount(hints.up, hints.height_m)
                    frame = stream.step(image, truth.stamp_s or 0.0, truth.camera_pose)
                else:
                    boxes = [label.box for label in truth.labels if not label.ignore]
                    sources = Sources(
                        Hints.checked(hints.camera, hints.up, hints.height_m), projection=projection
                    )
                    frame = estimator.estimate_from(image, sources, boxes if "boxes" in given else None)
            yield Outcome(truth, image, frame, time.process_time() - started, tracked, "boxes" in given)


def _through_rig(
    estimator: PoseEstimator, frames: RigTruth, given: set[str], projection: str
) -> Iterator[Outcome]:
    cameras = frames.cameras
    first = next(iter(cameras))

    def told(every: str, only_first: str) -> dict[str, RigCamera]:
        return cameras if every in given else {first: cameras[first]} if only_first in given else {}

    poses = {name: one.pose for name, one in told("poses", "first-pose").items()}
    with estimator.rig(
        {name: one.lens if "lens" in given else None for name, one in cameras.items()},
        poses,
        heights={name: float(one.pose[2, 3]) for name, one in told("height", "first-height").items()},
        projections=dict.fromkeys(cameras, projection),
    ) as rig:
        for truth, images in frames:
            started = time.process_time()
            # A robot's motion is that of the labels' world, which the rig knows only from a pose.
            found = rig.step(images, truth.stamp_s or 0.0, truth.camera_pose if poses else None)
            core_s = time.process_time() - started
            for name in images:
                if fault := rig.status[name].bad_frame:
                    raise InputError(f"{cameras[name].video}: {truth.path.name}: {fault}")
            # Without a pose the rig has a world of its own, which is laid on the labels' by the first camera.
            anchor = found.poses[first]
            to_labels = np.eye(4) if anchor is None else cameras[first].pose @ np.linalg.inv(anchor)
            views = tuple(
                CameraOutcome(
                    name,
                    cameras[name],
                    images.get(name),
                    found.view(name),
                    None if pose is None else to_labels @ pose,
                )
                for name, pose in found.poses.items()
            )
            people = [person.transformed(to_labels) for person in found.people]
            frame = Frame(people, cameras[first].lens, np.array([0.0, 0, 1]), None)
            yield Outcome(truth, next(iter(images.values())), frame, core_s, tracked=True, cameras=views)


def recorded(path: Path, topic: str | None, frames: Truth) -> Generator[Outcome, None, None]:
    """What a node published for each frame, found by its stamp in a bag."""
    if isinstance(frames, RigTruth):
        raise InputError("--predictions are one camera's, and this dataset is a rig")
    if not frames.is_sequence:
        raise InputError("--predictions are matched by stamp, and these images have none; give --fps")
    with closing(Bag(path)) as bag:
        topics = [one for one in bag.topics(SKELETONS) if topic or one != TRUTH_TOPIC]
        topic = bag.choose(topics, topic, "skeleton", "--predictions-topic")
        results = ByStamp(bag, topic)
        info_topic = f"{topic.rpartition('/')[0]}/camera_info"
        reader = InfoReader()
        matched = 0
        lenses = ByStamp(bag, info_topic) if info_topic in bag.topics(CAMERA_INFO) else None
        frames.problems += bag.problems
        for truth, image in frames:
            stamp_ns = round(1e9 * (truth.stamp_s or 0))
            camera = reader.camera(info) if lenses and (info := lenses.at(stamp_ns)) else None
            frame = None
            if (message := results.at(stamp_ns)) is not None:
                people, matched = list(map(person_from, message.skeletons)), matched + 1
                frame = Frame(people, camera or truth.assumed_camera(), truth.assumed_up(), None)
            yield Outcome(truth, image, frame, tracked=True, recorded=True, has_lens=camera is not None)
    if not matched:
        raise InputError(
            f"{path}: no stamp on {topic} is that of a labelled frame; play the frames with --clock"
        )


def _hints(truth: LabelledImage, given: set[str]) -> Hints:
    if "boxes" in given and truth.camera is None and truth.mount is None:
        return Hints(truth.assumed_camera(), up=truth.assumed_up())  # An ordinary photograph, as in COCO.
    return Hints(
        truth.camera if "lens" in given else None,
        up=truth.up if "up" in given else None,
        height_m=truth.height_m if "height" in given else None,
    )
