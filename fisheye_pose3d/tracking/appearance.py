"""How someone looks: the colours of their clothes, and the pose network's summary of their crop."""

from dataclasses import dataclass

import numpy as np

from fisheye_pose3d.geometry.arrays import Array, unit
from fisheye_pose3d.geometry.batch import Batch
from fisheye_pose3d.perception.appearance import is_drab

# Each look's share in what is remembered: one odd frame changes little.
_RATE = 0.15
# The features tell two people in black apart by build, hair and pose. They also change when one person
# turns, so they add no more than a change of shade would.
_FEATURE_WEIGHT, _MAX_FEATURE_DISTANCE = 1.5, 0.25


@dataclass(frozen=True)
class Appearance(Batch):
    colours: Array
    features: Array

    @property
    def drab(self) -> Array:
        return is_drab(self.colours)

    def distances(self, other: "Appearance") -> Array:
        """For each pair: about 0.2 for one person, and 1 for two in other clothes."""
        apart = _FEATURE_WEIGHT * (1 - unit(self.features) @ unit(other.features).T)
        return _colour_distances(self.colours, other.colours) + np.minimum(apart, _MAX_FEATURE_DISTANCE)

    def blended(self, seen: "Appearance") -> "Appearance":
        weight = _RATE * seen.colours[..., 3:]
        total = (1 - _RATE) * self.colours[..., 3:] + weight
        colours = self.colours[..., :3] + (seen.colours - self.colours)[..., :3] * weight / total
        features = self.features + _RATE * (seen.features - self.features)
        return Appearance(np.concatenate([colours, total], -1), features)


def _colour_distances(first: Array, second: Array) -> Array:
    """From 0 (alike) to 1.5, for each pair of (n, 5, 4) and (m, 5, 4); one covered part can't dominate."""
    difference = first[:, None, :, :3] - second[None, :, :, :3]
    apart = np.minimum(np.sqrt((difference * difference).sum(-1)), 1.5)
    weights = first[:, None, :, 3] * second[None, :, :, 3]
    return np.asarray(((apart * weights).sum(-1) + 0.02) / (weights.sum(-1) + 0.04))
