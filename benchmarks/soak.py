"""Feeds the real node over DDS for a long while, with faults, and reports its memory and publishers.

python benchmarks/soak.py SEQUENCE --minutes 30 [--ros-args -p threads:=1]
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image

from fisheye_pose3d.datasets.annotations import read_dataset
from fisheye_pose3d.evaluation.bench.cases import latency_figures
from fisheye_pose3d.evaluation.bench.machine import memory_mb
from fisheye_pose3d.images import read_image
from fisheye_pose3d.ros.testbed import NodeTestbed

RESTART_EVERY_S, EMPTY_EVERY_S, EMPTY_FOR_S, BAD_EVERY_FRAMES = 45, 30, 6, 47


def body_publishers(testbed: NodeTestbed) -> int:
    names = [
        name for name, _ in testbed.node.get_topic_names_and_types() if name.startswith("/humans/bodies/")
    ]
    return sum(testbed.node.count_publishers(name) for name in names if not name.endswith("/tracked"))


def soak(testbed: NodeTestbed, sequence: Path, duration_s: float, rate_hz: float) -> dict[str, object]:
    truths = read_dataset(sequence)
    frames = [testbed.image(read_image(truth.path)) for truth in truths]
    frames += frames[-2:0:-1]
    empty = testbed.image(np.zeros((truths[0].height, truths[0].width, 3), np.uint8))
    testbed.await_first_result(frames[0])
    start_s, restarts, memory = time.time(), 0, []
    while (elapsed_s := time.time() - start_s) < duration_s:
        tick = int(elapsed_s * rate_hz)
        message = frames[int(elapsed_s / truths[1].stamp_s) % len(frames)]
        if tick % BAD_EVERY_FRAMES == 0:
            message = message[:100]
        elif elapsed_s % EMPTY_EVERY_S > EMPTY_EVERY_S - EMPTY_FOR_S:
            message = empty
        if elapsed_s // RESTART_EVERY_S > restarts:
            restarts += 1
            testbed.node.destroy_publisher(testbed.publisher)
            testbed.publisher = testbed.node.create_publisher(
                Image, "image", 5 if restarts % 4 else qos_profile_sensor_data
            )
        testbed.send(message)
        memory += [memory_mb(testbed.process.pid)] * (elapsed_s > len(memory))
        testbed.wait(start_s + (tick + 1) / rate_hz)
    for _ in range(10):
        testbed.send(empty)
        testbed.wait(time.time() + 0.2)
    return latency_figures([result.latency_s for result in testbed.results]) | {
        "frames": len(testbed.results),
        "ids": len({number for result in testbed.results for number in result.ids}),
        "memory by tenths of the run (MB)": [round(np.median(part)) for part in np.array_split(memory, 10)],
        "body publishers left": body_publishers(testbed),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sequence", type=Path, help="from `fisheye-pose3d synthesize --sequence`")
    parser.add_argument("--minutes", type=float, default=1)
    parser.add_argument("--rate", type=float, default=30, help="frames a second to send")
    options, rest = parser.parse_known_args()
    with NodeTestbed(rest) as testbed:
        print(json.dumps(soak(testbed, options.sequence, 60 * options.minutes, options.rate), indent=2))
    print("the node's exit code:", testbed.process.returncode)
