import json

import pytest
import torch
from safetensors.torch import load_file

from fisheye_pose3d import InputError, PoseEstimator
from fisheye_pose3d.networks.weights import SHIPPED
from fisheye_pose3d.training import loop
from fisheye_pose3d.training.corpus import Corpus
from fisheye_pose3d.training.loop import Schedule
from fisheye_pose3d.training.stages import lifter
from fisheye_pose3d.training.stages.scene import SceneStage
from fisheye_pose3d.training.train import STAGES, train


@pytest.fixture(scope="module")
def corpus(rendered):
    corpus = Corpus.load([rendered], [], [rendered], None, None)
    for source in (*corpus.sources, *corpus.validation):
        del source.shots[4:]
    return corpus


def test_every_stage_goes_on_from_the_shipped_weights(corpus, tmp_path, picture, sample, monkeypatch):
    monkeypatch.setattr(lifter, "_ROUNDS", 1)
    for name in STAGES:
        assert train(name, corpus, Schedule(max_steps=2, batch_size=4), "shipped", tmp_path)
    for shipped in SHIPPED.glob("*.safetensors"):
        assert (tmp_path / shipped.name).read_bytes() != shipped.read_bytes()
    frame = PoseEstimator(weights=tmp_path, device="eager").estimate(picture, sample.camera, sample.up)
    assert len(frame.people) == len(sample.labels)


def test_the_loss_falls_from_random_weights(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_CHECKPOINT_S", 0.3)
    train("scene", corpus, Schedule(max_steps=50, batch_size=4), "random", tmp_path)
    log = [json.loads(line) for line in (tmp_path / "log.jsonl").read_text().splitlines()]
    assert log[-2]["up"] < log[0]["up"] - 0.5


@pytest.mark.parametrize("fault", ["killed", "not finite"])
def test_a_stopped_run_resumes_to_the_same_weights(corpus, tmp_path, monkeypatch, fault):
    monkeypatch.setattr(loop, "_CHECKPOINT_S", 0)
    schedule, losses, calls = Schedule(max_steps=5, batch_size=2), SceneStage.losses, iter(range(99))
    train("scene", corpus, schedule, "shipped", tmp_path / "whole")

    def failing(stage, batch):
        if next(calls) != 3:
            return losses(stage, batch)
        if fault == "killed":
            raise KeyboardInterrupt
        return {"up": torch.tensor(torch.nan)}

    monkeypatch.setattr(SceneStage, "losses", failing)
    with pytest.raises(KeyboardInterrupt if fault == "killed" else InputError):
        train("scene", corpus, schedule, "shipped", tmp_path / "stopped")
    train("scene", corpus, schedule, "shipped", tmp_path / "stopped")
    assert next(calls) == 6
    torch.testing.assert_close(
        *(load_file(tmp_path / run / "checkpoints/scene.safetensors") for run in ("whole", "stopped"))
    )


def test_the_starting_weights_are_never_overwritten(corpus):
    with pytest.raises(InputError, match="would overwrite"):
        train("scene", corpus, Schedule(max_steps=1), "shipped", SHIPPED)
