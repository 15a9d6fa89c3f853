"""Cases worked out on paper."""

from dataclasses import replace

import numpy as np
import pytest
from support import LENS, STANDING, person

from fisheye_pose3d import Camera
from fisheye_pose3d.evaluation import metrics
from fisheye_pose3d.evaluation.matching import match_boxes, match_joints, rotated_iou
from fisheye_pose3d.io.dataset import Label


def label(like, **changes):
    return replace(Label(like.box, like.pixels, np.full(17, 2), like.joints, person_id=like.id), **changes)


def at(x, number=1, **fields):
    return person(number=number, box=(x, 0, 10, 20, 0), **fields)


@pytest.mark.parametrize(
    ("other", "iou"),
    [
        ((5, 0, 10, 20, 0), 1 / 3),
        ((0, 0, 20, 10, 90), 1),
        ((0, 0, 10, 20, 90), 1 / 3),
        ((50, 0, 10, 20, 0), 0),
    ],
)
def test_rotated_iou(other, iou):
    assert rotated_iou(np.array([0, 0, 10, 20, 0.0]), np.array(other, float)) == pytest.approx(iou, abs=1e-4)


def test_f1_counts_duplicates_but_not_people_on_ignore_boxes():
    labels = [label(at(0)), label(at(100)), label(at(200), ignore=True)]
    figures = metrics.detection_figures([match_boxes(labels, [at(1), at(2), at(207), at(300)])])
    assert (figures["missed"], figures["false"], figures["f1"]) == (1, 2, 0.4)


def test_pck_is_over_labelled_joints_against_the_longer_side():
    found = at(0)
    pixels = found.pixels + np.array([[1.9, 0]] * 3 + [[2.1, 0]] * 14)
    truth = label(found, pixels=pixels, visibility=np.array([2, 1, 2, 2] + [0] * 13))
    assert metrics.detection_figures([match_boxes([truth], [found])])["pck"] == 0.75


def test_3d_errors_with_a_missed_person_beside_them():
    bent = STANDING.copy()
    bent[9, 0] += 0.22
    bent[0] += 0.3
    joints = person().joints.copy()
    joints[16] = np.nan
    labels = [label(person(), joints_cam_m=joints), label(person((3, 0, 1)))]
    figures = metrics.pose_figures([match_joints(labels, [person((0, 0, 3.1), pose=bent)])])
    expected = {"people": 2, "missed": 1, "recall": 0.5, "mpjpe_mm": 20, "mrpe_mm": 100}
    assert figures == pytest.approx(expected | {"absolute_pck": 10 / 11, "covariance_coverage": 1}, abs=1e-3)


def test_idf1_after_a_change_of_id():
    truth = [label(at(0), velocity=np.array([1.0, 0, 0]))]
    frames = [match_boxes(truth, [at(0, number, velocity=(0, 0.8, 0))]) for number in (5, 5, 5, 6)]
    figures = metrics.tracking_figures([*frames, match_boxes(truth, [])])
    assert (figures["idf1"], figures["ids"], figures["speed_error_m_per_s"]) == (round(6 / 9, 4), 2, 0.2)


def test_ray_error_of_a_focal_length_ten_percent_long():
    true = Camera(300, 300, 640, 640, np.zeros(4), 1280, 1280)
    assert metrics.ray_error_deg(true, replace(true, fx=330, fy=330)) == pytest.approx(42.5 / 11)
    assert metrics.ray_error_deg(LENS, LENS) == pytest.approx(0, abs=1e-6)


def test_nobody_is_not_a_perfect_score():
    assert metrics.detection_figures([match_boxes([], [])])["f1"] is None
