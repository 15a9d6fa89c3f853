"""Runs networks on a GPU: half precision, with each shape of input replayed as a CUDA graph."""

import logging
import threading
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.networks.specs import Spec
from fisheye_pose3d.networks.stored import StoredWeights
from fisheye_pose3d.networks.weights import build_network
from fisheye_pose3d.runtime.backend import Placement
from fisheye_pose3d.runtime.eager import as_input
from fisheye_pose3d.runtime.frame import DeviceFrame
from fisheye_pose3d.runtime.model import Model
from fisheye_pose3d.runtime.torch_frame import TorchFrame

# Each size needs a graph of its own, so there are few, at the price of some padding.
_BATCH_SIZES = (1, 4, 8, 16, 24, 32, 64)
# For each network. A graph keeps its buffers, so the least recently used one is dropped.
_MAX_GRAPHS = 16
_log = logging.getLogger(__name__)
Forward = Callable[..., Sequence[Tensor]]


class CudaBackend:
    on_gpu = True

    def __init__(self, placement: Placement) -> None:
        self.name, self._device = f"{placement.device} fp16", torch.device(placement.device)
        self._lock = threading.Lock()
        if placement.threads:
            torch.set_num_threads(placement.threads)

    def frame(self, image: Array) -> DeviceFrame:
        return TorchFrame(image, self._device)

    def load(self, spec: Spec, path: Path) -> Model:
        # A GPU is held back by the number of layers more than by their size, so factors gain nothing.
        weights = StoredWeights.read(spec.name, path)
        network, int8_layers = build_network(spec.kind(), weights), weights.input_ranges
        network.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]

        def forward(*inputs: Tensor) -> Sequence[Tensor]:
            # Only the networks that tolerate int8 are large enough to gain from half precision.
            with torch.autocast("cuda", torch.float16, enabled=bool(int8_layers), cache_enabled=False):
                return network(*inputs)

        batched = PaddedRunner(forward, self._device, _graphed)

        def run(*arrays: Array) -> tuple[Array, ...]:
            with self._lock, torch.cuda.device(self._device):
                return batched(*arrays)

        return Model(spec, run)


Replayer = Callable[[Callable[[], Tensor]], Callable[[], Tensor]]
"""Turns a function of fixed tensors into a quicker one."""


class PaddedRunner:
    """Pads each batch to one of a few sizes, and brings all its outputs back in one copy."""

    def __init__(self, forward: Forward, device: torch.device, replayer: Replayer) -> None:
        self._forward, self._device, self._replayer = forward, device, replayer
        self._prepared = lru_cache(_MAX_GRAPHS)(self._prepare)

    @torch.inference_mode()
    def __call__(self, *arrays: Array) -> tuple[Array, ...]:
        parts = zip(*(as_input(array).split(_BATCH_SIZES[-1]) for array in arrays), strict=True)  # type: ignore[no-untyped-call]
        return tuple(map(np.concatenate, zip(*map(self._run, parts), strict=True)))

    def _run(self, inputs: Sequence[Tensor]) -> list[Array]:
        count = len(inputs[0])
        padded = next(size for size in _BATCH_SIZES if size >= count)
        slots, replay, shapes = self._prepared(tuple(((padded, *x.shape[1:]), x.dtype) for x in inputs))
        for slot, value in zip(slots, inputs, strict=True):
            slot[:count].copy_(value)
        columns = np.split(replay()[:count].cpu().numpy(), np.cumsum([shape.numel() for shape in shapes]), 1)
        return [column.reshape(count, *shape) for column, shape in zip(columns, shapes, strict=False)]

    def _prepare(
        self, layout: tuple[tuple[tuple[int, ...], torch.dtype], ...]
    ) -> tuple[list[Tensor], Callable[[], Tensor], list[torch.Size]]:
        slots = [torch.ones(shape, dtype=dtype, device=self._device) for shape, dtype in layout]
        shapes = [output.shape[1:] for output in self._forward(*slots)]

        def packed() -> Tensor:
            return torch.cat([output.float().reshape(len(output), -1) for output in self._forward(*slots)], 1)

        return slots, self._replayer(packed), shapes


def _graphed(function: Callable[[], Tensor]) -> Callable[[], Tensor]:
    graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()  # type: ignore[no-untyped-call]
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        function()  # Libraries set up their workspaces on a stream's first call, which can't be captured.
    torch.cuda.current_stream().wait_stream(side)
    try:
        with torch.cuda.graph(graph, stream=side, capture_error_mode="thread_local"):
            output = function()
    except RuntimeError as error:
        _log.warning("a network runs without a CUDA graph, and so more slowly: %s", error)
        return function

    def replay() -> Tensor:
        graph.replay()
        return output

    return replay
