"""The shipped weights, on renderings of bodies that they were not trained on and on real frames."""

from dataclasses import replace

import numpy as np
import pytest
from support import shared

from fisheye_pose3d import Camera, PoseEstimator
from fisheye_pose3d.evaluation.matching import match_boxes
from fisheye_pose3d.evaluation.predict import predict
from fisheye_pose3d.evaluation.summary import summarise
from fisheye_pose3d.evaluation.truth import open_truth
from fisheye_pose3d.geometry.fitting import ray_error_deg
from fisheye_pose3d.geometry.skeleton import mid_hip
from fisheye_pose3d.geometry.views import look_at, turn
from fisheye_pose3d.images import list_images, read_image
from fisheye_pose3d.networks.specs import SHIPPED
from fisheye_pose3d.training.render import poses, textures
from fisheye_pose3d.training.render.look import Look
from fisheye_pose3d.training.render.mesh import box, join
from fisheye_pose3d.training.render.rig import Rig
from fisheye_pose3d.training.render.room import Room
from fisheye_pose3d.training.render.sequences import Drive
from fisheye_pose3d.training.render.studio import Actor, Scene
from fisheye_pose3d.training.render.synthesize import Recipe, synthesize

EVERYTHING = {"lens", "up", "height"}


def figures(estimator, annotations, given=(), fps=None):
    return summarise(predict(estimator, open_truth(annotations, fps), set(given)))


@pytest.fixture(scope="module")
def outcomes(estimator, rendered):
    return list(predict(estimator, open_truth(rendered, None), EVERYTHING))


def test_rendered_stills_with_the_calibration_given(outcomes):
    found = summarise(outcomes)
    assert found["2d"]["f1"] > 0.9 and found["2d"]["pck"] > 0.88
    assert found["3d"]["mpjpe_mm"] < 75 and found["3d"]["mrpe_mm"] < 115
    assert found["3d"]["covariance_coverage"] > 0.85 and found["3d"]["posture_accuracy"] > 0.9


def test_rendered_stills_with_nothing_given(estimator, rendered):
    found = figures(estimator, rendered)
    assert found["2d"]["f1"] > 0.8 and found["3d"]["mrpe_mm"] < 550
    assert found["3d"]["covariance_coverage"] > 0.85
    assert found["calibration"]["up_error_deg"] < 8 and found["calibration"]["ray_error_deg"] < 2


@pytest.mark.parametrize(
    ("mount", "drive", "seeds"),
    # From a robot, one track that starts or ends by chance moves IDF1 by several points.
    [("ceiling", Drive(), [3]), ("robot", Drive(1, 1), range(3, 9))],
    ids=["ceiling", "driving"],
)
def test_rendered_sequences(estimator, tmp_path, mount, drive, seeds):
    runs = []
    for seed in seeds:
        recipe = Recipe(frames=75, seed=seed, mount=mount, people=4, held_out=True, fps=15, drive=drive)
        runs.append(figures(estimator, synthesize(recipe, tmp_path / str(seed)), EVERYTHING)["tracking"])
    assert np.mean([found["idf1"] for found in runs]) > 0.85
    assert all(
        found["speed_error_m_per_s"] < 0.2 and found["standing_speed_m_per_s"] < 0.15 for found in runs
    )


def test_real_fisheye_frames(estimator):
    found = figures(estimator, shared("data/eval/real2d"))
    assert (
        found["2d"]["f1"] >= 0.9 and found["2d"]["pck"] >= 0.93 and found["2d_with_crowds"]["recall"] >= 0.85
    )


@pytest.mark.parametrize(
    ("preset", "weights", "recall", "mpjpe_mm", "mrpe_mm"),
    [("accurate", None, 0.95, 85, 125), ("fast", SHIPPED / "student.safetensors", 0.92, 105, 160)],
    ids=["accurate", "the student alone"],
)
def test_real_people_in_3d(preset, weights, recall, mpjpe_mm, mrpe_mm):
    labelled = shared("data/eval/real3d")
    found = figures(PoseEstimator(preset, weights, "cpu"), labelled, EVERYTHING)["3d"]
    assert found["recall"] >= recall and found["mpjpe_mm"] <= mpjpe_mm and found["mrpe_mm"] <= mrpe_mm
    assert found["covariance_coverage"] >= 0.85


def test_confidence_falls_for_joints_that_are_not_seen(outcomes):
    pairs = [pair for one in outcomes for pair in match_boxes(one.truth.labels, one.frame.people).pairs]
    visibility, confidence = np.hstack([(label.visibility, person.confidence) for label, person in pairs])
    outside, hidden, visible = (confidence[visibility == kind].mean() for kind in range(3))
    assert outside < 0.3 and hidden < 0.6 and visible > 0.8


def test_real_lenses_from_one_still(estimator):
    errors = []
    for path in list_images(shared("data/eval/empty")):
        true = Camera.load(next(other for other in path.parent.glob(f"{path.stem}.*") if other != path))
        errors.append(ray_error_deg(true, estimator.estimate(read_image(path)).camera))
    assert np.mean(errors) <= 1.5


def test_real_sequence(estimator):
    assert figures(estimator, shared("data/eval/sequence"), fps=1)["tracking"]["ids"] <= 9


def test_real_empty_rooms(estimator):
    assert [
        estimator.estimate(read_image(path)).people for path in list_images(shared("data/eval/empty"))
    ] == [[]] * 4


def rig(height_m, looking):
    camera = Camera(310, 310, 511.5, 511.5, np.zeros(4), 1024, 1024)
    return Rig(
        camera,
        1.63,
        "ceiling",
        look_at(np.array(looking, float), np.array([1e-3, 0, 1])),
        np.array([0, 0, height_m]),
    )


CEILING, ROBOT = rig(3.0, (0, 0, -1)), rig(1.1, (1, 0, 0))


def one_person(estimator, studio, rig, spot, *, yaw=-1.2, lying=False, size=1.0, props=()):
    """The estimate of a lone person and the error of their root."""
    rng = np.random.default_rng(4)
    pose = poses.walking(np.zeros(1), np.zeros(1))
    rotations = studio.body.rotations(poses.lying(pose, rng) if lying else pose, rng)[0]
    mesh, joints = studio.place(studio.figure(rng), rotations, np.zeros(3), yaw)
    actor = Actor(
        replace(mesh, vertices=mesh.vertices * size + (*spot, 0)), joints * size + (*spot, 0), None, 1
    )
    room = Room(np.array([-5.0, -5, 0]), np.array([5, 5, 3.1]), rig.position)
    scene = Scene(rig, replace(Look.random(rng), grey=False), join([room.shell(rng), *props]), [actor])
    image, labels = studio.shoot(scene, rng)
    ((label, person),) = match_boxes(
        labels, estimator.estimate(image, rig.camera, rig.up, rig.position[2]).people
    ).pairs
    assert np.isfinite(person.joints).all() and np.isfinite(person.pixels).all()
    return person, person.root - mid_hip(label.joints_cam_m)


def test_all_round_a_ceiling_camera_and_right_under_it(estimator, studio):
    places = [(turn("z", bearing)[:2, 0] * 2, bearing - 1.2) for bearing in np.radians(range(0, 360, 30))]
    errors = [
        np.linalg.norm(one_person(estimator, studio, CEILING, spot, yaw=yaw)[1]) for spot, yaw in places
    ]
    assert max(errors) < 0.15
    assert np.linalg.norm(one_person(estimator, studio, CEILING, (0, 0))[1]) < 0.25


DESK = box((2.4, 0, 0), (0.5, 2, 0.95), textures.PLAIN[0], np.array([0.2, 0.4, 0.6]))


@pytest.mark.parametrize(
    ("rig", "spot", "options", "unseen"),
    [
        (ROBOT, (3, 0), {"props": [DESK]}, [15, 16]),
        (replace(rig(1.1, (1, 0, 0.9)), rim_rad=1.1), (1.3, 0), {}, [15, 16]),
        (ROBOT, (0.5, 0), {}, []),
        (CEILING, (1.5, 1), {"lying": True}, []),
        (CEILING, (2, 0), {"size": 0.65}, []),
    ],
    ids=["behind a desk", "cut by the rim", "half a metre away", "lying", "a child"],
)
def test_awkward_people(estimator, studio, rig, spot, options, unseen):
    person, error = one_person(estimator, studio, rig, spot, **options)
    assert (person.confidence[unseen] < 0.35).all() and person.confidence[5:7].max() > 0.5
    assert error @ np.linalg.solve(person.root_covariance, error) < 11.3
    assert person.posture == ("lying" if "lying" in options else "standing")
