"""Gathers the evidence, over time, that a track is a person."""

from dataclasses import dataclass, replace

import numpy as np

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.batch import Batch
from fisheye_pose3d.perception.pose2d import Look

# Looks that are closer together than this err alike, and count as one. A look at someone who is seldom
# looked at stands for up to this many.
_INDEPENDENT_S, _MOST_LOOKS = 0.5, 3
# A look adds its score less a break-even one, all as shares of `min_score`. A middling score speaks for
# a body that stirs, and against one that doesn't.
_BREAK_EVEN_STIRRING, _BREAK_EVEN = 0.4, 0.9
# A track that a walker has left on a chair seems to stir whenever someone passes, but the detector
# sees nobody there.
_BREAK_EVEN_BY_DETECTION = (0.2, 0.35), (0.8, _BREAK_EVEN_STIRRING)
# A look that loses a well-established person, whom the detector still sees, is nearly break-even.
_SCORE_BY_DETECTION = (0.2, 0.45), (0.0, 0.75)
# The detector is seldom sure of clutter, and hardly ever of clutter that stirs. So such a look adds at least
# this, whatever the pose networks make of it.
_GAIN_BY_DETECTION = (0.3, 0.55), (-0.9, 0.45)
# Four looks that score 0.35 confirm someone who stirs. The most that is kept carries a person through
# about five seconds of looks that find nobody. At the least, a place is no longer watched.
_CONFIRMING, _MOST, _LEAST = 1.0, 8.0, -3.0
_MOST_ON_THE_MOVE = 2.5


@dataclass(frozen=True)
class Existence(Batch):
    evidence: Array
    confirmed: Array
    unlooked_s: Array
    """Since a network last looked."""

    @staticmethod
    def start(score: Array) -> "Existence":
        """`score` is a share of `min_score`."""
        return Existence(np.minimum(score, 1) - _BREAK_EVEN_STIRRING, score >= 1, np.zeros(len(score)))

    @property
    def established(self) -> Array:
        return self.evidence > _MOST / 2

    @property
    def disproved(self) -> Array:
        return self.evidence <= _LEAST

    def moved(self, rows: Array) -> "Existence":
        """Evidence is gathered at a place, and only some of it goes along when a track leaves."""
        return replace(
            self, evidence=np.where(rows, np.minimum(self.evidence, _MOST_ON_THE_MOVE), self.evidence)
        )

    def corrected(
        self, score: Array, detection_score: Array, look: Array, stirred: Array, elapsed_s: Array
    ) -> "Existence":
        vouched = np.interp(detection_score, *_SCORE_BY_DETECTION) * self.established
        score = np.where(look == Look.MISSED, vouched, score)
        stirring = np.where(
            self.confirmed, np.interp(detection_score, *_BREAK_EVEN_BY_DETECTION), _BREAK_EVEN_STIRRING
        )
        gain = score - np.where(stirred & (look == Look.SEEN), stirring, _BREAK_EVEN)
        gain = np.where(stirred, np.maximum(gain, np.interp(detection_score, *_GAIN_BY_DETECTION)), gain)
        looked, elapsed_s = look != Look.UNCHANGED, self.unlooked_s + elapsed_s
        # Until someone is confirmed their looks are far apart, and count in full, unless nothing has stirred.
        weight = looked * np.where(
            self.confirmed, np.minimum(elapsed_s / _INDEPENDENT_S, _MOST_LOOKS), stirred | (look != Look.SEEN)
        )
        evidence, plain = np.minimum(self.evidence + weight * gain, _MOST), looked & (score >= 1)
        evidence = np.where(plain, np.maximum(evidence, 1 - _BREAK_EVEN_STIRRING), evidence)
        return Existence(
            evidence, plain | (evidence >= np.where(self.confirmed, 0, _CONFIRMING)), elapsed_s * ~looked
        )
