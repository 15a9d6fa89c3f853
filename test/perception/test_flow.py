"""Joints are carried by the picture, but only as a body can move."""

from dataclasses import replace

import cv2
import numpy as np
from support import LENS, LEVEL, STANDING

from fisheye_pose3d.geometry.arrays import unit
from fisheye_pose3d.geometry.regions import Region
from fisheye_pose3d.geometry.skeleton import HIPS, KNEES, SHOULDERS
from fisheye_pose3d.perception.detection import Detections
from fisheye_pose3d.perception.flow import JointFlow
from fisheye_pose3d.perception.pose2d import Pose2D

BODY = STANDING + (0, 0, 3)
PIXELS = LENS.project(BODY)


def moved_px(rows, step_px):
    """How far each joint is carried when these rows of a mottled picture move by `step_px`."""
    mottle = np.random.default_rng(0).integers(90, 170, (160, 160, 3), dtype=np.uint8)
    before = cv2.resize(mottle, (LENS.width, LENS.height), interpolation=cv2.INTER_CUBIC)
    after = before.copy()
    after[rows] = np.roll(before, step_px[::-1], (0, 1))[rows]
    poses = Pose2D.blank(Detections.certain([Region.around(BODY, LEVEL)]))
    poses = replace(poses, rays=unit(BODY)[None], confidence=np.ones((1, 17)))
    shifts = JointFlow(before, LENS, poses).shifts(after)
    return LENS.project(unit(BODY) + shifts.rays[0]) - PIXELS


def test_a_knee_swings_but_does_not_slide_along_its_leg():
    row = round(PIXELS[KNEES, 1].mean())
    np.testing.assert_allclose(moved_px(slice(row - 25, row + 25), (4, 4))[KNEES], [(4, 0)] * 2, atol=0.7)


def test_shoulders_lean_while_the_hips_stay():
    moved = moved_px(slice(round(PIXELS[5, 1]) + 32), (18, 0))
    # 5 px is 4 cm here.
    assert np.abs(moved[SHOULDERS] - (18, 0)).max() < 5 and np.abs(moved[HIPS]).max() < 5
