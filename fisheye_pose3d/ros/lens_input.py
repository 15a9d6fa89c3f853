"""The CameraInfo that goes with the node's images."""

from dataclasses import dataclass
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import CameraInfo

from fisheye_pose3d.calibration.files.camera_info import InfoReader
from fisheye_pose3d.files import reading
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.messages.topics import base_topic, info_topics
from fisheye_pose3d.messages.transforms import tf_name
from fisheye_pose3d.ros.image_input import ImageInput
from fisheye_pose3d.ros.subscription import MatchedSubscription

# Cameras whose topics lie side by side share one sibling; the latest of this many is kept.
_MAX_CAMERAS = 16


@dataclass
class _Heard:
    info: Any
    reader: InfoReader
    senders: set[bytes]
    cameras: set[bytes]
    """Who published its topic when it came, and who the images."""
    used: bool | None = None
    """Whether the stream went by it. None until it has come with a frame."""


class LensInput:
    """`topic` is empty for the image topic's sibling, unless `camera_info` is remapped; or "none"."""

    def __init__(self, node: Node, images: ImageInput, topic: str) -> None:
        self._node, self._images = node, images
        self._heard: dict[str, _Heard] = {}
        self._offered: _Heard | None = None
        self._folder, self._shared = images.base_topic.rpartition("/")[0], False
        with reading("parameter camera_info", Exception):
            named = node.resolve_topic_name(topic or "camera_info")
        self._is_sibling = not topic and named == node.resolve_topic_name("camera_info", only_expand=True)
        self._choices = info_topics(images.base_topic) if self._is_sibling else [named]
        self._subscription = MatchedSubscription(
            node, CameraInfo, self._choices[-1], self._receive, depth=_MAX_CAMERAS
        )
        self._ignored, self._foreign = topic.lower() == "none", False

    @property
    def topic(self) -> str:
        return self._subscription.topic

    def camera(self, frame_id: str, size: tuple[int, int]) -> Camera | None:
        """The lens of an image of this frame and size. A bad CameraInfo raises `InputError`, once."""
        self._offered = None
        if not (heard := self._heard):
            return None
        name = frame_id if frame_id in heard else next(reversed(heard))
        # Drivers are careless with these names, so another one counts unless a neighbour could own it.
        self._foreign = name not in (frame_id, "") and self._is_sibling
        if self._foreign and self._shared:
            return None
        self._offered = heard[name]
        return heard[name].reader.camera(heard[name].info, size)

    def judge(self, *, used: bool) -> None:
        """After a frame, by whether the stream used what `camera` gave for it."""
        if self._offered:
            self._offered.used = used

    def refresh(self) -> None:
        """A CameraInfo outlives its publisher, as one sent by hand must, while it fits the same camera."""
        if self._ignored:
            return
        if self.topic != self._choices[0] and self._node.count_publishers(self._choices[0]):
            self._subscription.close()
            self._subscription.topic, self._heard = self._choices[0], {}
        self._subscription.refresh()
        senders, cameras = _ids(self._subscription.publishers), _ids(self._images.subscription.publishers)
        for heard in self._heard.values():
            heard.senders, heard.cameras = heard.senders or senders, heard.cameras or cameras
        self._heard = {
            name: heard
            for name, heard in self._heard.items()
            if senders & heard.senders
            or (heard.used is not False and (not cameras or cameras & heard.cameras))
        }
        if self._foreign:
            others = {base_topic(topic) for topic in self._images.other_topics()}
            self._shared = any(
                topic.rpartition("/")[0] == self._folder for topic in others - {self._images.base_topic}
            )

    def source(self, in_use: str) -> str:
        """For diagnostics: where the next frame's lens will come from, after `in_use` for the last."""
        new = [heard.info for heard in self._heard.values() if heard.used is None]
        if len(self._heard) != 1 or not new or in_use == "file" or self.warnings:
            return in_use
        return "camera_info" if new[0].k[0] else in_use.replace("camera_info", "learned")

    @property
    def warnings(self) -> tuple[str, ...]:
        if not (self._foreign and self._shared and self._heard):
            return ()
        return (
            f"{self.topic} is not used: its frame_id is not the images', and other images lie beside them. "
            f"If it is theirs, set camera_info:={self.topic}; if not, camera_info:=none",
        )

    def close(self) -> None:
        self._subscription.close()

    def _receive(self, info: CameraInfo) -> None:
        name = tf_name(info.header.frame_id)
        senders = _ids(self._node.get_publishers_info_by_topic(self.topic))
        # It replaces those whose publishers have gone, and all of them if it has no name.
        kept = {
            other: heard
            for other, heard in self._heard.items()
            if senders & heard.senders and (name or not other)
        }
        heard = kept.pop(name, None) or _Heard(info, InfoReader(self._images.base_topic), set(), set())
        if bytes(heard.info.k) != bytes(info.k):
            heard.used = None
        heard.info, heard.senders, heard.cameras = info, senders, _ids(self._images.subscription.publishers)
        # Made anew, since the worker reads it.
        self._heard = dict([*kept.items(), (name, heard)][-_MAX_CAMERAS:])


def _ids(publishers: list[Any]) -> set[bytes]:
    return {bytes(publisher.endpoint_gid) for publisher in publishers}
