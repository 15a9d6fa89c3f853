import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from fisheye_pose3d.perception.turning import turn_between, turned
from fisheye_pose3d.runtime.frame import DeviceFrame


@pytest.mark.parametrize("seed", range(8))
def test_a_turn_is_measured_and_can_be_undone(picture, sample, seed):
    true = Rotation.from_rotvec(np.random.default_rng(seed).normal(0, 0.05, 3))
    before = DeviceFrame(picture).thumbnail
    after = DeviceFrame(turned(picture, true.as_matrix(), sample.camera)).thumbnail
    found = turn_between(before, after, sample.camera)
    assert np.degrees((Rotation.from_matrix(found) * true.inv()).magnitude()) < 0.5
    assert (
        cv2.absdiff(turned(before, found, sample.camera), after).mean()
        < cv2.absdiff(before, after).mean() / 2
    )


def test_a_blank_picture_has_not_turned(sample):
    blank = np.zeros((120, 160, 3), np.uint8)
    assert (turn_between(blank, blank, sample.camera) == np.eye(3)).all()
