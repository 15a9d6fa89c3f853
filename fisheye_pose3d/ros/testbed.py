"""The real node in a process of its own, with a camera and a listener, on a private domain."""

import signal
import struct
import subprocess
import sys
import time
from typing import NamedTuple

import rclpy
from fisheye_pose3d_msgs.msg import SkeletonArray
from rclpy.serialization import serialize_message
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from fisheye_pose3d.errors import InputError
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.messages.transforms import seconds
from fisheye_pose3d.ros.distributions import stay_on_this_machine
from fisheye_pose3d.ros.main import keep_image_buffers
from fisheye_pose3d.ros.messages import make

# Ample for a first start on a slow, busy machine.
_PATIENCE_S = 300


class Result(NamedTuple):
    heard_s: float
    latency_s: float
    ids: list[int]


class NodeTestbed:
    def __init__(self, node_arguments: list[str]) -> None:
        stay_on_this_machine()
        keep_image_buffers()
        rclpy.init(args=[])
        self.results: list[Result] = []
        self.node = rclpy.create_node("fisheye_pose3d_testbed")
        self.publisher = self.node.create_publisher(Image, "image", 5)
        self.node.create_subscription(SkeletonArray, "fisheye_pose3d/skeletons", self._hear, 10)
        self._started_s = time.time()
        self.process = subprocess.Popen([sys.executable, "-m", "fisheye_pose3d", "node", *node_arguments])

    def __enter__(self) -> "NodeTestbed":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.send_signal(signal.SIGINT)
        self.process.wait()
        self.node.destroy_node()
        rclpy.try_shutdown()

    @staticmethod
    def image(picture: Array) -> bytes:
        """Serialised beforehand, so that sending takes as little from the node's cores as a driver would."""
        return serialize_message(make.image(Header(frame_id="camera"), picture))

    def send(self, message: bytes) -> None:
        stamp = struct.pack("<iI", *divmod(time.time_ns(), 10**9))
        self.publisher.publish(b"".join([message[:4], stamp, memoryview(message)[12:]]))

    def wait(self, until_s: float) -> None:
        rclpy.spin_once(self.node, timeout_sec=0)
        while (left_s := until_s - time.time()) > 0:
            rclpy.spin_once(self.node, timeout_sec=left_s)
        if self.process.poll() is not None:
            raise InputError(f"the node ended with {self.process.returncode}")

    def await_result(self, resend: bytes | None = None) -> None:
        deadline_s = time.time() + _PATIENCE_S
        while not self.results:
            if time.time() > deadline_s:
                raise InputError("the node did not answer")
            if resend:
                self.send(resend)
            self.wait(time.time() + 0.2)

    def await_first_result(self, message: bytes) -> float:
        """The seconds from starting the node to its first result."""
        self.await_result(message)
        return self.results[0].heard_s - self._started_s

    def _hear(self, message: SkeletonArray) -> None:
        now_s, ids = time.time(), [skeleton.id for skeleton in message.skeletons]
        self.results.append(Result(now_s, now_s - seconds(message.header.stamp), ids))
