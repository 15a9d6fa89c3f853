from itertools import combinations

import numpy as np
import pytest

from fisheye_pose3d import InputError
from fisheye_pose3d.datasets.annotations import read_dataset
from fisheye_pose3d.geometry.arrays import unit
from fisheye_pose3d.networks.appearance import AppearanceNet
from fisheye_pose3d.networks.specs import SHIPPED, weights_path
from fisheye_pose3d.perception.appearance import body_tiles, likeness
from fisheye_pose3d.runtime.frame import DeviceFrame
from fisheye_pose3d.training.corpus import Corpus, Source
from fisheye_pose3d.training.loop import Schedule
from fisheye_pose3d.training.observations import trained
from fisheye_pose3d.training.render.synthesize import Recipe, synthesize
from fisheye_pose3d.training.train import train


def test_takes_share_their_camera_and_ids_and_other_stills_do_not(takes):
    for (one, first), (other, second) in combinations(enumerate(read_dataset(takes)), 2):
        shared = {label.person_id for label in first.labels} & {label.person_id for label in second.labels}
        assert bool(shared) == (first.camera == second.camera) == (one // 3 == other // 3)


def test_a_take_is_the_same_however_the_work_is_shared(takes, tmp_path):
    synthesize(Recipe(frames=12, seed=12, width=768, people=6, held_out=True, takes=3), tmp_path, "5/12")
    assert (tmp_path / "images/000004.jpg").read_bytes() == (takes.parent / "images/000004.jpg").read_bytes()


def test_the_shipped_network_knows_people_in_another_place_and_pose(takes):
    network, signatures, people = (
        trained(AppearanceNet, lambda kind: weights_path(SHIPPED, kind.name)),
        [],
        [],
    )
    for shot, label in Source(takes).people:
        rays, extent = unit(label.joints_cam_m)[None], shot.region(label).extent[None]
        tiles = body_tiles(DeviceFrame(shot.pixels()), shot.camera, rays, extent)
        signatures.append(network(tiles=tiles, confidence=0.45 * label.visibility[None])["signature"][0])
        people.append(label.person_id)
    alike, same = likeness(np.array(signatures), np.array(signatures)), np.equal.outer(people, people)
    assert np.mean(alike[np.triu(same, 1)] > 0) > 0.85 and np.mean(alike[~same] < 0) > 0.85


def test_the_stage_learns_to_tell_people_apart(takes, tmp_path):
    corpus = Corpus.load([takes], [], [takes], None, None)
    losses = train("appearance", corpus, Schedule(max_steps=150, batch_size=2), "random", tmp_path)
    assert losses["held-out same"] + losses["held-out other"] < 1  # Chance is 1.39.


def test_the_stage_needs_people_who_come_again(takes, tmp_path):
    corpus = Corpus.load([takes], [], [], None, None)
    corpus.sources[0].shots = corpus.sources[0].shots[::3]
    with pytest.raises(InputError, match="person_id comes again"):
        train("appearance", corpus, Schedule(max_steps=1), "random", tmp_path)
