"""How someone looks, and whether their track has slid onto somebody who looks otherwise."""

from dataclasses import dataclass

import numpy as np

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.batch import Batch
from fisheye_pose3d.geometry.skeleton import TORSO
from fisheye_pose3d.perception.appearance import likeness
from fisheye_pose3d.tracking.observations import WorldObservations

# Looks that are closer together than this err alike, and count as one.
_INDEPENDENT_S = 0.25
# A signature is trusted once it holds a few good looks, and is the mean of about so many at most.
_TRUST_BY_LOOKS, _MOST_LOOKS = ((1.0, 3.0), (0.0, 1.0)), 12.0
# A look is worth less if it is doubtful, or shows little of the torso, as when someone is just coming in.
_WORTH_BY_SCORE, _WORTH_BY_TORSO = ((0.0, 0.8), (0.0, 1.0)), ((0.3, 0.75), (0.02, 1.0))
# In a stream one person's likeness is about 4 and two people's -2. Whatever a look falls short of this adds
# to the suspicion, up to the second figure, so that no one look decides. At the third, it is somebody else.
_BREAK_EVEN, _MOST_SUSPICIOUS, _STRANGER = 1.3, 3.0, 5.0
# Someone in black is not much like themselves either, so the break-even is at most this share of that.
_OWN_SHARE = 0.4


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
    def start(seen: WorldObservations) -> "Appearance":
        zeros = np.zeros(len(seen))
        return Appearance(seen.signature, _worth(seen) + 1e-6, zeros, zeros, seen.signature, seen.root, zeros)

    @property
    def changed(self) -> Array:
        return self.suspicion >= _STRANGER

    def resemblance(self, seen: WorldObservations) -> Array:
        """In nats: the evidence that each look is of the person in its row, and not of anything else."""
        own, alike = likeness(self.signature[:, None], np.stack([self.signature, seen.signature], 1))[:, 0].T
        evidence = np.maximum(alike - np.minimum(_OWN_SHARE * own, _BREAK_EVEN), -_MOST_SUSPICIOUS)
        return np.asarray(evidence * np.interp(self.looks, *_TRUST_BY_LOOKS))

    def corrected(self, seen: WorldObservations, exposed: Array, elapsed_s: Array) -> "Appearance":
        """Only those who are `exposed` come under suspicion."""
        signature, unlooked_s = seen.signature, self.unlooked_s + elapsed_s
        weight = _worth(seen) * np.minimum(unlooked_s / _INDEPENDENT_S, 1)
        suspicion = np.maximum(self.suspicion - weight * self.resemblance(seen), 0)
        suspicion *= exposed | (self.suspicion > 0)
        trusted, clear = weight * np.exp(-2 * suspicion), suspicion == 0
        looks = np.minimum(self.looks + trusted, _MOST_LOOKS)
        return Appearance(
            signature=self.signature + (trusted / looks)[:, None] * (signature - self.signature),
            looks=looks,
            suspicion=suspicion,
            suspected_s=~clear * (self.suspected_s + elapsed_s),
            recent=np.where((self.suspicion == 0)[:, None], signature, (self.recent + signature) / 2),
            root=np.where(clear[:, None], seen.root, self.root),
            unlooked_s=unlooked_s * ~seen.fresh,
        )


def _worth(seen: WorldObservations) -> Array:
    shown = np.interp(seen.confidence[:, TORSO].mean(1), *_WORTH_BY_TORSO)
    return np.asarray(seen.fresh * shown * np.interp(seen.score, *_WORTH_BY_SCORE))


def singled_out(alike: Array, others: Array) -> Array:
    """The likenesses (n, m), less what they have in common with the rows `others`, as in a uniform."""
    odds = np.exp(np.minimum(alike, 30)) * others
    usual = (odds.sum(0) - odds) / np.maximum(others.sum(0) - others, 1)
    return np.asarray(alike - np.log1p(np.maximum(usual, 0)))
