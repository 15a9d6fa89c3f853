"""Which of tf's frames are used, and when."""

from itertools import pairwise

import numpy as np
import pytest

from fisheye_pose3d.messages.bag_types import make
from fisheye_pose3d.messages.locator import Locator
from fisheye_pose3d.messages.transforms import TransformError


def link(locator, parent, child, x=0.0, z=0.0, stamp_s=None):
    header = make.header(round(1e9 * (stamp_s or 0)), parent)
    locator.transforms.add(
        [make.transform(header, child, np.array([x, 0, z]), np.eye(3))], static=not stamp_s
    )


@pytest.mark.parametrize(
    ("chains", "floor"),
    [
        ("map odom base_footprint base_link eye", "base_footprint"),
        ("map r1/odom r1/base_link eye, r1/base_link r1/base_footprint", "r1/base_footprint"),
        ("map odom base_link eye", "odom"),
        ("map eye, map odom base_footprint base_link", "map"),
        ("bracket eye, map odom", None),
    ],
)
def test_a_rigs_world_is_the_nearest_frame_that_is_on_the_floor_by_convention(chains, floor):
    locator = Locator("", "")
    for chain in chains.split(","):
        for parent, child in pairwise(chain.split()):
            link(locator, parent, child, z=2.0 * (child == "eye"))
    location = locator.locate_in_rig("eye", 1)
    assert (locator.floor_frame, location.height_m, location.problems) == (floor, floor and 2, {})
    assert locator.locate_in_rig("stranger", 1).mount is None


def test_a_late_localiser_counts_by_its_latest_but_late_odometry_does_not():
    locator = Locator("", "")
    link(locator, "map", "odom", 100, stamp_s=1)
    for stamp_s in (5, 6):
        link(locator, "odom", "eye", stamp_s, stamp_s=stamp_s)
    locator.locate("eye", 5.5)
    assert locator.pose_in("map", "eye", 5.5)[0, 3] == pytest.approx(105.5)
    with pytest.raises(TransformError, match="'odom' to 'eye' is known from"):
        locator.pose_in("map", "eye", 9)
