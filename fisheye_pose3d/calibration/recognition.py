"""Tells a 360° camera's picture from one lens's. In doubt it is one lens's."""

from dataclasses import replace

import cv2
import numpy as np
from scipy.ndimage import binary_erosion

from fisheye_pose3d.calibration.circle import MAX_CORNER_LEVEL, Circle, field_circle
from fisheye_pose3d.calibration.layout import Layout, OneLens, Panorama, TwoLenses, halves
from fisheye_pose3d.errors import InputError
from fisheye_pose3d.geometry.arrays import Array, unit
from fisheye_pose3d.geometry.sphere import SPHERICAL

# Two circles side by side need a picture at least this long for its width.
_MIN_DUAL_ASPECT = 1.45
# Each of them about fills its half, as a share of the half's shorter side, and they are this alike in size.
_RADIUS_SHARES, _SAME_RADIUS_SHARE = (0.38, 0.62), 0.06
# In grey levels: the unlit wedges between two circles are no brighter than the corners by more.
_WEDGE_LEVELS = 25
# The two views of a stereo camera correlate by more than this, and opposite views of a room by less.
_STEREO_CORRELATION = 0.6

# A panorama is within this share of twice as wide as high. It is judged at this size, a degree or so a pixel.
_PANORAMA_ASPECT_SHARE, _WORK_SIZE = 0.02, (512, 256)
# A pole is one point, so its row is one colour. In grey levels: the mean deviation that noise leaves there;
# and the usual step along a row that has a few colours, because a stitch or an edge runs through its pole.
_POLE_LEVELS, _POLE_STEP_LEVELS = 8.0, 3.0
# In grey levels: a row that deviates by less is part of a bar or a banner.
_FLAT_LEVELS = 2.0
# In grey levels. If most of the edges are this near their darkest, they are outside a fisheye's circle.
_UNLIT_LEVELS = 4
# Edges that both stand out by this many grey levels from the columns this far in are a print's border.
_BORDER_LEVELS, _BORDER_PX = 20, 6
# The left and right edges are neighbours. They differ by less than this many times what other neighbours
# do, and by less than this share of what columns further in do, which are alike only in a symmetric picture.
_AS_NEIGHBOURS, _UNLIKE_MIRROR = 3.0, 0.6
# They also share their detail. In grey levels, it counts in full from the first figure on, and the edges
# must have as much as the second: the blank margins round a picture are alike too.
_DETAIL_LEVELS, _MIN_DETAIL_LEVELS, _MIN_CORRELATION = 3.0, 0.2, 0.3


def layout_of(image: Array, projection: str = "auto") -> Layout:
    """Any other `projection` than "auto" is taken as it is."""
    if projection in SPHERICAL and max(image.shape[:2]) < 2:
        raise InputError(f"one pixel is no {projection} picture")
    if projection == TwoLenses.projection:
        return TwoLenses(image, _two_circles(image) or _inscribed(image))
    if projection == Panorama.projection or (projection == "auto" and _is_panorama(image)):
        return Panorama(image)
    if projection == "auto" and _has_dark_waist(image) and (circles := _two_circles(image)):
        return OneLens(image, circles[0]) if _is_stereo(image, circles) else TwoLenses(image, circles)
    return OneLens(image, field_circle(image))


def _is_panorama(image: Array) -> bool:
    height, width = image.shape[:2]
    if abs(width / height / 2 - 1) > _PANORAMA_ASPECT_SHARE or height < _WORK_SIZE[1] / 2:
        return False
    poles = _grey(image[[0, -1]], (_WORK_SIZE[0] // 8, 2))
    if _spread(poles).min() > _POLE_LEVELS or np.median(np.abs(np.diff(poles)), 1).max() > _POLE_STEP_LEVELS:
        return False
    edges = _grey(image[:, [0, -1]], (2, _WORK_SIZE[1]))
    if (edges < min(edges.min() + _UNLIT_LEVELS, MAX_CORNER_LEVEL)).mean() > 0.5:
        return False
    # As in a thumbnail, only a fixed number of pixels is read.
    return _wraps_round(_grey(cv2.resize(image, 2 * np.array(_WORK_SIZE)), _WORK_SIZE))


def _wraps_round(grey: Array) -> bool:
    """Whether the right edge carries on at the left one. Bars and borders, which always do, don't count."""
    edges, shown = grey[:, [0, -1]], binary_erosion(_spread(grey) > _FLAT_LEVELS, iterations=4)
    brighter = (edges - grey[:, [_BORDER_PX, -1 - _BORDER_PX]]).mean(0)
    if max(brighter.min(), -brighter.max()) > _BORDER_LEVELS:
        return False
    # Blurred, since the edge may be a stitch, whose two sides are a pixel or two out of line.
    steps = np.diff(cv2.blur(edges, (1, 5)), 1, 0)[shown[1:] & shown[:-1]]
    if not steps.size or np.abs(steps).clip(0, _DETAIL_LEVELS).mean() < _MIN_DETAIL_LEVELS:
        return False
    left, right = unit(np.tanh(steps.T / _DETAIL_LEVELS))
    mirrored = np.abs(grey - grey[:, ::-1])[shown].mean(0)
    beside = np.abs(edges - grey[:, [1, -2]])[shown].mean()
    continuous = mirrored[0] < min(_AS_NEIGHBOURS * beside + 1, _UNLIKE_MIRROR * mirrored.mean())
    return bool(continuous and left @ right > _MIN_CORRELATION)


def _has_dark_waist(image: Array) -> bool:
    """A glance that spares nearly every other picture the search for two circles."""
    lengthwise = image if image.shape[1] > image.shape[0] else image.swapaxes(0, 1)
    short, long = lengthwise.shape[:2]
    if long < _MIN_DUAL_ASPECT * short:
        return False
    spots = np.ix_((np.array([0.08, 0.16, 0.24, 0.76, 0.84, 0.92]) * short).astype(int), [0, long // 2, -1])
    first, waist, last = lengthwise[spots].mean((0, 2))
    return bool(waist < min(max(first, last) + _WEDGE_LEVELS, MAX_CORNER_LEVEL))


def _two_circles(image: Array) -> tuple[Circle, Circle] | None:
    circles = []
    for half, corner in halves(image):
        # A bar that pads the frame may be blacker than the corners, and would be taken for picture.
        circle = field_circle(np.maximum(half, np.median(half[:6, :6]).astype(np.uint8)))
        if not (
            circle.seen and _RADIUS_SHARES[0] < circle.radii.min() / min(half.shape[:2]) < _RADIUS_SHARES[1]
        ):
            return None
        circles.append(replace(circle, centre=circle.centre + corner))
    first, second = circles
    return (first, second) if np.allclose(first.radii, second.radii, _SAME_RADIUS_SHARE) else None


def _inscribed(image: Array) -> tuple[Circle, Circle]:
    first, second = (
        Circle(corner + (np.array(half.shape[1::-1]) - 1) / 2, min(half.shape[:2]) / 2)
        for half, corner in halves(image)
    )
    return first, second


def _is_stereo(image: Array, circles: tuple[Circle, Circle]) -> bool:
    """Whether both lenses look the same way. Floor, ceiling and vignetting are alike in any two views, so
    only the detail counts, in the middle of each.
    """
    squares = (_grey(circle.square(image, 48), (48, 48)) for circle in circles)
    first, second = (unit((one - cv2.blur(one, (7, 7)))[10:-10, 10:-10].ravel()) for one in squares)
    return bool(first @ second > _STEREO_CORRELATION)


def _grey(image: Array, size: tuple[int, int]) -> Array:
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    return cv2.resize(grey, size, interpolation=cv2.INTER_AREA).astype(np.float32)


def _spread(rows: Array) -> Array:
    return np.asarray(np.abs(rows - rows.mean(1, keepdims=True)).mean(1))
