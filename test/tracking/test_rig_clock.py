import math

import pytest

from fisheye_pose3d.tracking.rig_clock import RigClock


@pytest.fixture
def clock():
    clock = RigClock()
    assert clock.advance({"a": 100.0, "b": 100.0}) == math.inf
    return clock


def test_the_newest_stamp_sets_the_time(clock):
    assert [clock.advance(stamps) for stamps in ({"a": 100.5}, {"b": 100.25}, {})] == [0.5, 0, 0]
    assert (clock.now_s, clock.beats["b"].lag_s, clock.beats["b"].in_step) == (0.5, 0.25, True)


@pytest.mark.parametrize("offset_s", [-100, -3, 1e9])
def test_a_camera_with_another_clock_is_left_out_until_it_is_the_last(clock, offset_s):
    for stamp_s in (100.5, 101, 101.5, 102, 102.5, 103):
        assert (clock.advance({"a": stamp_s}), clock.advance({"b": stamp_s + offset_s})) == (0.5, 0)
        assert not clock.beats["b"].in_step
    for stamp_s in (104, 105, 106):
        clock.advance({"b": stamp_s + offset_s})
    assert clock.beats["b"].in_step


def test_a_bag_that_loops_starts_again_once(clock):
    steps = {"a": 0.0}, {"b": 0.0}, {"a": 0.5}, {"b": 0.5}
    assert [clock.advance(stamps) for stamps in steps] == [0, math.inf, 0.5, 0]


def test_a_slow_camera_is_not_silent_but_a_stopped_one_is(clock):
    silent = []
    for second in range(1, 30):
        clock.advance({"a": 100 + second} | ({"b": 100 + second} if second % 3 == 0 and second < 13 else {}))
        silent.append(clock.is_silent("b"))
    assert not any(silent[:15]) and silent[-1] and clock.is_silent("never heard")
