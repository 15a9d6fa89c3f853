"""Calibration files: any tool's in, and ROS YAML out, with the mount in a section that ROS passes over."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import yaml

from fisheye_pose3d.calibration.files.camera_info import distortion_model, info_matrices
from fisheye_pose3d.calibration.files.formats import cameras_in
from fisheye_pose3d.calibration.files.syntax import SYNTAX_ERRORS, parse, read_text
from fisheye_pose3d.calibration.files.text_formats import cameras_in_text
from fisheye_pose3d.calibration.hints import Hints, checked_up
from fisheye_pose3d.errors import InputError
from fisheye_pose3d.files import Field, reading, replacing
from fisheye_pose3d.geometry.camera import Camera

T = TypeVar("T")
FORMAT_VERSION = RIG_FORMAT_VERSION = 1
_SECTION, RIG_SECTION = "fisheye_pose3d", "fisheye_pose3d_rig"
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SavedCalibration(Hints):
    """A lens with its likely error and, if this package wrote the file, the mount."""

    camera: Camera


def read_calibration(path: Path, name: str | int | None = None) -> SavedCalibration:
    with reading(path, *SYNTAX_ERRORS), np.errstate(all="ignore"):
        text = read_text(path)
        if cameras := cameras_in_text(text):
            camera = _chosen(cameras, name, path)()
            return SavedCalibration(camera, camera.sigma_deg)
        document = Field(parse(text))
        if RIG_SECTION in document:
            return calibration_in(_chosen(rig_entries(document), name, path)["calibration"], None, path)
        return calibration_in(document, name, path)


def calibration_in(document: Field, name: str | int | None, path: Path) -> SavedCalibration:
    camera = _chosen(cameras_in(document), name, path)()
    if document.get(_SECTION):
        return _with_mount(camera, document[_SECTION])
    return SavedCalibration(camera, camera.sigma_deg)


def rig_entries(document: Field) -> dict[str, Field]:
    """Of a rig's file, by camera."""
    if (version := document[RIG_SECTION]["format_version"].integer()) > RIG_FORMAT_VERSION:
        raise InputError(f"rig format {version} needs a newer release")
    if not (entries := document["cameras"].entries()):
        raise InputError("it has no cameras")
    return entries


def _chosen(cameras: Mapping[str, T], name: str | int | None, path: Path) -> T:
    """A name wins over an index, as COLMAP's names are numbers."""
    names = list(cameras)
    wanted, listed = names[0] if name in (None, "") else str(name), ", ".join(names[:20])
    choices = {**{str(index): one for index, one in enumerate(cameras.values())}, **cameras}
    if wanted not in choices:
        raise InputError(f"it has no camera {wanted!r}, only {listed}")
    if name in (None, "") and len(names) > 1:
        _log.warning("%s holds %s; the first is used, since none was named", path, listed)
    return choices[wanted]


def _with_mount(camera: Camera, section: Field) -> SavedCalibration:
    if (version := section["format_version"].integer()) > FORMAT_VERSION:
        raise InputError(f"calibration format {version} needs a newer release")
    keys = ("lens_sigma_deg", "up_sigma_deg", "height_sigma_share")
    lens_sigma, up_sigma, height_sigma = (abs(section[key].number()) for key in keys)
    up = checked_up(section["up"].numbers(3)) if section["up"] else None
    height_m = section["height_m"].number() if section["height_m"] else None
    if height_m is not None and height_m <= 0:
        raise InputError(f"height_m must be above 0, not {height_m:g}")
    camera = replace(camera, sigma_deg=max(lens_sigma, camera.sigma_deg))
    return SavedCalibration(camera, camera.sigma_deg, up, up_sigma, height_m, height_sigma)


def write_calibration(saved: SavedCalibration, path: Path) -> None:
    write_yaml(calibration_document(saved), path)


def calibration_document(saved: SavedCalibration) -> dict[str, Any]:
    camera, lens_sigma_deg = saved.camera, max(saved.lens_sigma_deg, saved.camera.sigma_deg)
    values = info_matrices(camera)

    def matrix(key: str, rows: int) -> dict[str, Any]:
        return {"rows": rows, "cols": len(values[key]) // rows, "data": values[key]}

    document = {
        "image_width": int(camera.width),
        "image_height": int(camera.height),
        "camera_name": "camera",
        "camera_matrix": matrix("k", 3),
        "distortion_model": distortion_model(camera),
        "distortion_coefficients": matrix("d", 1),
        "rectification_matrix": matrix("r", 3),
        "projection_matrix": matrix("p", 3),
    }
    if saved.up is not None or lens_sigma_deg:
        document[_SECTION] = {
            "format_version": FORMAT_VERSION,
            "up": None if saved.up is None else saved.up.tolist(),
            "height_m": saved.height_m and float(saved.height_m),
            "lens_sigma_deg": round(float(lens_sigma_deg), 3),
            "up_sigma_deg": round(float(saved.up_sigma_deg), 3),
            "height_sigma_share": round(float(saved.height_sigma_share), 4),
        }
    return document


def write_yaml(document: dict[str, Any], path: Path) -> None:
    with replacing(path) as scratch:
        scratch.write_text(
            yaml.safe_dump(document, sort_keys=False, default_flow_style=None), encoding="utf-8"
        )
