"""How much a look at an expected region would tell. At an urgency of 1 it is due."""

import numpy as np

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.perception.detection import Detections
from fisheye_pose3d.perception.expected import Expected
from fisheye_pose3d.perception.patches import Recall
from fisheye_pose3d.perception.search import NEAR_RAD, TURN_S
from fisheye_pose3d.perception.settings import Thresholds

# Someone in motion is looked at after this long: in every third frame at 25 or 30 Hz, and every frame at 10.
LOOK_S = 0.095
# Someone is in motion once this share of their patch has changed, or a joint moves by this share of their
# extent in a second. With half as much, they wait four times as long.
_MOVING_PATCH_SHARE, _MOVING_SPEED = 0.6, 0.1
# People at desks never keep still, and flow follows their small movements well up to these.
_FIDGETING_PATCH_SHARE, _FIDGETING_SPEED = 1.0, 0.45
# A motionless person is looked at this often all the same, if they are in doubt or the lens has changed.
_REFRESH_S = 2.0
# However slight a change is, it is looked at after this long.
_SLIGHT_S = 3.0
# The pose in which someone comes to rest may stand for hours. So after this long they are framed by the
# detector and looked at once more, in case a passer-by spoilt the last look.
_REST_S = 0.5
# What may be clutter is looked at when it stirs, but no more often than this.
_WATCH_S = 1.0
# Left to itself, a walker's crop creeps onto part of the body, so the detector frames it anew this often.
_ANCHOR_S = 1.0
# So it does for someone who stands, once this share of their patch changes: another may be stepping out
# from behind them.
_COMPANY_PATCH_SHARE = 0.1
# Someone who was missed although they are still there waits this many times as long, as the next look
# will probably miss them too.
_MISSED_PATIENCE = 4
# Waits are counted up to this, so that a region which has never been looked at doesn't outrank everything.
_LONGEST_WAIT_S = 4.0
# A new detection's urgency is 1 more than this many times its score. A sure one goes before a late walker.
_LEAD_WEIGHT = 8


def look_urgency(
    expected: Expected, past: Recall, now_s: float, lens_changed_s: float, thresholds: Thresholds
) -> Array:
    """For the pose network."""
    waited_s = np.minimum(now_s - past.looked_s, _LONGEST_WAIT_S)
    speed = (
        past.moved / np.maximum(waited_s, LOOK_S) / np.where(expected.seated, _FIDGETING_SPEED, _MOVING_SPEED)
    )
    changed = past.changed / np.where(expected.seated, _FIDGETING_PATCH_SHARE, _MOVING_PATCH_SHARE)
    motion = np.maximum(np.maximum(changed, speed) ** 2, ~expected.resting)
    motion = np.minimum(~past.present + motion / np.where(past.missed, _MISSED_PATIENCE, 1), 1)
    # The student goes on believing in a crop that has crept onto clutter, but the detector doesn't.
    doubtful = (expected.where.score <= thresholds.min_detection) | (past.score < thresholds.min_score)
    stale = doubtful | past.missed | (past.seen_s < lens_changed_s)
    rates = motion / LOOK_S, stale / _REFRESH_S, (past.changed > 0) / _SLIGHT_S, _come_to_rest(past) / _REST_S
    urgency = waited_s * np.max(rates, 0)
    # When time is short, someone near has twice the claim of someone distant.
    near = 1 + np.minimum(expected.where.region.extent.max(1) / NEAR_RAD, 1) * (urgency >= 1)
    return np.where(expected.followed, urgency * near, past.stirred * expected.resting * waited_s / _WATCH_S)


def anchor_urgency(expected: Expected, past: Recall, now_s: float, thresholds: Thresholds) -> Array:
    """For the detector, which frames walkers anew, and seeks those who have just been lost."""
    interval_s = np.where((past.score < thresholds.min_score) | past.missed, TURN_S, _ANCHOR_S)
    moving = (expected.followed | ~expected.resting) & ~past.present
    moving |= expected.followed & ~expected.seated & (past.changed > _COMPANY_PATCH_SHARE)
    resting = expected.followed & _come_to_rest(past) & (now_s - past.looked_s >= _REST_S)
    due = np.minimum(now_s - past.searched_s, _REFRESH_S) / np.where(expected.astray, TURN_S, interval_s)
    return np.asarray(np.maximum(moving * due, resting))


def lead_urgency(leads: Detections, waited_s: Array) -> Array:
    """For the pose network's first look at new detections."""
    return np.asarray((1 + _LEAD_WEIGHT * leads.score) * (1 + waited_s / TURN_S))


def _come_to_rest(past: Recall) -> Array:
    """Whether nothing has changed since a look that the detector did not frame."""
    return np.asarray((past.changed == 0) & (past.searched_s < past.looked_s))
