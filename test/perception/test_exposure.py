"""Thumbnails are levelled for the light, and for nothing else."""

import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fisheye_pose3d.perception.change import differs
from fisheye_pose3d.perception.exposure import Exposure

ROOM = cv2.resize(np.random.default_rng(0).integers(256, size=(30, 40, 3), dtype=np.uint8), (160, 120))
GAINS = st.tuples(*[st.floats(0.6, 1.5)] * 3)


def lit(thumbnail, gains):
    return cv2.transform(thumbnail, np.diag(gains))


@given(st.lists(GAINS, min_size=1, max_size=4))
def test_no_flicker_or_tint_is_a_change_even_where_it_clips(flicker):
    exposure = Exposure(ROOM)
    assert not any(differs(exposure.levelled(lit(ROOM, gains)), ROOM) for gains in flicker)


@given(GAINS)
def test_someone_who_comes_as_the_exposure_changes_still_shows(gains):
    entered = ROOM.copy()
    entered[20:80, :40] = 40
    assert not differs(Exposure(ROOM).levelled(lit(entered, gains)), entered)


def test_another_view_is_left_as_it_is_and_then_levelled_to():
    exposure, other = Exposure(ROOM), ROOM[::-1].copy()
    assert (exposure.levelled(other) == other).all()
    assert not differs(exposure.levelled(lit(other, [0.8] * 3)), other)


def test_a_light_that_goes_out_is_a_change_and_so_is_its_return():
    exposure = Exposure(ROOM)
    for gain in (0.3, 1, 0, 1):
        thumbnail = lit(ROOM, [gain] * 3)
        assert (exposure.levelled(thumbnail) == thumbnail).all()
