import numpy as np
import pytest

from fisheye_pose3d import Thresholds
from fisheye_pose3d.geometry.regions import Region
from fisheye_pose3d.perception.detection import Detections
from fisheye_pose3d.perception.expected import Expected
from fisheye_pose3d.perception.patches import Recall
from fisheye_pose3d.perception.urgency import anchor_urgency, look_urgency

YES, TIMES_S = np.ones(1, bool), np.arange(1, 1200) / 20


def first_due_s(*, resting=True, changed=0.0, searched_s=0.0, spread_rad=0.0):
    """When a clear person who was looked at at time 0 gets a look, and a window."""
    where = Detections.certain([Region(np.eye(3), np.array([0.2, 0.5]))])
    expected, zero = Expected(where, YES, YES & resting, ~YES, YES * spread_rad, np.ones(1)), np.zeros(1)
    past = Recall(zero + changed, zero, ~YES, YES & resting, zero + 0.9, zero, zero, zero + searched_s)
    looks = (now for now in TIMES_S if look_urgency(expected, past, now, 0, Thresholds())[0] >= 1)
    windows = (now for now in TIMES_S if anchor_urgency(expected, past, now, Thresholds())[0] >= 1)
    return next(looks, None), next(windows, None)


@pytest.mark.parametrize(
    ("case", "due_s"),
    [
        ({"resting": False, "changed": 0.5}, (0.1, 1.0)),
        ({"resting": False, "changed": 0.5, "spread_rad": 0.1}, (0.1, 0.25)),
        ({"changed": 0.3}, (0.4, 1.0)),
        ({"changed": 0.02}, (3.0, None)),
        ({"searched_s": -1}, (0.5, 0.5)),
        ({}, (None, None)),
    ],
    ids=[
        "walking",
        "astray",
        "standing where something moves",
        "slightly changed",
        "at rest since a look that the detector did not frame",
        "still",
    ],
)
def test_when_someone_is_due(case, due_s):
    assert first_due_s(**case) == due_s
