"""Pictures of results: skeletons over the image, and the room in 3D."""

import colorsys
from collections import deque

import cv2
import numpy as np
from numpy.typing import ArrayLike

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.floor_frame import FloorFrame, transformed
from fisheye_pose3d.geometry.skeleton import BONES
from fisheye_pose3d.geometry.views import look_at
from fisheye_pose3d.results import Frame, Person

SEEN_CONFIDENCE = 0.25
"""A joint with less confidence is hidden or outside the picture, and was inferred."""
# Lines end on eighths of a pixel, so that a slow walk doesn't move in jerks.
_SUBPIXEL_BITS = 3
# The least and the greatest height of a drawing: labels stay legible, and a large picture stays quick.
_PANEL_PX = (640, 960)
# The grid reaches an arm's length past everyone, and shrinks only after 10 s of a usual camera.
_GRID_MARGIN_M, _HELD_FRAMES = 0.7, 300
_RIM = np.array([(-1, -1, 1.5), (1, -1, 1.5), (1, 1, 1.5), (-1, 1, 1.5)]) * 0.12
_PYRAMID = np.array([[(0, 0, 0), _RIM[corner], _RIM[corner - 1]] for corner in range(4)])


def id_colour(person_id: int) -> tuple[float, float, float]:
    """Red, green and blue from 0 to 1. Golden-ratio steps keep nearby ids far apart in hue."""
    return colorsys.hsv_to_rgb(person_id * 0.618034 % 1, 0.8, 1.0)


def blank(image: Array) -> Array:
    """A plain picture of the same size, to draw on where people's pictures must not be kept."""
    return np.full(image.shape, 48, np.uint8)


def overlay(image: Array, frame: Frame) -> Array:
    """A copy of the BGR image with everyone's skeleton, id and distance."""
    return _with_people(image.copy(), frame, np.ones(2))


def _panel(image: Array, frame: Frame, size: tuple[int, int], pictures: bool) -> Array:
    """The overlay at another size. It is drawn after shrinking, which is quicker and keeps lines sharp."""
    canvas = _resized(image, size) if pictures else blank(np.empty((*size[::-1], 3), np.uint8))
    return _with_people(canvas, frame, np.divide(size, image.shape[1::-1]))


def _resized(image: Array, size: tuple[int, int]) -> Array:
    """Halving averages every pixel, as `INTER_AREA` does, in a quarter of its time."""
    while image.shape[1] > 2 * size[0] and len(image) > 2 * size[1]:
        image = cv2.resize(image, None, fx=0.5, fy=0.5)
    return cv2.resize(image, size)


def _with_people(canvas: Array, frame: Frame, zoom: Array) -> Array:
    def drawn(pixels: Array) -> Array:
        return (pixels + 0.5) * zoom - 0.5

    weight = max(canvas.shape[:2]) / 640
    for person in reversed(frame.people):
        bones = [drawn(frame.camera.traced(person.pixels[some])) for some in _bones(person)]
        _skeleton(canvas, person.id, bones, weight, f"{person.id}: {np.linalg.norm(person.root):.1f} m")
    return canvas


class GridLimits:
    """Keep one for a video, or its view of the room would jump whenever someone crosses a grid line."""

    def __init__(self) -> None:
        self._recent: deque[Array] = deque(maxlen=_HELD_FRAMES)

    def holding(self, spots_m: Array) -> tuple[Array, Array]:
        """The lowest and the highest corner, in whole metres, round these spots and the recent ones."""
        self._recent.append(np.array([spots_m.min(0), spots_m.max(0)]))
        recent = np.concatenate(self._recent)
        return np.floor(recent.min(0) - _GRID_MARGIN_M), np.ceil(recent.max(0) + _GRID_MARGIN_M)


def room_view(
    people: list[Person],
    to_floor: Array,
    cameras: list[Array],
    side_px: int,
    limits: GridLimits | None = None,
) -> Array:
    """The skeletons and the cameras over a one-metre grid, seen from above and behind.

    `to_floor` and each of `cameras` are 4x4 transforms into the floor frame.
    """
    # NumPy fills with a colour pixel by pixel, and with a row at memory's speed.
    canvas = np.tile(np.full((side_px, 3), (38, 32, 30), np.uint8), (side_px, 1, 1))
    bodies, eyes = (
        [transformed(to_floor, person.joints) for person in people],
        [pose[:3, 3] for pose in cameras],
    )
    spots = np.array([*eyes, *(body.mean(0) for body in bodies)] or [np.zeros(3)])[:, :2]
    spots = spots.clip(spots[0] - 30, spots[0] + 30)
    low, high = (limits or GridLimits()).holding(spots)
    target, top_m = np.array([*(low + high) / 2, 0.9]), max([2.0, *(eye[2] for eye in eyes)])
    towards = np.array([0.8, 0.35, -0.5])
    viewer = target - towards * (1.3 * np.linalg.norm([*(high - low), top_m * 1.3]))
    rotation = look_at(towards, np.array([0.0, 0, 1]))

    def seen(points: Array) -> Array:
        view = (points - viewer) @ rotation
        return (view[..., :2] / np.maximum(view[..., 2:], 0.1) * 1.35 + 0.5) * side_px

    grid = [[(x, low[1], 0), (x, high[1], 0)] for x in np.arange(low[0], high[0] + 1)]
    grid += [[(low[0], y, 0), (high[0], y, 0)] for y in np.arange(low[1], high[1] + 1)]
    lines(canvas, seen(np.array([*grid, *([eye, eye * (1, 1, 0)] for eye in eyes)])), (90, 84, 80), 1)
    for pose in cameras:
        lines(canvas, seen(transformed(pose, _PYRAMID)), (230, 230, 230), 1)
    for person, body in sorted(zip(people, bodies, strict=True), key=lambda pair: -pair[1][0] @ towards):
        pixels = seen(body)
        bones = [pixels[some] for some in _bones(person)]
        _skeleton(canvas, person.id, bones, side_px / 500, f"{person.id} {person.posture}")
    return canvas


def side_by_side_size(width: int, height: int) -> tuple[int, int]:
    side = int(np.clip(height, *_PANEL_PX)) // 2 * 2
    return int(np.clip(width * side / max(height, 1), 2, 4 * side)) // 2 * 2 + side, side


def side_by_side(
    image: Array, frame: Frame, *, pictures: bool = True, limits: GridLimits | None = None
) -> Array:
    """The overlay with the room view to its right. Without a height, the floor is under the lowest foot."""
    width, side = side_by_side_size(image.shape[1], image.shape[0])
    height_m = frame.height or max([1.0, *(-(person.joints @ frame.up).min() for person in frame.people)])
    pose = FloorFrame().from_camera(frame.up, height_m)
    return np.hstack(
        [
            _panel(image, frame, (width - side, side), pictures),
            room_view(frame.people, pose, [pose], side, limits),
        ]
    )


def small_overlay(image: Array, frame: Frame, *, pictures: bool = True) -> Array:
    """For one of several cameras."""
    height, width = (max(1, side * _PANEL_PX[0] // max(image.shape[:2])) for side in image.shape[:2])
    return _panel(image, frame, (width, height), pictures)


def _bones(person: Person) -> tuple[Array, Array]:
    """Those that were only inferred, and those that were seen."""
    seen = person.confidence[BONES].min(1) >= SEEN_CONFIDENCE
    return BONES[~seen], BONES[seen]


def _skeleton(canvas: Array, person_id: int, bones: list[Array], weight: float, label: str) -> None:
    """`bones` are the inferred lines, which are drawn thin, and the seen ones."""
    colour = tuple(255 * value for value in id_colour(person_id)[::-1])
    for some, thickness in zip(bones, (1, max(2, round(1.3 * weight))), strict=True):
        lines(canvas, some, colour, thickness)
    # Over the highest point, since a box round someone on a seam would span the picture.
    top = min(np.concatenate(bones).reshape(-1, 2).tolist(), key=lambda pixel: pixel[1], default=(0, 0))
    corner = np.clip(
        np.subtract(top, (20 * weight, 8 * weight)),
        (0, 12 * weight),
        np.subtract(canvas.shape[1::-1], (55 * weight, 0)),
    )
    text(canvas, label, corner, 0.4 * weight, colour, (0, 0, 0))


def text(
    canvas: Array,
    label: str,
    corner: ArrayLike,
    size: float,
    colour: tuple[float, ...],
    shadow: tuple[float, ...] | None = None,
) -> None:
    """`corner` is its bottom left."""
    x, y = np.asarray(corner).astype(int).tolist()
    for shift, ink in ((1, shadow), (0, colour)):
        if ink:
            cv2.putText(
                canvas, label, (x + shift, y + shift), cv2.FONT_HERSHEY_SIMPLEX, size, ink, 1, cv2.LINE_AA
            )


def lines(canvas: Array, ends: Array, colour: tuple[float, ...], thickness: int) -> None:
    fixed = (np.clip(ends, -1e5, 1e5) * 2**_SUBPIXEL_BITS).astype(np.int32)
    cv2.polylines(canvas, list(fixed), False, colour, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)
