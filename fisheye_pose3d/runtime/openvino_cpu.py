"""Runs networks on a CPU with OpenVINO, in int8 where their weights files allow it."""

import math
import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import openvino as ov

from fisheye_pose3d.files import reading
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.networks.graphs import find_graph
from fisheye_pose3d.networks.specs import Spec
from fisheye_pose3d.networks.stored import StoredWeights
from fisheye_pose3d.runtime.backend import Placement
from fisheye_pose3d.runtime.frame import DeviceFrame
from fisheye_pose3d.runtime.int8 import fill_in_int8
from fisheye_pose3d.runtime.model import Model

# Larger batches are no quicker for each picture, and their buffers would be kept for good.
_MAX_PICTURES = 8
# A network that is compiled for a fixed shape is a tenth quicker. Pictures of up to so many pixels go in
# fours, and the rest singly. More than a few threads need larger batches to share among them.
_FIXED_BATCH, _SMALL_PX, _FEW_THREADS = 4, 13_000, 2
_SETTINGS = {
    "PERFORMANCE_HINT": "LATENCY",
    "INFERENCE_PRECISION_HINT": "f32",
    "ENABLE_CPU_PINNING": False,
    # Each new batch or view size would otherwise keep its kernels for good.
    "CPU_RUNTIME_CACHE_CAPACITY": 1000,
}
# One for good: each swaps the thread's signal stack, and dropping two out of order leaves a freed one,
# on which the next signal kills the process.
_CORE = ov.Core()


class OpenVinoBackend:
    name = "cpu OpenVINO int8"
    on_gpu = False

    def __init__(self, placement: Placement) -> None:
        self._threads = placement.threads
        self._serial_px = 0 if placement.threads else placement.serial_px
        self._serial_threads = placement.serial_threads

    def frame(self, image: Array) -> DeviceFrame:
        return DeviceFrame(image)

    def load(self, spec: Spec, path: Path) -> Model:
        network = _Network(_read_model(StoredWeights.read(spec.name, path)), spec.usual_size)

        def threads_for(pixels: int) -> int:
            if not network.takes_pictures:  # The small networks end before a second thread has woken.
                return 1
            return self._threads if pixels > self._serial_px else self._serial_threads

        network.prepare(threads_for(1))
        return Model(spec, lambda *arrays: network.run(threads_for(arrays[0].size // 3), arrays))


class _Network:
    """One network, compiled once for each number of threads and each fixed shape that it runs with."""

    def __init__(self, model: ov.Model, usual_size: tuple[int, int] | None) -> None:
        self._model, self._lock = model, threading.Lock()
        self._requests: dict[tuple[int, int | None], ov.InferRequest] = {}
        self._dtypes = [port.element_type.to_dtype() for port in model.inputs]
        self.takes_pictures = self._dtypes[0] == np.uint8
        picture = model.inputs[0].partial_shape[1:]
        self._usual = (*usual_size[::-1], 3) if usual_size else tuple(picture.to_shape())
        """The shape of the pictures for which there are fixed batches."""
        self._fixed_sizes: tuple[int, ...] = ()
        if self.takes_pictures:
            self._fixed_sizes = (_FIXED_BATCH, 1) if math.prod(self._usual) <= 3 * _SMALL_PX else (1,)

    def prepare(self, threads: int) -> None:
        for size in self._sizes(threads) or (None,):
            self._request(threads, size)

    def run(self, threads: int, arrays: Sequence[Array]) -> tuple[Array, ...]:
        # Handed arrays, OpenVINO spends a third of a millisecond on finding out their types.
        arrays = [np.require(one, dtype, ["C", "W"]) for one, dtype in zip(arrays, self._dtypes, strict=True)]
        parts, start, count = [], 0, len(arrays[0])
        most = _MAX_PICTURES if self.takes_pictures else count
        sizes = self._sizes(threads) if arrays[0].shape[1:] == self._usual else ()
        while start < count:
            size = next((size for size in sizes if size <= count - start), None)
            rows, start = slice(start, start + (size or most)), start + (size or most)
            with self._lock:
                request = self._request(threads, size)
                for index, array in enumerate(arrays):
                    request.set_input_tensor(index, ov.Tensor(array[rows], shared_memory=True))
                parts.append(request.infer().to_tuple())
        return parts[0] if len(parts) == 1 else tuple(map(np.concatenate, zip(*parts, strict=True)))

    def _sizes(self, threads: int) -> tuple[int, ...]:
        return self._fixed_sizes if 0 < threads <= _FEW_THREADS else ()

    def _request(self, threads: int, size: int | None) -> ov.InferRequest:
        if (threads, size) not in self._requests:
            self._requests[threads, size] = self._compile(threads, size)
        return self._requests[threads, size]

    def _compile(self, threads: int, size: int | None) -> ov.InferRequest:
        """With no size, for any."""
        model = self._model
        if size:
            model = model.clone()
            shapes = [self._usual, *(port.partial_shape[1:] for port in model.inputs[1:])]
            model.reshape({port: [size, *shape] for port, shape in zip(model.inputs, shapes, strict=True)})
        settings = _SETTINGS | {"INFERENCE_NUM_THREADS": threads}
        return _CORE.compile_model(model, "CPU", settings).create_infer_request()


def _read_model(weights: StoredWeights) -> ov.Model:
    graph = find_graph(weights)
    with reading(weights.path, RuntimeError):
        return _CORE.read_model(fill_in_int8(graph, weights).SerializeToString())
