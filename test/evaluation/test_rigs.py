"""`evaluate` on several videos, and on several topics of a bag."""

import json
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import LENS, STANDING, frame_of, misshapen, person

from fisheye_pose3d import InputError
from fisheye_pose3d.datasets.annotations import LabelledImage
from fisheye_pose3d.datasets.clips import read_clip
from fisheye_pose3d.evaluation.predict import CameraOutcome, Outcome
from fisheye_pose3d.evaluation.summary import Scorer
from fisheye_pose3d.evaluation.truth import open_truth
from fisheye_pose3d.geometry.views import turn
from fisheye_pose3d.io.bags.writer import BagWriter
from fisheye_pose3d.io.frames import BagChoices
from fisheye_pose3d.messages.bag_types import make
from fisheye_pose3d.training.render.synthesize import Recipe, synthesize


def labelled(number, root, **more):
    return {
        "person_id": number,
        "keypoints_3d": np.column_stack([STANDING + root, np.ones(17)]).tolist(),
    } | more


@pytest.fixture
def document(tmp_path):
    """Both cameras show the first person, and only one the second."""
    LENS.save(tmp_path / "lens.yaml")
    camera = {"video": "a.mp4", "calibration": "lens.yaml", "pose": np.eye(4).tolist()}
    people = [labelled(1, (0, 0, 3)), labelled(2, (4, 0, 3), seen_by=["a"])]
    return {
        "fps": 1,
        "cameras": {"a": camera, "b": camera},
        "frames": {"0": people, "1": people, "2": people},
    }


def read(folder, document):
    (folder / "labels.json").write_text(json.dumps(document))
    return read_clip(folder / "labels.json")


def test_a_worked_case(tmp_path, document):
    clip, off, scorer = read(tmp_path, document), np.eye(4), Scorer(warm_up_s=1)
    off[:3] = np.column_stack([turn("z", np.radians(2)), (0.03, 0.04, 0)])
    cameras = tuple(
        CameraOutcome(name, clip.cameras[name], None, None, pose)
        for name, pose in (("a", np.eye(4)), ("b", off))
    )
    found = [
        [],
        [person((0.1, 0, 3), 5), person((4, 0.4, 3), 6)],
        [person((0.1, 0, 3), 7), person((4, 1.1, 3), 6)],
    ]
    for index, people in enumerate(found):
        truth = LabelledImage(Path(), 0, 0, clip.labels[index], stamp_s=index, labelling="roots")
        scorer.add(Outcome(truth, None, frame_of(*people), tracked=True, cameras=cameras))
    figures = scorer.figures()
    names = "recall", "precision", "absolute_error_mm", "mrpe_mm", "shared_view_mrpe_mm"
    assert [figures["3d"][name] for name in names] == pytest.approx([0.75, 0.75, 200, 200, 100])
    assert [figures["tracking"][name] for name in ("id_recall", "idf1", "id_switches")] == [0.5, 0.5, 1]
    assert figures["calibration"] == {
        "cameras_placed": 1,
        "position_error_mm": 50,
        "orientation_error_deg": 2,
    }


def test_labels_of_any_shape_are_read_or_named(tmp_path, document):
    document["frames"], document["rig_poses"] = {"0": document["frames"]["0"][1:]}, {"0": np.eye(4).tolist()}
    del document["cameras"]["b"]
    for other in misshapen(document):
        try:
            read(tmp_path, other)
        except InputError as error:
            assert "labels.json: " in str(error) and "\n" not in str(error)


@pytest.fixture(scope="module")
def filmed(made_once):
    recipe = Recipe(frames=5, seed=1, width=640, mount="ceiling", people=3, held_out=True, fps=10, cameras=2)
    return made_once("rig", lambda folder: synthesize(recipe, folder))


def test_a_rendered_rig_with_its_poses_and_with_nothing_given(cli, tmp_path, filmed):
    (tmp_path / "rig").symlink_to(filmed)
    assert cli("evaluate", "rig", "--given", "lens,poses", "--warm-up", 0.2, "--output", "posed") == 0
    assert cli("evaluate", "rig/labels.json", "--given", "lens,first-height", "--output", "alone") == 0
    posed, alone = (json.loads((tmp_path / name / "metrics.json").read_text()) for name in ("posed", "alone"))
    assert posed["frames_scored"] == 3 and posed["3d"]["recall"] == posed["tracking"]["idf1"] == 1
    assert posed["3d"]["absolute_error_mm"] < 80 and posed["calibration"]["position_error_mm"] == 0
    # Half a second places no camera, and the first one's own world is laid on the labels'.
    assert alone["calibration"]["cameras_placed"] == 0.5 and alone["3d"]["mrpe_mm"] < 200
    assert "for a rig, not 'boxes'" in cli("evaluate", "rig", "--given", "boxes", "--output", "none")


def write_bag(filmed, folder, late_ns=0, drift_m=0, drive_m=0):
    """The labels are in the first camera's frame, and have its stamps. The second's are `late_ns` later."""
    with closing(open_truth(filmed)) as frames, closing(BagWriter(folder)) as bag:
        first = frames.cameras["c0"]
        for number, (truth, images) in enumerate(frames):
            stamp_ns = 10**9 + number * 10**8
            floor = make.header(stamp_ns, "ground_truth_floor")
            links = [
                make.transform(floor, name, one.pose[:3, 3] + number * drift_m, one.pose[:3, :3])
                for name, one in frames.cameras.items()
            ]
            driven = np.array([number * drive_m, 0, 0])
            links += [make.transform(make.header(stamp_ns, "odom"), floor.frame_id, driven, np.eye(3))]
            people = [
                replace(person((0, 0, 3), label.person_id), joints=first.from_world(label.joints_cam_m))
                for label in truth.labels
            ]
            skeletons = make.skeleton_array(make.header(stamp_ns, "c0"), frame_of(*people))
            messages = {"/tf": make.types.TFMessage(transforms=links), "/ground_truth": skeletons}
            for name, image in images.items():
                header = make.header(stamp_ns + late_ns * (name == "c1"), name)
                messages[f"/{name}/camera_info"] = make.camera_info(header, frames.cameras[name].lens)
                messages[f"/{name}/image"] = make.image(header, image)
            bag.write(stamp_ns, messages)


TOPICS = "--topic", "/c0/image", "--topic", "/c1/image"


@pytest.mark.parametrize(("late_ns", "steps"), [(0, 3), (10**6, 6)])
def test_several_topics_of_a_bag(cli, tmp_path, filmed, late_ns, steps):
    write_bag(filmed, tmp_path / "bag", late_ns)
    assert cli("evaluate", "bag", *TOPICS, "--given", "lens,poses", "--warm-up", 0.2, "--output", ".") == 0
    figures = json.loads((tmp_path / "metrics.json").read_text())
    assert figures["frames_scored"] == steps and figures["3d"]["recall"] == figures["tracking"]["idf1"] == 1
    assert figures["3d"]["absolute_error_mm"] < 80 and figures["3d"]["shared_view_mrpe_mm"] < 80


def test_a_robots_bag_gives_its_motion_and_labels_on_its_base(tmp_path, filmed):
    write_bag(filmed, tmp_path / "bag", drive_m=0.1)
    with closing(open_truth(tmp_path / "bag", None, list(map(BagChoices, TOPICS[1::2])))) as frames:
        *_, (truth, _) = frames
    assert truth.camera_pose[:3, 3] == pytest.approx((0.4, 0, 0), abs=1e-6)
    for found, true in zip(truth.labels, read_clip(filmed / "labels.json").labels[4], strict=True):
        np.testing.assert_allclose(found.joints_cam_m, true.joints_cam_m, atol=1e-6)


def test_a_bag_that_does_not_say_where_the_rigs_cameras_are(cli, tmp_path, filmed):
    write_bag(filmed, tmp_path / "bag", drift_m=0.1)
    line = "evaluate", "bag", *TOPICS, "--output", "out"
    assert "c0 moves in 'ground_truth_floor'; for a robot" in cli(*line)
    assert "needs a camera_info, and tf from its frame to 'map'" in cli(*line, "--floor-frame", "map")
    assert "named twice" in cli(*line, "--topic", "c0/image")
