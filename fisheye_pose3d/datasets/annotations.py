"""The dataset format: COCO keypoint JSON with a lens, a mount and 3D joints added."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from fisheye_pose3d.calibration.hints import checked_up
from fisheye_pose3d.errors import InputError
from fisheye_pose3d.files import Field, naming, read_json, reading, replacing
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.skeleton import JOINT_NAMES, JOINTS
from fisheye_pose3d.geometry.sphere import as_projection
from fisheye_pose3d.images import Framing, Levels, read_image
from fisheye_pose3d.io.records import camera_record, rounded

Record = dict[str, Any]
_INTRINSICS = ("fx", "fy", "cx", "cy")


@dataclass(frozen=True)
class Label:
    """One labelled person. `visibility` is COCO's: 0 unlabelled, 1 hidden, 2 visible."""

    box: Array
    pixels: Array
    visibility: Array
    joints_cam_m: Array | None = None
    """(17, 3), NaN where a joint has no 3D label."""
    ignore: bool = False
    person_id: int | None = None
    posture: str | None = None
    velocity: Array | None = None
    seen_by: tuple[str, ...] = ()
    """In a rig, the cameras that show them. `joints_cam_m` is then in its world."""


@dataclass(frozen=True)
class LabelledImage:
    path: Path
    width: int
    height: int
    labels: list[Label]
    camera: Camera | None = None
    up: Array | None = None
    height_m: float | None = None
    mount: str | None = None
    stamp_s: float | None = None
    camera_pose: Array | None = None
    """(4, 4), from the camera's frame to a fixed one."""
    labelling: Literal["boxes", "torsos", "roots", "none"] = "boxes"
    """What people are matched by. A clip has torsos, and a rig roots, in only some of its frames."""

    def read(self, levels: Levels | None = None) -> Array:
        """The picture, turned by its EXIF tag only if that suits its lens and its annotated size."""
        image = read_image(self.path, Framing(self.camera), levels)
        if self.camera is None and image.shape[:2] != (self.height, self.width):
            return read_image(self.path, Framing(self.assumed_camera()), levels)
        return image

    def assumed_camera(self) -> Camera:
        """The known lens or else a long one, which leaves an ordinary photograph as it is."""
        focal, cx, cy = 2.0 * max(self.width, self.height), (self.width - 1) / 2, (self.height - 1) / 2
        return self.camera or Camera(focal, focal, cx, cy, np.zeros(4), self.width, self.height)

    def assumed_up(self) -> Array:
        usual = np.array([0.0, 0, -1] if self.mount == "ceiling" else [0.0, -1, 0])
        return usual if self.up is None else self.up


def read_dataset(path: Path) -> list[LabelledImage]:
    """Read an annotations file, or a folder's `annotations.json`."""
    path = path / "annotations.json" if path.is_dir() else path
    with reading(path):
        document, images = read_json(path), dict[str, LabelledImage]()
        for record in document["images"]:
            with naming(f"image {(number := record['id'].text())}"):
                if number in images:
                    raise InputError("its id is used twice")
                images[number] = _read_image(record, path.parent)
        for record in document["annotations"]:
            with naming(f"annotation {record.get('id', 'without an id').text()}"):
                if (number := record["image_id"].text()) not in images:
                    raise InputError(f"there is no image {number}")
                images[number].labels.append(_read_label(record))
    return list(images.values())


def write_dataset(images: Iterable[LabelledImage], path: Path) -> None:
    image_records: list[Record] = []
    label_records: list[Record] = []
    for number, image in enumerate(images, 1):
        image_records.append({"id": number, **_image_record(image, path.parent)})
        for label in image.labels:
            label_records.append({"id": len(label_records) + 1, "image_id": number, **_label_record(label)})
    categories = [{"id": 1, "name": "person", "keypoints": JOINT_NAMES}]
    document = {"images": image_records, "annotations": label_records, "categories": categories}
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(document), encoding="utf-8")


def _optional(record: Field, key: str, *shape: int) -> Array | None:
    return record[key].numbers(*shape) if record.get(key) else None


def _scalar(record: Field, key: str) -> float | None:
    return record[key].number() if record.get(key) else None


def _word(record: Field, key: str) -> str | None:
    return record.get(key, "").text() or None


def person_id(record: Field) -> Any:
    """A number or a name, if the annotation has either."""
    found = record.get("person_id")
    return found.value if not found or isinstance(found.value, str) else found.integer()


def joints_3d(keypoints: Field) -> Array:
    """From rows of X, Y, Z and valid, to (17, 3) with NaN where a joint has no label."""
    rows = keypoints.numbers(JOINTS, 4)
    return np.where(rows[:, 3:] > 0, rows[:, :3], np.nan)


def _read_image(record: Field, folder: Path) -> LabelledImage:
    width, height, known = record["width"].integer(), record["height"].integer(), record.get("camera")
    camera = None
    if any(known.get(key) for key in _INTRINSICS):
        fx, fy, cx, cy = (known[key].number() for key in _INTRINSICS)
        pinhole = Camera(fx, fy, cx, cy, np.zeros(4), width, height)
        camera = as_projection(_word(known, "projection") or Camera.projection, pinhole, known["k"].numbers())
    up = _optional(known, "up", 3)
    return LabelledImage(
        path=folder / record["file_name"].text().replace("\\", "/"),
        width=width,
        height=height,
        labels=[],
        camera=camera,
        up=None if up is None else checked_up(up),
        height_m=_scalar(known, "height_m"),
        mount=_word(record, "mount"),
        stamp_s=_scalar(record, "stamp_s"),
        camera_pose=_optional(known, "pose", 4, 4),
    )


def _read_label(record: Field) -> Label:
    box = _optional(record, "rbox", 5)
    if box is None:
        x, y, w, h = record["bbox"].numbers(4)
        box = np.array([x + w / 2, y + h / 2, w, h, 0.0])
    keypoints = record["keypoints"].numbers(JOINTS, 3) if record.get("keypoints") else np.zeros((JOINTS, 3))
    return Label(
        box=box,
        pixels=keypoints[:, :2],
        visibility=keypoints[:, 2].astype(int),
        joints_cam_m=joints_3d(record["keypoints_3d"]) if record.get("keypoints_3d") else None,
        ignore=bool(_scalar(record, "ignore") or _scalar(record, "iscrowd")),
        person_id=person_id(record),
        posture=_word(record, "posture"),
        velocity=_optional(record, "velocity", 3),
    )


def _image_record(image: LabelledImage, folder: Path) -> Record:
    known = camera_record(image.camera) if image.camera else {}
    known |= {"up": rounded(image.up, 6), "height_m": image.height_m, "pose": rounded(image.camera_pose, 6)}
    return {
        "file_name": Path(os.path.relpath(image.path.resolve(), folder.resolve())).as_posix(),
        "width": image.width,
        "height": image.height,
        "mount": image.mount,
        "stamp_s": image.stamp_s,
        "camera": known,
    }


def _label_record(label: Label) -> Record:
    cx, cy, w, h, angle_deg = label.box
    cos, sin = np.abs([np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))])
    wide, high = w * cos + h * sin, w * sin + h * cos
    keypoints = np.column_stack([label.pixels * (label.visibility[:, None] > 0), label.visibility])
    record = {
        "category_id": 1,
        "iscrowd": 0,
        "ignore": int(label.ignore),
        "person_id": label.person_id,
        "posture": label.posture,
        "velocity": rounded(label.velocity, 4),
        "bbox": rounded(np.array([cx - wide / 2, cy - high / 2, wide, high]), 2),
        "area": round(float(w * h), 1),
        "rbox": rounded(label.box, 2),
        "keypoints": rounded(keypoints.ravel(), 2),
        "num_keypoints": int((label.visibility > 0).sum()),
    }
    if label.joints_cam_m is not None:
        valid = np.isfinite(label.joints_cam_m).all(-1)
        record["keypoints_3d"] = rounded(np.column_stack([np.nan_to_num(label.joints_cam_m), valid]), 4)
    return record
