"""The node's saved calibration, and the services that save and reset it."""

import os
from collections.abc import Callable
from pathlib import Path

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.task import Future
from std_srvs.srv import Trigger

from fisheye_pose3d.errors import InputError
from fisheye_pose3d.files import reading
from fisheye_pose3d.ros.arrangement import Arrangement, Engine
from fisheye_pose3d.ros.configuration import Configuration
from fisheye_pose3d.ros.worker import Worker


class CalibrationStore:
    def __init__(
        self, node: Node, config: Configuration, arrangement: Arrangement, engine: Engine, worker: Worker
    ) -> None:
        self._engine, self._users_files = engine, [file.resolve() for file in arrangement.files]
        home = Path(os.environ.get("ROS_HOME") or "~/.ros") / "fisheye_pose3d"
        self._store = Path(
            config["saved_calibration"] or home / f"{arrangement.store_name}.yaml"
        ).expanduser()
        for name, action in (("save", self._save), ("reset", self._reset)):
            _serve(node, f"~/{name}_calibration", action, worker)
        if arrangement.resumes and self._store.exists():
            try:
                engine.resume_calibration(self._store)
                node.get_logger().info(f"resuming from the calibration in {self._store}")
            except InputError as error:
                node.get_logger().error(f"the saved calibration is ignored: {error}")

    def _save(self) -> str:
        self._engine.save_calibration(self._store)
        return f"saved {self._store}"

    def _reset(self) -> str:
        self._engine.reset_calibration()
        done = "the calibration is learned again"
        # Or the next start would resume from it.
        with reading(f"{done}, but {self._store} is kept"):
            if self._store.exists() and self._store.resolve() not in self._users_files:
                done += f"; the saved one is now {self._store.replace(f'{self._store}.old')}"
        return done


def _serve(node: Node, name: str, action: Callable[[], str], worker: Worker) -> None:
    """`action` runs between two frames, and the executor goes on until it has."""

    async def respond(_: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        done = Future()

        def job() -> None:
            try:
                response.success, response.message = True, action()
            except Exception as error:
                response.message = str(error)
                if not isinstance(error, InputError | OSError):
                    raise
            finally:
                done.set_result(None)
                node.executor.wake()

        worker.submit(job)
        await done
        return response

    # In the default group, a callback that waits would hold up all the others.
    node.create_service(Trigger, name, respond, callback_group=ReentrantCallbackGroup())
