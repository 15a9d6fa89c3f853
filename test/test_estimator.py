"""Stills, with the shipped weights."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from support import STANDING

from fisheye_pose3d import InputError, PoseEstimator, Thresholds
from fisheye_pose3d.evaluation.matching import match_joints
from fisheye_pose3d.geometry.fitting import angles_deg, ray_error_deg


def root_errors(frame, sample):
    matching = match_joints(sample.labels, frame.people)
    assert not matching.missed and not matching.false
    return [
        np.linalg.norm(person.root - label.joints_cam_m[11:13].mean(0)) for label, person in matching.pairs
    ]


def test_with_nothing_given(estimator, picture, sample):
    frame = estimator.estimate(picture)
    assert np.mean(root_errors(frame, sample)) < 0.4
    assert ray_error_deg(sample.camera, frame.camera) < 4
    assert angles_deg(frame.up, sample.up) < 8
    assert frame.height == pytest.approx(sample.height_m, rel=0.15)
    for person in frame.people:
        assert (person.joints.shape, person.box.shape, person.confidence.shape) == (
            STANDING.shape,
            (5,),
            (17,),
        )
        np.testing.assert_allclose(frame.camera.project(person.joints), person.pixels, atol=1e-6)
        assert np.linalg.eigvalsh(person.root_covariance).min() > 0


@pytest.mark.parametrize("preset", ["fast", "accurate"])
def test_what_is_given_wins(preset, picture, sample):
    frame = PoseEstimator(preset).estimate(picture, sample.camera, 9.8 * sample.up, sample.height_m)
    assert (frame.camera, frame.height) == (sample.camera, sample.height_m)
    np.testing.assert_allclose(frame.up, sample.up)
    assert np.mean(root_errors(frame, sample)) < 0.15


def test_a_still_remembers_nothing(estimator, picture):
    first = estimator.estimate(picture)
    estimator.estimate(picture[::-1, 100:])
    np.testing.assert_array_equal(
        *([p.joints for p in frame.people] for frame in (first, estimator.estimate(picture)))
    )


@pytest.mark.parametrize(
    "change",
    [
        lambda image: cv2.cvtColor(image, cv2.COLOR_BGR2GRAY),
        lambda image: cv2.cvtColor(image, cv2.COLOR_BGR2BGRA),
        lambda image: image.astype(np.uint16) * 4,
        lambda image: cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA),
        lambda image: cv2.resize(image, None, fx=3, fy=3),
    ],
    ids=["grey", "alpha", "ten bits", "half size", "three times the size"],
)
def test_other_forms_of_the_picture_give_the_same_people(estimator, picture, sample, change):
    hints = sample.camera, sample.up, sample.height_m
    expected, found = (estimator.estimate(image, *hints).people for image in (picture, change(picture)))
    assert len(found) == len(expected)
    assert max(min(np.linalg.norm(a.root - b.root) for b in found) for a in expected) < 0.2


NOISE = np.random.default_rng(0).integers(256, size=(720, 960, 3), dtype=np.uint8)


@pytest.mark.parametrize(
    "image", [NOISE * 0, NOISE | 255, NOISE, NOISE[:1, :1], NOISE[:2], NOISE[:, :3]], ids=range(6)
)
def test_nobody(estimator, image):
    frame = estimator.estimate(image)
    assert (frame.people, frame.height) == ([], None)


def test_past_the_limit_the_nearest_are_kept(estimator, picture, monkeypatch):
    everyone = estimator.estimate(picture).people
    monkeypatch.setattr(estimator, "thresholds", Thresholds(max_people=1))
    frame = estimator.estimate(picture)
    assert frame.left_out == len(everyone) - 1
    assert np.linalg.norm(frame.people[0].root) == min(np.linalg.norm(person.root) for person in everyone)


def test_a_lens_that_folds_is_said_once(estimator, picture, sample, caplog):
    folding = replace(sample.camera, k=[-0.2, 0, 0, 0])
    frames = [estimator.estimate(picture, folding, sample.up) for _ in range(2)]
    assert caplog.text.count("folds back") == 1
    assert all(np.isfinite(person.pixels).all() for person in frames[1].people)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"image": None}, "NumPy array"),
        ({"image": NOISE / 255}, "uint8"),
        ({"image": NOISE[:0]}, "empty"),
        ({"image": NOISE[..., :2]}, "shape"),
        ({"image": np.broadcast_to(np.uint8(0), (20000, 20000))}, "too large"),
        ({"up": (0, 0, 0)}, "up must"),
        ({"height": -1}, "height must"),
        ({"height": float("nan")}, "height must"),
        ({"camera": "lens.yaml"}, r"Camera\.load"),
    ],
)
def test_bad_input(estimator, arguments, cause):
    with pytest.raises(InputError, match=cause):
        estimator.estimate(**{"image": NOISE} | arguments)
