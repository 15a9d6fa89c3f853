"""ROS's description of a lens, as in a CameraInfo message or a calibration file."""

import logging
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fisheye_pose3d.calibration.files.models import camera_from_model
from fisheye_pose3d.errors import InputError
from fisheye_pose3d.geometry.camera import Camera

Size = tuple[int, int]
_RECTIFIED = {"rect", "rectified", "undist", "undistort", "undistorted"}
# In half-widths: how far from the middle a real lens's centre may be. Binning moves it by 0.5 or more.
_CENTRED = 0.2
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Readout:
    """CameraInfo's binning and region of interest. Zeros mean no binning, and the whole sensor."""

    binning_x: int
    binning_y: int
    left: int
    top: int
    width: int
    height: int

    @property
    def binning(self) -> Size:
        return max(self.binning_x, 1), max(self.binning_y, 1)

    def applied(self, sensor: Camera, image: Size | None = None) -> Camera:
        """The images' lens. Drivers fill these fields in several ways, which `image` tells apart."""
        (bin_x, bin_y), whole = self.binning, (sensor.width, sensor.height)
        left, top = self.left, self.top
        width, height = self.width or sensor.width - left, self.height or sensor.height - top
        if image == whole and left + width <= sensor.width and top + height <= sensor.height:
            # Nothing was cut off: the region only marks the valid pixels, or those for autofocus.
            left, top, (width, height) = 0, 0, whole
        elif image == (width, height) != whole:
            # The region is counted in binned pixels.
            left, top, width, height = left * bin_x, top * bin_y, width * bin_x, height * bin_y
        if min(width // bin_x, height // bin_y) < 1:
            raise InputError(f"its roi and binning leave nothing of {sensor.width}x{sensor.height} pixels")
        return replace(
            sensor,
            fx=sensor.fx / bin_x,
            fy=sensor.fy / bin_y,
            cx=(sensor.cx - left + 0.5) / bin_x - 0.5,
            cy=(sensor.cy - top + 0.5) / bin_y - 0.5,
            width=width // bin_x,
            height=height // bin_y,
        )


def is_rectified(image_topic: str) -> bool:
    """Only its name says so, as in `image_rect_color` or `rect/image`."""
    name = "/".join(image_topic.removesuffix("/compressed").split("/")[-2:])
    return not _RECTIFIED.isdisjoint(word.lower() for word in re.findall("[A-Z]?[a-z]+", name))


def camera_from_info(info: Any, image: Size | None = None, *, rectified: bool = False) -> Camera | None:
    """The lens of the images that go with a CameraInfo; None if uncalibrated.

    K and D describe a raw image, and P a rectified one. Both are for the whole, unbinned sensor.
    """
    model, matrix, distortion = info.distortion_model, np.reshape(info.k, (3, 3)), info.d
    if rectified:
        projection = np.reshape(info.p, (3, 4))[:, :3]
        model, matrix, distortion = "none", projection if projection[0, 0] else matrix, []
    if matrix[0, 0] == 0:
        return None
    roi = info.roi
    readout = Readout(info.binning_x, info.binning_y, roi.x_offset, roi.y_offset, roi.width, roi.height)
    size = (info.width, info.height) if info.width and info.height else image
    if size is None:
        return None
    if size == (roi.width, roi.height) and (roi.x_offset or roi.y_offset):
        # The size is the region's, not the sensor's. K is the region's too, if its centre is nearer so.
        offset, middle = np.array([roi.x_offset, roi.y_offset]), np.array(size) / 2
        if np.hypot(*(matrix[:2, 2] - middle)) < np.hypot(*(matrix[:2, 2] - offset - middle)):
            readout = replace(readout, left=0, top=0)
        size = readout.left + roi.width, readout.top + roi.height
    matrix, size = _unbinned(matrix, size, readout.binning)
    return readout.applied(camera_from_model(model, matrix, distortion, *size), image)


def _unbinned(matrix: Any, size: Size, binning: Size) -> tuple[Any, Size]:
    """Some drivers bin K or the size, but not both. The centre is then far from the sensor's middle."""
    off_centre = (matrix[:2, 2] + 0.5) / size * 2
    if binning == (1, 1) or not np.isfinite(off_centre).all():
        return matrix, size
    if np.allclose(off_centre * binning, 1, atol=_CENTRED):
        _log.warning("camera_info counts its binning twice: K is for binned images already, and is taken so")
        scale = np.diag([*binning, 1.0])
        scale[:2, 2] = (np.array(binning) - 1) / 2
        return scale @ matrix, size
    if np.allclose(off_centre / binning, 1, atol=_CENTRED):
        return matrix, (size[0] * binning[0], size[1] * binning[1])
    return matrix, size


class InfoReader:
    """Drivers repeat their CameraInfo with every image, and fitting another lens model takes a moment."""

    def __init__(self, image_topic: str = "") -> None:
        self._rectified = is_rectified(image_topic)
        self._content: Any = None
        self._camera: Camera | None = None

    def camera(self, info: Any, image: Size | None = None) -> Camera | None:
        """A bad one raises once; after that the last good lens stands. `image` is its images' size."""
        roi = info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height
        sizes = info.width, info.height, info.binning_x, info.binning_y, roi, image
        content = info.distortion_model, bytes(info.k), bytes(info.d), bytes(info.p), sizes
        if content != self._content:
            self._content = content
            self._camera = camera_from_info(info, image, rectified=self._rectified)
        return self._camera


def distortion_model(camera: Camera) -> str:
    """ROS has no model for a 360° camera. Under a name of its own, no tool takes it for one lens."""
    return camera.projection if camera.is_spherical else "equidistant"


def info_matrices(camera: Camera) -> dict[str, list[float]]:
    """CameraInfo's D, K, R and P."""
    fx, fy, cx, cy = camera.intrinsics[:4].tolist()
    return {
        "d": camera.distortion.tolist(),
        "k": [fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0],
        "r": np.eye(3).ravel().tolist(),
        "p": [fx, 0.0, cx, 0.0, 0.0, fy, cy, 0.0, 0.0, 0.0, 1.0, 0.0],
    }
