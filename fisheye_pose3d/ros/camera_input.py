"""One camera's topics: it keeps the newest picture for the worker, and knows how that camera is doing."""

import statistics
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from rclpy.node import Node

from fisheye_pose3d.calibration.status import CalibrationStatus
from fisheye_pose3d.errors import InputError
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.messages.decoder import ImageDecoder, Picture
from fisheye_pose3d.messages.transforms import nanoseconds, seconds, tf_name
from fisheye_pose3d.results import Frame
from fisheye_pose3d.ros.configuration import Configuration
from fisheye_pose3d.ros.diagnostics import Diagnostics
from fisheye_pose3d.ros.health import ERROR, WARN, Losses
from fisheye_pose3d.ros.image_input import ImageInput
from fisheye_pose3d.ros.lens_input import LensInput
from fisheye_pose3d.ros.transport import LOSS_ADVICE
from fisheye_pose3d.ros.worker import Worker

_LENS_SOURCES = {"given": "file", "received": "camera_info"}
_MOUNT_SOURCES = {"given": "parameter", "received": "tf"}
# While one step takes long, an image is still taken this often, so that the counts stay current.
_COUNT_EVERY_S = 0.5
# The camera's rate is the median of this many, which a pause or a burst doesn't move.
_INTERVALS = 15


@dataclass
class Shot:
    camera: "CameraInput"
    image: Array
    stamp_ns: int
    stamp_s: float
    frame_id: str
    lens: Camera | None
    """By CameraInfo."""
    received_s: float
    error: Exception | None = None
    """Why it could not be used."""


class CameraInput:
    """`name` is empty for a node's only camera. `take` and `judge` are for the worker's thread."""

    def __init__(
        self,
        node: Node,
        config: Configuration,
        diagnostics: Diagnostics,
        name: str,
        topic: str,
        info_topic: str,
    ) -> None:
        self.name, self.diagnostics, self._config = name, diagnostics, config
        self.images = ImageInput(
            node,
            topic,
            self._receive,
            self._miss,
            busy=lambda: self._worker.busy,
            compressed=config["compressed"],
            reliability=config["reliability"],
        )
        diagnostics.hardware_id = self.images.topic
        self._lens, self._decoder = LensInput(node, self.images, info_topic), ImageDecoder()
        self._health, self._losses = diagnostics.health, Losses()
        self._newest: deque[tuple[Picture, float]] = deque()
        self._intervals_s: deque[float] = deque(maxlen=_INTERVALS)
        self._heard_s, self._arrived_s, self._missed, self.silent = 0.0, 0.0, 0, False
        self._frame: Frame | None = None

    def connect(self, worker: Worker, on_picture: Callable[[], None]) -> None:
        self._worker, self._on_picture = worker, on_picture

    @property
    def rate_hz(self) -> float:
        """At which the camera sends, whatever the node makes of it. 0 while that is unknown."""
        intervals_s = list(self._intervals_s)
        return 1 / max(statistics.median(intervals_s), 1e-4) if intervals_s and not self.silent else 0.0

    def expect(self) -> None:
        """Silence counts from now."""
        self._heard_s, self.silent = time.monotonic(), False

    def watch(self) -> None:
        self._lens.refresh()
        self.images.refresh()
        # The time is read before the waiting images are taken, so a busy node never blames the camera.
        now_s, timeout_s = time.monotonic(), self._config["input_timeout"]
        if now_s - self._heard_s > min(timeout_s, _COUNT_EVERY_S):
            self.images.subscription.drain()
        self.silent = now_s - self._heard_s > timeout_s
        if self.silent:
            self.diagnostics.complain("input", self.images.silence(), ERROR if self._frame else WARN)
        if share := self._losses.share(now_s, self._health.totals, self._worker.worked_s):
            lost = f"{share:.0%} of the images on {self.images.topic} get lost on the way"
            self.diagnostics.complain("lost", f"{lost}; {LOSS_ADVICE}")

    def close(self) -> None:
        self.images.subscription.close()
        self._lens.close()
        self._decoder.flush()
        self._drop_newest()
        self._health.solved("input")

    def take(self) -> Shot | None:
        """The newest picture, once. One that is malformed is reported instead."""
        try:
            picture, received_s = self._newest.pop()
        except IndexError:
            return None
        try:
            image = picture.bgr()
        except Exception as error:
            self.give_up(error)
            return None
        stamp, size = picture.header.stamp, (image.shape[1], image.shape[0])
        frame_id = tf_name(picture.header.frame_id) or tf_name(self.name or self._config["default_frame_id"])
        if rivals := self.images.rivals(frame_id, size):
            self.diagnostics.complain("rivals", rivals)
        lens = self._lens_for(frame_id, size)
        return Shot(self, image, nanoseconds(stamp), seconds(stamp), frame_id, lens, received_s)

    def judge(self, frame: Frame, status: CalibrationStatus) -> None:
        """After a step, with what became of this camera's picture."""
        self._frame = frame
        self._lens.judge(used=status.lens.source == "received")

    def give_up(self, error: Exception) -> None:
        """On one frame."""
        if isinstance(error, InputError):
            self._health.count("rejected")
            self.diagnostics.complain("rejected", f"a frame was dropped: {error}")
        else:
            self._health.count("failed")
            self.diagnostics.failure(error, "inference")

    def status(
        self, status: CalibrationStatus, values: dict[str, str], warnings: tuple[str, ...], idle: str | None
    ) -> Any:
        """This camera's `DiagnosticStatus`, with `values` and `warnings` added."""
        frame, provisional = self._frame, status.up.source == "learned" and not status.confirmed
        own = {
            "calibration": self._lens.source(_LENS_SOURCES.get(status.lens.source, status.lens.source)),
            "projection": frame.camera.projection if frame else "unknown",
            "lens uncertainty (deg)": f"{status.lens.sigma:.2f}",
            "up": str(np.round(frame.up, 3).tolist()) if frame else "unknown",
            "up source": _MOUNT_SOURCES.get(status.up.source, status.up.source)
            + ", provisional until someone is seen" * provisional,
            "up uncertainty (deg)": f"{status.up.sigma:.1f}",
            "height (m)": f"{frame.height:.2f}" if frame and frame.height else "unknown",
            "height source": _MOUNT_SOURCES.get(status.height.source, status.height.source),
            "height uncertainty (%)": f"{100 * status.height.sigma:.0f}",
        }
        state = "running" if frame else "starting" if self._arrived_s else "waiting for images"
        state = "waiting for a key frame" if self._decoder.packets_before_key_frame else state
        # The calibrator logs its own warnings, but can't say which of a rig's cameras they are about.
        logged = () if self.name else status.warnings
        warnings += self._lens.warnings
        return self.diagnostics.status(state, own | values, warnings, idle=idle, logged=logged)

    def _receive(self, serialised: bytes) -> None:
        self.expect()
        self._health.count("received")
        self._health.solved("input")
        before_s, self._arrived_s = self._arrived_s, self.images.subscription.arrived_s
        if before_s:
            self._intervals_s.append((self._arrived_s - before_s) / (1 + self._missed))
        self._missed = 0
        try:
            pictures = self._decoder.feed(self.images.unpack(serialised))
        except InputError as error:
            self.give_up(error)
            return
        self._health.count("dropped", bool(self._decoder.packets_before_key_frame))
        for picture in pictures:
            self._drop_newest()
            self._newest.append((picture, self._arrived_s))
        if pictures:
            self._on_picture()

    def _miss(self, frames: int) -> None:
        self._missed = frames
        self._decoder.flush()
        for event in ("received", "dropped", "missed"):
            self._health.count(event, frames)

    def _drop_newest(self) -> None:
        with suppress(IndexError):
            self._newest.pop()
            self._health.count("dropped")

    def _lens_for(self, frame_id: str, size: tuple[int, int]) -> Camera | None:
        try:
            return self._lens.camera(frame_id, size)
        except InputError as error:
            self.diagnostics.complain("lens", f"{self._lens.topic} is ignored: {error}")
            return self._lens.camera(frame_id, size)
