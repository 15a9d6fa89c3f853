"""The real node, in a process or a thread of its own, and a client that talks to it over DDS."""

import signal
import subprocess
import sys
import threading
import time
from collections import defaultdict
from itertools import count
from types import SimpleNamespace

import numpy as np
import rclpy
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray
from fisheye_pose3d_msgs.msg import SkeletonArray
from rcl_interfaces.msg import Log
from rcl_interfaces.srv import SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from fisheye_pose3d.messages.transforms import TransformBuffer
from fisheye_pose3d.ros.messages import make

PATIENCE_S = 90
LATCHED = QoSProfile(depth=1000, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# For tests that need a frame, but nobody in it.
BLANK = np.zeros((64, 64, 3), np.uint8)
_frames = count()


def stamp(seconds):
    return Time(sec=int(seconds), nanosec=round(seconds % 1 * 1e9))


def tree(statics):
    buffer = TransformBuffer()
    buffer.add([one for message in statics for one in message.transforms], static=True)
    return buffer


def roots(result):
    return np.array([[getattr(one.root.pose.position, axis) for axis in "xyz"] for one in result.skeletons])


class Client:
    """Plays camera and consumer for the node in `namespace`."""

    def __init__(self, namespace):
        if not rclpy.ok():
            rclpy.init()
        self.namespace = namespace
        self.node = rclpy.create_node("client", namespace=namespace)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.node)
        self.got, self._answered = defaultdict(list), set()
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

    def until(self, condition, meanwhile=lambda: None, every_s=0.1):
        """Receive until `condition` holds, and call `meanwhile` at once and then at that interval."""
        end_s, due_s = time.monotonic() + PATIENCE_S, 0
        while not (result := condition()):
            assert time.monotonic() < end_s, f"waited in vain; the last diagnostics: {self._statuses()[-3:]}"
            if time.monotonic() >= due_s:
                meanwhile()
                due_s = time.monotonic() + every_s
            self._executor.spin_once(0.05)
        return result

    def header(self, seconds=None):
        return Header(stamp=stamp(1000 + next(_frames) / 20 if seconds is None else seconds), frame_id="eye")

    def image(self, picture, seconds=None):
        return make.image(self.header(seconds), picture)

    def result(self, message, publisher=None, topic="skeletons"):
        """Send `message`, and return its result on `topic`. It is sent again until discovery is done."""
        self.got[topic].clear()
        publisher = publisher or self.camera
        every_s = PATIENCE_S / 3 if (publisher, topic) in self._answered else 0.5
        answers = self.until(
            lambda: [got for got in self.got[topic] if got.header.stamp == message.header.stamp],
            lambda: publisher.publish(message),
            every_s,
        )
        self._answered.add((publisher, topic))
        return answers[0]

    def rediscover(self):
        """After the node has made its topics anew, `result` sends again until they are connected."""
        self._answered.clear()

    def status(self, wanted=lambda status: True, meanwhile=lambda: None, of="pose estimation"):
        """The next diagnostics of this namespace's node that satisfy `wanted`; `values` is a dict."""
        self.got["diagnostics"].clear()
        return self.until(lambda: list(filter(wanted, self._statuses(of))), meanwhile)[0]

    def settled(self):
        """The counts of frames, once all that were sent so far have been dealt with."""
        self.result(self.image(BLANK))
        self.status()
        values = self.status().values
        return {key.split()[1]: int(value) for key, value in values.items() if key.startswith("frames ")}

    def _statuses(self, of=""):
        return [
            SimpleNamespace(
                level=status.level[0], message=status.message, values={v.key: v.value for v in status.values}
            )
            for array in self.got["diagnostics"]
            for status in array.status
            if status.name.startswith(f"{self.namespace}/") and status.name.endswith(of)
        ]

    def request(self, kind, name, **fields):
        """Returns a function that waits for the response. One is lost if it comes before discovery."""
        client, futures = self.node.create_client(kind, f"fisheye_pose3d/{name}"), []
        self.until(client.service_is_ready)
        futures.append(client.call_async(kind.Request(**fields)))
        sent_s = time.monotonic()

        def ask_again():
            if time.monotonic() > sent_s + 10 * len(futures):
                futures.append(client.call_async(kind.Request(**fields)))

        return lambda: self.until(lambda: [one.result() for one in futures if one.done()], ask_again)[0]

    def call(self, kind, name, **fields):
        return self.request(kind, name, **fields)()

    def change(self, name, value):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        return self.call(SetParameters, "set_parameters", parameters=parameters).results[0]


def node_arguments(namespace, parameters):
    """A slow machine makes pauses, so silence and the time budget count only where a test asks for them."""
    values = dict(
        parameter.split(":=") for parameter in ("input_timeout:=3600", "max_frame_time:=0", *parameters)
    )
    settings = [part for name, value in values.items() for part in ("-p", f"{name}:={value}")]
    return ["--ros-args", "-r", f"__ns:=/{namespace}", "-r", "image:=cam/image_raw", *settings]


class NodeThread:
    """It starts in a fraction of the time that a process needs."""

    def __init__(self, client, *parameters):
        from fisheye_pose3d.ros.node import PoseNode

        self._name, self._lines = f"{client.namespace}.fisheye_pose3d", client.listen(Log, "/rosout", LATCHED)
        self.node = PoseNode(cli_args=node_arguments(client.namespace, parameters))
        self._executor, self._stop = SingleThreadedExecutor(), threading.Event()
        self._executor.add_node(self.node)
        self._thread = threading.Thread(target=self._spin)
        self._thread.start()

    @property
    def log(self):
        """As far as the client has received it."""
        return "\n".join(line.msg for line in self._lines if line.name == self._name)

    def close(self):
        self._stop.set()
        self._thread.join()
        self._executor.shutdown()
        self.node.destroy_node()

    def _spin(self):
        while not self._stop.is_set():
            self._executor.spin_once(0.1)


class NodeProcess:
    def __init__(self, namespace, log_path, *parameters, line=None):
        own = [sys.executable, "-m", "fisheye_pose3d", "node", *node_arguments(namespace, parameters)]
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
