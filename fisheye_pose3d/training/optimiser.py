"""AdamW with a learning rate for each parameter, and a state that fits in safetensors."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

_WEIGHT_DECAY = 0.03
_MAX_GRADIENT_NORM = 3.0


class Optimiser:
    """`rate` gives each parameter's learning rate, by name; 0 freezes it."""

    def __init__(self, network: nn.Module, rate: Callable[[str], float]) -> None:
        self._network = network
        groups = []
        for name, weight in network.named_parameters():
            weight.requires_grad_(rate(name) > 0)
            if weight.requires_grad:
                decay = _WEIGHT_DECAY if weight.ndim > 1 else 0
                groups.append({"params": [weight], "peak_lr": rate(name), "weight_decay": decay})
        self._adam = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)

    def step(self, rate_factor: float) -> None:
        nn.utils.clip_grad_norm_(self._network.parameters(), _MAX_GRADIENT_NORM)
        for group in self._adam.param_groups:
            group["lr"] = group["peak_lr"] * rate_factor
        self._adam.step()
        self._network.zero_grad()

    def state(self) -> dict[str, Tensor]:
        state = self._adam.state_dict()["state"]
        return {f"{index}.{key}": value for index in state for key, value in state[index].items()}

    def restore(self, state: dict[str, Tensor]) -> None:
        saved = self._adam.state_dict()
        for name, value in state.items():
            index, key = name.split(".")
            # Fused AdamW needs its moments laid out in memory as the weight is.
            weight = self._adam.param_groups[int(index)]["params"][0]
            saved["state"].setdefault(int(index), {})[key] = (
                torch.empty_like(weight).copy_(value) if value.ndim else value
            )
        self._adam.load_state_dict(saved)
