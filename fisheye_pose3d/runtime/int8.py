"""Marks a network's layers for int8, from the input ranges stored with its weights."""

import torch
from torch import Tensor, nn

from fisheye_pose3d.networks.weights import InputRanges, quantise


class Int8Layer(nn.Module):
    """A linear or convolution layer between the fake quantisers that OpenVINO turns into int8."""

    def __init__(self, layer: nn.Linear | nn.Conv2d, extremes: Tensor, weight_limit: int) -> None:
        super().__init__()
        self.layer, self._weight_limit = layer, weight_limit
        self.smoothing = None
        if isinstance(layer, nn.Linear):
            # A transformer's few huge channels would use up the whole byte, so half of each
            # channel's size moves into the weights (SmoothQuant).
            weight_size = layer.weight.abs().amax(0).clamp(min=1e-4)
            self.smoothing = (weight_size / extremes.abs().amax(0).clamp(min=1e-2)).sqrt()
            layer.weight.div_(self.smoothing)
            extremes = extremes * self.smoothing
        low, high = min(float(extremes.min()), 0), max(float(extremes.max()), 1e-6)
        self._step = (high - low) / 255
        self._zero = round(-low / self._step)
        self._weight_steps = quantise(layer.weight, weight_limit)[1].flatten()

    def forward(self, x: Tensor) -> Tensor:
        if self.smoothing is not None:
            x = x * self.smoothing
        x = torch.fake_quantize_per_tensor_affine(x, self._step, self._zero, 0, 255)
        steps, limit = self._weight_steps, self._weight_limit
        zeros = torch.zeros_like(steps, dtype=torch.int32)
        weight = torch.fake_quantize_per_channel_affine(self.layer.weight, steps, zeros, 0, -limit, limit)
        if isinstance(self.layer, nn.Linear):
            return nn.functional.linear(x, weight, self.layer.bias)
        return self.layer._conv_forward(x, weight, self.layer.bias)


@torch.no_grad()
def mark_for_int8(network: nn.Module, ranges: InputRanges, weight_limit: int) -> None:
    """Change `network` in place."""
    network.requires_grad_(False)
    for name, extremes in ranges.items():
        network.set_submodule(name, Int8Layer(network.get_submodule(name), extremes, weight_limit))  # type: ignore[arg-type]
