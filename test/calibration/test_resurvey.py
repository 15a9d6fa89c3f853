"""Cameras placed from made-up walks, whose joints they see with known noise."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import LENS, STANDING

from fisheye_pose3d.calibration.glimpses import NO_GLIMPSES, Glimpses, stature_m
from fisheye_pose3d.calibration.resurvey import resurvey
from fisheye_pose3d.calibration.stations import Station
from fisheye_pose3d.geometry.arrays import unit
from fisheye_pose3d.geometry.calibration import Calibration
from fisheye_pose3d.geometry.fitting import ray_error_deg
from fisheye_pose3d.geometry.floor_frame import FloorFrame, along_floor, transformed

UPRIGHT = STANDING[:, [2, 0, 1]] * (-1, 1, -1) + (0, 0, 0.925)
# How far forward each joint swings in a stride.
SWING_M = np.array([0] * 7 + [-0.1, 0.1, -0.25, 0.25, 0, 0, 0.15, -0.15, 0.3, -0.3])


def circling(stamp_s, number):
    angle = stamp_s * (0.5, -0.35)[number] + number
    return angle + (np.pi / 2, -np.pi / 2)[number], (1.5 + number) * np.exp(1j * angle)


def station(
    place, *, walk=circling, seed=0, late_s=0.0, stride_rad=0.0, seconds=10, lens=LENS, height_off=1.0
):
    """With its true pose. The one at 0 is placed, and defines the world."""
    rng, rows = np.random.default_rng([seed, int(abs(place))]), []
    up = unit(np.array([0, 0, -1]) + rng.normal(0, 0.05, 3))
    true = along_floor(rng.uniform(-3, 3) * bool(place), place) @ FloorFrame().from_camera(up, 3.0)
    for stamp_s in np.arange(late_s, seconds, 0.125):
        for number in range(2):
            body = UPRIGHT + np.outer(SWING_M * np.sin(6 * stamp_s + 2 * number + stride_rad), (1, 0, 0))
            joints = transformed(np.linalg.inv(true) @ along_floor(*walk(stamp_s, number)), body)
            joints += rng.normal(0, 0.01, (17, 3))
            ranges_m = np.linalg.norm(joints, axis=-1) * rng.normal(height_off, 0.02)
            spots = (LENS.project(joints) + 0.5) / LENS.width
            rows.append((stamp_s, 1 + number, spots, ranges_m, np.ones(17), stature_m(body) * height_off))
    own = Calibration(
        lens, unit(up + rng.normal(0, 0.005, 3)), 3.0 * height_off, 1.0 * (lens != LENS), 0.08, 1.0
    )
    own = own if height_off != 1 else replace(own, height_sigma_share=0)
    pose = FloorFrame().from_camera(own.up, own.height_m)
    return Station(Glimpses(*map(np.array, zip(*rows, strict=True))), own, own, pose, not place, False), true


def assert_near(found, true, metres=0.05):
    off = np.linalg.inv(true) @ found.pose
    assert found.placed and np.linalg.norm(off[:3, 3]) < metres
    assert np.degrees(Rotation.from_matrix(off[:3, :3]).magnitude()) < 0.5


@pytest.mark.parametrize("seed", range(3))
def test_unsynchronised_cameras_are_placed_from_one_height(seed):
    stations, truths = zip(
        station(0, seed=seed),
        station(3 + 1j, seed=seed, late_s=0.05, height_off=1.15),
        station(-2j, seed=seed, late_s=0.09, height_off=0.9),
        strict=True,
    )
    for found, true in zip(resurvey(list(stations), None, set(), 0).stations, truths, strict=True):
        assert_near(found, true)


@pytest.mark.parametrize(("distance", "height_off"), [((0, 1, 4.0), 1.05), (None, 1)])
def test_one_distance_or_any_cameras_height_fixes_the_scale(distance, height_off):
    stations, truths = zip(station(0, height_off=1.15), station(4, height_off=height_off), strict=True)
    for found, true in zip(resurvey(list(stations), distance, set(), 0).stations, truths, strict=True):
        assert_near(found, true)


def test_a_learned_lens_is_refined():
    rough = replace(LENS, fx=LENS.fx * 1.03, fy=LENS.fy * 1.03)
    found = resurvey([station(0)[0], station(4, lens=rough, height_off=1.02)[0]], None, set(), 0).stations[1]
    assert ray_error_deg(LENS, found.now.camera) < ray_error_deg(LENS, rough) / 2


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"seconds": 0.6}, {"seconds": 0.6}),
        ({"walk": lambda _, number: (0, 1 + number)}, {"walk": lambda _, number: (0, 1 + number)}),
        ({}, {"walk": lambda stamp_s, number: (0, stamp_s / 2 - 2 + 1j * number)}),
        ({}, {"stride_rad": np.pi / 2}),
    ],
    ids=["one step", "nobody walks", "another room", "others on the same paths"],
)
def test_nothing_is_guessed(first, second):
    findings = resurvey([station(0, **first)[0], station(4, **second)[0]], None, set(), 0)
    assert not findings.stations[1].placed and not findings.changed


def test_a_camera_that_has_seen_nobody_changes_nothing():
    blind = replace(station(4)[0], glimpses=NO_GLIMPSES, placed=True)
    assert not resurvey([station(0)[0], blind, blind], None, set(), 0).changed


def test_a_wrong_pose_is_replaced_unless_it_is_binding():
    (first, _), (second, true) = station(0), station(4)
    right, wrong = (
        replace(second, pose=pose, placed=True, fixed=True) for pose in (true, along_floor(1, 2) @ true)
    )
    assert not resurvey([first, right], None, {1}, 0).contradicted
    assert_near(resurvey([first, wrong], None, set(), 0).stations[1], true)
    findings = resurvey([replace(first, fixed=True), wrong], None, {0, 1}, 0)
    assert (findings.contradicted, findings.changed) == ({1}, set())
