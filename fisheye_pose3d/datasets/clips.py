"""Labels for some of a video's frames: torsos in one camera's picture, or joints in a rig's world."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fisheye_pose3d.calibration.hints import checked_pose
from fisheye_pose3d.datasets.annotations import Label, joints_3d
from fisheye_pose3d.files import Field, naming, read_json, reading
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.floor_frame import transformed
from fisheye_pose3d.geometry.skeleton import JOINTS, mid_hip

# No lens shows anything further off-axis, although its picture's corners may reach there.
_MAX_OFF_AXIS_RAD = np.radians(100)


@dataclass(frozen=True)
class Clip:
    video: Path
    fps: float | None
    labels: dict[int, list[Label]]
    """By frame number. A label's box is the square round the circle in which its torso must be found."""


@dataclass(frozen=True)
class RigCamera:
    video: Path
    lens: Camera
    pose: Array
    """From its optical frame to the world."""

    def from_world(self, points_m: Array) -> Array:
        return transformed(np.linalg.inv(self.pose), points_m)

    def sees(self, point_m: Array) -> bool:
        point = self.from_world(point_m)
        inside = self.lens.contains(self.lens.project(point))
        return bool(inside and self.lens.off_axis_rad(point) < _MAX_OFF_AXIS_RAD)


@dataclass(frozen=True)
class RigClip:
    """Videos whose frames of one number were taken together."""

    cameras: dict[str, RigCamera]
    fps: float | None
    labels: dict[int, list[Label]]
    """By frame number. Their joints are in the world, and they have no boxes or pixels."""
    rig_poses: dict[int, Array]
    """On a robot, the world is its base, and these lead from there to a fixed frame."""


def read_clip(path: Path) -> Clip | RigClip | None:
    """None for a JSON file of another kind."""
    with reading(path):
        document = read_json(path)
        if "video" in document:
            video = path.parent / document["video"].text()
            return Clip(video, _fps(document), _labels(document, _torso_label))
        if "cameras" not in document or "images" in document:
            return None
        cameras = {
            name: _camera(name, one, path.parent) for name, one in document["cameras"].entries().items()
        }
        if not cameras:
            raise ValueError("it lists no cameras")
        labels = _labels(document, lambda person: _world_label(person, cameras))
        poses = document.get("rig_poses", {}).entries()
        rig_poses = {int(number): checked_pose(pose.numbers(4, 4)) for number, pose in poses.items()}
        return RigClip(cameras, _fps(document), labels, rig_poses)


def _fps(document: Field) -> float | None:
    if document.get("fps").value is None:
        return None
    if (fps := document["fps"].number()) <= 0:
        raise ValueError(f"fps must be above 0, not {fps:g}")
    return fps


def _camera(name: str, record: Field, folder: Path) -> RigCamera:
    with naming(f"camera {name}"):
        lens = Camera.load(folder / record["calibration"].text())
        return RigCamera(folder / record["video"].text(), lens, checked_pose(record["pose"].numbers(4, 4)))


def _labels(document: Field, read: Callable[[Field], Label]) -> dict[int, list[Label]]:
    labels = {}
    for number, people in document["frames"].entries().items():
        with reading(f"frame {number}"):
            labels[int(number)] = list(map(read, people))
    return labels


def _label(person: Field, box: Array) -> Label:
    ignore, posture = bool(person.get("ignore", 0).integer()), person.get("posture", "").text() or None
    number = None if ignore else person["person_id"].integer()
    return Label(box, np.zeros((JOINTS, 2)), np.zeros(JOINTS, int), None, ignore, number, posture)


def _torso_label(person: Field) -> Label:
    if (reach_px := person["reach"].number()) <= 0:
        raise ValueError(f"reach must be above 0, not {reach_px:g}")
    return _label(person, np.array([*person["torso"].numbers(2), 2 * reach_px, 2 * reach_px, 0]))


def _world_label(person: Field, cameras: dict[str, RigCamera]) -> Label:
    label = in_world(_label(person, np.zeros(5)), joints_3d(person["keypoints_3d"]), cameras)
    if "seen_by" in person:
        return replace(label, seen_by=tuple(name.text() for name in person["seen_by"]))
    return label


def in_world(label: Label, joints_m: Array, cameras: dict[str, RigCamera]) -> Label:
    """As a rig's label: with these joints in its world, and seen by the cameras whose pictures hold them."""
    if not np.isfinite(root := mid_hip(joints_m)).all():
        raise ValueError("the 3D joints must include both hips, by which people are matched")
    seen_by = tuple(name for name, camera in cameras.items() if camera.sees(root))
    return replace(label, joints_cam_m=joints_m, visibility=np.zeros(JOINTS, int), seen_by=seen_by)
