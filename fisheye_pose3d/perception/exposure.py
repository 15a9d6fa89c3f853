"""Takes flickering lamps, automatic exposure and white balance out of the pictures that a stream compares."""

import cv2
import numpy as np

from fisheye_pose3d.geometry.arrays import Array

# Darker pixels are mostly noise, and lighter ones may be clipped.
_DARKEST, _LIGHTEST = 30, 235
# Every so many pixels, across and down, are enough for a median, if this many of them are of use.
_STRIDE_PX, _MIN_PIXELS = 5, 40
# It is the same view if this share of the pixels have the same gain to within the second figure.
_AGREEING_SHARE, _TOLERANCE = 0.6, 0.06
# A gain this close to 1 changes no pixel by enough to be taken for movement.
_NEGLIGIBLE = 0.015
# Past this factor the networks too see another picture, so everyone should be looked at again.
_MAX_GAIN = 2.0


class Exposure:
    """Levels each thumbnail to an earlier one, so that what differs between them has really moved."""

    def __init__(self, thumbnail: Array) -> None:
        self._reference, self._gain = thumbnail, np.ones(3)

    def levelled(self, thumbnail: Array) -> Array:
        gain = _common_gain(thumbnail, self._reference)
        if gain is not None and np.abs(np.log(gain)).max() > np.log(_MAX_GAIN):
            self._reference, gain = thumbnail, np.ones(3)
        if gain is not None:
            self._gain = gain
        if np.abs(self._gain - 1).max() > _NEGLIGIBLE:
            scaled = cv2.transform(thumbnail, np.diag(self._gain))
            # How light a clipped pixel is can't be told, so it may be as light as it was.
            thumbnail = np.where(thumbnail > _LIGHTEST, np.maximum(scaled, self._reference), scaled)
        if gain is None:
            self._reference = thumbnail
        return thumbnail


def as_bright_as(grey: Array, other: Array) -> Array:
    """Scales one grey picture to another of nearly the same view. Optical flow takes a gain for a shift."""
    ratios = (other[::_STRIDE_PX, ::_STRIDE_PX] + 1.0) / (grey[::_STRIDE_PX, ::_STRIDE_PX] + 1.0)
    gain = np.partition(ratios, ratios.size // 2, axis=None)[ratios.size // 2]
    return grey if abs(gain - 1) < _NEGLIGIBLE else cv2.convertScaleAbs(grey, alpha=gain)


def _common_gain(thumbnail: Array, reference: Array) -> Array | None:
    """For each colour, the factor that makes most of `thumbnail` into `reference`, if there is one."""
    now, before = pair = np.array([one[::_STRIDE_PX, ::_STRIDE_PX] for one in (thumbnail, reference)])
    usable = ((pair > _DARKEST) & (pair < _LIGHTEST)).all((0, -1))
    if np.count_nonzero(usable) < _MIN_PIXELS:
        return None
    ratios = before[usable] / now[usable]
    gain = np.median(ratios, 0)
    return gain if (np.abs(ratios / gain - 1) < _TOLERANCE).mean() > _AGREEING_SHARE else None
