from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import LEVEL, frame_of, person

from fisheye_pose3d.geometry.floor_frame import FloorFrame, Landmarks, along_floor
from fisheye_pose3d.io.frames import SourceFrame
from fisheye_pose3d.io.steps import Floor

SOURCE = SourceFrame(Path("a"), 0, np.zeros(0), 0.0)
# Three metres ahead and one to the left of a level camera that is 0.9 m up, and facing it.
FRAME = frame_of(person((-1, 0, 3)))


def place(step):
    ((x, y, z, heading_deg),) = step.on_floor
    return x, y, z, heading_deg % 360


def test_the_height_above_the_floor_is_empty_until_the_floor_is_known():
    assert place(Floor().step(SOURCE, FRAME)) == (3, 1, 0.9, 180)
    assert place(Floor().step(SOURCE, replace(FRAME, height=None))) == (3, 1, None, 180)


def test_a_robots_people_are_in_its_fixed_frame_also_through_a_gap_in_tf():
    floor, pose = Floor(), along_floor(np.pi / 2, 10) @ FloorFrame().from_camera(LEVEL, 0.9)
    for one in (pose, None, np.eye(4)):  # The last has no z that points up.
        assert place(floor.step(SOURCE, FRAME, one)) == pytest.approx((9, 3, 0.9, 270))


def test_landmarks_that_a_wrong_first_mount_hides_fit_later(caplog):
    floor = Floor(Landmarks(np.array([(640.0, 900), (640, 750)]), np.array([(1.0, 0), (3, 0)])))
    assert floor.step(SOURCE, replace(FRAME, up=-LEVEL)).on_floor == [[None] * 4] and "horizon" in caplog.text
    assert place(floor.step(SOURCE, FRAME))[3] == pytest.approx(180, abs=1) and not floor.problem
