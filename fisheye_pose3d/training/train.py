"""Trains the networks, one stage at a time, into a folder that loads as weights."""

from inspect import signature
from pathlib import Path
from typing import Any

import timm
import torch
from lightning.fabric import Fabric

from fisheye_pose3d.errors import InputError
from fisheye_pose3d.networks.layers import Network
from fisheye_pose3d.networks.resnet import RESNET18
from fisheye_pose3d.networks.specs import SHIPPED, weights_path
from fisheye_pose3d.networks.weights import load_network
from fisheye_pose3d.training.corpus import Corpus
from fisheye_pose3d.training.loop import Schedule, fit
from fisheye_pose3d.training.parallel import start_fabric
from fisheye_pose3d.training.stages.appearance import AppearanceStage
from fisheye_pose3d.training.stages.base import Stage
from fisheye_pose3d.training.stages.detector import DetectorStage
from fisheye_pose3d.training.stages.factors import DetectorFactorsStage, StudentFactorsStage
from fisheye_pose3d.training.stages.lifter import LifterStage
from fisheye_pose3d.training.stages.paper import PaperPretrainingStage, PaperStage
from fisheye_pose3d.training.stages.personness import PersonnessStage, StudentPersonnessStage
from fisheye_pose3d.training.stages.pose import PoseStage
from fisheye_pose3d.training.stages.root import RootStage
from fisheye_pose3d.training.stages.scene import SceneStage
from fisheye_pose3d.training.stages.student import StudentStage

STAGES: dict[str, type[Stage[Any]]] = {
    "detector": DetectorStage,
    "pose": PoseStage,
    "pose-personness": PersonnessStage,
    "student": StudentStage,
    "student-personness": StudentPersonnessStage,
    "lifter": LifterStage,
    "scene": SceneStage,
    "root": RootStage,
}
"""In the order in which they build on each other."""
NAMED_STAGES: dict[str, type[Stage[Any]]] = {
    "appearance": AppearanceStage,
    "detector-factors": DetectorFactorsStage,
    "student-factors": StudentFactorsStage,
}
"""They run only when they are named, since they need data of a special kind or are done once."""
PAPER_STAGES: dict[str, type[Stage[Any]]] = {"paper-2d": PaperPretrainingStage, "paper": PaperStage}


def train(
    name: str,
    corpus: Corpus,
    schedule: Schedule,
    start: str,
    output: Path,
    config: dict[str, Any] | None = None,
    fabric: Fabric | None = None,
) -> dict[str, float]:
    """`start` is "shipped", "pretrained" (backbones only), "random" or a folder of weights.

    `config` holds the network's arguments, for one that doesn't start from a weights file.
    """
    if output.resolve() in (SHIPPED.resolve(), Path(start).resolve()):
        raise InputError(f"--output {output} would overwrite the weights that training starts from")
    folders = (
        [output, SHIPPED] if start in ("shipped", "pretrained", "random") else [output, Path(start), SHIPPED]
    )
    if not folders[1].is_dir():
        raise InputError(f"--start must be shipped, pretrained, random or a folder, not {start!r}")

    def find(kind: type[Network]) -> Path | None:
        return next((path for folder in folders if (path := weights_path(folder, kind.name)).exists()), None)

    stage, fabric = (STAGES | NAMED_STAGES | PAPER_STAGES)[name], fabric or start_fabric()
    torch.manual_seed(schedule.seed)
    pretrained_2d = name == "paper" and (output / "checkpoints" / "paper-2d.safetensors").exists()
    path = find(stage.kind) if start not in ("pretrained", "random") or pretrained_2d else None
    if path:
        network = load_network(stage.kind, path)[0]
        if differing := [key for key, value in (config or {}).items() if network.config[key] != value]:
            raise InputError(
                f"{path} was made with {differing[0]} {network.config[differing[0]]}; use the same"
            )
    else:
        resuming = (output / "checkpoints" / f"{name}.safetensors").exists()
        network = _fresh(stage.kind, config or {}, pretrained=start != "random" and not resuming)
    network.to(fabric.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    output.mkdir(parents=True, exist_ok=True)
    return fit(fabric, stage(network, corpus, find), name, schedule, output)


def _fresh(kind: type[Network], config: dict[str, Any], *, pretrained: bool) -> Network:
    try:
        return kind(**config, pretrained=pretrained)
    except (OSError, RuntimeError) as error:
        backbone = config.get("backbone") or getattr(
            signature(kind).parameters.get("backbone"), "default", RESNET18
        )
        if not timm.is_model(backbone):
            raise InputError(f"timm has no backbone called {backbone!r}") from error
        raise InputError(
            f"the backbone timm/{backbone} could not be downloaded from huggingface.co "
            f"({type(error).__name__}); --start random needs none"
        ) from error
