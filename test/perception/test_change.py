import numpy as np
import pytest

from fisheye_pose3d.perception.change import differs_all_over, outlines
from fisheye_pose3d.runtime.frame import DeviceFrame


@pytest.fixture(scope="module")
def room(picture):
    return DeviceFrame(picture[240:-240, 140:-140].copy()).thumbnail


def test_a_light_that_goes_out_is_no_movement(room):
    assert not differs_all_over(outlines(room // 14), outlines(room))


def test_a_turn_is_a_movement_and_so_is_the_first_light(room):
    assert differs_all_over(outlines(np.roll(room, 9, (0, 1))), outlines(room))
    assert differs_all_over(outlines(room), outlines(room // 14))
