"""`make demo`: sends the bundled sample to the real node over DDS, and draws what comes back."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from fisheye_pose3d_msgs.msg import SkeletonArray
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from fisheye_pose3d.calibration.files.camera_info import camera_from_info
from fisheye_pose3d.images import read_image, write_image
from fisheye_pose3d.messages.builders import person_from
from fisheye_pose3d.results import Frame
from fisheye_pose3d.ros.distributions import stay_on_this_machine
from fisheye_pose3d.ros.messages import make
from fisheye_pose3d.viz.drawing import side_by_side

SAMPLE = Path(__file__).parents[1] / "samples" / "ceiling.jpg"
# Ample for a first start on a slow, busy machine.
_PATIENCE_S = 300
# The picture shows one result, which should have everyone in it.
_UNHURRIED = "--ros-args", "-p", "max_frame_time:=0"


def demo(output: Path) -> None:
    stay_on_this_machine()
    image = read_image(SAMPLE)
    process = subprocess.Popen([sys.executable, "-m", "fisheye_pose3d", "node", *_UNHURRIED])
    try:
        frame = _exchange(make.image(Header(frame_id="camera"), image), process)
    finally:
        process.send_signal(signal.SIGINT)
        process.wait()
    for person in frame.people:
        print(f"person {person.id}: {person.posture}, root at {np.round(person.root, 2).tolist()} m")
    print(
        f"learned lens: f = {frame.camera.fx:.0f} px, centre ({frame.camera.cx:.0f}, {frame.camera.cy:.0f})"
    )
    write_image(output, side_by_side(image, frame))
    print(f"saved {output.resolve()}")


def _exchange(message: Image, process: "subprocess.Popen[bytes]") -> Frame:
    rclpy.init()
    node = rclpy.create_node("fisheye_pose3d_demo")
    latest: dict[str, Any] = {}

    def hear(status: DiagnosticArray) -> None:
        values = {pair.key: pair.value for pair in status.status[0].values}
        if values["up"] != "unknown":
            latest["mount"] = values

    node.create_subscription(
        SkeletonArray, "/fisheye_pose3d/skeletons", lambda got: latest.update(people=got), 1
    )
    node.create_subscription(
        CameraInfo, "/fisheye_pose3d/camera_info", lambda got: latest.update(lens=got), 1
    )
    node.create_subscription(DiagnosticArray, "/diagnostics", hear, 1)
    publisher = node.create_publisher(Image, "/image", 1)

    def send() -> None:
        message.header.stamp = node.get_clock().now().to_msg()
        publisher.publish(message)

    node.create_timer(0.3, send)
    deadline = time.monotonic() + _PATIENCE_S
    while len(latest) < 3:
        if process.poll() is not None or time.monotonic() > deadline:
            sys.exit("error: the node did not answer")
        rclpy.spin_once(node, timeout_sec=0.2)
    node.destroy_node()
    rclpy.shutdown()
    camera, mount = camera_from_info(latest["lens"]), latest["mount"]
    assert camera is not None
    height = None if mount["height (m)"] == "unknown" else float(mount["height (m)"])
    return Frame(
        [person_from(skeleton) for skeleton in latest["people"].skeletons],
        camera,
        np.array(json.loads(mount["up"])),
        height,
    )


if __name__ == "__main__":
    demo(Path(sys.argv[1]))
