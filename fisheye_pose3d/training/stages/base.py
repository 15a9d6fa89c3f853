"""What the training loop needs to know about a network."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Generic, TypeVar

import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.utils.data import default_collate

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.networks.layers import Network
from fisheye_pose3d.networks.weights import InputRanges
from fisheye_pose3d.training.corpus import Corpus
from fisheye_pose3d.training.optimiser import Recipe

_WARM_UP_STEPS = 60
_DECAY_SHARE = 0.7

N = TypeVar("N", bound=Network)
T = TypeVar("T")
Batch = dict[str, Tensor]
Sample = dict[str, Any]
Finder = Callable[[type[Network]], Any]
"""Gives the newest weights file of another network, or None."""


class Stage(ABC, Generic[N]):
    kind: ClassVar[type[Network]]
    batch_size: ClassVar[int]
    part_size: ClassVar[int] = 1
    """A batch is made in parts of this size, each from its own seed, which processes share out."""
    learning_rate: ClassVar[float]
    recipe: ClassVar[Recipe] = Recipe()
    learns_statistics: ClassVar[bool] = True
    """Whether batch norm follows the batches, in the layers that are trained."""
    publishes_midway: ClassVar[bool] = True
    """False for a stage that needs the weights it started from in order to resume."""

    def __init__(self, network: N, corpus: Corpus, find: Finder) -> None:
        self.network = network
        self.corpus = corpus
        self.kept_ranges: InputRanges = {}
        """Those of the int8 layers that this stage leaves as they are."""

    def prepare(self, workers: int) -> None:
        """Slow work before the first step, which `workers` processes may share."""

    @abstractmethod
    def batch(self, rng: Generator, size: int) -> Batch:
        """Training samples that depend on `rng` alone, so that a resumed run sees the same ones."""

    def completed(self, batch: Batch) -> Batch:
        """The part of a batch's making that is done on the device."""
        return batch

    def ready(self, batch: Batch) -> Batch:
        """A worker's batch as `losses` takes it."""
        return self.completed(self.on_device(batch))

    @abstractmethod
    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """Weighted terms, to be summed."""

    @abstractmethod
    def validate(self) -> dict[str, float]:
        """Figures on held-out data."""

    def natural_steps(self, batch_size: int) -> int | None:
        """How long it trains when the user doesn't say; None for ten minutes."""
        return None

    def pace(self, step: int, done: float) -> float:
        """The share of the learning rate: warm up, hold, then fall linearly to zero."""
        return min(1, (step + 1) / _WARM_UP_STEPS) * min(1, (1 - done) / _DECAY_SHARE)

    def pictures(self, batch: Batch) -> Array | None:
        """BGR samples (n, h, w, 3) with what the network makes of them."""
        return None

    def rate(self, parameter: str) -> float:
        """A parameter's share of the learning rate; 0 freezes it."""
        # ResNet's first stage already finds edges, and is a third of the cost of a step on a CPU.
        first = parameter.startswith(("trunk.conv1", "trunk.bn1", "trunk.layer1"))
        return 0.0 if first and self.device.type == "cpu" else 1.0

    def heavy_parts(self) -> list[nn.Module]:
        """The modules that repay compiling. Those that are alike are compiled once."""
        return []

    def int8_layers(self) -> Callable[[str], bool]:
        """Says which layers, by name, lose nothing by running in int8."""
        return lambda _: False

    def run(self, batch: Batch) -> None:
        """A forward pass, for measuring the range of each layer's inputs."""
        self.losses(batch)

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    def on_device(self, batch: Batch) -> Batch:
        return {key: value.to(self.device, non_blocking=True) for key, value in batch.items()}


def collate(samples: Sequence[Sample]) -> Batch:
    return in_float32(default_collate(list(samples)))


def in_float32(arrays: Sample) -> Batch:
    tensors = {key: torch.as_tensor(value) for key, value in arrays.items()}
    return {key: value.float() if value.is_floating_point() else value for key, value in tensors.items()}


def pick(rng: Generator, items: Sequence[T]) -> T:
    return items[int(rng.integers(len(items)))]


def random_rows(table: Batch, count: int, rng: Generator) -> Batch:
    chosen = rng.integers(len(next(iter(table.values()))), size=count)
    return {key: column[chosen] for key, column in table.items()}
