"""ROS calibration YAML files."""

from pathlib import Path
from typing import Any

import yaml

from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.io.camera_info import camera_from_model, info_matrices
from fisheye_pose3d.io.files import reading, replacing

_MAX_BYTES = 1_000_000


def read_calibration(path: Path) -> Camera:
    with reading(path, yaml.YAMLError):
        if path.stat().st_size > _MAX_BYTES:
            raise ValueError("it is too large to be a calibration")
        document = yaml.safe_load(path.read_bytes())
        if not isinstance(document, dict) or "camera_matrix" not in document:
            raise ValueError("it is not a ROS calibration file: there is no camera_matrix")
        distortion = _numbers(document["distortion_coefficients"])
        model = document.get("distortion_model") or document.get("camera_model")
        if model is None and len(distortion) == 4:
            raise ValueError(
                "distortion_model is missing, and four coefficients could be equidistant or plumb_bob"
            )
        size = int(document["image_width"]), int(document["image_height"])
        # ROS's own parser takes a file without a model for plumb_bob.
        return camera_from_model(
            str(model or "plumb_bob"), _numbers(document["camera_matrix"]), distortion, *size
        )


def _numbers(matrix: Any) -> list[float]:
    """YAML reads `1e-05` as text, so each entry is converted."""
    if not isinstance(matrix, dict):
        return [float(value) for value in matrix]
    values = _numbers(matrix["data"])
    if "rows" in matrix and len(values) < int(matrix["rows"]) * int(matrix["cols"]):
        raise ValueError(f"a {matrix['rows']}x{matrix['cols']} matrix has only {len(values)} numbers")
    return values


def write_calibration(camera: Camera, path: Path) -> None:
    values = info_matrices(camera)

    def matrix(key: str, rows: int) -> dict[str, Any]:
        return {"rows": rows, "cols": len(values[key]) // rows, "data": values[key]}

    document = {
        "image_width": int(camera.width),
        "image_height": int(camera.height),
        "camera_name": "camera",
        "camera_matrix": matrix("k", 3),
        "distortion_model": "equidistant",
        "distortion_coefficients": matrix("d", 1),
        "rectification_matrix": matrix("r", 3),
        "projection_matrix": matrix("p", 3),
    }
    with replacing(path) as scratch:
        scratch.write_text(
            yaml.safe_dump(document, sort_keys=False, default_flow_style=None), encoding="utf-8"
        )
