"""The loop that every stage runs: steps, checkpoints, validation and export."""

import json
import time
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from fisheye_pose3d.errors import InputError
from fisheye_pose3d.networks.weights import InputRanges, save_network, weights_path
from fisheye_pose3d.progress import progress_bar
from fisheye_pose3d.training.checkpoint import Position, load_checkpoint, save_checkpoint
from fisheye_pose3d.training.optimiser import Optimiser
from fisheye_pose3d.training.stages.base import Batch, Stage

_CHECKPOINT_S = 120
_VALIDATION_S = 900
_WARM_UP_STEPS = 60
_DECAY_SHARE = 0.7
_RANGE_BATCHES = 6


@dataclass(frozen=True)
class Schedule:
    """A run ends at whichever of `max_steps` and `minutes` comes first."""

    max_steps: int | None = None
    minutes: float | None = None
    batch_size: int | None = None
    rate_factor: float = 1.0
    seed: int = 0
    workers: int = 0

    def done(self, position: Position) -> float:
        by_steps = position.step / self.max_steps if self.max_steps else 0
        by_time = position.seconds / 60 / self.minutes if self.minutes else 0
        return min(1.0, max(by_steps, by_time))

    def rate(self, position: Position) -> float:
        """Warm up, hold, then fall linearly to zero."""
        warm_up = min(1, (position.step + 1) / _WARM_UP_STEPS)
        return self.rate_factor * warm_up * min(1, (1 - self.done(position)) / _DECAY_SHARE)


class _Batches(Dataset[Batch]):
    def __init__(self, stage: Stage[Any], schedule: Schedule) -> None:
        self._stage, self._schedule = stage, schedule

    def __getitem__(self, step: int) -> Batch:
        rng = np.random.default_rng([self._schedule.seed, step])
        return self._stage.batch(rng, self._schedule.batch_size or self._stage.batch_size)


def fit(stage: Stage[Any], name: str, schedule: Schedule, output: Path) -> dict[str, float]:
    """Train, or go on from `output`'s checkpoint; write the weights and return the validation."""
    network = stage.network
    optimiser = Optimiser(network, lambda parameter: stage.learning_rate * stage.rate(parameter))
    checkpoint = output / "checkpoints" / f"{name}.safetensors"
    position = load_checkpoint(checkpoint, network, optimiser) if checkpoint.exists() else Position()
    batches = _Batches(stage, schedule)
    loader = iter(
        DataLoader(batches, batch_size=None, sampler=count(position.step), num_workers=schedule.workers)
    )
    recent: list[dict[str, float]] = []
    saved_s = validated_s = position.seconds
    with progress_bar() as bar:
        task = bar.add_task(name, total=1.0)
        while schedule.done(position) < 1:
            started = time.monotonic()
            recent.append(_step(stage, next(loader), position.step))
            optimiser.step(schedule.rate(position))
            position.step += 1
            position.seconds += time.monotonic() - started
            status = f"{name}: step {position.step}, loss {sum(recent[-1].values()):.3f}"
            bar.update(task, completed=schedule.done(position), description=status)
            if position.seconds - saved_s > _CHECKPOINT_S:
                save_checkpoint(checkpoint, network, optimiser, position)
                figures = {key: float(np.mean([terms[key] for terms in recent])) for key in recent[0]}
                if position.seconds - validated_s > _VALIDATION_S:
                    figures |= _publish(stage, batches, output)
                    validated_s = position.seconds
                bar.console.print(_log(output, name, position, figures), markup=False, soft_wrap=True)
                saved_s, recent = position.seconds, []
        save_checkpoint(checkpoint, network, optimiser, position)
        figures = _publish(stage, batches, output)
        bar.console.print(_log(output, name, position, figures), markup=False, soft_wrap=True)
    return figures


def _step(stage: Stage[Any], batch: Batch, step: int) -> dict[str, float]:
    stage.network.train()
    for layer in stage.network.modules():
        if isinstance(layer, nn.BatchNorm2d) and not layer.weight.requires_grad:
            layer.eval()
    with _mixed_precision(stage.device):
        terms = stage.losses(stage.on_device(batch))
    loss = torch.stack(list(terms.values())).sum()
    if not loss.isfinite():
        raise InputError(f"the loss is not finite at step {step}; the last checkpoint is whole")
    loss.backward()  # type: ignore[no-untyped-call]
    return {key: value.item() for key, value in terms.items()}


def _mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 only where the hardware has it: emulated, it is three times slower than float32."""
    on_gpu = device.type == "cuda"
    native = torch.cuda.is_bf16_supported(False) if on_gpu else torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


@torch.no_grad()
def _publish(stage: Stage[Any], batches: _Batches, output: Path) -> dict[str, float]:
    stage.network.eval()
    with _mixed_precision(stage.device):
        save_network(stage.network, _input_ranges(stage, batches), weights_path(output, stage.kind))
        return stage.validate()


def _input_ranges(stage: Stage[Any], batches: _Batches) -> InputRanges:
    """Each int8 layer's extreme inputs per channel, averaged over a few batches."""
    seen: dict[nn.Module, list[Tensor]] = {}

    def record(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        values = inputs[0].movedim(1, -1) if isinstance(layer, nn.Conv2d) else inputs[0]
        seen.setdefault(layer, []).append(torch.stack(values.flatten(0, -2).float().aminmax(dim=0)))

    layers = {
        name: layer
        for name, layer in stage.network.named_modules()
        if isinstance(layer, nn.Conv2d | nn.Linear) and stage.int8_layers()(name)
    }
    hooks = [layer.register_forward_pre_hook(record) for layer in layers.values()]
    for step in range(_RANGE_BATCHES if layers else 0):
        stage.run(stage.on_device(batches[step]))
    for hook in hooks:
        hook.remove()
    return {name: torch.stack(seen[layer]).mean(0) for name, layer in layers.items()}


def _log(output: Path, name: str, position: Position, figures: dict[str, float]) -> str:
    entry = {key: round(value, 4) for key, value in (asdict(position) | figures).items()}
    with (output / "log.jsonl").open("a", encoding="utf-8") as log:
        print(json.dumps({"stage": name} | entry), file=log)
    return f"{name}: " + ", ".join(f"{key} {value:g}" for key, value in entry.items())
