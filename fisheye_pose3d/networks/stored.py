"""Reads a weights file with NumPy alone: safetensors, int8 per channel, the configuration in its metadata."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from fisheye_pose3d.errors import InputError
from fisheye_pose3d.files import Field, reading
from fisheye_pose3d.geometry.arrays import Array

FORMAT_VERSION = 2
SCALE, INPUT_RANGE = ":scale", ":input_range"
ACROSS, DOWN = ".across.weight", ".down.weight"


@dataclass(frozen=True)
class StoredWeights:
    path: Path
    network: str
    config: dict[str, Any]
    state: dict[str, Array]
    """The network's state dict, with its int8 weights back in float32 and its factors multiplied out."""
    input_ranges: dict[str, Array]
    """For each layer that may run in int8: the lowest and highest input (2, channels) to expect."""
    factors: dict[str, Array] = field(default_factory=dict)
    """The weights `ACROSS` and `DOWN` of each convolution that is stored as two."""

    @staticmethod
    def read(network: str, path: Path) -> "StoredWeights":
        with reading(path, SafetensorError), safe_open(path, "np") as file:
            metadata = file.metadata() or {}
            if metadata.get("network") != network:
                raise ValueError(f"these are not fisheye_pose3d's {network} weights")
            if int(metadata["format_version"]) > FORMAT_VERSION:
                raise ValueError(f"weights format {metadata['format_version']} needs a newer release")
            config = json.loads(metadata["config"])
            if ":" in str(Field(config, "config").get("backbone").value):
                raise ValueError("the backbone must be one of timm's own, not a path or a hub address")
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            if not all(np.isfinite(value).all() for value in tensors.values()):
                raise ValueError("some weights are not finite")
            state = {
                name: value * tensors[name + SCALE] if name + SCALE in tensors else value
                for name, value in tensors.items()
                if ":" not in name
            }
            factors = {name: state.pop(name) for name in [*state] if name.endswith((ACROSS, DOWN))}
            state |= _multiplied(factors)
        ranges = {
            name.removesuffix(INPUT_RANGE): value
            for name, value in tensors.items()
            if name.endswith(INPUT_RANGE)
        }
        return StoredWeights(path, network, config, state, ranges, factors)

    @property
    def ranks(self) -> dict[str, int]:
        """Of the factored layers."""
        return {name.removesuffix(ACROSS): len(one) for name, one in self.factors.items() if ACROSS in name}

    def check_fit(self, shapes: dict[str, tuple[int, ...]]) -> None:
        """`shapes` are those of the network's state dict."""
        ranges = {f"{layer}.weight": extremes.shape for layer, extremes in self.input_ranges.items()}
        known = shapes | {name: value.shape for name, value in self.factors.items()}
        if shapes != {name: value.shape for name, value in self.state.items()} or any(
            shape != (2, *known.get(name, ())[1:2]) for name, shape in ranges.items()
        ):
            raise InputError(f"{self.path}: the weights don't fit the {self.network} network")


def _multiplied(factors: dict[str, Array]) -> dict[str, Array]:
    kernels = {}
    for layer in {name.removesuffix(ACROSS).removesuffix(DOWN) for name in factors}:
        across, down = (factors.get(layer + part, np.zeros(0)) for part in (ACROSS, DOWN))
        if (across.ndim, down.ndim) != (4, 4) or (*across.shape[::2], 1) != (down.shape[1], 1, down.shape[3]):
            raise ValueError(f"the factors of {layer} don't fit each other")
        kernels[f"{layer}.weight"] = np.einsum("ory,rix->oiyx", down[..., 0], across[:, :, 0], optimize=True)
    return kernels
