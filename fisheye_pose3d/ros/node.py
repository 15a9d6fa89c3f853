"""The node: images in, a stream step on a worker thread, messages out."""

import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from std_msgs.msg import Header
from std_srvs.srv import SetBool

from fisheye_pose3d.arrays import Array
from fisheye_pose3d.errors import InputError
from fisheye_pose3d.estimator import PoseEstimator
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.io.image_message import decode_message
from fisheye_pose3d.io.transforms import TransformError, seconds
from fisheye_pose3d.results import Frame
from fisheye_pose3d.ros.configuration import Configuration
from fisheye_pose3d.ros.health import ERROR, WARN, Health
from fisheye_pose3d.ros.inputs import ImageInput, LensInput, PoseInput
from fisheye_pose3d.ros.optional import OptionalMessages
from fisheye_pose3d.ros.outputs import Outputs
from fisheye_pose3d.ros.subscription import MatchedSubscription
from fisheye_pose3d.ros.throttle import Throttle
from fisheye_pose3d.ros.worker import NewestWorker

_WATCH_S = 0.25


class PoseNode(Node):  # type: ignore[misc]
    """`options` are those of `rclpy.node.Node`. Raises `InputError` for a bad parameter or file."""

    def __init__(self, **options: Any) -> None:
        super().__init__("fisheye_pose3d", **options)
        self._config = config = Configuration(self)
        self._file_camera = (
            Camera.load(Path(config["calibration"]).expanduser()) if config["calibration"] else None
        )
        self.get_logger().info("loading the networks; the first start on a machine takes about half a minute")
        self._estimator = PoseEstimator(
            config["preset"], config["weights"] or None, config["device"], threads=config["threads"]
        )
        self._stream = self._estimator.stream(
            up=config["up"] if any(config["up"]) else None, height=config["height"] or None
        )

        optional = OptionalMessages(self.get_logger())
        self._outputs = Outputs(self, optional, level_frame=config["level_frame"], rep155=config["rep155"])
        self._images = ImageInput(
            self, self._receive, compressed=config["compressed"], reliability=config["reliability"]
        )
        self._lens = LensInput(self, self._images.base_topic)
        self._poses = PoseInput(self, config["fixed_frame"], optional) if config["fixed_frame"] else None
        self._inputs: list[MatchedSubscription | PoseInput] = [
            self._lens.subscription,
            *([self._poses] if self._poses else []),
            self._images.subscription,
        ]

        self._health, self._throttle, self._worker = Health(), Throttle(), NewestWorker()
        self._paused = self._stalled = False
        self._heard_s = time.monotonic()
        self._frame: Frame | None = None
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.create_service(SetBool, "~/pause", self._pause)
        # On the steady clock, these also run while simulated time stands still.
        self.create_timer(_WATCH_S, self._watch, clock=Clock(clock_type=ClockType.STEADY_TIME))
        self.create_timer(1.0, self._diagnose, clock=Clock(clock_type=ClockType.STEADY_TIME))
        self._watch()
        self.get_logger().info(
            f"ready: preset {self._estimator.preset} on {self._estimator.device}, "
            f"listening to {self._images.subscription.topic}"
        )

    def destroy_node(self) -> None:
        self._worker.stop()
        super().destroy_node()

    def _receive(self, serialised: bytes) -> None:
        self._heard_s, self._stalled = time.monotonic(), False
        self._health.count("received")
        self._health.solved("input")
        if isinstance(self._worker.offer(partial(self._attempt, serialised, self._heard_s)), partial):
            self._health.count("dropped")
            self._health.problem(
                "dropped", WARN, "frames are dropped: they come faster than they can be processed"
            )

    def _attempt(self, serialised: bytes, received_s: float) -> None:
        """Whatever goes wrong with one frame, even a GPU out of memory, the next is processed."""
        try:
            self._process(self._images.unpack(serialised))
            self._health.processed(time.monotonic() - received_s)
        except InputError as error:
            self._health.count("rejected")
            self._complain("rejected", WARN, f"a frame was dropped: {error}")
        except Exception as error:
            self._health.count("failed")
            self._complain(
                "failed",
                ERROR,
                f"inference failed: {type(error).__name__}: {' '.join(str(error).split())[:300]}",
            )

    def _process(self, message: Any) -> None:
        image = decode_message(message)
        header = Header(
            stamp=message.header.stamp, frame_id=message.header.frame_id or self._config["default_frame_id"]
        )
        self._stream.thresholds = self._config.thresholds
        self._stream.use_camera(self._file_camera or self._lens.camera)
        self._frame = frame = self._stream.step(image, seconds(header.stamp), self._camera_pose(header))
        self._outputs.publish(header, frame, image)
        if frame.left_out:
            self._health.problem(
                "crowd", WARN, f"{frame.left_out} people past max_people are left out; the nearest are kept"
            )

    def _camera_pose(self, header: Header) -> Array | None:
        try:
            return self._poses.pose(header.frame_id, seconds(header.stamp)) if self._poses else None
        except TransformError as error:
            self._complain("tf", WARN, f"tracking as if the camera stood still: {error}")
            return None

    def _watch(self) -> None:
        if self._paused:
            return
        for source in self._inputs:
            source.refresh()
        if time.monotonic() - self._heard_s > self._config["input_timeout"]:
            self._complain("input", ERROR if self._frame else WARN, self._images.silence())
            if not self._stalled:
                self._stalled = True
                self._worker.offer(self._outputs.withdraw)

    def _pause(self, request: SetBool.Request, response: SetBool.Response) -> SetBool.Response:
        """Pausing also unsubscribes, since receiving large images costs CPU by itself."""
        self._paused, self._heard_s = request.data, time.monotonic()
        if self._paused:
            for source in self._inputs:
                source.close()
            self._health.solved("input")
            self._worker.offer(self._outputs.withdraw)
        self._watch()
        response.success, response.message = True, "paused" if self._paused else "running"
        return response

    def _complain(self, kind: str, level: int, text: str) -> None:
        self._health.problem(kind, level, text)
        if not self._throttle.allows(text):
            return
        if kind == "failed":
            self.get_logger().error(text)
        else:
            self.get_logger().warning(text)

    def _diagnose(self) -> None:
        report, frame = self._health.report(), self._frame
        learned = "learned" if self._stream.confirmed else "learned, provisional until someone is seen"
        values = report.values | {
            "device": self._estimator.device,
            "preset": self._estimator.preset,
            "people": str(len(frame.people) if frame else 0),
            "calibration": "file" if self._file_camera else "camera_info" if self._lens.camera else learned,
            "up": str(np.round(frame.up, 3).tolist()) if frame else "unknown",
            "height (m)": f"{frame.height:.2f}" if frame and frame.height else "unknown",
        }
        status = DiagnosticStatus(
            level=bytes([report.level]),
            name=f"{self.get_fully_qualified_name().lstrip('/')}: pose estimation",
            message="paused"
            if self._paused
            else report.message or ("running" if frame else "waiting for images"),
            hardware_id=self._images.subscription.topic,
            values=[KeyValue(key=key, value=value) for key, value in values.items()],
        )
        self._diagnostics.publish(
            DiagnosticArray(header=Header(stamp=self.get_clock().now().to_msg()), status=[status])
        )
