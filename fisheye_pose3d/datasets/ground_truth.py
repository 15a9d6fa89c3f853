"""A labelled sequence as a bag: images, their lens and tf, and the true skeletons on a topic."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fisheye_pose3d.datasets.annotations import Label, LabelledImage
from fisheye_pose3d.geometry.skeleton import JOINTS
from fisheye_pose3d.io.bags.frames import BagFrames
from fisheye_pose3d.io.bags.reader import Bag
from fisheye_pose3d.io.bags.stamped import ByStamp
from fisheye_pose3d.io.bags.writer import BagWriter
from fisheye_pose3d.io.frames import BagChoices
from fisheye_pose3d.messages.bag_types import SKELETONS, make
from fisheye_pose3d.messages.builders import person_from
from fisheye_pose3d.messages.locator import ODOM
from fisheye_pose3d.results import Frame, Person

TRUTH_TOPIC, TRUTH_FLOOR_FRAME = "/ground_truth", "ground_truth_floor"
_CAMERA_FRAME = "camera"


def write_truth_bag(images: Iterable[LabelledImage], folder: Path) -> None:
    """The images are JPEG files, and the fixed frame's floor is at z = 0."""
    with closing(BagWriter(folder)) as bag:
        for index, truth in enumerate(images):
            assert truth.stamp_s is not None and truth.camera and truth.camera_pose is not None
            stamp_ns, pose = round(1e9 * truth.stamp_s), truth.camera_pose
            header, fixed = make.header(stamp_ns, _CAMERA_FRAME), make.header(stamp_ns, ODOM)
            messages = {}
            if index == 0:
                floor = make.transform(fixed, TRUTH_FLOOR_FRAME, np.zeros(3), np.eye(3))
                messages["/tf_static"] = make.types.TFMessage(transforms=[floor])
            jpeg, people = np.fromfile(truth.path, np.uint8), list(map(_as_person, truth.labels))
            messages |= {
                "/tf": make.types.TFMessage(
                    transforms=[make.transform(fixed, _CAMERA_FRAME, pose[:3, 3], pose[:3, :3])]
                ),
                "/camera/camera_info": make.camera_info(header, truth.camera),
                "/camera/image/compressed": make.types.CompressedImage(
                    header=header, format="jpeg", data=jpeg
                ),
                TRUTH_TOPIC: make.skeleton_array(header, Frame(people, truth.camera, pose[2, :3], None)),
            }
            bag.write(stamp_ns, messages)


def truth_frames(path: Path, choices: BagChoices) -> BagFrames:
    """One camera's images, each with its true lens and mount."""
    return BagFrames(path, replace(choices, floor_frame=choices.floor_frame or TRUTH_FLOOR_FRAME), None)


def truth_in(bag: Bag, topic: str | None) -> ByStamp:
    """The true skeletons. A node's own output is never taken for them unless it is named."""
    topic = topic or (TRUTH_TOPIC if TRUTH_TOPIC in bag.kinds else None)
    topics = [one for one in bag.topics(SKELETONS) if topic or not one.endswith("fisheye_pose3d/skeletons")]
    return ByStamp(bag, bag.choose(topics, topic, "ground truth", "--truth-topic"))


def _as_person(label: Label) -> Person:
    joints = np.zeros((JOINTS, 3)) if label.joints_cam_m is None else label.joints_cam_m
    return Person(
        id=label.person_id or 0,
        score=float(not label.ignore),
        box=label.box,
        joints=joints,
        pixels=label.pixels,
        confidence=label.visibility / 2,
        root_covariance=np.zeros((3, 3)),
        velocity=np.zeros(3) if label.velocity is None else label.velocity,
        posture=label.posture or "",
    )


def label_from(skeleton: Any) -> Label:
    """A score of 0 means `ignore`; a confidence is 1 if visible, 0.5 if hidden and 0 if unlabelled."""
    one = person_from(skeleton)
    visibility, joints = np.ceil(2 * one.confidence).astype(int), one.joints if one.joints.any() else None
    return Label(
        one.box, one.pixels, visibility, joints, one.score == 0, one.id, one.posture or None, one.velocity
    )
