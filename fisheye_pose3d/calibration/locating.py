"""Finds where a camera is, from the paths that it and the placed cameras saw people walk.

Each camera knows its up and about its height, so what is left is a turn, a shift and a scale.
"""

from dataclasses import replace

import numpy as np

from fisheye_pose3d.calibration.stations import Pairs, Station, on_floor
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.floor_frame import along_floor

# The glimpses, each 0.2 m from the last, that must agree.
MIN_AGREEING = 24
# A path says which way a camera is turned once its standard deviation is this, as a walk of a metre's is.
_MIN_SPREAD_M = 0.3
# Any two straight walks are alike, so the places must also spread across their main direction, unless there
# are as many glimpses as several passes along a corridor give.
_MIN_WIDTH_M, _SEVERAL_PASSES = 0.25, 80
# Of everyone whom a camera saw this near to the places that agree, the others must have seen this share.
_NEARBY_M, _SEEN_SHARE = 0.5, 0.6
# A height that a camera has learned alone is off by less than this factor.
_MAX_SCALE = 1.5
# The pairs of tracks, longest first, that are each tried as being one person.
_MAX_COUPLES = 40
# If another place has this share of the support, as when two people walk side by side, neither is taken.
_RIVAL_SHARE = 0.6


def locate(station: Station, pairs: Pairs, least: float) -> Station | None:
    """`pairs` have this station first, and placed ones second. At `least` so many must agree."""
    couple, own, true = pairs.couple, on_floor(pairs.first.joints), on_floor(pairs.second.joints)
    found = []
    for one in np.argsort(-np.bincount(couple))[:_MAX_COUPLES]:
        rows = couple == one
        # One path proposes; then everyone who agrees with it has a say.
        for _ in range(2):
            if rows.sum() < MIN_AGREEING / 4 or own[rows].std() < _MIN_SPREAD_M:
                break
            factor, shift_m = _similarity(own[rows], true[rows])
            if not 1 / _MAX_SCALE < abs(factor) < _MAX_SCALE:
                break
            rows = pairs.agree(factor, shift_m)
        else:
            found.append((rows, factor, shift_m))
    if not found:
        return None
    rows, factor, shift_m = max(found, key=lambda one: one[0].sum())
    rival = max((other.sum() for other, *_ in found if (other & rows).sum() < other.sum() / 2), default=0)
    if (
        rows.sum() < max(least, MIN_AGREEING)
        or rival > _RIVAL_SHARE * rows.sum()
        or not _is_telling(own, rows)
    ):
        return None
    # The scale is about the floor under the camera, so its height takes it on too.
    pose = station.pose.copy()
    pose[:3, 3] *= abs(factor)
    glimpses = replace(station.glimpses, range_m=station.glimpses.range_m * abs(factor))
    pose = along_floor(float(np.angle(factor)), shift_m) @ pose
    return replace(station, glimpses=glimpses, pose=pose, placed=True, fixed=False)


def _is_telling(own: Array, agreeing: Array) -> bool:
    """Whether the agreement is more than chance. `own` has a glimpse's place once for each of its pairs."""
    matched, places = np.unique(own[agreeing]), np.unique(own)
    nearby = (np.abs(places[:, None] - matched) < _NEARBY_M).any(1).sum()
    width_m = np.sqrt(abs(np.linalg.eigvalsh(np.cov(matched.real, matched.imag))[0]))
    return bool(
        len(matched) > _SEEN_SHARE * nearby and (width_m > _MIN_WIDTH_M or len(matched) >= _SEVERAL_PASSES)
    )


def _similarity(own: Array, true: Array) -> tuple[complex, complex]:
    """The factor and shift that take `own` to `true`. Both are noisy, so their spreads set the scale."""
    turn = np.angle(np.vdot(own - own.mean(), true - true.mean()))
    factor = true.std() / own.std() * np.exp(1j * turn)
    return complex(factor), complex(true.mean() - factor * own.mean())
