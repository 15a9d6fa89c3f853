"""Convolutions of low rank, which a CPU runs in about half the time."""

from collections.abc import Mapping

from torch import Tensor, nn


class Factored(nn.Module):
    """Stands in for a square convolution: one along the rows into `rank` channels, then one down them."""

    def __init__(self, dense: nn.Conv2d, rank: int) -> None:
        super().__init__()
        side, stride = dense.kernel_size[0], dense.stride[0]
        self.across = nn.Conv2d(dense.in_channels, rank, (1, side), (1, stride), (0, side // 2), bias=False)
        self.down = nn.Conv2d(rank, dense.out_channels, (side, 1), (stride, 1), (side // 2, 0), bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.down(self.across(x))


def factorable(network: nn.Module) -> dict[str, nn.Conv2d]:
    return {
        name: layer
        for name, layer in network.named_modules()
        if isinstance(layer, nn.Conv2d) and min(layer.kernel_size) > 1 and layer.bias is None
    }


def set_ranks(network: nn.Module, ranks: Mapping[str, int]) -> None:
    """Puts an untrained `Factored` in the place of each named layer."""
    layers = factorable(network)
    for name, rank in ranks.items():
        network.set_submodule(name, Factored(layers[name], rank).to(layers[name].weight.device))
