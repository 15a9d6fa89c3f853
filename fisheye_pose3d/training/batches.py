"""Each step's batch, the same however many processes and workers share the making of it."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from fisheye_pose3d.errors import InputError
from fisheye_pose3d.training.corpus import used_images
from fisheye_pose3d.training.stages.base import Batch, Stage


def made_by_workers(
    batches: Dataset[Batch | InputError], numbers: Iterable[int], workers: int
) -> Iterable[Batch | InputError]:
    """The workers are forked, so that they share the data set. Others would each be sent a copy."""
    context = "fork" if workers else None
    return DataLoader(batches, None, sampler=numbers, num_workers=workers, multiprocessing_context=context)


class Batches(Dataset[Batch | InputError]):
    """`size` is over all `processes`; this one, `rank`, makes its share of the parts."""

    def __init__(self, stage: Stage[Any], size: int, seed: int, rank: int = 0, processes: int = 1) -> None:
        self._stage, self._seed = stage, seed
        if size % processes:
            raise InputError(
                f"a batch of {size} can't be shared evenly among {processes} processes; set --batch-size"
            )
        self._part_size = int(np.gcd(stage.part_size, size // processes))
        count = size // processes // self._part_size
        self.parts = range(rank * count, (rank + 1) * count)

    def __getitem__(self, step: int) -> Batch | InputError:
        """An error is handed over, since a worker would bury one that it raised in a traceback."""
        try:
            return self.whole(step)
        except InputError as error:
            return error

    def whole(self, step: int) -> Batch:
        parts = [self.part(step, part) for part in self.parts]
        keys = {key for part in parts for key in part}
        return {key: torch.cat([part[key] for part in parts if key in part]) for key in keys}

    def part(self, step: int, part: int) -> Batch:
        return self._stage.batch(np.random.default_rng([self._seed, step, part]), self._part_size)

    def name(self, step: int, part: int) -> str:
        paths: list[Path] = []
        token = used_images.set(paths)
        self.part(step, part)
        used_images.reset(token)
        return str(paths[0]) if paths else f"part {part} of the batch, which is made of poses and not images"
