"""A rig's file: for each camera, its pose, and what a calibration file of its own would hold."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fisheye_pose3d.calibration.files.store import (
    RIG_FORMAT_VERSION,
    RIG_SECTION,
    SavedCalibration,
    calibration_document,
    calibration_in,
    rig_entries,
    write_yaml,
)
from fisheye_pose3d.calibration.files.syntax import SYNTAX_ERRORS, parse, read_text
from fisheye_pose3d.calibration.hints import MAX_HEIGHT_M, checked_pose
from fisheye_pose3d.errors import InputError
from fisheye_pose3d.files import Field, naming, reading
from fisheye_pose3d.geometry.arrays import Array


@dataclass(frozen=True)
class SavedCamera:
    calibration: SavedCalibration | None
    pose: Array | None
    """From its optical frame to the world."""

    def scaled(self, factor: float) -> "SavedCamera":
        """In a world that is larger by this factor."""
        calibration, pose = self.calibration, None if self.pose is None else self.pose.copy()
        if calibration and calibration.height_m:
            calibration = replace(calibration, height_m=calibration.height_m * factor)
        if pose is not None:
            pose[:3, 3] *= factor
        return SavedCamera(calibration, pose)


def is_rig_file(path: Path) -> bool:
    """Raises only if the file can't be read at all."""
    with reading(path):
        return RIG_SECTION in read_text(path)


def read_rig(path: Path) -> dict[str, SavedCamera]:
    """In the file's order."""
    with reading(path, *SYNTAX_ERRORS), np.errstate(all="ignore"):
        document = Field(parse(read_text(path)))
        if RIG_SECTION not in document:
            raise InputError("it is not a rig's file, such as `calibrate` writes for several cameras")
        cameras = {}
        for name, entry in rig_entries(document).items():
            with naming(f"camera {name}"):
                calibration, pose = entry.get("calibration"), entry.get("pose")
                cameras[name] = SavedCamera(
                    calibration_in(calibration, None, path) if calibration else None,
                    _in_metres(checked_pose(pose.numbers(4, 4))) if pose else None,
                )
        return cameras


def _in_metres(pose: Array) -> Array:
    if abs(pose[2, 3]) > MAX_HEIGHT_M:
        raise InputError(f"its pose must be in metres, but the camera is at z = {pose[2, 3]:g}")
    return pose


def write_rig(cameras: Mapping[str, SavedCamera], path: Path) -> None:
    entries = {
        name: {
            "pose": None if saved.pose is None else saved.pose.round(7).tolist(),
            "calibration": saved.calibration and calibration_document(saved.calibration),
        }
        for name, saved in cameras.items()
    }
    write_yaml({RIG_SECTION: {"format_version": RIG_FORMAT_VERSION}, "cameras": entries}, path)
