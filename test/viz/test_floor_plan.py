import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from fisheye_pose3d.viz.floor_plan import FloorPlan


def fed(frames, x_is_up=False):
    plan = FloorPlan(10, x_is_up=x_is_up)
    for stamp_s, places in frames:
        plan.add({person: np.array(place, float) for person, place in places.items()}, stamp_s)
    return plan


@pytest.mark.parametrize(("x_is_up", "corner"), [(False, [True, False]), (True, [True, True])])
def test_the_time_spent_is_drawn_where_it_was_spent(x_is_up, corner):
    """At large x and small y: the bottom right of a plan, and the top right of a ceiling picture."""
    frames = [(tick / 10, {1: (4.2, -3.8)} | ({2: (-4, 4)} if tick < 10 else {})) for tick in range(100)]
    picture = fed(frames, x_is_up).picture()[:-50]
    row, column = np.median(np.argwhere((picture == (70, 150, 250)).all(-1)), axis=0)
    assert [column > 800, row < 300] == corner


def test_missing_data_is_neither_walked_nor_counted():
    plan = fed([(0, {1: (0, 0)}), (1, {1: (0.1, 0)}), (2, {1: (1, 0)}), (60, {1: (5, 5)}), (3, {1: (0, 3)})])
    assert [step[1:] for step in plan._steps if step[1:3] != step[3:]] == [(0, 0, 1, 0)]
    assert sum(plan._time_spent.values()) == 2


@pytest.mark.parametrize("frames", [[], [(0, {})], [(0, {1: (2, 2)})], [(None, {1: (0, 0), 2: (1e7, -1e5)})]])
def test_any_floor_can_be_drawn(frames):
    assert 700 < min(fed(frames).picture().shape[:2]) < 1200


@settings(max_examples=20)
@given(st.floats(0, 80), st.floats(0, 80))
@example(13.7, 8.7)  # The sheet is 16 m by 11 m, so its last grid line falls halfway between two pixels.
def test_a_floor_of_any_shape_holds_its_grid(length_m, width_m):
    assert 700 < min(fed([(None, {1: (0.2, 0.2), 2: (length_m, width_m)})]).picture().shape[:2]) < 1200
