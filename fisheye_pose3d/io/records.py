"""Lenses and arrays as JSON holds them."""

from typing import Any

import numpy as np

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.camera import Camera


def camera_record(camera: Camera) -> dict[str, Any]:
    fx, fy, cx, cy = camera.intrinsics[:4].tolist()
    record = {"fx": fx, "fy": fy, "cx": cx, "cy": cy, "k": camera.distortion.tolist()}
    return record | ({"projection": camera.projection} if camera.is_spherical else {})


def rounded(values: Array | None, decimals: int) -> Any:
    """Nested lists for JSON."""
    return None if values is None else np.round(values.astype(float), decimals).tolist()
