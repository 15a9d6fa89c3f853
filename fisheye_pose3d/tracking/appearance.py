"""How someone looks, and whether their track has slid onto somebody who looks otherwise."""

from dataclasses import dataclass

import numpy as np

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.batch import Batch
from fisheye_pose3d.perception.appearance import likeness

# Looks that are closer together than this err alike, and count as one.
_INDEPENDENT_S = 0.25
# A signature is trusted in full after the first number of looks, and is the mean of about the second.
_KNOWN_LOOKS, _MOST_LOOKS = 3.0, 12.0
# In a stream one person's likeness is about 4 and two people's -2. Whatever a look falls short of this adds
# to the suspicion, up to the second figure, so that no one look decides. At the third, it is somebody else.
_BREAK_EVEN, _MOST_SUSPICIOUS, _STRANGER = 1.3, 3.0, 5.0


@dataclass(frozen=True)
class Appearance(Batch):
    signature: Array
    """The mean of the looks that raised no suspicion."""
    looks: Array
    suspicion: Array
    """Page's cumulative sum of the evidence that the latest looks are of somebody else."""
    suspected_s: Array
    recent: Array
    """The mean signature since the suspicion arose."""
    root: Array
    """Where they were before it."""
    unlooked_s: Array

    @staticmethod
    def start(signature: Array, root: Array) -> "Appearance":
        zeros = np.zeros(len(signature))
        return Appearance(signature, zeros + 1, zeros, zeros, signature, root, zeros)

    @property
    def changed(self) -> Array:
        return self.suspicion >= _STRANGER

    def corrected(
        self, signature: Array, root: Array, quality: Array, exposed: Array, elapsed_s: Array
    ) -> "Appearance":
        """`quality` is from 0, for no look, to 1. Only those who are `exposed` come under suspicion."""
        unlooked_s = self.unlooked_s + elapsed_s
        weight = quality * np.minimum(unlooked_s / _INDEPENDENT_S, 1)
        alike = likeness(self.signature[:, None], signature[:, None])[:, 0, 0]
        gain = np.minimum(_BREAK_EVEN - alike, _MOST_SUSPICIOUS) * np.minimum(self.looks / _KNOWN_LOOKS, 1)
        suspicion = np.maximum(self.suspicion + weight * gain, 0) * (exposed | (self.suspicion > 0))
        trusted, clear = weight * np.exp(-2 * suspicion), suspicion == 0
        looks = np.minimum(self.looks + trusted, _MOST_LOOKS)
        return Appearance(
            signature=self.signature + (trusted / looks)[:, None] * (signature - self.signature),
            looks=looks,
            suspicion=suspicion,
            suspected_s=~clear * (self.suspected_s + elapsed_s),
            recent=np.where((self.suspicion == 0)[:, None], signature, (self.recent + signature) / 2),
            root=np.where(clear[:, None], root, self.root),
            unlooked_s=unlooked_s * (quality == 0),
        )


def singled_out(alike: Array, others: Array) -> Array:
    """The likenesses (n, m), less what they have in common with the rows `others`, as in a uniform."""
    odds = np.exp(np.minimum(alike, 30)) * others
    usual = (odds.sum(0) - odds) / np.maximum(others.sum(0) - others, 1)
    return np.asarray(alike - np.log1p(np.maximum(usual, 0)))
