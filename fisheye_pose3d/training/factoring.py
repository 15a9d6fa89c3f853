"""Gives a trained network's convolutions the low ranks that change its outputs least.

A kernel is a matrix from (input channel, column) to (output channel, row), and a `Factored` layer is that
matrix at a low rank. It is cut down by its singular values, once each side is weighted: one by how the
inputs vary, and the other by how much the network's outputs depend on it (K-FAC's Fisher information).
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from fisheye_pose3d.networks.factored import factorable, set_ranks

# Added to each side's weights, as a share of their mean. The gradients' are the noisier.
_INPUT_DAMPING, _GRADIENT_DAMPING = 1e-3, 0.05
# A processor works on this many channels at once. A second layer costs about this many more in overhead.
_RANK_STEP, _OVERHEAD_RANKS = 8, 6
# A batch's patches are thinned out to about this many, which is several times their length.
_PATCHES = 6000


@dataclass
class _Usage:
    """One layer's second moments, summed over batches, and the cells of its output."""

    inputs: Any = 0
    gradients: Any = 0
    cells: int = 0


def factor(network: nn.Module, surprises: Iterable[Tensor], cost_share: float) -> None:
    """In place, until the convolutions cost `cost_share` of what they did.

    Each of `surprises` runs the network on a batch, and is its loss on labels drawn from its own outputs.
    """
    layers = factorable(network)
    usages = _usages(network, layers, surprises)
    spectra = {name: _spectrum(layer, usages[name]) for name, layer in layers.items()}
    options = {name: _options(layer, spectra[name][1], usages[name].cells) for name, layer in layers.items()}
    budget = cost_share * sum(table[2, -1] for table in options.values())
    # Every layer gives up as much accuracy for a saving, at the lowest price that meets the budget.
    for price in np.geomspace(1e-20, 1, 2000):
        chosen = {name: table[:, (table[1] + price * table[2]).argmin()] for name, table in options.items()}
        if sum(cost for _, _, cost in chosen.values()) <= budget:
            break
    ranks = {name: int(rank) for name, (rank, _, _) in chosen.items() if rank}
    set_ranks(network, ranks)
    for name, rank in ranks.items():
        left, values, right = spectra[name]
        down, across = (left[:, :rank] * values[:rank]).T, right[:rank]
        # Both halves of a channel get the same size, so that one learning rate suits them.
        balance = (down.norm(dim=1, keepdim=True) / across.norm(dim=1, keepdim=True)).sqrt()
        side = layers[name].kernel_size[0]
        network.get_submodule(name).load_state_dict(
            {
                "across.weight": (across * balance).reshape(rank, -1, 1, side),
                "down.weight": (down / balance).reshape(rank, -1, side, 1).transpose(0, 1),
            }
        )


def _usages(
    network: nn.Module, layers: dict[str, nn.Conv2d], surprises: Iterable[Tensor]
) -> dict[str, _Usage]:
    usages = {layer: _Usage() for layer in layers.values()}

    def record(layer: nn.Conv2d, inputs: tuple[Tensor], output: Tensor) -> None:
        usage, side, stride = usages[layer], layer.kernel_size[0], layer.stride[0]
        usage.cells = output[0, 0].numel()
        usage.inputs += _moment(pad(inputs[0].detach(), (side // 2,) * 2).unfold(3, side, stride))

        def record_gradient(gradient: Tensor) -> None:
            # Each row between the two layers is read by the output rows round it, in reverse order.
            spread = pad(gradient[:, :, :, None], (0, 0, 0, stride - 1)).flatten(2, 3)
            patches = pad(spread, (0, 0, side // 2, side // 2)).unfold(2, side, 1).flip(-1)
            usage.gradients += _moment(patches) * spread[0, 0].numel()

        output.register_hook(record_gradient)  # type: ignore[no-untyped-call]

    hooks = [layer.register_forward_hook(record) for layer in usages]
    first = next(iter(usages)).weight
    network.requires_grad_(False)
    first.requires_grad_()
    for surprise in surprises:
        torch.autograd.grad(surprise, first)
    for hook in hooks:
        hook.remove()
    return {name: usages[layer] for name, layer in layers.items()}


def _moment(patches: Tensor) -> Tensor:
    """The mean outer product of (n, channels, rows, columns, taps), over n, rows and columns."""
    rows = patches.movedim(1, 3).flatten(3).flatten(0, 2).float()
    rows = rows[torch.randperm(len(rows))[:_PATCHES]]
    return rows.T @ rows / len(rows)


def _spectrum(layer: nn.Conv2d, usage: _Usage) -> tuple[Tensor, Tensor, Tensor]:
    """The kernel's matrix is `left * values @ right`. Dropping a term costs the square of its value."""
    kernel = layer.weight.detach().double().transpose(1, 2).flatten(2).flatten(0, 1)
    inputs, gradients = _root(usage.inputs, _INPUT_DAMPING), _root(usage.gradients, _GRADIENT_DAMPING)
    left, values, right = torch.linalg.svd(gradients.T @ kernel @ inputs, full_matrices=False)
    return gradients.T.inverse() @ left, values, right @ inputs.inverse()


def _root(moment: Tensor, damping: float) -> Tensor:
    values, vectors = torch.linalg.eigh(moment.double())
    return torch.as_tensor(vectors * (values.clamp(min=0) + damping * values.mean() + 1e-30).sqrt())


def _options(layer: nn.Conv2d, values: Tensor, cells: int) -> np.ndarray:
    """Rows of ranks, their losses and their multiplications. The last is the layer as it is, as rank 0."""
    ranks, squares = np.arange(_RANK_STEP, len(values), _RANK_STEP), values.cpu().numpy() ** 2
    each = layer.kernel_size[0] * (layer.in_channels * layer.stride[0] + layer.out_channels)
    table = [ranks, squares[::-1].cumsum()[::-1][ranks], cells * each * (ranks + _OVERHEAD_RANKS)]
    return np.column_stack([table, (0, 0, cells * layer.weight.numel())])
