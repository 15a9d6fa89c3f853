import json
import os
import shutil
import socket
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from fisheye_pose3d import InputError, PoseEstimator
from fisheye_pose3d.networks.specs import SHIPPED, weights_path
from fisheye_pose3d.networks.stored import StoredWeights
from fisheye_pose3d.networks.weights import build_network, save_network
from fisheye_pose3d.training import loop
from fisheye_pose3d.training.corpus import Corpus
from fisheye_pose3d.training.loop import Schedule
from fisheye_pose3d.training.stages import factors, lifter
from fisheye_pose3d.training.stages.scene import SceneStage
from fisheye_pose3d.training.train import NAMED_STAGES, STAGES, train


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
    for shipped in {weights_path(SHIPPED, stage.kind.name) for stage in STAGES.values()}:
        assert (tmp_path / shipped.name).read_bytes() != shipped.read_bytes()
    assert EventAccumulator(str(tmp_path / "tensorboard/pose")).Reload().Tags()["images"] == ["pose/samples"]
    frame = PoseEstimator(weights=tmp_path, device="eager").estimate(picture, sample.camera, sample.up)
    assert len(frame.people) == len(sample.labels)


@pytest.mark.parametrize("name", ["detector-factors", "student-factors"])
def test_factoring_makes_a_network_smaller(corpus, tmp_path, monkeypatch, name):
    monkeypatch.setattr(factors, "_USAGE_BATCHES", 1)
    kind = NAMED_STAGES[name].kind
    dense = build_network(kind, StoredWeights.read(kind.name, weights_path(SHIPPED, kind.name)))
    save_network(dense, {}, weights_path(tmp_path, kind.name))
    train(name, corpus, Schedule(max_steps=2, batch_size=4), str(tmp_path), tmp_path / "out")
    before, after = (weights_path(folder, kind.name) for folder in (tmp_path, tmp_path / "out"))
    assert StoredWeights.read(kind.name, after).ranks and after.stat().st_size < 0.8 * before.stat().st_size


def test_fitting_personness_changes_nothing_else(corpus, tmp_path):
    train("pose-personness", corpus, Schedule(max_steps=3, batch_size=4), "random", tmp_path)
    before, after = (load_file(folder / "hposenet.safetensors") for folder in (SHIPPED, tmp_path))
    assert before.keys() == after.keys()
    changed = {name for name in before if not torch.allclose(before[name], after[name])}
    assert changed == {"person.weight", "person.bias"}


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
        return {"up": losses(stage, batch)["up"] * torch.nan}

    monkeypatch.setattr(SceneStage, "losses", failing)
    with pytest.raises(KeyboardInterrupt if fault == "killed" else InputError, match=r"^$|worst on .*\.jpg"):
        train("scene", corpus, schedule, "shipped", tmp_path / "stopped")
    train("scene", corpus, schedule, "shipped", tmp_path / "stopped")
    assert next(calls) == (6 if fault == "killed" else 8)
    torch.testing.assert_close(
        *(load_file(tmp_path / run / "checkpoints/scene.safetensors") for run in ("whole", "stopped"))
    )


def test_the_starting_weights_are_never_overwritten(corpus):
    with pytest.raises(InputError, match="would overwrite"):
        train("scene", corpus, Schedule(max_steps=1), "shipped", SHIPPED)


def test_a_missing_or_broken_image_is_named_even_from_a_worker(rendered, tmp_path):
    folder = shutil.copytree(rendered.parent, tmp_path / "copy")
    for path in (folder / "images").iterdir():
        path.write_bytes(b"no picture")
    with pytest.raises(InputError, match=r"^\S+\.jpg: the image is corrupt"):
        train(
            "scene",
            Corpus.load([folder], [], [], None, None),
            Schedule(max_steps=1, workers=1),
            "shipped",
            tmp_path,
        )
    (folder / "images/000003.jpg").unlink()
    with pytest.raises(InputError, match=r"000003\.jpg is missing"):
        Corpus.load([folder], [], [], None, None)


GRADIENTS = """
import sys
from pathlib import Path
from fisheye_pose3d.networks.detector import Detector
from fisheye_pose3d.networks.specs import SHIPPED
from fisheye_pose3d.networks.weights import load_network
from fisheye_pose3d.training.corpus import Corpus
from fisheye_pose3d.training.loop import Learner, Schedule
from fisheye_pose3d.training.parallel import start_fabric
from fisheye_pose3d.training.stages.detector import DetectorStage
from safetensors.torch import save_file

fabric = start_fabric(mixed_precision=False)
detector = load_network(Detector, SHIPPED / "detector.safetensors")[0]
stage = DetectorStage(detector, Corpus.load([Path(sys.argv[1])], [], [], None, None), lambda kind: None)
learner = Learner(fabric, stage, Schedule(batch_size=4))
learner.backward(stage.ready(learner.batches.whole(0)), 0)
gradients = {name: p.grad.contiguous() for name, p in stage.network.named_parameters() if p.grad is not None}
save_file(gradients, f"{fabric.global_rank} of {fabric.world_size}")
"""


def test_two_processes_get_the_gradients_of_one(rendered, tmp_path):
    """The detector has batch norm, and losses whose counts differ between the halves."""
    (tmp_path / "step.py").write_text(GRADIENTS)
    with socket.create_server(("127.0.0.1", 0)) as free:
        torchrun = [
            "-m",
            "torch.distributed.run",
            "--nproc-per-node=2",
            "--master-addr=127.0.0.1",
            f"--master-port={free.getsockname()[1]}",
        ]
    for launcher in ([], torchrun):
        environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
        subprocess.run(
            [sys.executable, *launcher, "step.py", rendered], cwd=tmp_path, env=environment, check=True
        )
    one, *halves = (load_file(tmp_path / name) for name in ("0 of 1", "0 of 2", "1 of 2"))
    assert len(one) > 30
    # Rounding flips a few ReLUs, which moves a gradient by up to 1%; unshared batch norm does far more.
    for half in halves:
        assert max(float((half[name] - one[name]).norm() / one[name].norm()) for name in one) < 0.03
