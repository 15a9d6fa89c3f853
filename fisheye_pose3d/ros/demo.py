"""`make demo`: sends the bundled sample to the real node over DDS, and draws what comes back."""

import json
import os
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

from fisheye_pose3d.geometry.regions import enclosing_box
from fisheye_pose3d.io.camera_info import camera_from_info
from fisheye_pose3d.io.drawing import side_by_side
from fisheye_pose3d.io.images import read_image, write_image
from fisheye_pose3d.results import Frame, Person
from fisheye_pose3d.ros.messages import image_message

SAMPLE = Path(__file__).parents[1] / "samples" / "ceiling.jpg"
_PATIENCE_S = 300


def demo(output: Path) -> None:
    os.environ |= {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_DOMAIN_ID": str(60 + os.getpid() % 40)}
    os.environ.pop("ROS_STATIC_PEERS", None)
    image = read_image(SAMPLE)
    process = subprocess.Popen([sys.executable, "-m", "fisheye_pose3d", "node"])
    try:
        frame = _exchange(image_message(Header(frame_id="camera"), image), process)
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
        [_person(skeleton) for skeleton in latest["people"].skeletons],
        camera,
        np.array(json.loads(mount["up"])),
        height,
    )


def _person(skeleton: Any) -> Person:
    pixels = np.array([(pixel.x, pixel.y) for pixel in skeleton.pixels])
    return Person(
        id=skeleton.id,
        score=skeleton.score,
        box=enclosing_box(pixels, np.zeros(())),
        joints=np.array([(joint.x, joint.y, joint.z) for joint in skeleton.joints]),
        pixels=pixels,
        confidence=np.array(skeleton.confidence),
        root_covariance=np.reshape(skeleton.root.covariance, (6, 6))[:3, :3],
        velocity=np.array([skeleton.velocity.x, skeleton.velocity.y, skeleton.velocity.z]),
        posture=skeleton.posture,
    )


if __name__ == "__main__":
    demo(Path(sys.argv[1]))
