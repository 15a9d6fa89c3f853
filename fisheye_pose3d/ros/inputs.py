"""What the node listens to: images, their camera_info, and tf."""

from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from fisheye_pose3d.arrays import Array
from fisheye_pose3d.errors import InputError
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.io.camera_info import camera_from_info
from fisheye_pose3d.io.images import MAX_BYTES
from fisheye_pose3d.io.transforms import TransformBuffer, TransformError
from fisheye_pose3d.ros.optional import OptionalMessages
from fisheye_pose3d.ros.subscription import MatchedSubscription

_IMAGE_TYPES = {"sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"}
_COMPRESSED = "/compressed"


class ImageInput:
    """Hands on serialised images, so that a frame that gets dropped is never unpacked."""

    def __init__(
        self, node: Node, on_image: Callable[[bytes], None], *, compressed: bool, reliability: str
    ) -> None:
        self._node = node
        named = node.resolve_topic_name("image")
        self.base_topic = named.removesuffix(_COMPRESSED)
        self._compressed = compressed or named != self.base_topic
        self._kind = CompressedImage if self._compressed else Image
        topic = self.base_topic + _COMPRESSED * self._compressed
        self.subscription = MatchedSubscription(
            node, self._kind, topic, on_image, reliability=reliability, raw=True
        )

    def unpack(self, serialised: bytes) -> Any:
        if len(serialised) > MAX_BYTES:
            raise InputError(f"the image is too large: {len(serialised)} bytes")
        return deserialize_message(serialised, self._kind)

    def silence(self) -> str:
        """Why no images may be coming."""
        topic = self.subscription.topic
        others = sorted(
            name
            for name, types in self._node.get_topic_names_and_types()
            if _IMAGE_TYPES & set(types)
            and name != topic
            and self._node.count_publishers(name)
            and not name.startswith((f"{self._node.get_fully_qualified_name()}/", "/humans/"))
        )
        cause = "its publisher sends nothing" if self._node.count_publishers(topic) else "nobody publishes it"
        advice = ""
        if (self.base_topic if self._compressed else topic + _COMPRESSED) in others:
            advice = f"; try compressed:={str(not self._compressed).lower()}"
        return (
            f"no images on {topic}: {cause}. Other image topics: {', '.join(others[:20]) or 'none'}{advice}"
        )


class LensInput:
    """The latest valid `camera_info`: the image topic's sibling, unless it is remapped itself."""

    def __init__(self, node: Node, image_topic: str) -> None:
        self._log = node.get_logger()
        self.camera: Camera | None = None
        self._last: Any = None
        topic = node.resolve_topic_name("camera_info")
        if topic == node.resolve_topic_name("camera_info", only_expand=True):
            topic = image_topic.rpartition("/")[0] + "/camera_info"
        self.subscription = MatchedSubscription(node, CameraInfo, topic, self._receive)

    def _receive(self, info: CameraInfo) -> None:
        # Drivers repeat it with every image, and fitting another lens model takes a moment.
        content = (
            info.distortion_model,
            bytes(info.k),
            bytes(info.d),
            info.width,
            info.height,
            info.binning_x,
            info.binning_y,
            info.roi,
        )
        if content == self._last:
            return
        self._last = content
        try:
            self.camera = camera_from_info(info)
        except InputError as error:
            self._log.error(f"{self.subscription.topic} is ignored: {error}", throttle_duration_sec=5.0)


class PoseInput:
    """The camera's pose in a fixed frame, from /tf and /tf_static."""

    def __init__(self, node: Node, fixed_frame: str, optional: OptionalMessages) -> None:
        self._node, self._fixed_frame = node, fixed_frame
        self._messages = optional.load("tf2_msgs")
        self._buffer = TransformBuffer()
        self._moving: Any = None
        if self._messages:
            latched = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
            node.create_subscription(
                self._messages.TFMessage,
                "/tf_static",
                lambda tf: self._buffer.add(tf.transforms, static=True),
                latched,
            )

    def refresh(self) -> None:
        if self._messages and self._moving is None:
            qos = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
            self._moving = self._node.create_subscription(
                self._messages.TFMessage, "/tf", lambda tf: self._buffer.add(tf.transforms, static=False), qos
            )

    def close(self) -> None:
        if self._moving is not None:
            self._node.destroy_subscription(self._moving)
            self._moving = None

    def pose(self, frame_id: str, stamp_s: float) -> Array:
        if not self._messages and frame_id != self._fixed_frame:
            raise TransformError(f"no transform to {self._fixed_frame!r}: tf2_msgs is not installed")
        return self._buffer.lookup(self._fixed_frame, frame_id, stamp_s)
