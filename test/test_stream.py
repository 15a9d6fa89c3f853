"""Streams, with the shipped weights."""

import threading

import cv2
import numpy as np
import pytest

from fisheye_pose3d import InputError
from fisheye_pose3d.geometry.regions import Region
from fisheye_pose3d.geometry.views import turn
from fisheye_pose3d.networks.specs import WINDOW_PX
from fisheye_pose3d.perception.detection import NO_DETECTIONS, PersonDetector
from fisheye_pose3d.perception.movement import Movement
from fisheye_pose3d.perception.search import Job, Search
from fisheye_pose3d.runtime.model import Model


def ids(frame):
    return sorted(person.id for person in frame.people)


def without(picture, label):
    absent, box = picture.copy(), (label.box[:2], 1.2 * label.box[2:4], label.box[4])
    hidden = cv2.ellipse(np.zeros(picture.shape[:2], np.uint8), box, 1, -1) > 0
    absent[hidden] = np.median(picture[hidden], 0)
    return absent


@pytest.fixture
def pixels_seen(monkeypatch):
    """For each call of a network that takes pictures, their shape."""
    shapes, call = [], Model.__call__

    def counted(self, **inputs):
        if threading.current_thread() is threading.main_thread():  # The calibration has its own.
            shapes.extend(inputs[name].shape[:3] for name in ("images", "crops") if name in inputs)
        return call(self, **inputs)

    monkeypatch.setattr(Model, "__call__", counted)
    return shapes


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


def test_flicker_costs_no_network_time(estimator, picture, sample, pixels_seen):
    def pictures_seen(flicker):
        stream = estimator.stream(sample.camera, sample.up, sample.height_m)
        stream.step(picture, 0)
        pixels_seen.clear()
        for index in range(1, 12):
            frame = stream.step(
                cv2.convertScaleAbs(picture, alpha=1 + flicker * np.sin(2 * index)), index / 8
            )
            assert len(frame.people) == len(sample.labels)
        return sum(count for count, _, _ in pixels_seen)

    assert pictures_seen(0.15) <= pictures_seen(0) + 1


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


@pytest.mark.parametrize("gap_s", [4, 8, 1000])
def test_people_who_have_not_moved_are_found_after_a_gap(estimator, picture, sample, gap_s):
    stream = estimator.stream(sample.camera, sample.up, sample.height_m)
    assert {len(stream.step(picture, stamp).people) for stamp in (0, gap_s, gap_s + 0.5)} == {
        len(sample.labels)
    }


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


@pytest.mark.parametrize("fps", [2, 10, 12, 15, 25, 30])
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
    label = sample.labels[0]
    stream = estimator.stream(sample.camera, sample.up, sample.height_m)
    assert stream.step(without(picture, label), 0).people == []
    (person,) = stream.step(picture, 0.3).people
    assert np.linalg.norm(person.root - label.joints_cam_m[11:13].mean(0)) < 0.3


@pytest.mark.parametrize(("fps", "first"), [(12, 13), (25, 26), (25, 31), (30, 31), (60, 67)])
def test_one_newcomer_is_found_in_time_by_a_window(estimator, picture, sample, pixels_seen, fps, first):
    stream, before = (
        estimator.stream(sample.camera, sample.up, sample.height_m),
        without(picture, sample.labels[0]),
    )
    assert (
        len([stream.step(before, index / fps) for index in range(first)][-1].people) == len(sample.labels) - 1
    )
    pixels_seen.clear()
    frames = [stream.step(picture, (first + index) / fps) for index in range(int(0.299 * fps) + 1)]
    assert len(frames[-1].people) == len(sample.labels)
    assert max(width * height for _, height, width in pixels_seen) <= 1.1 * np.prod(WINDOW_PX)


def test_two_who_fit_in_one_window_are_framed_by_one_search(estimator, picture, sample, pixels_seen):
    stream = estimator.stream(sample.camera, sample.up, sample.height_m)
    shot, label = stream.take(picture, 0), sample.labels[0]
    search = Search(
        stream._perceiver.detector, shot.calibration, Movement(shot.frame.thumbnail, sample.camera), 0, None
    )
    region = Region.of_box(label.box, sample.camera, sample.up)
    neighbour = Region(region.rotation @ turn("y", 0.02), region.extent)
    pixels_seen.clear()
    both = Region.stack([region, neighbour])
    findings = search.run([Job(1, one) for one in both], shot.frame, shot.calibration, 0.2, both)
    assert len(pixels_seen) == 1 and findings.covered.all() and findings.found


@pytest.mark.parametrize(
    ("crowd", "budget_s", "finer"), [(3, None, True), (3, 10.0, False), (99, None, False)]
)
def test_a_crowd_at_the_start_is_searched_again_more_finely(
    estimator, picture, sample, monkeypatch, crowd, budget_s, finer
):
    resolutions, search = [], PersonDetector.search
    monkeypatch.setattr("fisheye_pose3d.perception.detection._CROWD", crowd)
    stream = estimator.stream(sample.camera, sample.up, sample.height_m)
    stream.budget_s = budget_s

    def noted(self, *arguments):
        if threading.current_thread() is threading.main_thread():
            resolutions.append(self.px_per_rad)
        return search(self, *arguments)

    monkeypatch.setattr(PersonDetector, "search", noted)
    assert len(stream.step(picture, 0).people) == len(sample.labels)
    assert (len(set(resolutions)) == 2) == finer
    resolutions.clear()
    stream.step(picture // 4, 0.5)  # Too dark to be levelled, so everything is searched again.
    assert len(set(resolutions)) == 1


def spun(picture, camera, angle_deg):
    """The picture after a turn about the camera's axis, and where that takes its pixels."""
    warp = cv2.getRotationMatrix2D((camera.cx, camera.cy), angle_deg, 1)
    return cv2.warpAffine(picture, warp, picture.shape[1::-1]), warp


def test_between_looks_joints_follow_the_picture(estimator, picture, sample, pixels_seen):
    stream, looked, errors_px = estimator.stream(sample.camera, sample.up, sample.height_m), [], []
    for index in range(45):
        image, warp = spun(picture, sample.camera, 0.7 * index)
        pixels_seen.clear()
        people = sorted(stream.step(image, index / 30).people, key=lambda person: person.id)
        unspun = cv2.transform(np.array([one.pixels for one in people]), cv2.invertAffineTransform(warp))
        looked.append(bool(pixels_seen))
        if looked[-1]:
            last = unspun
        else:
            errors_px.append(np.linalg.norm(unspun - last, axis=-1).mean())
    # Left where they were, they would be about 5 px off.
    assert sum(looked) <= 17 and np.mean(errors_px) < 1


def test_a_budget_spreads_the_work_over_frames(estimator, picture, sample, pixels_seen):
    stream, empty = estimator.stream(sample.camera, sample.up, sample.height_m), cv2.blur(picture, (99, 99))
    stream.step(empty, 0)
    stream.budget_s, pictures = 1e-4, []
    for index in range(30):
        pixels_seen.clear()
        frame = stream.step(picture, 0.3 + index / 30)
        pictures.append(sum(count for count, _, _ in pixels_seen))
    # At most a search, a look and its second look.
    assert max(pictures) <= 4 and len(frame.people) == len(sample.labels)


def test_without_a_budget_a_stream_repeats_exactly(estimator, picture, sample):
    def joints():
        stream = estimator.stream(sample.camera, sample.up, sample.height_m)
        frames = [stream.step(spun(picture, sample.camera, index)[0], index / 30) for index in range(12)]
        return np.array([person.joints for frame in frames for person in frame.people])

    np.testing.assert_array_equal(joints(), joints())
