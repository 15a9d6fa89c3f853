"""Trains the networks, one stage at a time, into a folder that loads as weights."""

from pathlib import Path
from typing import Any

import torch

from fisheye_pose3d.errors import InputError
from fisheye_pose3d.networks.layers import Network
from fisheye_pose3d.networks.weights import SHIPPED, load_network, weights_path
from fisheye_pose3d.training.corpus import Corpus
from fisheye_pose3d.training.loop import Schedule, fit
from fisheye_pose3d.training.stages.base import Stage
from fisheye_pose3d.training.stages.detector import DetectorStage
from fisheye_pose3d.training.stages.lifter import LifterStage
from fisheye_pose3d.training.stages.pose import PoseStage
from fisheye_pose3d.training.stages.root import RootStage
from fisheye_pose3d.training.stages.scene import SceneStage

STAGES: dict[str, type[Stage[Any]]] = {
    "detector": DetectorStage,
    "pose": PoseStage,
    "lifter": LifterStage,
    "scene": SceneStage,
    "root": RootStage,
}
"""In the order in which they build on each other."""


def train(name: str, corpus: Corpus, schedule: Schedule, start: str, output: Path) -> dict[str, float]:
    """`start` is "shipped", "pretrained" (backbones only), "random" or a folder of weights."""
    if output.resolve() in (SHIPPED.resolve(), Path(start).resolve()):
        raise InputError(f"--output {output} would overwrite the weights that training starts from")
    folders = (
        [output, SHIPPED] if start in ("shipped", "pretrained", "random") else [output, Path(start), SHIPPED]
    )
    if not folders[1].is_dir():
        raise InputError(f"--start must be shipped, pretrained, random or a folder, not {start!r}")

    def find(kind: type[Network]) -> Path | None:
        return next((path for folder in folders if (path := weights_path(folder, kind)).exists()), None)

    kind = STAGES[name].kind
    torch.manual_seed(schedule.seed)
    if start in ("pretrained", "random") or (path := find(kind)) is None:
        network = _fresh(kind, pretrained=start != "random")
    else:
        network = load_network(kind, path)[0]
    network.to("cuda" if torch.cuda.is_available() else "cpu", memory_format=torch.channels_last)  # type: ignore[call-overload]
    output.mkdir(parents=True, exist_ok=True)
    return fit(STAGES[name](network, corpus, find), name, schedule, output)


def _fresh(kind: type[Network], *, pretrained: bool) -> Network:
    try:
        return kind(pretrained=pretrained)
    except OSError as error:
        raise InputError(
            f"the {kind.name} backbone could not be downloaded from huggingface.co ({type(error).__name__}); "
            "--start random needs none"
        ) from error
