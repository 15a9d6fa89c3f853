"""Between a PyTorch network and its weights file, whose format `stored` has."""

import json
from pathlib import Path
from typing import TypeVar

import torch
from safetensors.torch import save
from torch import Tensor

from fisheye_pose3d.files import reading, replacing
from fisheye_pose3d.geometry.skeleton import JOINT_NAMES
from fisheye_pose3d.networks.factored import set_ranks
from fisheye_pose3d.networks.layers import Network
from fisheye_pose3d.networks.stored import ACROSS, FORMAT_VERSION, INPUT_RANGE, SCALE, StoredWeights

# Weights in a tensor. Smaller ones stay float32: rounding them would save under 50 kB each.
_MIN_QUANTISED_SIZE = 16384

N = TypeVar("N", bound=Network)
InputRanges = dict[str, Tensor]
"""For each layer that may run in int8: the lowest and highest input (2, channels) to expect."""


def _quantise(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Signed bytes, and the scale of each output channel."""
    scale = weight.abs().amax(tuple(range(1, weight.ndim)), keepdim=True).clamp(min=1e-12) / 127
    return (weight / scale).round().to(torch.int8), scale


def save_network(network: Network, ranges: InputRanges, path: Path) -> None:
    tensors = {name + INPUT_RANGE: extremes for name, extremes in ranges.items()}
    for name, value in network.state_dict().items():
        if value.ndim in (2, 4) and value.numel() >= _MIN_QUANTISED_SIZE:
            tensors[name], tensors[name + SCALE] = _quantise(value)
        else:
            tensors[name] = value
    metadata = {
        # Version 2 added factors, so earlier releases can read whatever has none.
        "format_version": str(FORMAT_VERSION if any(ACROSS in name for name in tensors) else 1),
        "network": network.name,
        "config": json.dumps(network.config),
        "joints": json.dumps(JOINT_NAMES),
    }
    with replacing(path) as scratch:
        scratch.write_bytes(
            save({name: value.cpu().contiguous() for name, value in tensors.items()}, metadata)
        )


def load_network(kind: type[N], path: Path) -> tuple[N, InputRanges]:
    """With its factored layers as they are stored."""
    weights = StoredWeights.read(kind.name, path)
    ranges = {layer: torch.tensor(extremes) for layer, extremes in weights.input_ranges.items()}
    network = build_network(kind, weights)
    with reading(path, KeyError):
        set_ranks(network, weights.ranks)
    network.load_state_dict({name: torch.from_numpy(one) for name, one in weights.factors.items()}, False)
    return network.eval(), ranges


def build_network(kind: type[N], weights: StoredWeights) -> N:
    """The network in float32 with its factors multiplied out, ready for inference."""
    with reading(weights.path, RuntimeError, TypeError):
        network = kind(**weights.config, pretrained=False)
    weights.check_fit({name: tuple(value.shape) for name, value in network.state_dict().items()})
    network.load_state_dict({name: torch.from_numpy(value) for name, value in weights.state.items()})
    return network.eval()
