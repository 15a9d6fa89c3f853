"""Notices when a stream's picture has changed, a little or all over."""

import cv2
import numpy as np

from fisheye_pose3d.geometry.arrays import Array

# In grey levels of a thumbnail, whose averaging leaves sensor noise and compression well below this.
CHANGE_LEVELS = 10
# A covered lens or a black frame varies by less.
_BLANK_SPREAD = 4.0
# Detail is what differs from its surroundings by this many levels. A cell of the grid counts if this
# share of it is detail.
_DETAIL_LEVELS, _CELLS, _MIN_MARKED_SHARE = 4, 10, 0.06
# Up to this grey level a picture shows only noise, and its outlines have this mark.
_DARK_LEVEL, _UNLIT = 12, 2
# A crowd changes fewer cells than this, and a smaller share of those that count.
_MIN_CHANGED_CELLS, _BROAD_SHARE = 25, 0.55


def is_blank(thumbnail: Array) -> bool:
    return bool(cv2.meanStdDev(thumbnail)[1].max() < _BLANK_SPREAD)


def differs(first: Array, second: Array, mask: Array | None = None) -> bool:
    """By more than noise, anywhere."""
    return cv2.norm(first, second, cv2.NORM_INF, mask) > CHANGE_LEVELS


def largest(differences: Array) -> Array:
    """Of each pixel's three colours (..., 3). NumPy's `max` is slow along so short an axis."""
    return np.asarray(np.maximum(np.maximum(differences[..., 0], differences[..., 1]), differences[..., 2]))


def outlines(thumbnail: Array) -> Array:
    """Where it is lighter (1) or darker (-1) than its surroundings, which the lighting hardly changes."""
    grey = cv2.cvtColor(thumbnail, cv2.COLOR_BGR2GRAY).astype(np.int16)
    detail = cv2.blur(grey, (3, 3)) - cv2.blur(grey, (11, 11))
    return np.where(grey > _DARK_LEVEL, np.sign(detail) * (np.abs(detail) > _DETAIL_LEVELS), _UNLIT)


def differs_all_over(new: Array, old: Array) -> bool:
    """Whether two pictures' `outlines` disagree in many places, as when the camera itself moves.

    What has gone dark says nothing, so a light that goes out is no movement.
    """

    def per_cell(marks: Array) -> Array:
        return cv2.resize(marks.astype(np.float32), (_CELLS, _CELLS), interpolation=cv2.INTER_AREA)

    now, before = np.abs(new) == 1, (np.abs(old) == 1) & (new != _UNLIT)
    marked, kept = np.maximum(per_cell(now), per_cell(before)), per_cell(now & (new == old))
    detailed = marked > _MIN_MARKED_SHARE
    changed = np.count_nonzero(detailed & (kept < marked / 2))
    return bool(changed > max(_BROAD_SHARE * np.count_nonzero(detailed), _MIN_CHANGED_CELLS))
