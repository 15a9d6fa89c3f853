"""Runs the node as a process."""

import ctypes
import logging
import platform
import signal
import threading
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from fisheye_pose3d.files import reading
from fisheye_pose3d.ros.transport import room_for_images

# From glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
# A signal is noticed within this time.
_TURN_S = 0.25
# Three overlays of 1280 pixels a side.
_OVERLAYS_MB = 16


def run_node(arguments: list[str]) -> None:
    """Spin until Ctrl-C or SIGTERM, either of which is a normal end."""
    keep_image_buffers()
    with reading("ROS arguments", Exception):
        rclpy.init(args=["pose_node", *arguments], signal_handler_options=SignalHandlerOptions.NO)
    try:
        from fisheye_pose3d.ros.node import PoseNode

        with room_for_images(_OVERLAYS_MB):
            node, stop = PoseNode(), threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stop.set())
        logging.getLogger("fisheye_pose3d").addHandler(_ToRos(node.get_logger()))
        # The node reports a rig's faults itself, each for as long as it lasts.
        logging.getLogger("fisheye_pose3d.rig").disabled = True
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        while not stop.is_set():
            try:
                executor.spin_once(timeout_sec=_TURN_S)
            except Exception as error:
                node.diagnostics.failure(error)
                stop.wait(_TURN_S)
        executor.shutdown()
        node.destroy_node()
    finally:
        rclpy.try_shutdown()


class _ToRos(logging.Handler):
    def __init__(self, log: Any) -> None:
        super().__init__(logging.WARNING)
        self._log = log

    def emit(self, record: logging.LogRecord) -> None:
        self._log.warning(record.getMessage())


def keep_image_buffers() -> None:
    """glibc returns each large buffer to the kernel; faulting them in again costs a third of a core."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 128 << 20)
