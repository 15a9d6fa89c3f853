"""A node for one camera, whose results are in that camera's frame."""

from pathlib import Path
from typing import Any

import numpy as np
from rclpy.node import Node

from fisheye_pose3d.calibration.sources import Sources
from fisheye_pose3d.estimator import PoseEstimator
from fisheye_pose3d.geometry.floor_frame import FloorFrame
from fisheye_pose3d.messages.optical import OpticalStream, optical_link
from fisheye_pose3d.messages.scene import Scene
from fisheye_pose3d.ros.arrangement import Result, View
from fisheye_pose3d.ros.camera_input import CameraInput, Shot
from fisheye_pose3d.ros.configuration import Configuration
from fisheye_pose3d.ros.diagnostics import Diagnostics
from fisheye_pose3d.ros.messages import make
from fisheye_pose3d.ros.tf import NodeTf
from fisheye_pose3d.stream import Stream


class OneCamera:
    resumes = True

    def __init__(self, node: Node, config: Configuration, tf: NodeTf, diagnostics: Diagnostics) -> None:
        self._tf, self._diagnostics, self._floor = tf, diagnostics, FloorFrame()
        self._camera = CameraInput(node, config, diagnostics, "", "image", config["camera_info"])
        file = Path(config["calibration"]).expanduser() if config["calibration"] else None
        self._sources = Sources.of_user(file, config["calibration_name"], *config.mount, config["projection"])
        self.cameras, self.files = [self._camera], [file] if file else []
        self.store_name = self._camera.images.base_topic.strip("/").replace("/", ".")

    def start(self, estimator: PoseEstimator) -> Stream:
        self.stream = estimator.stream_from(self._sources)
        self._optical = OpticalStream(self.stream)
        return self.stream

    def step(self, shots: list[Shot]) -> Result:
        (shot,) = shots
        location = self._tf.locator.locate(shot.frame_id, shot.stamp_s)
        self._diagnostics.complain_of(location.problems)
        frame, frame_id = self._optical.step(shot.image, shot.stamp_s, shot.frame_id, shot.lens, location)
        self._camera.judge(frame, self.stream.calibration_status)
        header, floor = make.header(shot.stamp_ns, frame_id), self._floor.from_camera(frame.up, frame.height)
        self._tf.publish(header, optical_link(frame_id), (frame_id, np.linalg.inv(floor)), {})
        if frame.people and not frame.height and self._tf.outputs_on_the_floor:
            self._diagnostics.complain(
                "height", "z = 0 is at the camera until its height is known; set height, or show it some feet"
            )
        views, seen_by = {"": View(header, frame, shot.image)}, {person.id: "" for person in frame.people}
        return Result(header, Scene(frame.people, frame.up, {}), floor, views, seen_by, frame.left_out)

    def statuses(self, values: dict[str, str], warnings: tuple[str, ...], idle: str | None) -> list[Any]:
        status = self.stream.calibration_status
        return [self._camera.status(status, values, warnings + status.warnings, idle)]
