"""One round of a rig's calibration: place what is not placed, check what is, and refine them together."""

from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations
from operator import add

import numpy as np

from fisheye_pose3d.calibration.bundle import Distance, adjust
from fisheye_pose3d.calibration.locating import MIN_AGREEING, locate
from fisheye_pose3d.calibration.stations import Pairs, Station

# More pairs would slow the adjustment and add nothing.
_MAX_PAIRS = 500
# An adjustment is repeated once there are this many times the pairs that the last had. That need fades with
# each round, so that a mount which sags is followed.
_SUPPORT_WANTED, _SUPPORT_KEPT = 1.3, 0.95
# Two people in different rooms can walk alike, and in step, for several metres. So the fewer pairs there
# are, the better their rays must meet. One person's miss by about 0.3 sigmas of a joint.
_MISFIT_BY_PAIRS = (40, 120), (0.38, 0.8)
# A pose is contradicted if it explains under this share of what another place does.
_CONTRADICTED_SHARE = 0.3


@dataclass(frozen=True)
class Findings:
    stations: list[Station]
    changed: set[int]
    contradicted: set[int]
    """Those whose binding poses put people elsewhere than the others see them."""
    support: float
    """For the next round."""


def resurvey(
    stations: list[Station], distance: Distance | None, binding: set[int], support: float
) -> Findings:
    """Those in `binding` keep their poses even if these are contradicted. The last adjustment stands
    unless there are now more than `support` pairs.
    """
    before, stations, contradicted = stations, list(stations), set[int]()

    def placed() -> list[int]:
        return [index for index, one in enumerate(stations) if one.placed and index not in contradicted]

    # Of two that disagree, the later is blamed, so that the world stays where it is if it can.
    for index in sorted(range(len(stations)), key=lambda at: (stations[at].placed, at in binding, -at)):
        partners = [other for other in placed() if other != index]
        if partners and (located := _relocated(stations, index, partners)):
            if index in binding:
                contradicted.add(index)
            else:
                stations[index], support = located, 0
    support *= _SUPPORT_KEPT
    if any(not stations[index].fixed or stations[index].own.lens_sigma_deg for index in placed()):
        shared = [_agreeing(stations, *two) for two in combinations(placed(), 2)]
        linked = [pairs for pairs in shared if len(pairs) >= MIN_AGREEING]
        if (count := sum(map(len, linked))) > support:
            known = distance if distance and set(distance[:2]) <= set(placed()) else None
            stations = adjust(stations, _thinned(reduce(add, linked)), known).stations
            support = count * _SUPPORT_WANTED
    changed = {index for index, station in enumerate(stations) if station is not before[index]}
    return Findings(stations, changed, contradicted, support)


def _relocated(stations: list[Station], index: int, partners: list[int]) -> Station | None:
    """The station where people show it to be, unless they don't, or it is there already."""
    station, pairs = (
        stations[index],
        reduce(add, (Pairs.between(stations, index, other) for other in partners)),
    )
    if len(pairs) < MIN_AGREEING:
        return None
    explained = pairs.agree().sum() * station.placed
    if explained > _CONTRADICTED_SHARE * len(np.unique(pairs.first.glimpses.stamp_s)):
        return None
    if not (location := locate(station, pairs, least=explained / _CONTRADICTED_SHARE)):
        return None
    # Paths can be alike by chance. That every joint's rays meet, step after step, can't.
    # The others' scale may be the wrong one, so even a given height is left free until all are adjusted.
    trial = [replace(one, fixed=True) for one in stations]
    trial[index] = replace(location, own=replace(station.own, height_sigma_share=1.0))
    pairs = reduce(add, (_agreeing(trial, index, other) for other in partners))
    if len(pairs) < MIN_AGREEING:
        return None
    adjusted = adjust(trial, _thinned(pairs), None)
    meets = np.median(adjusted.misfit) < np.interp(len(pairs), *_MISFIT_BY_PAIRS)
    return replace(adjusted.stations[index], own=station.own) if meets else None


def _agreeing(stations: list[Station], first: int, second: int) -> Pairs:
    pairs = Pairs.between(stations, first, second)
    return pairs[pairs.agree()] if pairs else pairs


def _thinned(pairs: Pairs) -> Pairs:
    return pairs[:: len(pairs) // _MAX_PAIRS + 1]
