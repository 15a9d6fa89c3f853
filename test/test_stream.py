"""Streams, with the shipped weights."""

import threading

import cv2
import numpy as np
import pytest

from fisheye_pose3d import InputError
from fisheye_pose3d.perception.detection import NO_DETECTIONS, PersonDetector
from fisheye_pose3d.runtime.model import Model


def ids(frame):
    return sorted(person.id for person in frame.people)


def test_motionless_people_under_sensor_noise(estimator, picture):
    stream, rng = estimator.stream(), np.random.default_rng(0)
    noises = [rng.normal(0, 3, picture.shape).astype(np.int8) for _ in range(10)]
    frames = [
        stream.step(cv2.add(picture, np.roll(noises[i % 10], i, 0), dtype=cv2.CV_8U), i / 15)
        for i in range(100)
    ]
    assert all(ids(frame) == ids(frames[0]) != [] for frame in frames)
    assert all(frame.camera == frames[0].camera for frame in frames)
    roots = np.array(
        [[person.root for person in sorted(frame.people, key=lambda p: p.id)] for frame in frames[15:]]
    )
    assert np.linalg.norm(roots.std(0), axis=-1).mean() < 0.01


def test_blank_frames_show_nobody_and_move_nothing(estimator, picture):
    stream = estimator.stream()
    first = stream.step(picture, 0)
    noise = np.random.default_rng(0).integers(256, size=picture.shape, dtype=np.uint8)
    for second, image in enumerate([picture * 0, picture | 255, noise, noise], 1):
        frame = stream.step(image, second)
        assert (frame.people, frame.camera, frame.height) == ([], first.camera, first.height)
        np.testing.assert_array_equal(frame.up, first.up)


def test_a_camera_that_starts_black_is_calibrated_from_its_first_picture(estimator, picture):
    stream = estimator.stream()
    assert stream.step(picture * 0, 0).people == []
    frame, still = stream.step(picture, 0.03), estimator.estimate(picture)
    assert (frame.camera, len(frame.people)) == (still.camera, len(still.people))


@pytest.mark.parametrize("stamps", [(1.00, 1.07, 1.03, 1.07), (0, 0, 0, 0), (4e9, 4e9 + 0.1)])
def test_odd_stamps_reset_nothing(estimator, picture, stamps):
    stream = estimator.stream()
    frames = [stream.step(picture, stamp) for stamp in stamps]
    assert ids(frames[-1]) == ids(frames[0])
    assert max(np.linalg.norm(person.velocity) for frame in frames for person in frame.people) < 0.1


def test_a_looping_bag_resets_tracks_and_keeps_the_calibration(estimator, picture):
    stream = estimator.stream()
    before, after = stream.step(picture, 60), stream.step(picture[:, ::-1], 10)
    assert after.people and not set(ids(before)) & set(ids(after))
    assert after.camera == before.camera


def test_the_resolution_may_change(estimator, picture):
    stream = estimator.stream()
    full, half = stream.step(picture, 0), stream.step(cv2.pyrDown(picture), 0.1)
    assert ids(half) == ids(full)
    assert half.camera.fx == pytest.approx(full.camera.fx / 2)
    cut = stream.step(picture[100:-100], 0.2)
    assert cut.people and cut.camera.height == len(picture) - 200


def test_a_bad_step_loses_nothing(estimator, picture, sample):
    stream = estimator.stream(sample.camera)
    first = stream.step(picture, 0)
    for arguments in ((picture[:100], 1e6), (picture, np.nan), (picture, 1e6, np.zeros((4, 4)))):
        with pytest.raises(InputError):
            stream.step(*arguments)
    assert ids(stream.step(picture, 0.1)) == ids(first)


@pytest.mark.parametrize("fps", [2, 10, 15, 30])
def test_newcomers_appear_within_three_tenths_of_a_second(estimator, picture, sample, fps):
    stream, empty = estimator.stream(sample.camera, sample.up), cv2.blur(picture, (99, 99))
    assert not any(stream.step(empty, index / fps).people for index in range(11))
    frames = [stream.step(picture, (11 + index) / fps) for index in range(int(0.299 * fps) + 1)]
    assert len(frames[-1].people) == len(sample.labels)


def test_the_detector_rests_while_nothing_changes(estimator, picture, sample, monkeypatch):
    searches, search = [], PersonDetector.search
    stream = estimator.stream()
    stream.step(picture, 0)
    monkeypatch.setattr(PersonDetector, "search", lambda *arguments: searches.append(1) or search(*arguments))
    assert all(len(stream.step(picture, index / 30).people) == len(sample.labels) for index in range(1, 90))
    assert not searches
    assert all(len(stream.step(picture, 3 + index / 4).people) == len(sample.labels) for index in range(90))
    assert 3 <= len(searches) <= 8


def test_closing_a_stream_ends_its_thread(estimator, picture, sample):
    before = set(threading.enumerate())
    with estimator.stream(sample.camera) as stream:
        stream.step(picture, 0)
        assert set(threading.enumerate()) - before
    assert not set(threading.enumerate()) - before


@pytest.mark.parametrize("fps", [1, 30])
def test_people_who_keep_still_cost_almost_nothing_and_are_gone_once_they_leave(
    estimator, picture, sample, monkeypatch, fps
):
    stream, crops, call = estimator.stream(sample.camera, sample.up, sample.height_m), [], Model.__call__
    first = stream.step(picture, 0)
    monkeypatch.setattr(
        Model, "__call__", lambda self, **x: crops.extend(x.get("crops", ())) or call(self, **x)
    )
    assert all(ids(stream.step(picture, index / fps)) == ids(first) for index in range(1, 2 * fps + 1))
    assert len(crops) <= 10  # The detector's clutter, at a sector's fresh search.
    empty = cv2.blur(picture, (99, 99))
    assert [stream.step(empty, 2 + index / fps) for index in range(1, max(int(0.3 * fps), 1) + 1)][
        -1
    ].people == []


def test_what_moves_is_looked_at_though_the_detector_is_blind(estimator, picture, sample, monkeypatch):
    monkeypatch.setattr(PersonDetector, "search", lambda *_: NO_DETECTIONS)
    label, absent = sample.labels[0], picture.copy()
    hidden = cv2.ellipse(
        np.zeros(picture.shape[:2], np.uint8), (label.box[:2], 1.2 * label.box[2:4], label.box[4]), 1, -1
    )
    absent[hidden > 0] = np.median(picture[hidden > 0], 0)
    stream = estimator.stream(sample.camera, sample.up, sample.height_m)
    assert stream.step(absent, 0).people == []
    (person,) = stream.step(picture, 0.3).people
    assert np.linalg.norm(person.root - label.joints_cam_m[11:13].mean(0)) < 0.3
