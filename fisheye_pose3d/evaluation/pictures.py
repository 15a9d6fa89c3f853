"""A scored frame as the report shows it: the results and the labels, drawn on every camera's picture."""

import base64
from dataclasses import dataclass

import cv2
import numpy as np

from fisheye_pose3d.datasets.annotations import Label
from fisheye_pose3d.evaluation.matching import Matching
from fisheye_pose3d.evaluation.predict import CameraOutcome, Outcome
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.regions import enclosing_box
from fisheye_pose3d.viz.drawing import blank, overlay
from fisheye_pose3d.viz.mosaic import caption

# Longer sides, in pixels: a frame that is enlarged fills a screen, and a crop shows a person's neighbours.
_FRAME_PX, _CROP_PX = 1400, 220
# A crop's side, in the box's longer sides; and at least this share of the frame, as a torso's box is small.
_CROP_BOXES, _MIN_CROP_SHARE = 2.0, 0.12
# A rig's pictures are all scaled to this height. Labelled joints stop short of the crown and the soles.
_TILE_PX, _JOINTS_MARGIN = 640, 1.3
_TRUE, _MISSED = (255, 255, 255), (60, 60, 255)


@dataclass(frozen=True)
class Drawing:
    canvas: Array
    boxes: dict[int, Array]
    """By the `id` of each label that shows: its box on the canvas, or the largest of several."""

    def whole(self) -> str:
        zoom = min(1, _FRAME_PX / max(self.canvas.shape))
        return _jpeg(cv2.resize(self.canvas, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA))

    def crop(self, label: Label) -> str:
        box = self.boxes[id(label)]
        sides = self.canvas.shape[:2]
        side = int(np.clip(_CROP_BOXES * box[2:4].max(), 1 + _MIN_CROP_SHARE * max(sides), min(sides)))
        left, top = np.clip(box[:2] - side / 2, 0, np.array(self.canvas.shape[1::-1]) - side).astype(int)
        part = self.canvas[top : top + side, left : left + side]
        return _jpeg(cv2.resize(part, (_CROP_PX, _CROP_PX), interpolation=cv2.INTER_AREA))

    def spot(self, label: Label) -> list[float]:
        """As shares of the canvas's sides."""
        return [round(float(share), 4) for share in self.boxes[id(label)][:2] / self.canvas.shape[1::-1]]


def draw(outcome: Outcome, matching: Matching, *, pictures: bool) -> Drawing:
    """Without `pictures`, on a plain background."""
    assert outcome.frame is not None
    if outcome.cameras:
        return _mosaic(outcome.cameras, matching, pictures=pictures)
    canvas = overlay(outcome.image if pictures else blank(outcome.image), outcome.frame)
    return _with_boxes(canvas, {id(label): label.box for label in matching.labels}, matching)


def _with_boxes(canvas: Array, boxes: dict[int, Array], matching: Matching) -> Drawing:
    missed, weight = set(map(id, matching.missed)), max(1, canvas.shape[1] // 700)
    for key, box in boxes.items():
        corners = cv2.boxPoints((box[:2].tolist(), box[2:4].tolist(), float(box[4]))).astype(np.int32)
        colour, width = (_MISSED, 2 * weight) if key in missed else (_TRUE, weight)
        cv2.polylines(canvas, [corners], True, colour, width, cv2.LINE_AA)
    return Drawing(canvas, boxes)


def _mosaic(cameras: tuple[CameraOutcome, ...], matching: Matching, *, pictures: bool) -> Drawing:
    tiles = [_tile(camera, matching, pictures=pictures) for camera in cameras]
    columns, width = int(np.ceil(np.sqrt(len(tiles)))), max(tile.canvas.shape[1] for tile in tiles)
    canvas = np.zeros((-(len(tiles) // -columns) * _TILE_PX, columns * width, 3), np.uint8)
    boxes: list[tuple[int, Array]] = []
    for index, tile in enumerate(tiles):
        left, top = index % columns * width, index // columns * _TILE_PX
        canvas[top : top + _TILE_PX, left : left + tile.canvas.shape[1]] = tile.canvas
        boxes += [(key, box + (left, top, 0, 0, 0)) for key, box in tile.boxes.items()]
    return Drawing(canvas, dict(sorted(boxes, key=lambda item: item[1][2:4].max())))


def _tile(camera: CameraOutcome, matching: Matching, *, pictures: bool) -> Drawing:
    lens, image = camera.true.lens, camera.image
    size = round(_TILE_PX * lens.width / lens.height), _TILE_PX
    if image is None:
        return Drawing(np.zeros((*size[::-1], 3), np.uint8), {})
    image = image if pictures else blank(image)
    canvas = cv2.resize(
        overlay(image, camera.frame) if camera.frame else image, size, interpolation=cv2.INTER_AREA
    )
    caption(canvas, camera.name)
    boxes = {}
    for label in matching.labels:
        if camera.name in label.seen_by and (joints := label.joints_cam_m) is not None:
            pixels = lens.project_together(camera.true.from_world(joints[np.isfinite(joints).all(1)]))
            box = enclosing_box(pixels * (_TILE_PX / lens.height), np.zeros(()))
            boxes[id(label)] = box * (1, 1, _JOINTS_MARGIN, _JOINTS_MARGIN, 1)
    return _with_boxes(canvas, boxes, matching)


def _jpeg(picture: Array) -> str:
    return base64.b64encode(
        cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 75])[1].tobytes()
    ).decode()
