from dataclasses import replace

import numpy as np

from fisheye_pose3d import Camera
from fisheye_pose3d.geometry.regions import Region
from fisheye_pose3d.perception.detection import Detections
from fisheye_pose3d.perception.patches import PatchMemory

CAMERA = Camera(100, 100, 79.5, 79.5, np.zeros(4), 160, 160)
PLACE = replace(Detections.certain([Region(np.eye(3), np.array([0.3, 0.6]))]), key=np.array([7]))
GREY = np.full((160, 160, 3), 100, np.uint8)


def test_a_watched_place_stirs_only_when_it_changes_and_nobody_is_present_there():
    memory, resting = PatchMemory(), np.ones(1, bool)
    assert memory.recall(PLACE.key, GREY, resting).stirred.all()
    memory.watch(PLACE, GREY, CAMERA, 1.0)
    same, lighter = (memory.recall(PLACE.key, thumbnail, resting) for thumbnail in (GREY, GREY + 100))
    assert not same.stirred.any() and not same.present.any() and lighter.stirred.all()
