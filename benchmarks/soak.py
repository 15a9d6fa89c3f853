"""Feeds the real node over DDS for a while, and reports its rate, latency, memory and publishers.

python benchmarks/soak.py SEQUENCE --minutes 30 --rate 30 --faults [--ros-args -p threads:=1]
"""

import argparse
import array
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

os.environ |= {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_DOMAIN_ID": str(100 - os.getpid() % 2)}

import numpy as np
import rclpy
from fisheye_pose3d_msgs.msg import SkeletonArray
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from std_srvs.srv import SetBool

from fisheye_pose3d.io.dataset import read_dataset
from fisheye_pose3d.io.images import read_image
from fisheye_pose3d.io.transforms import seconds
from fisheye_pose3d.ros.messages import image_message

WARM_UP_SHARE = 0.1
RESTART_EVERY_S, EMPTY_EVERY_S, EMPTY_FOR_S, BAD_EVERY_FRAMES = 45, 30, 6, 47


class Soak:
    def __init__(self, sequence: Path, node_arguments: list[str]) -> None:
        frames = [
            image_message(Header(frame_id="eye"), read_image(one.path)) for one in read_dataset(sequence)
        ]
        self.frames = frames + frames[-2:0:-1]
        self.empty = image_message(
            Header(frame_id="eye"), np.zeros((frames[0].height, frames[0].width, 3), np.uint8)
        )
        self.bad = Image(width=64, height=64, step=192, encoding="bgr8", data=array.array("B", bytes(9)))
        self.process = subprocess.Popen([sys.executable, "-m", "fisheye_pose3d", "node", *node_arguments])
        self.node = rclpy.create_node("soak")
        self.publisher = self.node.create_publisher(Image, "image", 1)
        self.node.create_subscription(SkeletonArray, "fisheye_pose3d/skeletons", self.hear, 10)
        self.results: list[tuple[float, float, int]] = []
        self.ids: set[int] = set()
        self.memory_mb: list[float] = []
        self.sent = self.most_body_topics = 0

    def hear(self, message: SkeletonArray) -> None:
        self.results.append(
            (time.time(), time.time() - seconds(message.header.stamp), len(message.skeletons))
        )
        self.ids |= {skeleton.id for skeleton in message.skeletons}

    def wait(self, until_s: float) -> None:
        while (left_s := until_s - time.time()) > 0:
            rclpy.spin_once(self.node, timeout_sec=left_s)
        if self.process.poll() is not None:
            sys.exit(f"the node ended with {self.process.returncode}")

    def send(self, message: Image) -> None:
        message.header.stamp = self.node.get_clock().now().to_msg()
        self.publisher.publish(message)
        self.sent += 1

    def feed(self, duration_s: float, rate_hz: float, faults: bool) -> None:
        start_s, restarts = time.time(), 0
        while (elapsed_s := time.time() - start_s) < duration_s:
            tick = int(elapsed_s * rate_hz)
            message = self.frames[int(elapsed_s * 15) % len(self.frames)]
            if faults and tick % BAD_EVERY_FRAMES == 0:
                message = self.bad
            elif faults and elapsed_s % EMPTY_EVERY_S > EMPTY_EVERY_S - EMPTY_FOR_S:
                message = self.empty
            if faults and elapsed_s // RESTART_EVERY_S > restarts:
                restarts += 1
                self.node.destroy_publisher(self.publisher)
                self.publisher = self.node.create_publisher(
                    Image, "image", 1 if restarts % 4 else qos_profile_sensor_data
                )
            self.send(message)
            if elapsed_s > len(self.memory_mb):
                self.memory_mb.append(int(self.proc("statm")[1]) * os.sysconf("SC_PAGESIZE") / 1e6)
                self.most_body_topics = max(self.most_body_topics, self.body_topics())
            self.wait(start_s + (tick + 1) / rate_hz)

    def proc(self, name: str) -> list[str]:
        return Path(f"/proc/{self.process.pid}/{name}").read_text().split()

    def body_topics(self) -> int:
        names = [
            name for name, _ in self.node.get_topic_names_and_types() if name.startswith("/humans/bodies/")
        ]
        return sum(self.node.count_publishers(name) for name in names if not name.endswith("/tracked"))

    def paused_share_of_a_core(self) -> float:
        self.node.create_client(SetBool, "fisheye_pose3d/pause").wait_for_service(10)
        next(iter(self.node.clients)).call_async(SetBool.Request(data=True))
        self.wait(time.time() + 1)
        before = sum(map(int, self.proc("stat")[13:15]))
        self.feed(5, 30, faults=False)
        return (sum(map(int, self.proc("stat")[13:15])) - before) / os.sysconf("SC_CLK_TCK") / 5

    def run(self, minutes: float, rate_hz: float, faults: bool) -> dict[str, object]:
        started_s = time.time()
        while not self.results and time.time() < started_s + 300:
            self.send(self.frames[0])
            self.wait(time.time() + 0.2)
        first_s, self.sent = self.results[0][0] - started_s, 0
        self.feed(60 * minutes, rate_hz, faults)
        arrival_s, latency_s, people = np.array(self.results[int(len(self.results) * WARM_UP_SHARE) :]).T
        tenths = np.array_split(self.memory_mb, 10)
        report = {
            "start to first result (s)": round(first_s, 1),
            "sent (Hz)": round(self.sent / minutes / 60, 1),
            "processed (Hz)": round(len(arrival_s) / np.ptp(arrival_s), 1),
            "processed with people in view (Hz)": round(1 / np.mean(np.diff(arrival_s)[people[1:] > 0]), 1),
            "latency: median, 99th percentile, most (ms)": np.percentile(1000 * latency_s, [50, 99, 100])
            .round()
            .tolist(),
            "mean people": round(people.mean(), 2),
            "ids": len(self.ids),
            "memory by tenths of the run (MB)": [round(float(np.median(part))) for part in tenths],
            "most body publishers": self.most_body_topics,
        }
        for _ in range(10):
            self.send(self.empty)
            self.wait(time.time() + 0.2)
        return report | {
            "body publishers left": self.body_topics(),
            "paused (cores)": self.paused_share_of_a_core(),
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sequence", type=Path, help="from `fisheye-pose3d synthesize --sequence`")
    parser.add_argument("--minutes", type=float, default=1)
    parser.add_argument("--rate", type=float, default=30, help="frames a second to send")
    parser.add_argument("--faults", action="store_true", help="bad frames, restarts, and everyone leaving")
    options, rest = parser.parse_known_args()
    rclpy.init(args=[])
    soak = Soak(options.sequence, rest)
    try:
        print(json.dumps(soak.run(options.minutes, options.rate, options.faults), indent=2))
    finally:
        soak.process.send_signal(signal.SIGINT)
        print("the node's exit code:", soak.process.wait())
