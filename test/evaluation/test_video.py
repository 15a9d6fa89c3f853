"""Clips with sparse labels."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from support import frame_of, person

from fisheye_pose3d import InputError
from fisheye_pose3d.datasets.annotations import LabelledImage
from fisheye_pose3d.datasets.clips import read_clip
from fisheye_pose3d.evaluation.predict import Outcome
from fisheye_pose3d.evaluation.summary import summarise
from fisheye_pose3d.geometry.skeleton import TORSO


def clip_file(folder, frames, **more):
    (folder / "clip.json").write_text(json.dumps({"video": "clip.mp4", "fps": 2, "frames": frames} | more))
    return folder / "clip.json"


def torso(pixels, number, **more):
    return {"person_id": number, "torso": pixels[TORSO].mean(0).tolist(), "reach": 20} | more


def test_a_worked_case(tmp_path):
    """Id 1 hops from the first person to the second, and sits down there."""
    left, right, far = (person((x, 0, 3)).pixels for x in (-1, 1, 3))
    people = [
        torso(left, 1, posture="Standing "),
        torso(right, 2, posture="standing"),
        torso(far + 18, 3, ignore=1),
    ]
    labels = read_clip(clip_file(tmp_path, {0: people, 2: people})).labels
    seated = person((1, 0, 3), 1)
    object.__setattr__(seated, "posture", "sitting")
    found = [[person((-1, 0, 3), 1), person((3, 0, 3), 2)], [seated], [seated, person((0, 0, 3), 3)]]
    truths = [
        LabelledImage(Path(), 1280, 1280, labels.get(i, []), stamp_s=10 * i, labelling=kind)
        for i, kind in enumerate(("torsos", "none", "torsos"))
    ]
    figures = summarise(Outcome(one, None, frame_of(*some)) for one, some in zip(truths, found, strict=True))
    video, tracking = figures["video"], figures["tracking"]
    assert (video["recall"], video["false"], video["posture_accuracy"]) == (0.5, 1, 0.5)
    assert video["posture_changes_per_minute"] == 2
    assert tracking["shared_ids"] == 1 and tracking["idf1"] == pytest.approx(2 / 7, abs=1e-4)


def test_evaluate_scores_a_clip_named_by_its_video(cli, tmp_path, picture, sample):
    film = cv2.VideoWriter(str(tmp_path / "clip.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 30, (640, 640))
    for _ in range(3):
        film.write(cv2.pyrDown(picture))
    film.release()
    clip_file(tmp_path, {2: [torso(one.pixels / 2, one.person_id) for one in sample.labels]})
    assert cli("evaluate", "clip.mp4", "--output", "out") == 0
    figures = json.loads((tmp_path / "out/metrics.json").read_text())
    assert (figures["video"]["recall"], figures["video"]["precision"], figures["tracking"]["idf1"]) == (
        1,
        1,
        1,
    )


@pytest.mark.parametrize(
    ("frames", "more", "cause"),
    [
        ({"3": [{"person_id": 1, "torso": [1], "reach": 5}]}, {}, "frame 3: torso has 1 numbers"),
        ({"3": [{"torso": [1, 2], "reach": 5}]}, {}, "frame 3: 'person_id' is missing"),
        ({"3": [torso(np.zeros((17, 2)), 1, reach=None)]}, {}, "frame 3: "),
        ([], {}, "frames must hold"),
        ({}, {"fps": 0}, "fps must be"),
    ],
)
def test_bad_labels_are_named(tmp_path, frames, more, cause):
    with pytest.raises(InputError, match=f"clip.json: .*{cause}"):
        read_clip(clip_file(tmp_path, frames, **more))
