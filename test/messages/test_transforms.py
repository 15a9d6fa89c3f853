from itertools import pairwise

import numpy as np
import pytest
from builtin_interfaces.msg import Time
from hypothesis import given
from hypothesis import strategies as st
from std_msgs.msg import Header
from support import directions, rotations

from fisheye_pose3d.geometry.views import turn
from fisheye_pose3d.messages.locator import Locator
from fisheye_pose3d.messages.transforms import TransformBuffer, TransformError
from fisheye_pose3d.ros.messages import make


def link(parent, child, stamp_s=0.0, position=(0, 0, 0), rotation=None):
    header = Header(frame_id=parent, stamp=Time(sec=int(stamp_s), nanosec=round(stamp_s % 1 * 1e9)))
    return make.transform(header, child, np.array(position), np.eye(3) if rotation is None else rotation)


def driving(start_s=100):
    """A robot at 1 m/s and 1 rad/s, with its camera half a metre ahead."""
    buffer = TransformBuffer()
    buffer.add([link("base", "camera", position=(0.5, 0, 0))], static=True)
    for t in (0, 0.25, 0.75, 0.5, 1):
        buffer.add([link("/odom", "base", start_s + t, (t, 0, 0), turn("z", t))], static=False)
    return buffer


@given(st.floats(0, 1.2))
def test_lookup_is_at_the_stamp_not_the_latest(t):
    pose = driving().lookup("odom", "camera", 100 + t)
    np.testing.assert_allclose(pose[:3, 3], (t + np.cos(t) / 2, np.sin(t) / 2, 0), atol=1e-6)
    np.testing.assert_allclose(pose[:3, :3], turn("z", t), atol=1e-6)


@given(rotations, rotations, directions, directions)
def test_across_branches(first, second, here, there):
    buffer = TransformBuffer()
    buffer.add([link("root", "a", 0, here, first), link("root", "b", 0, there, second)], static=True)
    pose = buffer.lookup("a", "b", 5)
    np.testing.assert_allclose(pose[:3, 3], first.T @ (there - here), atol=1e-9)
    np.testing.assert_allclose(pose @ buffer.lookup("b", "a", 5), np.eye(4), atol=1e-9)


def test_stamp_zero_is_the_latest():
    assert driving().lookup("odom", "base", 0)[0, 3] == pytest.approx(1)


@pytest.mark.parametrize(
    ("frame", "stamp_s", "cause"),
    [("map", 100, "connects"), ("odom", 99, "not at 99"), ("odom", 102, "not at 102")],
)
def test_missing_transforms(frame, stamp_s, cause):
    with pytest.raises(TransformError, match=cause):
        driving().lookup(frame, "camera", stamp_s)


def test_a_looping_bag_starts_the_history_again():
    buffer = driving()
    buffer.add([link("odom", "base", 20, (7, 0, 0))], static=False)
    assert buffer.lookup("odom", "base", 20)[0, 3] == 7


@pytest.mark.parametrize("late_s", [[99.5], [50], [97, 99.5], [99.1, 99.2, 99.3, 99.4]])
def test_late_transforms_leave_the_history(late_s):
    buffer = driving()
    for stamp_s in late_s:
        buffer.add([link("odom", "base", stamp_s, (stamp_s - 100, 0, 0))], static=False)
    assert buffer.lookup("odom", "base", 100.9)[0, 3] == pytest.approx(0.9)
    buffer.add([link("odom", "base", 101.25, (1.25, 0, 0))], static=False)
    for t in (0.1, 1.1, *[late_s[0] - 100] * (late_s[0] > 91)):
        assert buffer.lookup("odom", "base", 100 + t)[0, 3] == pytest.approx(t)


def test_a_simulator_that_is_reset_is_followed_and_not_mixed_with_its_last_run():
    buffer = TransformBuffer()
    for speed, count in ((1, 40), (-1, 60)):
        for index in range(count):
            buffer.add([link("odom", "base", 1 + index / 10, (speed * index / 10, 0, 0))], static=False)
            if index > 1:
                assert buffer.lookup("odom", "base", 0.95 + index / 10)[0, 3] == pytest.approx(
                    speed * (index - 0.5) / 10
                )


@given(st.floats(1e-5, 1), st.floats(-0.25, 0.25))
def test_continuing_never_magnifies_noise_much(apart_s, ahead_s):
    buffer = TransformBuffer()
    buffer.add(
        [link("odom", "base", 9), link("odom", "base", 9 + apart_s, (0.004, 0, 0), turn("z", 0.004))],
        static=False,
    )
    pose = buffer.lookup("odom", "base", 9 + ahead_s)
    assert abs(pose[0, 3]) <= 0.0121 and abs(pose[1, 0]) <= 0.0121


def test_loops_and_nonsense_do_no_harm():
    buffer = driving()
    buffer.add([link("camera", "odom"), link("odom", "base", 100.6, (np.nan, 0, 0))], static=False)
    assert buffer.lookup("odom", "base", 100.6)[0, 3] == pytest.approx(0.6)
    with pytest.raises(TransformError):
        buffer.lookup("map", "camera", 100)


def test_the_mount_and_the_names_that_are_taken():
    buffer, header = TransformBuffer(), make.header(0, "base")
    buffer.add([make.transform(header, "eye", np.array([1, 0, 2.5]), np.diag([1, -1, -1]))], static=True)
    buffer.add([make.transform(header, "wheel", np.zeros(3), np.eye(3))], static=True)
    up, height_m = buffer.mount("base", "eye", 5)
    assert (up.tolist(), height_m) == ([0, 0, -1], 2.5)
    buffer.check_free("floor", "eye")
    for name in ("base", "wheel", "eye"):
        with pytest.raises(TransformError, match="already has"):
            buffer.check_free(name, "eye")
        with pytest.raises(TransformError, match=f"already has a frame called '{name}'"):
            buffer.check_free("floor", "eye", ["floor_door", name])


@pytest.mark.parametrize(
    ("chain", "others", "given", "expected"),
    [
        ("map odom base eye", "", "", "odom"),
        ("map r1/odom r1/base eye", "", None, "r1/odom"),
        ("base eye", "base odom", "", "odom"),
        ("map eye", "map odom base", "", None),
        ("base eye", "", "", None),
        ("odom base eye", "", "none", None),
        ("map odom base eye", "", "map", "map"),
    ],
)
def test_the_fixed_frame_is_the_cameras_own_odom_unless_another_is_given(chain, others, given, expected):
    locator = Locator(given, None)
    links = [link(*pair) for names in (chain, others) for pair in pairwise(names.split())]
    locator.transforms.add(links, static=True)
    location = locator.locate("eye", 5)
    assert (locator.fixed_frame, location.pose is None, location.problems) == (expected, not expected, {})


def test_a_gap_in_odom_gives_no_pose_and_says_so():
    locator = Locator(None, None)
    locator.transforms = driving()
    location = locator.locate("camera", 101.5)
    assert location.pose is None and "not at 101.50 s" in location.problems["pose"]
