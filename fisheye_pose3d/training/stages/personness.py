"""Fitting a crop network's personness alone, on false alarms that the rest of it has never seen."""

from typing import ClassVar

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from fisheye_pose3d.errors import InputError
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.networks.heatmaps import HeatmapNetwork
from fisheye_pose3d.networks.hposenet import HPoseNet
from fisheye_pose3d.networks.specs import SPECS
from fisheye_pose3d.networks.student import Student
from fisheye_pose3d.networks.weights import load_network
from fisheye_pose3d.perception.detection import Detections, PersonDetector
from fisheye_pose3d.runtime.model import Model
from fisheye_pose3d.training.augment import degrade
from fisheye_pose3d.training.chance import Dice, luck
from fisheye_pose3d.training.corpus import Corpus, Shot
from fisheye_pose3d.training.following import followed, slipped
from fisheye_pose3d.training.negatives import detected, false_alarms, trained_finder
from fisheye_pose3d.training.observations import weights_of
from fisheye_pose3d.training.stages.base import Batch, Finder, Stage, random_rows
from fisheye_pose3d.viz.progress import progress_bar

_MAX_SHOTS = 8000
_TURNED_SHARE, _DEGRADED_SHARE = 0.4, 0.5
_DETECTIONS_PER_SHOT, _SLIPS_PER_SHOT = 14, 6
_DROPOUT = 0.3


class PersonnessStage(Stage[HeatmapNetwork]):
    """A long run learns its false alarms by heart, and then believes too many new ones."""

    kind: ClassVar[type[HeatmapNetwork]] = HPoseNet
    batch_size = 256
    part_size = 16
    learning_rate = 2e-3

    def __init__(self, network: HeatmapNetwork, corpus: Corpus, find: Finder) -> None:
        super().__init__(network, corpus, find)
        posed, self.kept_ranges = load_network(self.kind, weights_of(self.kind, find))
        network.eval().load_state_dict(posed.state_dict())
        shots = [shot for source in corpus.shares() if not source.partial for shot in source.shots]
        self._seen = self._judged(shots + corpus.backgrounds, find)
        if not self._seen:
            raise InputError(
                "this stage needs --data with everyone labelled, in which the detector finds someone"
            )
        self._mean = self._seen["evidence"].mean(0).to(self.device)
        self._unseen = self._judged([shot for source in corpus.validation for shot in source.shots], find)

    def natural_steps(self, batch_size: int) -> int:
        return 1 + 25 * len(self._seen["person"]) // batch_size

    def rate(self, parameter: str) -> float:
        return float(parameter.startswith("person."))

    def batch(self, rng: Generator, size: int) -> Batch:
        return random_rows(self._seen, size, rng)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        evidence = self._mean + functional.dropout(
            batch["evidence"] - self._mean, _DROPOUT, self.network.training
        )
        logits = self.network.person(evidence)[:, 0].float()
        return {"person": functional.binary_cross_entropy_with_logits(logits, batch["person"])}

    def validate(self) -> dict[str, float]:
        return (
            {"held-out person": float(self.losses(self.on_device(self._unseen))["person"])}
            if self._unseen
            else {}
        )

    @torch.no_grad()
    def _judged(self, shots: list[Shot], find: Finder) -> Batch:
        """What the head sees in each look that a stream might take, and whether the pose is someone's."""
        rng, finder, parts, seen = np.random.default_rng(0), trained_finder(find), [], list[Tensor]()

        def forward(crops: Array) -> list[Array]:
            batch = torch.from_numpy(crops).to(self.device)
            if rng.random() < _DEGRADED_SHARE:
                batch = degrade(batch, Dice(torch.tensor(luck(rng, len(batch)), device=self.device)), 0.5)
            return [output.float().cpu().numpy() for output in self.network(batch)]

        network, shots = Model(SPECS[self.kind.name], forward), [one for one in shots if one.fully_labelled]
        watching = self.network.person.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
        with watching, progress_bar() as bar:
            for shot in bar.track(shots[:: 1 + len(shots) // _MAX_SHOTS], description="judging candidates"):
                for looks in followed(shot, network, _starts(shot, finder, rng)):
                    true, sure = torch.tensor(looks.true).float(), torch.tensor(looks.true | looks.false)
                    parts.append((seen.pop(0).float().cpu()[sure], true[sure]))
        return dict(zip(("evidence", "person"), map(torch.cat, zip(*parts, strict=True)), strict=False))


class StudentPersonnessStage(PersonnessStage):
    kind = Student


def _starts(shot: Shot, finder: PersonDetector, rng: Generator) -> Detections:
    """A fisheye sees clutter every way up, so some photographs are searched turned."""
    if shot.is_photo and rng.random() < _TURNED_SHARE:
        return false_alarms(shot, detected(finder, shot, rng.uniform(0.8, 5.5), rng.uniform(0.5, 1.3)))
    found = detected(finder, shot)
    return found[rng.permutation(len(found))[:_DETECTIONS_PER_SHOT]] + slipped(shot, _SLIPS_PER_SHOT, rng)
