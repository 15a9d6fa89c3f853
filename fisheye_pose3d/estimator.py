"""The library's front door."""

import os
from collections.abc import Mapping
from pathlib import Path

import cv2
from numpy.typing import ArrayLike

from fisheye_pose3d.calibration.calibrator import Calibrator
from fisheye_pose3d.calibration.hints import Hints, checked_boxes
from fisheye_pose3d.calibration.room import Senses
from fisheye_pose3d.calibration.sources import Sources
from fisheye_pose3d.calibration.still import StillCalibrator
from fisheye_pose3d.errors import InputError
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.calibration import Calibration
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.regions import Region
from fisheye_pose3d.geometry.skeleton import nearest
from fisheye_pose3d.images import as_bgr
from fisheye_pose3d.perception.detection import Detections
from fisheye_pose3d.perception.loading import Networks
from fisheye_pose3d.perception.placement import Observations
from fisheye_pose3d.perception.settings import PRESETS, Thresholds
from fisheye_pose3d.results import Frame
from fisheye_pose3d.rig import Rig, checked_sources
from fisheye_pose3d.runtime.backend import choose_backend
from fisheye_pose3d.stream import Stream

# A sector, or thirty people. More threads would add a third to their cost, and one keeps up with a camera.
_SERIAL_PX = 400_000


class PoseEstimator:
    """Finds everyone in a fisheye picture and places their skeletons in the camera's frame.

    Args:
        preset: "fast", "accurate", or "auto": accurate on a GPU and fast on a CPU.
        weights: a folder or file from `fisheye-pose3d train`, used in place of the shipped ones.
        device: "auto", "cpu", "cuda", "cuda:N", or "eager" for plain PyTorch on the CPU.
        threads: the most CPU threads to compute on; 0 chooses by the work. It sets OpenCV's count too.
        low_latency: with 0 threads, use two where one would do. Slow frames take less time, and more CPU.
        thresholds: who is reported.
    """

    def __init__(
        self,
        preset: str = "auto",
        weights: str | os.PathLike[str] | None = None,
        device: str | None = "auto",
        *,
        threads: int = 0,
        low_latency: bool = False,
        thresholds: Thresholds | None = None,
    ) -> None:
        if preset not in ("auto", *PRESETS):
            raise InputError(f"preset must be auto, fast or accurate, not {preset!r}")
        if threads or not low_latency:  # On views this small, OpenCV's other threads only spin.
            cv2.setNumThreads(threads or 1)
        serial_px = 0 if preset == "accurate" else _SERIAL_PX
        backend = choose_backend(str(device or "auto"), threads, serial_px, 2 if low_latency else 1)
        self.preset = preset if preset != "auto" else "accurate" if backend.on_gpu else "fast"
        self.device = backend.name
        self.thresholds = thresholds or Thresholds()
        networks = Networks(backend, None if weights is None else Path(weights).expanduser())
        self._backend, self._perceiver = backend, networks.perceiver(PRESETS[self.preset])
        self._senses = Senses(networks.load("hrootnet_scene"), self._perceiver.find_people)
        self._stills = StillCalibrator(self._senses)

    def estimate(
        self,
        image: Array,
        camera: Camera | None = None,
        up: ArrayLike | None = None,
        height: float | None = None,
        *,
        boxes: ArrayLike | None = None,
        projection: str = "auto",
    ) -> Frame:
        """One still, BGR or grey. The result owes nothing to earlier calls.

        `up` points away from the floor, in the camera's frame, and `height` is the camera's above
        it in metres. Whatever is not given is estimated, and a hint that the picture plainly
        contradicts is used with a logged warning. With `boxes`, rotated boxes (n, 5) like `Person.box`,
        the detector is skipped and each box gets one person, in the same order.

        A 360° camera's picture is recognised. `projection` overrides that: "single" for one lens,
        "dual_fisheye" or "equirectangular".
        """
        return self.estimate_from(
            image, Sources(Hints.checked(camera, up, height), projection=projection), boxes
        )

    def estimate_from(self, image: Array, sources: Sources, boxes: ArrayLike | None = None) -> Frame:
        """`estimate`, for a calibration that comes from several places."""
        frame, perceiver = self._backend.frame(as_bgr(image)), self._perceiver
        wanted = None if boxes is None else checked_boxes(boxes)

        def find(calibration: Calibration) -> Observations:
            if wanted is None:
                return perceiver.perceive(
                    frame, calibration, perceiver.search(frame, calibration, self.thresholds)
                )
            regions = [Region.of_box(box, calibration.camera, calibration.up) for box in wanted]
            return perceiver.measure(frame, calibration, Detections.certain(regions))

        calibration, everyone, height_m = self._stills.observe(frame, sources, find, check=wanted is None)
        seen = everyone[nearest(everyone.joints, self.thresholds.max_people)] if wanted is None else everyone
        camera = calibration.camera
        lens = camera.with_intrinsics(seen.intrinsics[0]) if seen and not sources.lens.value else camera
        return seen.numbered(calibration.up, height_m).frame(calibration, height_m, len(everyone), lens)

    def stream(
        self,
        camera: Camera | None = None,
        up: ArrayLike | None = None,
        height: float | None = None,
        *,
        projection: str = "auto",
    ) -> Stream:
        """A sequence of frames from one camera: it tracks people and keeps calibrating."""
        return self.stream_from(Sources(Hints.checked(camera, up, height), projection=projection))

    def stream_from(self, sources: Sources) -> Stream:
        """`stream`, for a calibration that comes from several places."""
        return Stream(self._backend, self._perceiver, Calibrator(self._senses, sources), self.thresholds)

    def rig(
        self,
        cameras: Mapping[str, Camera | None],
        poses: Mapping[str, ArrayLike | None] | None = None,
        *,
        heights: Mapping[str, float] | None = None,
        distance: tuple[str, str, float] | None = None,
        projections: Mapping[str, str] | None = None,
    ) -> Rig:
        """Several cameras that feed one list of people. A lens or a pose that is not given is learned.

        `poses` are 4x4 transforms from optical frames to a world with z up and the floor at z = 0. A pose,
        one of `heights`, or the `distance` in metres between two named cameras fixes the scale.
        """
        return self.rig_from(checked_sources(cameras, heights or {}, projections or {}), poses, distance)

    def rig_from(
        self,
        sources: Mapping[str, Sources],
        poses: Mapping[str, ArrayLike | None] | None = None,
        distance: tuple[str, str, float] | None = None,
    ) -> Rig:
        """`rig`, for calibrations that come from several places."""
        calibrators = {name: Calibrator(self._senses, own) for name, own in sources.items()}
        return Rig(self._backend, self._perceiver, calibrators, self.thresholds, poses or {}, distance)
