from dataclasses import replace

import numpy as np
import pytest

from fisheye_pose3d.geometry.regions import Region
from fisheye_pose3d.geometry.views import look_at
from fisheye_pose3d.networks.specs import SHIPPED, SPECS
from fisheye_pose3d.perception.detection import Detections
from fisheye_pose3d.runtime.backend import choose_backend
from fisheye_pose3d.training.corpus import Shot
from fisheye_pose3d.training.following import followed, judged


@pytest.fixture(scope="module")
def looks(sample):
    """At everyone, and then at the rim."""
    shot, student = (
        Shot.of(sample),
        choose_backend("cpu", 1).load(SPECS["student"], SHIPPED / "student.safetensors"),
    )
    aside = Region(look_at(np.array([1.0, 0, 0.05]), shot.up), np.full(2, 0.1))
    return followed(shot, student, Detections.certain([*shot.boxed_regions, aside]))


def test_poses_on_people_are_true_and_others_false(looks, sample):
    for look in looks:
        assert look.true.tolist() == [True] * len(sample.labels) + [False]
        assert (look.false == ~look.true).all()
    assert looks[1].where is looks[0].poses.region


@pytest.mark.parametrize("change", [{"ignore": True}, {"visibility": np.zeros(17)}])
def test_someone_barely_seen_or_without_joints_is_neither(looks, sample, change):
    labels = [replace(sample.labels[0], **change), *sample.labels[1:]]
    true, false = judged(Shot.of(replace(sample, labels=labels)), looks[0].poses)
    assert not true[0] and not false[0] and true[1]
