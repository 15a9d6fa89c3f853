"""A stream's calibration, with the shipped weights."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from fisheye_pose3d import InputError
from fisheye_pose3d.calibration.files.store import SavedCalibration, write_calibration
from fisheye_pose3d.datasets.annotations import read_dataset
from fisheye_pose3d.geometry.fitting import angles_deg, ray_error_deg
from fisheye_pose3d.images import read_image
from fisheye_pose3d.training.render.rig import random_rig
from fisheye_pose3d.training.render.stills import still_scene
from fisheye_pose3d.training.render.synthesize import Recipe, synthesize


def watch(stream, image, start_s=0.0, seconds=3.0):
    return [stream.step(image, start_s + t) for t in np.arange(0, seconds, 0.25)]


def test_walking_people_give_the_height_and_nothing_jumps(estimator, walk):
    stream, truths = estimator.stream(), read_dataset(walk)
    images = [read_image(truth.path) for truth in truths]
    frames = [stream.step(image, index / 10) for index, image in enumerate(images + images[::-1] + images)]
    status, last, truth = stream.calibration_status, frames[-1], truths[0]
    assert last.height == pytest.approx(truth.height_m, rel=0.08)
    assert ray_error_deg(truth.camera, last.camera) < 1.5 and angles_deg(last.up, truth.up) < 1
    assert (status.lens.source, status.confirmed, status.warnings) == ("learned", True, ())
    steps = [(ray_error_deg(a.camera, b.camera), abs(a.height - b.height)) for a, b in pairwise(frames)]
    assert (np.max(steps, 0) < (0.15, 0.05)).all()


def test_three_people_make_the_height_surer_than_one_persons_size(estimator, walk, tmp_path):
    """By how much depends on whether the three happen to be of one size, so it is a mean over scenes."""
    recipes = [Recipe(40, seed, 768, "ceiling", 3, held_out=True, fps=10) for seed in (25, 26, 27)]
    sigmas = []
    for scene in [walk, *(synthesize(recipe, tmp_path / str(recipe.seed)) for recipe in recipes)]:
        images = [read_image(truth.path) for truth in read_dataset(scene)]
        with estimator.stream() as stream:
            for index, image in enumerate(images + images[::-1] + images):
                stream.step(image, index / 10)
            sigmas.append(stream.calibration_status.height.sigma)
    assert np.mean(sigmas) < 0.055


def test_a_camera_that_is_knocked_is_relearned_and_the_ids_stay(estimator, studio):
    rng = np.random.default_rng(5)
    scene = still_scene(studio, rig := random_rig(rng, 1024, "ceiling"), 3, rng)
    knocked = replace(rig, rotation=rig.rotation @ Rotation.from_rotvec([0.25, 0, 0.2]).as_matrix())
    stream = estimator.stream()
    before = watch(stream, studio.shoot(scene, rng)[0])[-1]
    after = watch(stream, studio.shoot(replace(scene, rig=knocked), rng)[0], 3, 6)[-1]
    assert angles_deg(before.up, rig.up) < 1.5 and angles_deg(after.up, knocked.up) < 1.5
    assert {person.id for person in after.people} == {person.id for person in before.people} != set()


def test_a_saved_calibration_is_resumed_and_gives_way_to_what_is_given(estimator, picture, sample, tmp_path):
    first = estimator.stream()
    with pytest.raises(InputError, match="no picture"):
        first.save_calibration(tmp_path / "saved.yaml")
    learned = first.step(picture, 0)
    first.save_calibration(tmp_path / "saved.yaml")

    stream = estimator.stream(height=3.0)
    stream.resume_calibration(tmp_path / "saved.yaml")
    frames = [stream.step(picture * 0, 0), *watch(stream, picture, 1, 1.5)]
    assert all((frame.camera, frame.height) == (learned.camera, 3.0) for frame in frames)
    status = stream.calibration_status
    assert (status.lens.source, status.up.source, status.height.source) == ("saved", "saved", "given")
    stream.reset_calibration()
    assert [one.id for one in stream.step(picture, 5).people] == [one.id for one in frames[-1].people]
    assert stream.calibration_status.lens.source == "learned"


def test_a_saved_calibration_that_no_longer_fits_is_dropped(estimator, picture, sample, tmp_path, caplog):
    wrong = replace(sample.camera, fx=1.2 * sample.camera.fx, fy=1.2 * sample.camera.fy)
    write_calibration(
        SavedCalibration(wrong, 0.3, np.array([0, -1.0, 0]), 0.4, 1.0, 0.03), tmp_path / "old.yaml"
    )
    stream = estimator.stream()
    stream.resume_calibration(tmp_path / "old.yaml")
    frame = watch(stream, picture, seconds=3)[-1]
    assert ray_error_deg(sample.camera, frame.camera) < 1.5 and angles_deg(frame.up, sample.up) < 1.5
    assert frame.height == pytest.approx(sample.height_m, rel=0.15) and len(frame.people) == len(
        sample.labels
    )
    assert "the saved lens no longer fits" in caplog.text


@pytest.mark.parametrize("part", ["lens", "up", None])
def test_a_given_calibration_is_used_and_said_to_be_wrong_only_if_it_is(estimator, picture, sample, part):
    zoom = 1.25 if part == "lens" else 1
    camera = replace(sample.camera, fx=zoom * sample.camera.fx, fy=zoom * sample.camera.fy)
    stream = estimator.stream(camera, (0, -1, 0) if part == "up" else sample.up)
    assert watch(stream, picture, seconds=1.5)[-1].camera == camera
    assert [warning.split()[2] for warning in stream.calibration_status.warnings] == [part] * bool(part)
