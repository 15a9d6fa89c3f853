"""Runs networks on a CPU with OpenVINO, in int8 where their weights files allow it."""

import threading
from collections.abc import Sequence
from functools import cache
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
        model, lock = _read_model(StoredWeights.read(spec.name, path)), threading.Lock()
        dtypes = [port.element_type.to_dtype() for port in model.inputs]
        takes_pictures = dtypes[0] == np.uint8

        @cache
        def request(threads: int) -> ov.InferRequest:
            settings = _SETTINGS | {"INFERENCE_NUM_THREADS": threads}
            return _CORE.compile_model(model, "CPU", settings).create_infer_request()

        def infer(threads: int, arrays: Sequence[Array]) -> tuple[Array, ...]:
            # Handed arrays, OpenVINO spends a third of a millisecond on finding out their types.
            inputs = [
                np.require(array, dtype, ["C", "W"]) for array, dtype in zip(arrays, dtypes, strict=True)
            ]
            with lock:
                for index, array in enumerate(inputs):
                    request(threads).set_input_tensor(index, ov.Tensor(array, shared_memory=True))
                return tuple(request(threads).infer().to_tuple())

        def threads_for(pixels: int) -> int:
            if not takes_pictures:  # The small networks end before a second thread has woken.
                return 1
            return self._threads if pixels > self._serial_px else self._serial_threads

        def run(*arrays: Array) -> tuple[Array, ...]:
            threads = threads_for(arrays[0].size // 3)
            if not takes_pictures or len(arrays[0]) <= _MAX_PICTURES:
                return infer(threads, arrays)
            starts = range(0, len(arrays[0]), _MAX_PICTURES)
            parts = [
                infer(threads, [array[start : start + _MAX_PICTURES] for array in arrays]) for start in starts
            ]
            return tuple(map(np.concatenate, zip(*parts, strict=True)))

        request(threads_for(1))
        return Model(spec, run)


def _read_model(weights: StoredWeights) -> ov.Model:
    graph = find_graph(weights)
    with reading(weights.path, RuntimeError):
        return _CORE.read_model(fill_in_int8(graph, weights).SerializeToString())
