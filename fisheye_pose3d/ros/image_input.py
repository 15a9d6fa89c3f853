"""The node's images, and what may be wrong with their topic."""

from collections import deque
from collections.abc import Callable
from importlib import import_module
from itertools import pairwise
from typing import Any

from rclpy.node import Node
from rclpy.qos import ReliabilityPolicy
from sensor_msgs.msg import Image

from fisheye_pose3d.errors import InputError
from fisheye_pose3d.files import reading
from fisheye_pose3d.images import MAX_BYTES
from fisheye_pose3d.messages.bag_types import COMPRESSED_IMAGE, FFMPEG_PACKET, IMAGE, IMAGE_TYPES, typestore
from fisheye_pose3d.messages.decoder import video_codec
from fisheye_pose3d.messages.topics import COMPRESSED, FFMPEG, base_topic
from fisheye_pose3d.ros.optional import remedy
from fisheye_pose3d.ros.subscription import MatchedSubscription

# Every packet of a video is needed, so they queue for two seconds of a usual camera.
_VIDEO_DEPTH = 60
# A camera that is replaced changes the frame's name or size once; two that take turns, again and again.
_RECENT_FRAMES, _TURNS = 8, 3


class ImageInput:
    """Hands on serialised images, of whichever type the topic's publisher has.

    Taking a raw image from the middleware copies it three times. So while the node is `busy` they are
    left there, where a newer one replaces them.
    """

    def __init__(
        self,
        node: Node,
        topic: str,
        on_image: Callable[[bytes], None],
        on_missed: Callable[[int], None],
        *,
        busy: Callable[[], bool],
        compressed: bool,
        reliability: str,
    ) -> None:
        self._node, self._types = node, typestore()
        with reading(f"the image topic {topic!r}", Exception):
            named = node.resolve_topic_name(topic)
        self.base_topic = base_topic(named)
        self.topic = named + COMPRESSED * (compressed and named == self.base_topic)
        self._encoded = self.topic != self.base_topic
        self.subscription = MatchedSubscription(
            node,
            Image,
            self.topic,
            on_image,
            depth=1,
            reliability=reliability,
            raw=True,
            held=lambda: self.subscription.depth == 1 and self.subscription.counts_missed and busy(),
            on_missed=on_missed,
        )
        self._type_name = IMAGE
        if self._encoded:
            self._follow(FFMPEG_PACKET if self.topic.endswith(FFMPEG) else COMPRESSED_IMAGE)
        self._recent: deque[str] = deque(maxlen=_RECENT_FRAMES)

    def refresh(self) -> None:
        self.subscription.refresh()
        types = {publisher.topic_type for publisher in self.subscription.publishers}
        if self._type_name not in types and any(map(self._follow, types & set(IMAGE_TYPES))):
            self.subscription.refresh()

    def unpack(self, serialised: bytes) -> Any:
        if len(serialised) > MAX_BYTES:
            raise InputError(f"the image is too large: {len(serialised)} bytes")
        # Unlike rclpy's, this deserialiser leaves the pixels where they are.
        with reading("the image message", Exception):
            message = self._types.deserialize_cdr(serialised, self._type_name)
        # With a deeper queue, new pictures would wait while the lost parts of old ones are sent again.
        self.subscription.depth = _VIDEO_DEPTH if video_codec(message) else 1
        return message

    def _follow(self, type_name: str) -> bool:
        """From the next refresh, subscribe with this type, if its package is installed."""
        package, _, name = type_name.split("/")
        try:
            kind = getattr(import_module(f"{package}.msg"), name)
        except ImportError:
            return False
        self.subscription.close()
        self.subscription.kind, self._type_name = kind, type_name
        # Until its first message tells, an encoded topic may be a video.
        self.subscription.depth = 1 if type_name == IMAGE else _VIDEO_DEPTH
        return True

    def rivals(self, frame_id: str, size: tuple[int, int]) -> str | None:
        """Called for each frame. A complaint, if several cameras seem to share the topic."""
        self._recent.append(f"{frame_id!r} at {size[0]}x{size[1]}")
        names = [
            f"{publisher.node_namespace.rstrip('/')}/{publisher.node_name}"
            for publisher in self.subscription.publishers
            if publisher.topic_type == self._type_name
        ]
        if sum(before != after for before, after in pairwise(self._recent)) >= _TURNS:
            cause = f"mixes the images of several cameras ({', '.join(sorted(set(self._recent)))})"
        elif len(names) > 1:
            cause = f"has {len(names)} publishers ({', '.join(sorted(names))})"
        else:
            return None
        return f"{self.topic} {cause}; give each camera its own topic and node"

    def other_topics(self) -> list[str]:
        """Those that someone else publishes images on."""
        return sorted(
            name
            for name, types in self._node.get_topic_names_and_types()
            if set(IMAGE_TYPES) & set(types)
            and name != self.topic
            and self._node.count_publishers(name)
            and not name.startswith(f"{self._node.get_fully_qualified_name()}/")
            and "/humans/" not in name
        )

    def silence(self) -> str:
        """Why no images may be coming."""
        others, advice = self.other_topics(), ""
        if (self.base_topic if self._encoded else self.topic + COMPRESSED) in others:
            advice = f"; try compressed:={str(not self._encoded).lower()}"
        listed = ", ".join(others[:20]) or "none"
        return f"no images on {self.topic}: {self._cause()}. Other image topics: {listed}{advice}"

    def _cause(self) -> str:
        if not (publishers := self.subscription.publishers):
            return "nobody publishes it"
        if all(publisher.topic_type != self._type_name for publisher in publishers):
            if (type_name := publishers[0].topic_type) == FFMPEG_PACKET:
                return f"its type is not installed. To get it: {remedy(type_name.partition('/')[0])}"
            return f"its type is {type_name}, not an image's"
        lossy = any(one.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT for one in publishers)
        if lossy and self.subscription.reliability == "reliable":
            return "its publisher is best effort, which reliability:=reliable can't hear"
        return "its publisher sends nothing, or its images are large and get lost on the way"
