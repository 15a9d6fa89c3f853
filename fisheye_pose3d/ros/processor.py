"""Takes the cameras' newest pictures through one step to the outputs, on the worker's thread."""

import time
from dataclasses import dataclass, field, replace

from fisheye_pose3d.messages.transforms import TransformError
from fisheye_pose3d.ros.arrangement import Arrangement, Engine, Result
from fisheye_pose3d.ros.budget import Budget
from fisheye_pose3d.ros.camera_input import Shot
from fisheye_pose3d.ros.configuration import Configuration
from fisheye_pose3d.ros.diagnostics import Diagnostics
from fisheye_pose3d.ros.health import WARN
from fisheye_pose3d.ros.outputs import Outputs
from fisheye_pose3d.ros.tf import NodeTf


@dataclass
class Processor:
    config: Configuration
    arrangement: Arrangement
    engine: Engine
    tf: NodeTf
    outputs: Outputs
    diagnostics: Diagnostics
    budget: Budget = field(default_factory=Budget)
    people: int = 0
    """How many the latest result had."""

    def attempt(self) -> None:
        """Whatever goes wrong with one frame, even a GPU out of memory, the next is processed."""
        began_s = time.monotonic()
        if not (shots := [shot for camera in self.arrangement.cameras if (shot := camera.take())]):
            return
        try:
            self._process(shots)
            self.budget.learn(time.monotonic() - began_s, self.engine.stages_s)
        except Exception as error:
            for shot in shots:
                shot.error = error
        for shot in shots:
            if shot.error:
                shot.camera.give_up(shot.error)
            else:
                shot.camera.diagnostics.health.processed(time.monotonic() - shot.received_s)

    def values(self) -> dict[str, str]:
        """For diagnostics."""
        budget_s = self.engine.budget_s
        return {
            "people": str(self.people),
            "fixed frame": self.tf.locator.fixed_frame or "none",
            "network budget (ms)": "none" if budget_s is None else f"{1000 * budget_s:.0f}",
        }

    def _process(self, shots: list[Shot]) -> None:
        rate_hz = sum(camera.rate_hz for camera in self.arrangement.cameras)
        interval_s = len(shots) / rate_hz if rate_hz else None
        self.engine.budget_s = self.budget.for_step(interval_s, self.config["max_frame_time"])
        self.engine.thresholds = self.config.thresholds
        self.tf.catch_up()
        if (result := self.arrangement.step(shots)) is None:
            return
        self.people = len(result.scene.people)
        self.diagnostics.complain_of(self.tf.problems)
        self._publish(result)
        if result.left_out:
            self.diagnostics.health.problem(
                "crowd", WARN, f"{result.left_out} people past max_people are left out; the nearest are kept"
            )

    def _publish(self, result: Result) -> None:
        self.outputs.publish_views(result)
        try:
            header, pose = self.tf.to_output_frame(result.header, result.floor)
        except TransformError as error:
            # Many consumers never read the header, so positions in another frame would mislead them.
            self.diagnostics.complain("output", f"people are not published in output_frame: {error}")
            self.outputs.withdraw()
            return
        scene = result.scene if pose is None else result.scene.moved(pose)
        self.outputs.publish_people(replace(result, header=header, scene=scene))
