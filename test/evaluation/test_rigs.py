"""`evaluate` on several videos."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import LENS, STANDING, frame_of, misshapen, person

from fisheye_pose3d import InputError
from fisheye_pose3d.datasets.annotations import LabelledImage
from fisheye_pose3d.datasets.clips import read_clip
from fisheye_pose3d.evaluation.predict import CameraOutcome, Outcome
from fisheye_pose3d.evaluation.summary import Scorer
from fisheye_pose3d.geometry.views import turn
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


def test_a_rendered_rig_with_its_poses_and_with_nothing_given(cli, tmp_path):
    recipe = Recipe(frames=5, seed=1, width=640, mount="ceiling", people=3, held_out=True, fps=10, cameras=2)
    synthesize(recipe, tmp_path / "rig")
    assert cli("evaluate", "rig", "--given", "lens,poses", "--warm-up", 0.2, "--output", "posed") == 0
    assert cli("evaluate", "rig/labels.json", "--given", "lens,first-height", "--output", "alone") == 0
    posed, alone = (json.loads((tmp_path / name / "metrics.json").read_text()) for name in ("posed", "alone"))
    assert posed["frames_scored"] == 3 and posed["3d"]["recall"] == posed["tracking"]["idf1"] == 1
    assert posed["3d"]["absolute_error_mm"] < 80 and posed["calibration"]["position_error_mm"] == 0
    # Half a second places no camera, and the first one's own world is laid on the labels'.
    assert alone["calibration"]["cameras_placed"] == 0.5 and alone["3d"]["mrpe_mm"] < 200
    assert "for a rig, not 'boxes'" in cli("evaluate", "rig", "--given", "boxes", "--output", "none")
