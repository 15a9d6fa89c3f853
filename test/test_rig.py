"""Rigs, with the shipped weights. The second camera is the first one turned about its axis."""

import threading
from dataclasses import replace

import cv2
import numpy as np
import pytest

from fisheye_pose3d import Camera, InputError
from fisheye_pose3d.calibration.hints import Hints
from fisheye_pose3d.calibration.sources import Sources
from fisheye_pose3d.geometry.floor_frame import FloorFrame, along_floor, transformed
from fisheye_pose3d.runtime.model import Model


def ids(frame):
    return sorted(person.id for person in frame.people)


@pytest.fixture(scope="module")
def images(picture):
    small = cv2.resize(picture, (640, 640 * len(picture) // picture.shape[1]), interpolation=cv2.INTER_AREA)
    return {"a": small, "b": small[::-1, ::-1].copy()}


@pytest.fixture(scope="module")
def lenses(sample):
    lens = sample.camera
    return {"a": lens, "b": replace(lens, cx=lens.width - 1 - lens.cx, cy=lens.height - 1 - lens.cy)}


@pytest.fixture(scope="module")
def poses(sample):
    pose = along_floor(1.0, 5 + 2j) @ FloorFrame().from_camera(sample.up, sample.height_m)
    return {"a": pose, "b": pose @ np.diag([-1.0, -1, 1, 1])}


def test_each_person_is_listed_once_and_outlasts_any_one_cameras_faults(
    estimator, sample, images, lenses, poses, monkeypatch, caplog
):
    calls, call = [], Model.__call__
    monkeypatch.setattr(Model, "__call__", lambda self, **x: calls.append(self.spec.name) or call(self, **x))
    rig = estimator.rig(lenses, poses)
    first = rig.step(images, 0)
    assert calls.count("hrootnet_root") == 1
    assert list(first.seen_by) == [person.id for person in first.people]
    assert [sorted(names) for names in first.seen_by.values()] == [["a", "b"]] * len(sample.labels)
    for label in sample.labels:
        root = transformed(poses["a"], label.joints_cam_m[11:13].mean(0))
        assert min(np.linalg.norm(person.root - root) for person in first.people) < 0.2
    one, other = (sorted(first.view(name).people, key=lambda person: person.id)[0] for name in "ab")
    np.testing.assert_allclose(one.pixels + other.pixels + 1, [images["a"].shape[1::-1]] * 17, atol=0.01)
    assert [status.warnings for status in rig.status.values()] == [(), ()]

    faults = [
        ({"a": images["a"], "b": images["b"][:50]}, 0.2, "bad_frame"),
        (images, {"a": 1.5, "b": 0.3}, "lagging"),
        ({"a": images["a"]}, 9.0, "silent"),
    ]
    for frames, stamp_s, fault in faults:
        if fault == "silent":
            rig.step(frames, 5.0)
        assert ids(rig.step(frames, stamp_s)) == ids(first)
        assert getattr(rig.status["b"], fault) and len(rig.status["b"].warnings) == 1
        assert not rig.status["a"].warnings
    assert ids(rig.step(images, 9.1)) == ids(first) and not rig.status["b"].warnings
    assert sum(message.startswith("camera b: ") for message in caplog.messages) == len(faults)


def test_an_unplaced_camera_is_never_merged_and_the_rig_is_saved_as_it_is(
    estimator, sample, images, lenses, poses, tmp_path
):
    before = set(threading.enumerate())
    with estimator.rig(lenses, heights={"a": sample.height_m}) as rig:
        frame = rig.step(images, 0)
        assert set(frame.seen_by.values()) == {("a",)} and frame.poses["b"] is None
        assert frame.view("b").people and not set(ids(frame)) & set(ids(frame.view("b")))
        np.testing.assert_allclose(
            frame.poses["a"], FloorFrame().from_camera(sample.up, sample.height_m), atol=0.05
        )
        assert not rig.status["b"].placed and "not placed" in rig.status["b"].warnings[0]

        for name, pose in poses.items():
            rig.receive_pose(name, pose)
        rig.receive_pose("b", None)
        assert len(rig.step(images, 0.2).people) == len(sample.labels)
        rig.finish_calibrating()
        rig.save_calibration(tmp_path / "rig.yaml")
    assert not set(threading.enumerate()) - before
    assert Camera.load(tmp_path / "rig.yaml", "b") == frame.view("b").camera

    resumed = estimator.rig({"b": None, "new": None})
    resumed.resume_calibration(tmp_path / "rig.yaml")
    assert [status.pose for status in resumed.status.values()] == ["saved", "unknown"]
    np.testing.assert_allclose(resumed.poses["b"], poses["b"], atol=1e-6)
    resumed.save_calibration(tmp_path / "again.yaml")
    assert Camera.load(tmp_path / "again.yaml", "b") == frame.view("b").camera
    taller = estimator.rig(lenses, heights={"b": 1.1 * sample.height_m})
    taller.resume_calibration(tmp_path / "rig.yaml")
    np.testing.assert_allclose(taller.poses["a"][:3, 3], 1.1 * poses["a"][:3, 3], atol=1e-5)
    resumed.reset_calibration()
    assert resumed.poses == {"b": None, "new": None}
    with pytest.raises(InputError, match="its cameras are a, b, not c"):
        estimator.rig({"c": None}).resume_calibration(tmp_path / "rig.yaml")


def test_a_camera_that_is_turned_is_set_aside_until_it_is_turned_back(estimator, images, lenses, poses):
    rig = estimator.rig(lenses, {"a": poses["a"], "b": along_floor(0, 30) @ poses["b"]})
    both = [rig.step(images, stamp_s) for stamp_s in (0, 1, 2)][-1]
    turned = [rig.step(images | {"b": images["a"]}, stamp_s) for stamp_s in (2.5, 3, 3.5)][-1]
    assert rig.status["b"].moved and turned.poses["b"] is None and 2 * len(turned.people) == len(both.people)
    assert [rig.step(images, stamp_s) for stamp_s in (4, 4.2)][-1].poses["b"] is not None
    assert rig.status["b"].pose == "given"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"cameras": {}}, "one camera or more"),
        ({"cameras": ["a"]}, "must be a dict"),
        ({"cameras": {"a": "lens.yaml"}}, "a: camera must be a Camera"),
        ({"poses": {"c": np.eye(4)}}, "no camera 'c', only a, b"),
        ({"poses": {"a": np.eye(4)}}, "the pose of a: z must be up"),
        ({"poses": {"a": np.eye(3)}}, "4x4"),
        ({"heights": {"b": 280}}, "b: height must be"),
        ({"distance": ("a", "a", 3)}, "distance must be"),
        ({"distance": ("a", "b", 420)}, "distance must be"),
        ({"distance": ("a", "c", 4.2)}, "no camera 'c'"),
    ],
)
def test_bad_arguments(estimator, arguments, message):
    with pytest.raises(InputError, match=message):
        estimator.rig(**{"cameras": {"a": None, "b": None}} | arguments)


def test_bad_and_empty_steps(estimator, images):
    rig = estimator.rig({"a": None})
    for arguments in ((images, 0), ({"a": images["a"]}, np.nan), (images["a"], 0), ({}, 0, np.eye(3))):
        with pytest.raises(InputError):
            rig.step(*arguments)
    frame = rig.step({"a": None}, 0)
    assert (frame.people, frame.poses, frame.view("a")) == ([], {"a": None}, None)
    assert rig.step({}, 1).people == [] and rig.status["a"].bad_frame


def test_changing_one_given_part_keeps_the_likely_errors_of_the_other(estimator, sample):
    stream = estimator.stream_from(Sources(Hints(sample.camera, 1.5, sample.up, 2.0)))
    stream.use_camera(sample.camera)
    assert stream.calibrator.sources.up.sigma == 2.0
    stream.use_mount(sample.up, 3.0)
    assert stream.calibration_status.lens.sigma == 1.5
