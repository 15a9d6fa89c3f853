"""A rig's cameras as a survey takes them, and the people whom two of them saw at once."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fisheye_pose3d.calibration.glimpses import Glimpses
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.batch import Batch
from fisheye_pose3d.geometry.calibration import Calibration
from fisheye_pose3d.geometry.floor_frame import transformed
from fisheye_pose3d.geometry.sides import order_like
from fisheye_pose3d.geometry.skeleton import LIMBS, MIRRORED, TORSO

# More of one camera's glimpses would slow a survey and add nothing.
_MAX_GLIMPSES = 400
# A glimpse counts once for each square of the floor of this side, so that keeping still adds nothing.
_PLACE_M = 0.2
# Two cameras' positions of one person are this close along the floor, and this share of their distances.
_NEAR_M, _NEAR_SHARE = 0.2, 0.05
# Their poses differ by about 0.1 m a joint. Those of two walkers who are out of step differ by more.
_ALIKE_M = 0.17


@dataclass(frozen=True)
class Station:
    glimpses: Glimpses
    own: Calibration
    """What it was told or has learned alone. A part whose likely error is zero may not be changed."""
    now: Calibration
    pose: Array
    """To the world; or, unless it is `placed`, to the floor under it."""
    placed: bool
    fixed: bool
    """Whether its pose comes from outside, and so is not adjusted."""

    @cached_property
    def spread_out(self) -> Glimpses:
        """Each person once in each place."""
        glimpses = self.glimpses
        places = on_floor(transformed(self.pose, glimpses.joints(self.now.camera))) / _PLACE_M
        cells = np.column_stack([glimpses.key, places.real.round(), places.imag.round()])
        rows = np.sort(np.unique(cells, axis=0, return_index=True)[1])
        return glimpses[rows[:: len(rows) // _MAX_GLIMPSES + 1]]


@dataclass(frozen=True)
class Side(Batch):
    """One camera's half of some `Pairs`."""

    station: Array
    """Its index."""
    glimpses: Glimpses
    joints: Array
    """In the world, by this camera alone."""
    eye: Array

    @staticmethod
    def of(index: int, station: Station, glimpses: Glimpses) -> "Side":
        joints, count = transformed(station.pose, glimpses.joints(station.now.camera)), len(glimpses)
        return Side(np.full(count, index), glimpses, joints, np.tile(station.pose[:3, 3], (count, 1)))


@dataclass(frozen=True)
class Pairs(Batch):
    """Two cameras' glimpses of the same moment, of one person or of two."""

    first: Side
    second: Side

    @staticmethod
    def between(stations: list[Station], first: int, second: int) -> "Pairs":
        own = stations[first].spread_out
        rows, others = stations[second].glimpses.at(own.stamp_s)
        return Pairs(Side.of(first, stations[first], own)[rows], Side.of(second, stations[second], others))

    @property
    def couple(self) -> Array:
        """A number, from 0, for each pair of tracks."""
        tracks = np.column_stack([self.first.glimpses.key, self.second.station, self.second.glimpses.key])
        return np.unique(np.c_[self.first.station, tracks], axis=0, return_inverse=True)[1].ravel()

    def agree(self, factor: complex = 1, shift_m: complex = 0) -> Array:
        """Which are of one person, once the first is turned and scaled by `factor`, and shifted."""
        first, second = self.first, self.second
        ranges_m = first.glimpses.range_m[:, TORSO[0]] + second.glimpses.range_m[:, TORSO[0]]
        apart_m = np.abs(factor * on_floor(first.joints) + shift_m - on_floor(second.joints))
        same = apart_m < _NEAR_M + _NEAR_SHARE * ranges_m
        mine, theirs = _centred(first.joints[same]), _centred(second.joints[same])
        turned = factor * (mine[..., 0] + 1j * mine[..., 1])
        mine = np.stack([turned.real, turned.imag, abs(factor) * mine[..., 2]], -1)
        gaps = [(mine - pose)[:, LIMBS] for pose in (theirs, theirs[:, MIRRORED])]
        same[same] = np.linalg.norm(gaps, axis=-1).mean(-1).min(0) < _ALIKE_M
        # Tracks that only cross are of two people.
        couple = self.couple
        return np.asarray(same & (np.bincount(couple, same) > np.bincount(couple) / 2)[couple])

    def sided(self) -> "Pairs":
        """With the second's left and right as the first has them."""
        first, second = self.first, self.second
        order = order_like(
            _centred(first.joints),
            first.glimpses.confidence,
            _centred(second.joints),
            first.joints - first.eye[:, None],
            second.eye - first.eye,
        )
        at, seen = (np.arange(len(self))[:, None], order), second.glimpses
        seen = replace(seen, spots=seen.spots[at], range_m=seen.range_m[at], confidence=seen.confidence[at])
        return Pairs(first, replace(second, glimpses=seen, joints=second.joints[at]))


def on_floor(joints_world: Array) -> Array:
    """Where each torso is, as x + iy: a turn and a scale are then one factor."""
    return np.asarray(joints_world[:, TORSO, :2].mean(1) @ (1, 1j))


def _centred(joints: Array) -> Array:
    return np.asarray(joints - joints[:, TORSO].mean(1, keepdims=True))
