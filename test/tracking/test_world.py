"""Several cameras and one tracker, on bodies with known motion and noise."""

import numpy as np
import pytest
from hypothesis import given, settings
from support import LENS, STANDING, seeds, signature

from fisheye_pose3d.geometry.arrays import unit
from fisheye_pose3d.geometry.floor_frame import FloorFrame, along_floor, transformed
from fisheye_pose3d.geometry.regions import Region
from fisheye_pose3d.geometry.root import root_covariance
from fisheye_pose3d.geometry.skeleton import MIRRORED, mid_hip
from fisheye_pose3d.perception.placement import NOBODY, Observations
from fisheye_pose3d.perception.pose2d import Look, Pose2D
from fisheye_pose3d.tracking.tracker import Numbering
from fisheye_pose3d.tracking.world import Report, SharedWorld

DOWN = np.array([0.0, 0, -1])
UPRIGHT = STANDING[:, [0, 2, 1]] * (1, 1, -1) + (0, 0, 0.9)


class Room:
    """Ceiling cameras at these places, x + iy."""

    def __init__(self, *places):
        self.world = SharedWorld(Numbering())
        ceiling = FloorFrame().from_camera(DOWN, 3.0)
        self.world.mounts = {f"c{n}": along_floor(n, place) @ ceiling for n, place in enumerate(places)}

    def sees(self, camera, place, scale=1.0, shade=0.0, order=slice(None), key=0):
        """The rays are exact; the distance is off by `scale`."""
        body = UPRIGHT[order] + (place.real, place.imag, 0)
        joints, ones = (
            scale * transformed(np.linalg.inv(self.world.mounts[camera]), body)[None],
            np.ones((1, 17)),
        )
        looks = np.ones((1, 256)), signature(shade), *np.array([[key], [Look.SEEN]])
        seen = Pose2D(
            Region.around(joints, DOWN),
            *np.full((2, 1), 0.9),
            unit(joints),
            ones,
            0 * ones,
            *looks,
            np.zeros(1, bool),
        )
        root = mid_hip(joints)
        covariance = root_covariance(root, 0.06 * np.linalg.norm(root, axis=-1), np.array([0.03]))
        return Observations(seen, joints, covariance, np.zeros(1), np.zeros(1), LENS.intrinsics[None])

    def step(self, stamp_s, lag_s=0.0, **seen):
        self.world.predict(stamp_s, stamp_s - self.world.now_s, None, 0, jolted=False)
        reports = [Report(name, sum(own, NOBODY), DOWN, 3.0, False, lag_s) for name, own in seen.items()]
        self.keys = self.world.update(reports, 0.45)
        return self.world.viewpoint.people(self.world.tracker.visible, -DOWN)


@settings(max_examples=15)
@given(seeds)
def test_two_views_remove_the_guess_of_a_size(seed):
    rng, room = np.random.default_rng(seed), Room(-2, 2)
    place, scale = complex(*rng.uniform(-1.5, 1.5, 2)), rng.uniform(0.92, 1.08)
    order = MIRRORED if rng.random() < 0.5 else slice(None)
    (one,) = room.step(0, c0=[room.sees("c0", place, scale)], c1=[room.sees("c1", place, scale, order=order)])
    assert np.abs(one.joints - UPRIGHT - (place.real, place.imag, 0)).max() < 0.02
    assert np.linalg.eigvalsh(one.root_covariance).max() < 0.06**2


def test_one_view_keeps_the_measured_size_and_has_the_longer_covariance():
    room = Room(-2, 2)
    for stamp_s in np.arange(0, 4, 0.1):
        (both,) = room.step(stamp_s, **{name: [room.sees(name, 0j, 1.08)] for name in ("c0", "c1")})
    for stamp_s in np.arange(4, 6, 0.1):
        (one,) = room.step(stamp_s, c0=[room.sees("c0", 0j, 1.08)], c1=[])
    assert one.id == both.id and np.linalg.norm(mid_hip(one.joints) - (0, 0, 0.9)) < 0.04
    assert np.trace(one.root_covariance) > 5 * np.trace(both.root_covariance)


def test_cameras_in_one_place_measure_no_distance():
    room = Room(0, 0.01)
    (one,) = room.step(0, **{name: [room.sees(name, 3 + 0j)] for name in ("c0", "c1")})
    assert np.linalg.eigvalsh(one.root_covariance).max() == pytest.approx(
        (0.06 * np.hypot(3, 2.1)) ** 2, rel=0.1
    )


def test_neighbours_whom_different_cameras_see_are_two():
    room = Room(-2, 2)
    assert len(room.step(0, c0=[room.sees("c0", 0j)], c1=[room.sees("c1", 0.5j)])) == 2


@pytest.mark.parametrize("lag_s", [0, 0.2])
def test_cameras_that_differ_in_rate_and_delay(lag_s):
    room = Room(-2, 2)
    for tick in range(90):
        stamp_s, place = tick / 30, (tick / 30 - 1.5) * 1j
        if tick % 2 == 0:
            people = room.step(stamp_s, c0=[room.sees("c0", place, 1.06)])
        elif tick % 6 == 1:
            people = room.step(stamp_s, lag_s, c1=[room.sees("c1", place - lag_s * 1j, 1.06)])
        assert people.id.tolist() == [1]
    assert np.linalg.norm(mid_hip(people.joints) - (0, 88 / 30 - 1.5, 0.9)) < 0.06


def test_a_second_track_of_one_person_gives_way():
    room = Room(-2, 2)
    room.step(0, c0=[room.sees("c0", 0j)])
    assert len(room.step(0.1, c0=[room.sees("c0", 0j, key=1)], c1=[room.sees("c1", 0j, 0.5)])) == 2
    assert room.step(0.2, c0=[room.sees("c0", 0j, key=1)], c1=[room.sees("c1", 0j, key=2)]).id.tolist() == [1]


@pytest.mark.parametrize(("gap_m", "shade", "same"), [(8, 0.4, True), (8, 0.8, False), (40, 0.4, False)])
def test_an_id_crosses_a_gap_between_two_views(gap_m, shade, same):
    room = Room(0, gap_m + 4)
    for stamp_s in np.arange(0, 12, 0.2):
        seen = {"c0": [room.sees("c0", stamp_s + 0j)] * int(stamp_s < 2), "c1": []}
        if stamp_s > 10:
            seen["c1"] = [room.sees("c1", stamp_s - 8 + gap_m + 0j, shade=shade)]
        people = room.step(stamp_s, **seen)
    assert people.id.tolist() == [1 if same else 2]


def test_whoever_a_stopped_camera_alone_saw_is_let_go():
    room = Room(-2, 20)
    room.step(0, c0=[room.sees("c0", 0j)], c1=[])
    assert len(room.step(1, c1=[])) == 1
    room.world.lose_sight(["c0"])
    assert len(room.step(1.1, c1=[])) == 0
