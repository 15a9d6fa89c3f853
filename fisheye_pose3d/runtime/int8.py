"""Converts a network for OpenVINO, in int8 where input ranges are stored with its weights."""

import warnings
from functools import partial
from pathlib import Path

import openvino as ov
import torch
from timm.models.resnet import BasicBlock
from torch import Tensor, nn

from fisheye_pose3d.networks.layers import Network
from fisheye_pose3d.networks.weights import InputRanges, load_network, quantise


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
        self.given_bytes = False

    def as_bytes(self, x: Tensor) -> Tensor:
        return torch.fake_quantize_per_tensor_affine(x, self._step, self._zero, 0, 255)

    def forward(self, x: Tensor) -> Tensor:
        if self.smoothing is not None:
            x = x * self.smoothing
        x = x if self.given_bytes else self.as_bytes(x)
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
    # A skip connection left in float would keep every block's output, and the pooling, in float too.
    for block in network.modules():
        if isinstance(block, BasicBlock) and isinstance(first := block.conv1, Int8Layer):
            block.register_forward_pre_hook(partial(_quantise_input, first))
            for layer in (first, *(block.downsample or nn.Sequential()).children()):
                if isinstance(layer, Int8Layer):
                    layer.given_bytes = True


def _quantise_input(layer: Int8Layer, _: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    return layer.as_bytes(inputs[0])


def convert(kind: type[Network], path: Path) -> ov.Model:
    """The OpenVINO model, for batches of any size."""
    network, ranges = load_network(kind, path)
    # Without VNNI, x86 sums pairs of byte products in 16 bits, which full-range weights overflow.
    mark_for_int8(network, ranges, 127 if torch.cpu._is_vnni_supported() else 63)
    example = network.example_inputs()
    shapes = [[-1, -1, -1, 3] if kind.any_size else [-1, *tensor.shape[1:]] for tensor in example]
    inputs = [
        (ov.PartialShape(shape), tensor.numpy().dtype.type)
        for shape, tensor in zip(shapes, example, strict=True)
    ]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ov.convert_model(network, example_input=example, input=inputs)
