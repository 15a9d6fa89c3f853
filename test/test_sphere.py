"""360° cameras from end to end, on one rendered room with someone on each seam."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from fisheye_pose3d import Camera, InputError
from fisheye_pose3d.calibration.recognition import layout_of
from fisheye_pose3d.evaluation.matching import across_seams, match_boxes, match_joints
from fisheye_pose3d.geometry.fitting import angles_deg
from fisheye_pose3d.geometry.skeleton import mid_hip
from fisheye_pose3d.geometry.views import even_directions, look_at, turn
from fisheye_pose3d.training.render import poses
from fisheye_pose3d.training.render.look import Look
from fisheye_pose3d.training.render.rig import Rig
from fisheye_pose3d.training.render.room import Room
from fisheye_pose3d.training.render.sphere import joined, shoot_lenses, stitched
from fisheye_pose3d.training.render.studio import Actor, Scene

LENS = Camera(185, 185, 320.5, 318.5, [-0.01, 0, 0, 0], 640, 640)
RIG = Rig(
    LENS,
    np.radians(100),
    "robot",
    look_at(np.array([1, 0.1, -0.05]), np.array([0, 0, 1.0])),
    np.array([0, 0, 1.6]),
)
# Ahead, behind on the panorama's edge, on the seam between the lenses, and two others.
SPOTS = [(2, 0.5), (-2, -0.2), (-0.2, 2), (1.3, -1.6), (-1.5, 1.6)]


@pytest.fixture(scope="module")
def shots(studio):
    rng, actors = np.random.default_rng(3), []
    for number, spot in enumerate(SPOTS, 1):
        rotations = studio.body.rotations(poses.walking(np.zeros(1), np.zeros(1)), rng)[0]
        actors.append(
            Actor(*studio.place(studio.figure(rng), rotations, np.array([*spot, 0]), number), None, number)
        )
    room = Room(np.array([-4.0, -3, 0]), np.array([5, 3.5, 3]), RIG.position)
    scene = Scene(RIG, replace(Look.random(rng), grey=False, clock=False), room.shell(rng), actors)
    lenses = shoot_lenses(studio, scene, turn("y", np.pi), 0.025, rng)
    on_its_side = replace(scene, rig=replace(RIG, rotation=RIG.rotation @ turn("z", np.pi / 2)))
    stacked = joined(shoot_lenses(studio, on_its_side, turn("x", np.pi), 0.025, rng), stacked=True)
    return {"lenses": lenses, "dual": joined(lenses), "stacked": stacked, "panorama": stitched(lenses)}


def root_errors_m(shot, frame):
    matching = match_joints(*across_seams(shot.labels, frame.people, shot.rig.camera))
    whole = [(label, found) for label, found in matching.pairs if label.visibility.all()]
    return [np.linalg.norm(found.root - mid_hip(label.joints_cam_m)) for label, found in whole]


@pytest.fixture(scope="module")
def one_fisheye_m(estimator, shots):
    return np.mean(
        [error for shot in shots["lenses"] for error in root_errors_m(shot, estimator.estimate(shot.image))]
    )


@pytest.mark.parametrize("name", ["dual", "stacked", "panorama"])
def test_with_nothing_given_everyone_is_found_once_and_as_well_as_by_one_fisheye(
    estimator, shots, one_fisheye_m, name
):
    shot = shots[name]
    frame, true, rays = estimator.estimate(shot.image), shot.rig.camera, even_directions(200)
    assert frame.camera.projection == true.projection and angles_deg(frame.up, shot.rig.up) < 1.5
    assert angles_deg(frame.camera.unproject(true.project(rays)), rays).mean() < 1
    errors_m = root_errors_m(shot, frame)
    assert len(frame.people) == len(errors_m) == len(SPOTS) and np.mean(errors_m) < 1.3 * one_fisheye_m
    assert not match_boxes(*across_seams(shot.labels, frame.people, true)).missed


def test_someone_keeps_their_id_across_a_panoramas_edge(estimator, shots):
    shot = shots["panorama"]
    with estimator.stream(up=shot.rig.up) as stream:
        frames = [stream.step(np.roll(shot.image, 3 * (step - 3), 1), step / 10) for step in range(7)]
    behind = [min(frame.people, key=lambda one: one.root[2]) for frame in (frames[0], frames[-1])]
    assert behind[0].id == behind[1].id and behind[0].root[0] * behind[1].root[0] < 0


def test_a_stream_that_starts_out_covered_becomes_a_sphere_and_is_saved_as_one(estimator, shots, tmp_path):
    shot = shots["dual"]
    covered = shot.image.copy()
    covered[:, 640:] = 0
    with estimator.stream(up=shot.rig.up) as stream:
        frames = [stream.step(image, step) for step, image in enumerate([covered, *[shot.image] * 2])]
        stream.save_calibration(tmp_path / "camera.yaml")
    assert [frames[at].camera.projection for at in (0, -1)] == ["single", "dual_fisheye"]
    assert len(frames[-1].people) == len(root_errors_m(shot, frames[-1])) == len(SPOTS)
    assert Camera.load(tmp_path / "camera.yaml") == frames[-1].camera


def test_a_drivers_single_lens_is_set_aside_and_the_user_has_the_last_word(estimator, shots):
    image, up, one_lens = shots["dual"].image, shots["dual"].rig.up, replace(LENS, width=1280)
    with estimator.stream(up=up) as stream:
        stream.receive(one_lens)
        assert stream.step(image, 0).camera.projection == "dual_fisheye"
        assert "these are dual-fisheye frames" in stream.calibration_status.warnings[0]
    assert estimator.estimate(image, up=up, boxes=[], projection="single").camera.projection == "single"
    squeezed = cv2.resize(shots["panorama"].image, (640, 360))
    assert (
        estimator.estimate(squeezed, up=up, boxes=[], projection="equirectangular").camera.fy == 360 / np.pi
    )
    with pytest.raises(InputError, match="projection must be one of auto, single"):
        estimator.stream(projection="sphere")
    with pytest.raises(InputError, match="but the given lens is single"):
        estimator.estimate(image, one_lens, projection="dual_fisheye")


def framed(image, size, level=0):
    """In the middle of a 2:1 frame."""
    left, top = (800 - size[0]) // 2, (400 - size[1]) // 2
    return cv2.copyMakeBorder(
        cv2.resize(image, size), top, top, left, left, cv2.BORDER_CONSTANT, value=[level] * 3
    )


def test_nothing_else_is_taken_for_a_sphere(shots, picture):
    photo, half = picture[400:880, 250:1030], picture[500:800, 300:700]
    others = {
        "a fisheye between black": framed(picture, (400, 400)),
        "a fisheye cut by the frame": picture[320:960],
        "a fisheye stretched, between white bars": framed(picture, (800, 330), 255),
        "a stereo pair": np.hstack([picture, np.roll(picture, 4, 1)]),
        "a photograph": framed(photo, (800, 400)),
        "a letterboxed one": framed(photo, (800, 300)),
        "one on white": framed(photo, (500, 300), 255),
        "one with a thin border": framed(photo, (790, 390), 255),
        "a symmetric one": framed(np.hstack([half, half[:, ::-1]]), (800, 300)),
        "part of a panorama": framed(shots["panorama"].image[100:-100, 100:-100], (800, 400)),
        "black": np.zeros((400, 800, 3), np.uint8),
        "two pixels": np.zeros((1, 2, 3), np.uint8),
    }
    assert [name for name, image in others.items() if layout_of(image).projection != "single"] == []


def test_a_sphere_is_recognised_when_small_compressed_dim_or_padded(shots):
    for shot in shots["dual"], shots["panorama"]:
        jpeg = cv2.imdecode(cv2.imencode(".jpg", shot.image, [cv2.IMWRITE_JPEG_QUALITY, 40])[1], 1)
        for image in jpeg, cv2.resize(shot.image, (640, 320), interpolation=cv2.INTER_AREA), shot.image // 2:
            assert layout_of(image).projection == shot.rig.camera.projection
    # A 16:9 video with a black bar under its two circles.
    assert layout_of(np.pad(shots["dual"].image, ((0, 80), (0, 0), (0, 0)))).projection == "dual_fisheye"
