import numpy as np

from fisheye_pose3d.viz.drawing import GridLimits


def test_a_videos_grid_grows_at_once_and_shrinks_only_much_later():
    limits, near, far = GridLimits(), np.array([[0.0, 0]]), np.array([[4.0, 0]])
    highest_x = [limits.holding(spots)[1][0] for spots in [near, far, *[near] * 300]]
    assert highest_x == [1, *[5] * 300, 1]
