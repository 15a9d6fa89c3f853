"""The node's lifecycle. Configured, it has a `Pipeline`; active, that listens to the cameras."""

import gc
import sys
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.srv import ChangeState
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from std_msgs.msg import Header
from std_srvs.srv import SetBool

from fisheye_pose3d.errors import InputError
from fisheye_pose3d.ros.configuration import Configuration
from fisheye_pose3d.ros.diagnostics import Diagnostics
from fisheye_pose3d.ros.distributions import quiet_publisher
from fisheye_pose3d.ros.parameters import NODE_NAME
from fisheye_pose3d.ros.pipeline import Pipeline

# A new publisher's quality of service is matched within this time.
_WATCH_S = 0.25


class PoseNode(LifecycleNode):  # type: ignore[misc]
    """`options` are those of `rclpy.node.Node`. Raises `InputError` for a bad parameter or file."""

    def __init__(self, **options: Any) -> None:
        # Kilted also destroys a node whose start has failed, so this holds only what is open so far.
        self._open = ExitStack()
        self.pipeline: Pipeline | None = None
        super().__init__(NODE_NAME, **options)
        self._config = Configuration(self, in_use=lambda: self.pipeline is not None)
        self.diagnostics = Diagnostics(self, "pose estimation")
        self._statuses = quiet_publisher(self, DiagnosticArray, "/diagnostics", 10)
        self._paused, self._released, self._starting = False, False, self._config["autostart"]
        self._start_error: Exception | None = None
        self._refuse_impossible_transitions()
        self.create_service(SetBool, "~/pause", self._pause)
        # On the steady clock, these also run while simulated time stands still.
        self.create_timer(_WATCH_S, self._watch, clock=Clock(clock_type=ClockType.STEADY_TIME))
        self.create_timer(1.0, self._diagnose, clock=Clock(clock_type=ClockType.STEADY_TIME))
        if not self._starting:
            self.get_logger().info("ready: unconfigured, and waiting for a lifecycle transition")
            return
        for transition in (self.trigger_configure, self.trigger_activate):
            transition()
            if self._start_error:
                raise self._start_error
        self._starting = False

    @property
    def state(self) -> str:
        """The lifecycle's name for it, such as "inactive"."""
        return self._state_machine.current_state[1]

    def on_configure(self, _: Any) -> Any:
        return self._transition(self._configure)

    def on_activate(self, _: Any) -> Any:
        return self._transition(self._activate)

    def on_deactivate(self, _: Any) -> Any:
        return self._transition(self._deactivate)

    def on_cleanup(self, _: Any) -> Any:
        return self._transition(self._release)

    def on_shutdown(self, _: Any) -> Any:
        self._transition(self._deactivate)
        return self._transition(self._release)

    def destroy_node(self) -> None:
        self._open.close()
        super().destroy_node()

    def _transition(self, action: Callable[[], object]) -> Any:
        """rclpy would swallow an exception without a word."""
        try:
            action()
        except Exception as error:
            if self._starting:
                self._start_error = error
            elif isinstance(error, InputError):
                self.get_logger().error(str(error))
            else:
                self.diagnostics.failure(error)
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS

    def _configure(self) -> None:
        with ExitStack() as opened:
            opened.callback(self._destroy_all_but, {*self.publishers, *self.services, *self.subscriptions})
            self.pipeline = Pipeline(self, self._config, self.diagnostics, opened)
            self._open = opened.pop_all()

    def _activate(self) -> None:
        assert self.pipeline
        self._paused = False
        self.pipeline.resume()
        self.get_logger().info(f"ready: {self.pipeline.summary}")

    def _deactivate(self) -> None:
        if self.pipeline:
            self.pipeline.suspend()
            self.pipeline.worker.finish()

    def _release(self) -> None:
        self._open.close()
        # The executor holds on to the pipeline's callbacks until its next turn, so `_watch` does the rest.
        self.pipeline, self._released = None, True

    def _free_memory(self) -> None:
        self._released = False
        gc.collect()
        # PyTorch would keep the networks' memory on the GPU for its next use.
        if torch := sys.modules.get("torch"):
            torch.cuda.empty_cache()

    def _destroy_all_but(self, kept: set[Any]) -> None:
        for entities, destroy in (
            (self.publishers, self.destroy_publisher),
            (self.services, self.destroy_service),
            (self.subscriptions, self.destroy_subscription),
        ):
            for entity in set(entities) - kept:
                destroy(entity)

    def _refuse_impossible_transitions(self) -> None:
        """rclpy raises at one that is asked for by number, as Nav2's manager does, and never answers."""
        change = self._service_change_state.callback

        def answer(request: ChangeState.Request, response: ChangeState.Response) -> ChangeState.Response:
            possible = [number for number, *_ in self._state_machine.available_transitions]
            if request.transition.label or request.transition.id in possible:
                return change(request, response)
            self.get_logger().warning(
                f"transition {request.transition.id} is not possible while the node is {self.state}. "
                "Under a lifecycle manager, start it with autostart:=false"
            )
            return response

        self._service_change_state.callback = answer

    def _watch(self) -> None:
        if self._released:
            self._free_memory()
        if self.pipeline and self.pipeline.running:
            self.pipeline.watch()

    def _pause(self, request: SetBool.Request, response: SetBool.Response) -> SetBool.Response:
        if not self.pipeline or self.state != "active":
            response.message = f"the node is {self.state}"
            return response
        self._paused = request.data
        (self.pipeline.suspend if self._paused else self.pipeline.resume)()
        response.success, response.message = True, "paused" if self._paused else "running"
        return response

    def _diagnose(self) -> None:
        idle = self.state if self.state != "active" else "paused" if self._paused else None
        statuses = self.pipeline.statuses(idle) if self.pipeline else [self.diagnostics.status(idle=idle)]
        header = Header(stamp=self.get_clock().now().to_msg())
        self._statuses.publish(DiagnosticArray(header=header, status=statuses))
