"""Lets code that is written for one frame share each call of a network with other cameras' frames.

Such code is a generator, a `Job`: where it would call a network, it yields the network and its inputs, and
is sent the outputs.
"""

from collections.abc import Generator, Sequence
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from fisheye_pose3d.geometry.arrays import Array, namespace
from fisheye_pose3d.runtime.model import Model

T = TypeVar("T")
Arrays = dict[str, Array]
Job = Generator[tuple[Model, Arrays], Arrays, T]


def alone(job: Job[T]) -> T:
    return together([job])[0]


def together(jobs: Sequence[Job[T]]) -> list[T]:
    """The jobs' results. Those that wait for the same network are served by one call."""
    results: dict[int, T] = {}
    answers: dict[int, Any] = dict.fromkeys(range(len(jobs)))
    while answers:
        waiting: dict[Model, dict[int, Arrays]] = {}
        for index, answer in answers.items():
            try:
                network, inputs = jobs[index].send(answer)
                waiting.setdefault(network, {})[index] = inputs
            except StopIteration as end:
                results[index] = end.value
        answers = {}
        for network, calls in waiting.items():
            answers.update(zip(calls, _in_one_call(network, list(calls.values())), strict=True))
    return [results[index] for index in range(len(jobs))]


def _in_one_call(network: Model, calls: list[Arrays]) -> list[Arrays]:
    if len(calls) == 1:
        return [network(**calls[0])]
    columns = {name: [call[name] for call in calls] for name in calls[0]}
    outputs = network(**{name: namespace(parts[0]).concatenate(parts) for name, parts in columns.items()})
    ends = np.cumsum([0, *map(len, next(iter(columns.values())))])
    return [{name: output[start:end] for name, output in outputs.items()} for start, end in pairwise(ends)]
