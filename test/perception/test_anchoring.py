import numpy as np
import pytest

from fisheye_pose3d.geometry.regions import Region
from fisheye_pose3d.geometry.views import turn
from fisheye_pose3d.perception.anchoring import anchored
from fisheye_pose3d.perception.detection import Detections
from fisheye_pose3d.perception.expected import Expected
from fisheye_pose3d.perception.patches import Recall
from fisheye_pose3d.perception.search import Findings


def at(*bearings_rad):
    return Detections.certain([Region(turn("y", one), np.array([0.2, 0.5])) for one in bearings_rad])


@pytest.mark.parametrize(
    ("people", "spread_rad", "found", "after"),
    [
        ([0], 0, 0.05, [0.05]),
        ([0], 0, 0.15, [0]),
        ([0], 0.1, 0.15, [0.15]),
        ([0, 0.13], 0, 0.05, [0, 0.13]),
    ],
    ids=["close", "too far", "as far, but astray", "between two neighbours"],
)
def test_which_detections_frame_a_track_anew(people, spread_rad, found, after):
    yes, zero = np.ones(len(people), bool), np.zeros(len(people))
    expected = Expected(at(*people), yes, ~yes, ~yes, zero + spread_rad, zero)
    past = Recall(zero, zero, yes, ~yes, zero + 0.9, zero, zero, zero)
    regions = anchored(expected, Findings(at(found), yes, at()), past, 0.2).region
    np.testing.assert_allclose(regions.direction, at(*after).region.direction)
