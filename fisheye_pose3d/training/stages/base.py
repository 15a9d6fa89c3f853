"""What the training loop needs to know about a network."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Generic, TypeVar

import torch
from numpy.random import Generator
from torch import Tensor
from torch.utils.data import default_collate

from fisheye_pose3d.networks.layers import Network
from fisheye_pose3d.training.corpus import Corpus

N = TypeVar("N", bound=Network)
T = TypeVar("T")
Batch = dict[str, Tensor]
Sample = dict[str, Any]
Finder = Callable[[type[Network]], Any]
"""Gives the newest weights file of another network, or None."""


class Stage(ABC, Generic[N]):
    kind: ClassVar[type[Network]]
    batch_size: ClassVar[int]
    learning_rate: ClassVar[float]

    def __init__(self, network: N, corpus: Corpus, find: Finder) -> None:
        self.network = network
        self.corpus = corpus

    @abstractmethod
    def batch(self, rng: Generator, size: int) -> Batch:
        """Training samples that depend on `rng` alone, so that a resumed run sees the same ones."""

    @abstractmethod
    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """Weighted terms, to be summed."""

    @abstractmethod
    def validate(self) -> dict[str, float]:
        """Figures on held-out data."""

    def rate(self, parameter: str) -> float:
        """A parameter's share of the learning rate; 0 freezes it."""
        # ResNet's first stage already finds edges, and is a third of the cost of a step.
        return 0.0 if parameter.startswith(("trunk.conv1", "trunk.bn1", "trunk.layer1")) else 1.0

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


def masked_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1)
