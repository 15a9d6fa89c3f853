"""Halving a convolutional network's cost: its layers are factored, and it relearns what it said before."""

from abc import abstractmethod
from copy import deepcopy
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from torch.nn.functional import mse_loss, one_hot

from fisheye_pose3d.networks.detector import Detector
from fisheye_pose3d.networks.factored import Factored
from fisheye_pose3d.networks.heatmaps import PoseMaps
from fisheye_pose3d.networks.student import Student
from fisheye_pose3d.training.factoring import factor
from fisheye_pose3d.training.optimiser import Recipe
from fisheye_pose3d.training.stages.base import Batch, N, Stage
from fisheye_pose3d.training.stages.detector import DetectorStage
from fisheye_pose3d.training.stages.student import StudentStage

# The layers' usage is measured on this many batches: some tens of thousands of patches in the last layer.
_USAGE_BATCHES = 20
# Errors of these sizes cost half a nat each: in the logarithm of a box's side, a joint's depth in metres,
# and a crop's box, which is 2 across.
_SIDE_SIGMA, _DEPTH_SIGMA_M, _BOX_SIGMA = 0.3, 0.1, 0.1
# One number decides whether someone is reported, so it counts as much as all their joints. Its logit is
# softened, since streams also go by scores that are near 0 and 1.
_PERSON_WEIGHT, _PERSON_TEMPERATURE = 40.0, 2.0
# The detector's logits are raised by this, so that the loss is keenest near the lowest score that counts.
_THRESHOLD_LOGIT = 1.0
# The trunk's own features are matched too, which says more for each sample than the outputs do.
_FEATURE_WEIGHT = 20.0
# A pose is right if its joints are this close to the labels on average: about a hand's length in a crop.
_RIGHT_PX = 6.0


class FactorsStage(Stage[N]):
    """It takes its samples and its labels' losses from the network's own stage."""

    cost_share: ClassVar[float]
    label_weight: ClassVar[float]
    """The labels' losses are means over a picture's joints or people, and the others are sums."""
    picture: ClassVar[str]
    """The batch's key for what the network is shown."""
    learning_rate = 2e-4
    recipe = Recipe(weight_decay=0, max_gradient_norm=100)
    learns_statistics = publishes_midway = False

    def prepare(self, workers: int) -> None:
        super().prepare(workers)
        self._dense = deepcopy(self.network.eval())
        if not any(isinstance(layer, Factored) for layer in self.network.modules()):
            rng = np.random.default_rng(0)
            torch.manual_seed(0)
            factor(self.network, (self._surprise(rng) for _ in range(_USAGE_BATCHES)), self.cost_share)
        self.network.to(memory_format=torch.channels_last)

    def rate(self, parameter: str) -> float:
        return float(not parameter.startswith("mimic"))

    @torch.no_grad()
    def _said_before(self, batch: Batch) -> Batch:
        return self._outputs(self._dense, batch)

    def _losses(self, by_labels: Batch, found: Batch, wanted: Batch) -> Batch:
        """`by_labels`, and how far what was `found` is from what the dense network `wanted`."""
        features = [mse_loss(found[key], wanted[key]) / wanted[key].var() for key in ("fine", "coarse")]
        relearned = self._divergences(found, wanted, drawn=False)
        relearned["features"] = _FEATURE_WEIGHT * torch.stack(features).sum()
        terms = {key: self.label_weight * value for key, value in by_labels.items()}
        return terms | {f"relearned {key}": value for key, value in relearned.items()}

    def _surprise(self, rng: np.random.Generator) -> Tensor:
        found = self._outputs(self.network, self.ready(self.batch(rng, self.batch_size)))
        wanted = {key: value.detach() for key, value in found.items()}
        return torch.stack(list(self._divergences(found, wanted, drawn=True).values())).sum()

    def _outputs(self, network: N, batch: Batch) -> Batch:
        trunk: Batch = {}
        with network.get_submodule("trunk").register_forward_hook(
            lambda _, __, maps: trunk.update(fine=maps[0], coarse=maps[1])
        ):
            outputs = self._run(network, batch[self.picture])
        return {key: value.float() for key, value in (outputs | trunk).items()}

    @abstractmethod
    def _run(self, network: N, pictures: Tensor) -> Batch: ...

    @abstractmethod
    def _divergences(self, found: Batch, wanted: Batch, *, drawn: bool) -> Batch:
        """In nats a picture. With `drawn`, the labels are drawn at random from what is `wanted`."""


class DetectorFactorsStage(FactorsStage[Detector], DetectorStage):
    """It relearns photos. Renderings teach by their labels alone, so that it can get better at them."""

    cost_share, label_weight, picture, batch_size = 0.5, 8.0, "picture", 16

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        found = self._outputs(self.network, batch)
        outputs = found["centre"] - _THRESHOLD_LOGIT, found["sides"].exp()
        asked = _with_first(batch["photo"] > 0)
        wanted = self._said_before(_rows(batch, asked))
        return self._losses(self.label_losses(outputs, batch), _rows(found, asked), wanted)

    def _run(self, network: Detector, pictures: Tensor) -> Batch:
        logits, sides = network(pictures)
        return {"centre": logits + _THRESHOLD_LOGIT, "sides": sides.log()}

    def _divergences(self, found: Batch, wanted: Batch, *, drawn: bool) -> Batch:
        near_centre = (wanted["centre"] - _THRESHOLD_LOGIT).sigmoid()[..., None] ** 2
        return {
            "centre": _total(_binary(found["centre"], wanted["centre"], drawn), 1, drawn),
            "box": _total(_normal(found["sides"], wanted["sides"], _SIDE_SIGMA, drawn), near_centre, drawn),
        }


class StudentFactorsStage(FactorsStage[Student], StudentStage):
    """Renderings and false alarms teach by their labels. It relearns photos, and poses that it had right."""

    cost_share, label_weight, picture, batch_size = 0.5, 12.0, "crop", 32
    negative_share = 0.2

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        found = self._outputs(self.network, batch)
        rendered, clutter = batch["has_depth"].any(1), batch["labelled"] > batch["person"]
        maps = PoseMaps(*(found[key] for key in PoseMaps._fields))
        judged = batch | {key: batch[key] * rendered[:, None] for key in ("located", "judged")}
        asked = _with_first(~clutter)
        wanted = self._said_before(seen := _rows(batch, asked))
        with torch.autocast(self.device.type, enabled=False):
            miss_px = (self.network.peaks(wanted["heat"]) - seen["pixels"]).norm(dim=-1)
        right = (miss_px * seen["located"]).sum(1) < _RIGHT_PX * seen["located"].sum(1)
        trusted = _with_first(right | ~rendered[asked])
        return self._losses(
            self.label_losses(maps, judged), _rows(_rows(found, asked), trusted), _rows(wanted, trusted)
        )

    def heavy_parts(self) -> list[nn.Module]:
        return []

    def _run(self, network: Student, pictures: Tensor) -> Batch:
        return network.maps(pictures)._asdict()

    def _divergences(self, found: Batch, wanted: Batch, *, drawn: bool) -> Batch:
        person = wanted["person_logit"].sigmoid()[:, None]
        joint = person * (0.25 + wanted["confidence_logit"].sigmoid())
        chance = wanted["heat"].softmax(-1)
        if drawn:
            chance = one_hot(chance.flatten(0, 1).multinomial(1), chance.shape[-1]).view_as(chance).float()
        heat = (chance * (wanted["heat"].log_softmax(-1) - found["heat"].log_softmax(-1))).sum(-1)
        soft = (one["person_logit"] / _PERSON_TEMPERATURE for one in (found, wanted))
        terms: dict[str, tuple[Tensor, Tensor | float]] = {
            "heat": (heat, joint),
            "confidence": (_binary(found["confidence_logit"], wanted["confidence_logit"], drawn), 1),
            "person": (_binary(next(soft), next(soft), drawn), _PERSON_WEIGHT),
            "depth": (_normal(found["depth_m"], wanted["depth_m"], _DEPTH_SIGMA_M, drawn), joint),
            "box": (_normal(found["box"], wanted["box"], _BOX_SIGMA, drawn), person),
        }
        return {name: _total(losses, weights, drawn) for name, (losses, weights) in terms.items()}


def _with_first(chosen: Tensor) -> Tensor:
    """So that there is always a row to learn from."""
    return chosen | (torch.arange(len(chosen), device=chosen.device) == 0)


def _rows(columns: Batch, chosen: Tensor) -> Batch:
    return {key: column[chosen] for key, column in columns.items()}


def _binary(logit: Tensor, wanted: Tensor, drawn: bool) -> Tensor:
    chance = wanted.sigmoid().bernoulli() if drawn else wanted.sigmoid()
    return cross_entropy(logit, chance, reduction="none") - cross_entropy(wanted, chance, reduction="none")


def _normal(value: Tensor, wanted: Tensor, sigma: float, drawn: bool) -> Tensor:
    return ((value - wanted) / sigma + drawn * torch.randn_like(value)) ** 2 / 2


def _total(losses: Tensor, weights: Tensor | float, drawn: bool) -> Tensor:
    """The gradients of drawn labels are squared, so their weights' roots are used."""
    return (losses * weights ** (0.5 if drawn else 1)).sum() / len(losses)
