"""The numbers of an int8 layer, found without calibration images. They are the same on every processor."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fisheye_pose3d.geometry.arrays import Array

# How far input channels are levelled, from 0 to 1. At 1 each fills the byte, and the weights take up all
# their differences in size; at 0 it is the other way round (SmoothQuant's alpha).
_LEVELLING = 0.7
# A channel that was nearly silent in training still gets this share of the widest range.
_MIN_RANGE_SHARE = 0.01
# A channel's mean, as a share of the sum of its extremes. After a ReLU most values are near zero.
_MEAN_SHARE = 0.05
# Output channels. Fewer than this fill no vector register, so bytes are no quicker than floats.
_MIN_OUTPUTS = 8
_COLOURS = 3


@dataclass(frozen=True)
class Grid:
    """How a layer's input becomes unsigned bytes: by channel, `value = (byte - zero) * step`.

    Signed bytes would be no use: without VNNI, OpenVINO then halves the weights.
    """

    step: Array
    zero: Array
    mean: Array
    """A guess at each channel's mean value, in steps."""

    @staticmethod
    def fit(extremes: Array, weights: Sequence[Array]) -> "Grid":
        """For an input with these `extremes` (2, channels), which the layers with `weights` all read."""
        low, high = np.minimum(extremes[0], 0), np.maximum(extremes[1], 0)
        span = np.maximum(high - low, _MIN_RANGE_SHARE * np.max(high - low) + 1e-6)
        if len(span) == _COLOURS:  # A picture was bytes to begin with, and gets the same ones back.
            return Grid(span / 255, -255 * low / span, np.zeros(_COLOURS))
        step = span**_LEVELLING / np.max(list(map(_channel_sizes, weights)), 0) ** (1 - _LEVELLING)
        step *= np.max(span / step) / 255
        return Grid(step, np.rint(-255 * low / span), _MEAN_SHARE * (low + high) / step)

    def value(self, byte: int) -> Array:
        return (byte - self.zero) * self.step


def gains_from_int8(weight: Array) -> bool:
    """1x1 convolutions and those with few outputs cause much of the error, and little of the work."""
    return weight.ndim == 2 or (max(weight.shape[2:]) > 1 and len(weight) >= _MIN_OUTPUTS)


def round_weights(weight: Array, grid: Grid) -> tuple[Array, Array, Array]:
    """Signed bytes for the grid's bytes, each output channel's scale, and what to add to its bias."""
    exact = _kernels(weight) * grid.step[:, None]
    # Without VNNI, x86 adds the products of two neighbouring input channels in 16 bits, and saturates.
    # 255 times a pair's sum fits up to 128. Rounding adds less than 2 to the 127 allowed here.
    pairs = exact[:, :-1:2] + exact[:, 1::2]
    scale = np.maximum(np.abs(exact).max((1, 2)), np.abs(pairs).max((1, 2), initial=1e-20)) / 127
    integers = _round_kernels(exact / scale[:, None, None])
    # The bias takes out the grid's zero, and what rounding has changed for an input at its mean.
    offset = exact.sum(2) @ grid.mean - scale * (integers.sum(2) @ (grid.zero + grid.mean))
    return integers.astype(np.int8).reshape(weight.shape), scale, offset


def _round_kernels(exact: Array) -> Array:
    """Round so that each kernel keeps its sum: neighbouring pixels are alike, so the errors then cancel."""
    nearest = np.rint(exact)
    if exact.shape[2] == 1:
        return nearest
    lost = exact - nearest
    owed = np.rint(lost.sum(2, keepdims=True))
    # Those that were the closest to rounding the other way do so.
    rank = np.argsort(-lost * np.sign(owed), kind="stable").argsort(kind="stable")
    return np.clip(nearest + np.sign(owed) * (rank < np.abs(owed)), -127, 127)


def _channel_sizes(weight: Array) -> Array:
    """How large each input channel's weights are, as a mean share of their output channels' largest."""
    sizes = np.abs(_kernels(weight))
    return np.mean(sizes / sizes.max((1, 2), keepdims=True, initial=1e-20), (0, 2)) + 1e-4


def _kernels(weight: Array) -> Array:
    """As (outputs, inputs, taps). A linear layer has one tap."""
    return weight.reshape(*weight.shape[:2], -1)
