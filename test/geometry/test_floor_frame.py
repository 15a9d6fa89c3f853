import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support import LENS, LEVEL, STANDING, directions, ray, seeds

from fisheye_pose3d import InputError
from fisheye_pose3d.geometry.floor_frame import FloorFrame, Landmarks, carried, heading_deg, transformed
from fisheye_pose3d.geometry.views import level_rotation, turn

CEILING = np.array([0.0, 0, -1])
UPRIGHT = STANDING @ level_rotation(LEVEL) @ turn("z", np.pi)


def mounted(yaw_rad, pitch_rad, position):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = turn("z", yaw_rad) @ turn("y", pitch_rad) @ level_rotation(LEVEL).T, position
    return pose


@pytest.mark.parametrize(
    ("up", "point", "expected"),
    [
        (LEVEL, (-1, 0.5, 4), (4, 1, 2.5)),
        (-LEVEL, (1, -0.5, 4), (4, 1, 2.5)),
        ((1, 0, 0), (-0.5, -1, 4), (4, 1, 2.5)),
        (CEILING, (-1, -4, 0.5), (4, 1, 2.5)),
    ],
)
def test_x_is_ahead_y_is_left_and_z_is_up_from_the_floor(up, point, expected):
    pose = FloorFrame().from_camera(np.array(up, float), 3)
    assert transformed(pose, np.array(point)) == pytest.approx(expected)


@given(directions | st.floats(0, 360).map(lambda bearing: ray(154.2, bearing)), seeds)
def test_refining_up_turns_the_axes_no_further_than_up_itself(up, seed):
    floor, nudge = (
        FloorFrame(),
        Rotation.from_rotvec(0.05 * Rotation.random(random_state=seed).as_matrix()[0]),
    )
    before, after = (floor.from_camera(one, 3)[:3, :3] for one in (up, nudge.apply(up)))
    assert np.linalg.det(after) == pytest.approx(1) and after[2] == pytest.approx(nudge.apply(up))
    assert Rotation.from_matrix(after @ before.T).magnitude() < 1.5 * 0.05


def test_a_wrong_first_mount_leaves_no_trace():
    (floor := FloorFrame()).from_camera(np.array([1.0, 0, 0]), None)
    assert floor.from_camera(CEILING, 3) == pytest.approx(FloorFrame().from_camera(CEILING, 3))


@given(st.floats(-179, 179), st.floats(0, 110))
def test_the_heading_holds_while_someone_bends_over(facing_deg, bend_deg):
    body = UPRIGHT @ (turn("z", np.radians(facing_deg)) @ turn("y", np.radians(bend_deg))).T
    assert heading_deg(body) == pytest.approx(facing_deg, abs=1e-6)


@given(st.floats(-3, 3), st.floats(0, 1.57))
def test_a_moving_camera_takes_the_fixed_frames_x_and_y(yaw_rad, pitch_rad):
    truth, odom = (mounted(yaw_rad, pitch_rad, (5, -2, z)) for z in (0.9, 0.7))
    assert carried(FloorFrame().from_camera(truth[2, :3], 0.9), odom) == pytest.approx(truth)


@given(st.floats(-3, 3), st.floats(0.8, 1.57), st.integers(2, 5), seeds)
def test_landmarks_give_the_cameras_place_and_height(yaw_rad, pitch_rad, count, seed):
    truth = mounted(yaw_rad, pitch_rad, (12, 7, 2.8))
    spots = np.pad(np.random.default_rng(seed).uniform(-1.5, 1.5, (count, 2)) + (12, 7), ((0, 0), (0, 1)))
    seen = transformed(np.linalg.inv(truth), spots)
    fit = Landmarks(LENS.project(seen), spots[:, :2]).align(LENS, truth[2, :3])
    assert fit.plan_from_camera == pytest.approx(truth, abs=1e-4) and fit.misfit_m < 1e-4
    assert transformed(fit.scaled(1.1 * 2.8), 1.1 * seen) == pytest.approx(spots, abs=1e-4)


def test_a_mirrored_plan_does_not_fit():
    pixels = np.array([(400.0, 400), (900, 400), (400, 900)])
    assert Landmarks(pixels, pixels / 100).align(LENS, CEILING).misfit_m > 1


@pytest.mark.parametrize(
    ("pixels", "cause"),
    [
        ([(640, 900)], "two or more"),
        ([(640, 900), (640, 900)], "the same pixel"),
        ([(640, 900), (640, 300)], "640,300 is outside the 1280x1280 picture, or above its horizon"),
        ([(640, 900), (640, 1300)], "640,1300 is outside"),
    ],
)
def test_impossible_landmarks_are_named(pixels, cause):
    with pytest.raises(InputError, match=cause):
        Landmarks(np.array(pixels, float), np.eye(2)[: len(pixels)]).align(LENS, LEVEL)
