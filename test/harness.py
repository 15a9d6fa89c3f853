"""The real node in its own process, and a client that talks to it over DDS."""

import signal
import subprocess
import sys
import time
from collections import defaultdict
from itertools import count
from types import SimpleNamespace

import rclpy
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray
from fisheye_pose3d_msgs.msg import SkeletonArray
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from fisheye_pose3d.ros.messages import make

PATIENCE_S = 90
_frames = count()


def stamp(seconds):
    return Time(sec=int(seconds), nanosec=round(seconds % 1 * 1e9))


class Client:
    """Plays camera and consumer for the node in `namespace`."""

    def __init__(self, namespace):
        if not rclpy.ok():
            rclpy.init()
        self.namespace = namespace
        self.node = rclpy.create_node("client", namespace=namespace)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.node)
        self.got = defaultdict(list)
        self.listen(SkeletonArray, "fisheye_pose3d/skeletons")
        self.listen(DiagnosticArray, "/diagnostics")
        self.camera = self.node.create_publisher(Image, "cam/image_raw", 5)

    def close(self):
        self._executor.shutdown()
        self.node.destroy_node()

    def listen(self, kind, topic, qos=50):
        messages = self.got[topic.rpartition("/")[2]]
        self.node.create_subscription(kind, topic, messages.append, qos)
        return messages

    def spin(self, seconds):
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self._executor.spin_once(left)

    def until(self, condition, meanwhile=lambda: None):
        end = time.monotonic() + PATIENCE_S
        while not (result := condition()):
            assert time.monotonic() < end, "the node did not do what was waited for"
            meanwhile()
            self.spin(0.1)
        return result

    def header(self, seconds=None):
        return Header(stamp=stamp(1000 + next(_frames) / 20 if seconds is None else seconds), frame_id="eye")

    def image(self, picture, seconds=None):
        return make.image(self.header(seconds), picture)

    def result(self, message, publisher=None, topic="skeletons"):
        """Send `message`, again if discovery was not done, until its result comes back on `topic`."""
        self.got[topic].clear()
        sends = count()

        def answers():
            return [got for got in self.got[topic] if got.header.stamp == message.header.stamp]

        return self.until(answers, lambda: next(sends) % 15 or (publisher or self.camera).publish(message))[0]

    def status(self, wanted=lambda status: True, meanwhile=lambda: None):
        """The next diagnostics of this namespace's node that satisfy `wanted`; `values` is a dict."""
        self.got["diagnostics"].clear()

        def found():
            statuses = [
                SimpleNamespace(
                    level=status.level[0],
                    message=status.message,
                    values={v.key: v.value for v in status.values},
                )
                for array in self.got["diagnostics"]
                for status in array.status
                if status.name.startswith(f"{self.namespace}/")
            ]
            return list(filter(wanted, statuses))

        return self.until(found, meanwhile)[0]

    def call(self, kind, name, **fields):
        client = self.node.create_client(kind, f"fisheye_pose3d/{name}")
        self.until(client.service_is_ready)
        self.spin(0.3)
        future = client.call_async(kind.Request(**fields))
        self.until(future.done)
        return future.result()


class NodeProcess:
    def __init__(self, namespace, log_path, *parameters, line=None):
        own = [sys.executable, "-m", "fisheye_pose3d", "node", "--ros-args", "-r", f"__ns:=/{namespace}"]
        own += [
            "-r",
            "image:=cam/image_raw",
            *(part for parameter in parameters for part in ("-p", parameter)),
        ]
        self._log_path = log_path
        with log_path.open("w") as log:
            self.process = subprocess.Popen(line or own, stdout=log, stderr=log, stdin=subprocess.DEVNULL)

    @property
    def log(self):
        return self._log_path.read_text()

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)
        try:
            return self.process.wait(PATIENCE_S)
        finally:
            self.process.kill()
