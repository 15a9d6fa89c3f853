"""The loop that every stage runs, on Lightning Fabric."""

import time
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from itertools import count, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning.fabric import Fabric
from torch import Tensor, nn

from fisheye_pose3d.errors import InputError
from fisheye_pose3d.training.batches import Batches, made_by_workers
from fisheye_pose3d.training.checkpoint import Position, load_checkpoint, save_checkpoint
from fisheye_pose3d.training.optimiser import Optimiser
from fisheye_pose3d.training.parallel import share_batch_norm, together
from fisheye_pose3d.training.publishing import Publisher
from fisheye_pose3d.training.stages.base import Batch, Stage
from fisheye_pose3d.viz.progress import progress_bar

_CHECKPOINT_S = 120
_VALIDATION_S = 900
_PLOT_EVERY_STEPS = 10
_DEFAULT_MINUTES = 10.0


@dataclass(frozen=True)
class Schedule:
    """A run ends at whichever of `max_steps` and `minutes` comes first. `batch_size` is for all processes."""

    max_steps: int | None = None
    minutes: float | None = None
    batch_size: int | None = None
    rate_factor: float = 1.0
    seed: int = 0
    workers: int = 0
    compile: bool = False

    def done(self, position: Position) -> float:
        by_steps = position.step / self.max_steps if self.max_steps else 0
        by_time = position.seconds / 60 / self.minutes if self.minutes else 0
        return min(1.0, max(by_steps, by_time))


class _Losses(nn.Module):
    """The stage's losses as a `forward`, which is where Fabric puts mixed precision and DDP."""

    def __init__(self, stage: Stage[Any]) -> None:
        super().__init__()
        self.network, self._stage = stage.network, stage

    def forward(self, batch: Callable[[], Batch]) -> dict[str, Tensor]:
        """Fabric would round the labels to bfloat16 if it could see them."""
        return self._stage.losses(batch())


class Learner:
    """One stage's network, optimiser and batches, in this process."""

    def __init__(self, fabric: Fabric, stage: Stage[Any], schedule: Schedule) -> None:
        self._fabric, self._stage, self._schedule = fabric, stage, schedule
        self.batches = Batches(
            stage,
            schedule.batch_size or stage.batch_size,
            schedule.seed,
            fabric.global_rank,
            fabric.world_size,
        )
        stage.prepare(schedule.workers)
        for part in stage.heavy_parts() if schedule.compile else ():
            part.compile()
        if fabric.world_size > 1:
            share_batch_norm(stage.network, fabric.device)
        self.optimiser = Optimiser(
            stage.network, lambda name: stage.learning_rate * stage.rate(name), stage.recipe
        )
        self._losses = fabric.setup_module(_Losses(stage))

    def coming(self, first_step: int) -> Generator[Batch, None, None]:
        """Each is made ready while the one before it is learned from."""
        loader = made_by_workers(self.batches, count(first_step), self._schedule.workers)
        side = torch.cuda.Stream(self._fabric.device) if self._fabric.device.type == "cuda" else None  # type: ignore[no-untyped-call]

        def ready(batch: Batch | InputError) -> Batch:
            if isinstance(batch, InputError):
                raise batch
            with torch.cuda.stream(side):
                batch = self._stage.ready(batch)
            if side:
                side.synchronize()
            return batch

        with ThreadPoolExecutor(1) as ahead:
            for now, _ in pairwise(ahead.submit(ready, batch) for batch in loader):
                yield now.result()

    def backward(self, batch: Batch, step: int) -> dict[str, float]:
        torch.manual_seed(hash((self._schedule.seed, step, self._fabric.global_rank)))  # For dropout.
        self._stage.network.train()
        for layer in self._stage.network.modules():
            if isinstance(layer, nn.BatchNorm2d | nn.SyncBatchNorm):
                layer.train(self._stage.learns_statistics and layer.weight.requires_grad)
        self._buffers = [buffer.clone() for buffer in self._stage.network.buffers()]
        with together():
            terms = self._losses(lambda: batch)
            self._fabric.backward(torch.stack(list(terms.values())).sum())
        return {key: value.item() for key, value in terms.items()}

    @torch.no_grad()
    def blame(self, step: int) -> InputError:
        """Which sample made the step's loss or gradient infinite, found by trying each alone."""
        stage = self._stage
        for buffer, before in zip(stage.network.eval().buffers(), self._buffers, strict=True):
            buffer.copy_(before)

        def loss(part: int) -> float:
            terms = stage.losses(stage.ready(self.batches.part(step, part)))
            return float(torch.stack(list(terms.values())).sum().nan_to_num(np.inf, np.inf))

        sample = self.batches.name(step, max(self.batches.parts, key=loss))
        return InputError(
            f"the loss is not finite at step {step}, and worst on {sample}; the last checkpoint is whole"
        )


def fit(fabric: Fabric, stage: Stage[Any], name: str, schedule: Schedule, output: Path) -> dict[str, float]:
    """Train, or go on from `output`'s checkpoint; write the weights and return the validation."""
    if not (schedule.max_steps or schedule.minutes):
        steps = stage.natural_steps(schedule.batch_size or stage.batch_size)
        schedule = replace(schedule, max_steps=steps, minutes=None if steps else _DEFAULT_MINUTES)
    learner, checkpoint = Learner(fabric, stage, schedule), output / "checkpoints" / f"{name}.safetensors"
    position = (
        load_checkpoint(checkpoint, stage.network, learner.optimiser) if checkpoint.exists() else Position()
    )
    recent: list[dict[str, float]] = []
    saved_s = validated_s = position.seconds
    with ExitStack() as stack:
        bar = stack.enter_context(progress_bar(shown=fabric.is_global_zero))
        coming = stack.enter_context(closing(learner.coming(position.step)))
        publisher = (
            stack.enter_context(closing(Publisher(stage, name, learner.batches, output)))
            if fabric.is_global_zero
            else None
        )

        def record(*, validate: bool) -> dict[str, float]:
            figures = {key: float(np.mean([terms[key] for terms in recent])) for key in (recent or [{}])[0]}
            if publisher:
                save_checkpoint(checkpoint, stage.network, learner.optimiser, position)
                with fabric.autocast(), torch.compiler.set_stance("force_eager"):
                    figures |= publisher.publish(position) if validate else {}
                bar.console.print(publisher.log(position, figures), markup=False, soft_wrap=True)
            recent.clear()
            fabric.barrier()
            return figures

        task = bar.add_task(name, total=1.0)
        while (done := schedule.done(position)) < 1:
            started = time.monotonic()
            recent.append(learner.backward(next(coming), position.step))
            finite = learner.optimiser.step(schedule.rate_factor * stage.pace(position.step, done))
            if not (finite and np.isfinite(sum(recent[-1].values()))):
                raise learner.blame(position.step)
            position.step += 1
            position.seconds += float(fabric.all_reduce(time.monotonic() - started))  # type: ignore[arg-type]
            bar.update(
                task,
                completed=done,
                description=f"{name}: step {position.step}, loss {sum(recent[-1].values()):.3f}",
            )
            if publisher and position.step % _PLOT_EVERY_STEPS == 0:
                publisher.plot(position, recent[-1])
            if position.seconds - saved_s > _CHECKPOINT_S:
                due = stage.publishes_midway and position.seconds - validated_s > _VALIDATION_S
                record(validate=due)
                saved_s, validated_s = position.seconds, position.seconds if due else validated_s
        return record(validate=True)
