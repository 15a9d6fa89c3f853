"""Publishes a source's frames as a camera would."""

import threading
import time
from typing import Any

import rclpy
from rclpy.duration import Duration
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image

from fisheye_pose3d.files import reading
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.io.frames import Source, SourceFrame
from fisheye_pose3d.messages.transforms import nanoseconds, tf_name
from fisheye_pose3d.ros.main import keep_image_buffers
from fisheye_pose3d.ros.messages import make
from fisheye_pose3d.ros.optional import OptionalMessages
from fisheye_pose3d.ros.transport import room_for_images

# For a folder of images, which has no rate: one that the node keeps up with on a CPU.
_IMAGES_HZ = 15.0
# A subscriber that has just appeared needs about this long to match CameraInfo and tf too.
_DISCOVERY_S = 0.5
# A longer pause in a recording is cut to this, or it would look like a hang.
_MAX_GAP_S = 5.0
# Two raw frames of 2880 pixels a side.
_IMAGES_MB = 64


class Player:
    def __init__(
        self,
        arguments: list[str],
        camera: Camera | None,
        rate: float,
        stop: threading.Event,
        *,
        clock: bool,
        frame_id: str = "",
    ) -> None:
        with reading("ROS arguments", Exception):
            rclpy.init(args=["play", *arguments], signal_handler_options=SignalHandlerOptions.NO)
        keep_image_buffers()
        with room_for_images(_IMAGES_MB):
            self._node = node = rclpy.create_node("fisheye_pose3d_player")
        self._frame_id = tf_name(frame_id)
        self._camera, self._rate, self._stop = camera, rate, stop
        self._images = node.create_publisher(Image, "image", 5)
        self._infos = node.create_publisher(CameraInfo, "camera_info", 5)
        self._clock = node.create_publisher(Clock, "/clock", 5) if clock else None
        self._optional, self._tf = OptionalMessages(node.get_logger()), dict[bool, Any]()
        self._statics: dict[str, Any] = {}

    def close(self) -> None:
        self._images.wait_for_all_acked(Duration(seconds=2))
        self._node.destroy_node()
        rclpy.try_shutdown()

    def await_subscriber(self) -> None:
        if not self._images.get_subscription_count():
            self._node.get_logger().info(f"waiting for a subscriber to {self._images.topic_name}")
            while not self._images.get_subscription_count() and not self._stop.wait(0.1):
                pass
            self._stop.wait(_DISCOVERY_S)

    def play(self, source: Source) -> int:
        """Returns the number of frames. When publishing can't keep up, it runs slow and drops none."""
        source.fps = source.fps or _IMAGES_HZ
        count, due_s, previous_s = 0, time.monotonic(), None
        for frame in source.read_ahead(self._stop):
            stamp_s = frame.stamp_s or 0.0
            if previous_s is not None and not source.live:
                gap_s = min(max(stamp_s - previous_s, 0), max(_MAX_GAP_S, 1 / source.fps))
                due_s = max(due_s + gap_s / self._rate, time.monotonic())
            if self._stop.wait(max(0, due_s - time.monotonic())):
                break
            self._publish(frame)
            count, previous_s = count + 1, stamp_s
        self._stop.wait(1 / source.fps / self._rate)
        return count

    def _publish(self, frame: SourceFrame) -> None:
        # A bag's stamps are kept in any case, since its tf has them too.
        stamp_ns = frame.stamp_ns if self._clock or frame.header_ns is not None else time.time_ns()
        header = make.header(stamp_ns, self._frame_id or frame.frame_id)
        if self._clock:
            self._clock.publish(Clock(clock=make.time(stamp_ns or round(1e9 * (frame.stamp_s or 0)))))
        for message, static in frame.transforms:
            self._publish_tf(message, static=static)
        if camera := self._camera or frame.camera:
            self._infos.publish(make.camera_info(header, camera))
        self._images.publish(make.image(header, frame.image))

    def _publish_tf(self, recorded: Any, *, static: bool) -> None:
        if (tf2_msgs := self._optional.load("tf2_msgs")) is None:
            return
        if static not in self._tf:
            qos = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL) if static else 100
            self._tf[static] = self._node.create_publisher(
                tf2_msgs.TFMessage, "/tf_static" if static else "/tf", qos
            )
        # One latched message must hold every static transform.
        transforms, types = self._statics if static else {}, make.types
        for one in recorded.transforms:
            t, q = one.transform.translation, one.transform.rotation
            transforms[one.child_frame_id] = types.TransformStamped(
                header=make.header(nanoseconds(one.header.stamp), tf_name(one.header.frame_id)),
                child_frame_id=tf_name(one.child_frame_id),
                transform=types.Transform(
                    translation=types.Vector3(x=t.x, y=t.y, z=t.z),
                    rotation=types.Quaternion(x=q.x, y=q.y, z=q.z, w=q.w),
                ),
            )
        self._tf[static].publish(tf2_msgs.TFMessage(transforms=list(transforms.values())))
