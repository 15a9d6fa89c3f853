"""All that a configured node has: it joins the cameras, the networks, the worker and the outputs."""

from contextlib import ExitStack
from typing import Any

from rclpy.node import Node

from fisheye_pose3d.estimator import PoseEstimator
from fisheye_pose3d.ros.arrangement import Arrangement
from fisheye_pose3d.ros.calibration import CalibrationStore
from fisheye_pose3d.ros.configuration import Configuration
from fisheye_pose3d.ros.diagnostics import Diagnostics
from fisheye_pose3d.ros.health import ERROR
from fisheye_pose3d.ros.one_camera import OneCamera
from fisheye_pose3d.ros.optional import OptionalMessages
from fisheye_pose3d.ros.outputs import Outputs
from fisheye_pose3d.ros.parameters import entries
from fisheye_pose3d.ros.processor import Processor
from fisheye_pose3d.ros.several_cameras import SeveralCameras
from fisheye_pose3d.ros.tf import NodeTf
from fisheye_pose3d.ros.worker import Worker

# Far longer than the first frame takes on a slow machine, which also learns the lens from it.
_STUCK_S = 60


class Pipeline:
    """Its methods are for the executor's thread. What must be closed is put on `opened`."""

    def __init__(
        self, node: Node, config: Configuration, diagnostics: Diagnostics, opened: ExitStack
    ) -> None:
        self._diagnostics, optional = diagnostics, OptionalMessages(node.get_logger())
        self.running = self._gathering = self._withdrawn = False
        self.tf = NodeTf(node, config, optional.load("tf2_msgs"))
        arrange = SeveralCameras if entries(config["images"]) else OneCamera
        self.arrangement: Arrangement = arrange(node, config, self.tf, diagnostics)
        self.cameras = self.arrangement.cameras
        diagnostics.hardware_id = ", ".join(camera.images.topic for camera in self.cameras)

        node.get_logger().info("loading the networks")
        estimator = PoseEstimator(
            config["preset"],
            config["weights"] or None,
            config["device"],
            threads=config["threads"],
            low_latency=True,
        )
        self._estimator = estimator
        self.summary = (
            f"preset {estimator.preset} on {estimator.device}, listening to {diagnostics.hardware_id}"
        )
        engine = self.arrangement.start(estimator)
        opened.callback(engine.close)
        # While the worker is busy the executor leaves images alone, so it is told when that ends.
        self.worker = Worker(diagnostics.failure, on_idle=lambda: node.executor and node.executor.wake())
        opened.callback(self.worker.stop)
        CalibrationStore(node, config, self.arrangement, engine, self.worker)
        self._outputs = Outputs(node, config, optional, [camera.name for camera in self.cameras])
        self._processor = Processor(config, self.arrangement, engine, self.tf, self._outputs, diagnostics)
        for camera in self.cameras:
            camera.connect(self.worker, self._gather)

    def resume(self) -> None:
        self.running = True
        for camera in self.cameras:
            camera.expect()
        self.watch()

    def suspend(self) -> None:
        """It also unsubscribes, since receiving large images costs CPU by itself."""
        self.running = False
        self.tf.close()
        for camera in self.cameras:
            camera.close()
        self.worker.submit(self._outputs.withdraw)

    def watch(self) -> None:
        self.tf.refresh()
        for camera in self.cameras:
            camera.watch()
        silent = all(camera.silent for camera in self.cameras)
        if silent and not self._withdrawn:
            self.worker.submit(self._outputs.withdraw)
        self._withdrawn = silent

    def statuses(self, idle: str | None) -> list[Any]:
        """For /diagnostics. `idle` is the node's state, unless it is running."""
        if (busy_s := self.worker.busy_s) > _STUCK_S:
            self._diagnostics.complain("stuck", f"one frame has taken {busy_s:.0f} s so far", ERROR)
        values = self._processor.values() | {
            "device": self._estimator.device,
            "preset": self._estimator.preset,
        }
        return self.arrangement.statuses(values, self._outputs.warnings(), idle)

    def _gather(self) -> None:
        """A camera has a new picture. The others' that wait go into the same step."""
        if self._gathering:
            return
        self._gathering, self._withdrawn = True, False
        try:
            for camera in self.cameras:
                camera.images.subscription.drain()
        finally:
            self._gathering = False
            self.worker.offer(self._processor.attempt)
