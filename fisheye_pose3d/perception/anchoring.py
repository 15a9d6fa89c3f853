"""Which detections are of people who are already expected, and what they say of them."""

from dataclasses import replace

import numpy as np

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.regions import overlaps
from fisheye_pose3d.perception.detection import Detections
from fisheye_pose3d.perception.expected import Expected
from fisheye_pose3d.perception.patches import Recall
from fisheye_pose3d.perception.search import Findings

# A detection that overlaps a track by the first figure supports it, and by the second becomes its region.
_SUPPORT_IOU, _ANCHOR_IOU = 0.3, 0.45
# For someone who is astray, a sure detection needs only this much to become their region.
_ASTRAY_IOU = 0.1
# One that overlaps two followed people by this much may be round both, and becomes neither's region.
_MERGED_IOU = 0.25
# A detection that is shorter than this share of a pose with such a score shows only a part of that person.
_PART_SHARE, _CLEAR_SCORE = 0.85, 0.7
# A search that misses a track leaves this much of its detection score, or a false alarm would last forever.
_MISSED_SUPPORT = 0.6
# The detector is seldom this sure of clutter. An old detection vouches for no more once the body has moved.
SURE_DETECTION = 0.5
# A detection that overlaps a followed person by more is of that person. Weak ones often show only a part.
_CLAIMED_IOU_BY_SCORE = (0.25, 0.4), (0.2, _ANCHOR_IOU)


def anchored(sought: Expected, findings: Findings, past: Recall, min_detection: float) -> Detections:
    """With the detector's latest region and score for each, where it has searched."""
    expected = sought.where
    held = np.where(past.present, expected.score, np.minimum(expected.score, SURE_DETECTION))
    held, found = np.where(findings.covered, _MISSED_SUPPORT * held, held), findings.found
    if not found:
        return replace(expected, score=np.maximum(held, min_detection))
    every = overlaps(expected.region, found.region)
    shared, rows = _best(every), np.arange(len(expected))
    part = found.region.extent.max(1) < _PART_SHARE * expected.region.extent.max(1, keepdims=True)
    part &= past.score[:, None] > _CLEAR_SCORE
    lenient = sought.astray[:, None] & (found.score > SURE_DETECTION)
    close = shared > np.where(lenient, _ASTRAY_IOU, _ANCHOR_IOU)
    merged = ((every > _MERGED_IOU) & sought.followed[:, None]).sum(0) > 1
    tracks, anchors = (close & (shared == shared.max(1, keepdims=True)) & ~part & ~merged).nonzero()
    rows[tracks] = len(expected) + anchors
    support = ((close | (shared > _SUPPORT_IOU)) * found.score).max(1, initial=min_detection)
    return Detections((expected.region + found.region)[rows], np.maximum(support, held), expected.key)


def unclaimed(found: Detections, expected: Expected) -> Detections:
    """Those that are not of someone who is followed."""
    shared = _best_overlaps(expected.where, found)[expected.followed].max(0, initial=0)
    return found[shared <= np.interp(found.score, *_CLAIMED_IOU_BY_SCORE)]


def claims(expected: Detections, found: Detections) -> Array:
    """Whether expected region i is the one that detection j continues."""
    return _best_overlaps(expected, found) > _ANCHOR_IOU


def _best_overlaps(expected: Detections, found: Detections) -> Array:
    if not (expected and found):
        return np.zeros((len(expected), len(found)))
    return _best(overlaps(expected.region, found.region))


def _best(shared: Array) -> Array:
    """Each detection, a column, counts only for the expected region that it overlaps most."""
    return np.asarray(shared * (shared == shared.max(0, initial=0)))
