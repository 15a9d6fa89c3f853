"""Matches the rims of two fisheyes that are back to back, which show the same ring of the room.

Where they match is 90 degrees off-axis, which fixes the focal length, and how they match is the second
lens's rotation. Makers mount the second sensor any way up.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import minimize
from scipy.spatial.transform import Rotation

from fisheye_pose3d.calibration.circle import Circle
from fisheye_pose3d.geometry.arrays import Array, unit

# Rings, as shares of the circle's radius, about half a degree apart. They hold the seam of any lens
# from 180 to 230 degrees.
_RING_STEP = 0.005
_RINGS = np.arange(0.76, 0.995, _RING_STEP)
_BEARINGS_RAD = np.radians(np.arange(0, 360, 0.5))
# A circle is shrunk to this radius, at which a pixel is about as wide as those steps.
_WORK_RADIUS_PX = 160
# This many rings on each side of the seam are compared. Lenses differ in shape over a wider band.
_BAND = np.arange(-4, 5)
# In bearings: anything broader is shading, in which two lenses differ. In grey levels: stronger
# detail counts no more, so that one bright window can't decide.
_DETAIL_SIGMA, _DETAIL_LEVELS = 6, 6.0
# A true match correlates by more than this, and by this many times as much as at any other roll.
_MIN_CORRELATION, _LEAD = 0.25, 1.3
# Rolls that are fewer bearings apart than this are one match.
_SAME_ROLL = 12
# In correlation, for each squared ring. Lenses are within a degree or so of opposite, and a seam
# with little detail mustn't tilt them further.
_TILT_COST = 0.002


@dataclass(frozen=True)
class Seam:
    radius_share: float
    """Of the image circles', where rays are 90 degrees off-axis."""
    back_rotvec: Array
    """From the second lens's frame to the first's."""


def match_seam(image: Array, circles: tuple[Circle, Circle]) -> Seam | None:
    """None if the rims are too bare to tell."""
    zoom = min(1.0, _WORK_RADIUS_PX / circles[0].radius)
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    grey = cv2.resize(grey, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA).astype(np.float32)
    first, second = (_rim_detail(grey, circle, zoom) for circle in circles)
    scores = _correlations(first, second)
    ring, roll = map(int, np.unravel_index(scores.argmax(), scores.shape))
    rival = np.roll(scores, -roll, 1)[:, _SAME_ROLL:-_SAME_ROLL].max()

    def mismatch(guess: Array) -> float:
        return _TILT_COST * (guess[2:] ** 2).sum() - _correlation(first, second, *guess)

    start = np.array([ring, roll, 0.0, 0.0])
    options = {"initial_simplex": [start, *(start + 1.5 * np.eye(4))], "xatol": 0.05, "fatol": 1e-3}
    fit = minimize(mismatch, start, method="Nelder-Mead", options=options)
    if -fit.fun < max(_MIN_CORRELATION, _LEAD * rival):
        return None
    share, half_roll_rad = _RINGS[0] + _RING_STEP * fit.x[0], _BEARINGS_RAD[1] * fit.x[1] / 2
    tilt = Rotation.from_rotvec(np.array([fit.x[3], -fit.x[2], 0]) * _RING_STEP / share * np.pi / 2)
    half_turn = Rotation.from_rotvec(np.pi * np.array([np.cos(half_roll_rad), np.sin(half_roll_rad), 0]))
    return Seam(float(share), (tilt.inv() * half_turn).as_rotvec())


def _rim_detail(grey: Array, circle: Circle, zoom: float) -> Array:
    """(rings, bearings), each ring of length one. What the sensor cuts off is 0."""
    outward = np.column_stack([np.cos(_BEARINGS_RAD), np.sin(_BEARINGS_RAD)]) * circle.radii
    spots = ((circle.centre + _RINGS[:, None, None] * outward + 0.5) * zoom - 0.5).astype(np.float32)
    rings = cv2.remap(grey, spots, None, cv2.INTER_LINEAR, borderValue=np.nan)
    detail = rings - gaussian_filter1d(rings, _DETAIL_SIGMA, mode="wrap")
    return unit(np.nan_to_num(np.tanh(detail / _DETAIL_LEVELS)))


def _correlations(first: Array, second: Array) -> Array:
    """For the seam on each ring, and each roll. The second lens sees the band inside out and backwards."""
    reach = ((_BAND[-1], _BAND[-1]), (0, 0))
    ours, theirs = (np.pad(np.fft.rfft(one), reach) for one in (first, second))
    rings = np.arange(len(first))[:, None] + _BAND[-1]
    return np.fft.irfft((ours[rings + _BAND] * theirs[rings - _BAND]).sum(1)) / _pairs(rings - _BAND[-1])


def _correlation(first: Array, second: Array, ring: float, roll: float, *tilt: float) -> float:
    """One of `_correlations`, between steps. A tilt moves the seam in on one side and out on the other."""
    bearings, band = np.meshgrid(np.arange(len(_BEARINGS_RAD)), _BAND)
    shift = (tilt[0] * np.cos(_BEARINGS_RAD) + tilt[1] * np.sin(_BEARINGS_RAD)) / 2
    ours, theirs = (
        cv2.remap(one, x.astype(np.float32), y.astype(np.float32), cv2.INTER_CUBIC)
        for one, x, y in (
            (first, bearings, ring + shift + band),
            (second, (roll - bearings) % len(_BEARINGS_RAD), ring + shift - band),
        )
    )
    return float((ours * theirs).sum() / _pairs(np.array(ring)))


def _pairs(ring: Array) -> Array:
    """What a sum over the band is divided by. Near the rim it has fewer rings, which match more by chance."""
    inside = np.clip(2 * (len(_RINGS) - 1 - ring) + 1, 1, len(_BAND))
    return np.asarray(np.sqrt(inside * len(_BAND)))
