import pytest

from fisheye_pose3d.ros.budget import Budget


def settled(overhead_s):
    budget = Budget()
    for took_s in (3.0, *[overhead_s + 0.1] * 5):
        budget.learn(took_s, {"calibrate": overhead_s / 2, "detect": 0.04, "look": 0.06})
    return budget


@pytest.mark.parametrize("rate_hz", [1, 5, 15, 30])
def test_a_frame_takes_most_of_the_time_that_there_is_and_no_more(rate_hz):
    frame_s = settled(0.008).for_step(1 / rate_hz, 0.2) + 0.008
    assert 0.65 < frame_s * rate_hz < 0.9


def test_where_the_rate_is_out_of_reach_the_networks_still_get_half_and_the_limit_holds():
    assert settled(0.04).for_step(1 / 30, 0.2) == pytest.approx(0.04)
    assert settled(0.08).for_step(1 / 30, 0.2) == pytest.approx(0.06)


def test_the_networks_are_never_starved():
    assert settled(0.5).for_step(1 / 30, 0.2) == pytest.approx(0.25)
    assert settled(0.001).for_step(1 / 240, 0.2) == 0.01


def test_a_lone_frame_has_no_budget_nor_has_any_without_a_limit():
    assert Budget().for_step(None, 0.2) is None and Budget().for_step(0.1, 0) is None
