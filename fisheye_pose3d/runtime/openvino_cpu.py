"""Runs networks on a CPU with OpenVINO, in int8 where their weights files allow it."""

import contextlib
import hashlib
import os
import threading
import warnings
from collections.abc import Callable
from pathlib import Path

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"  # OpenVINO reports home on import unless told first.

import openvino as ov
import torch
from platformdirs import user_cache_path

from fisheye_pose3d.arrays import Array
from fisheye_pose3d.io.files import reading, replacing
from fisheye_pose3d.networks.layers import Network
from fisheye_pose3d.networks.weights import load_network
from fisheye_pose3d.runtime.int8 import mark_for_int8

_SOURCES = [*sorted(Path(__file__).parents[1].glob("networks/*.py")), Path(__file__).with_name("int8.py")]


class OpenVinoBackend:
    name = "cpu OpenVINO int8"
    on_gpu = False

    def __init__(self, threads: int) -> None:
        self._core = ov.Core()
        self._settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,
            # Each new batch or view size would otherwise keep its kernels for good.
            "CPU_RUNTIME_CACHE_CAPACITY": 1000,
        }
        # Without VNNI, x86 sums pairs of byte products in 16 bits, which full-range weights overflow.
        self._weight_limit = 127 if torch.cpu._is_vnni_supported() else 63

    def load(self, kind: type[Network], path: Path) -> Callable[..., tuple[Array, ...]]:
        request = self._core.compile_model(
            self._model(kind, path), "CPU", self._settings
        ).create_infer_request()
        lock = threading.Lock()

        def run(*arrays: Array) -> tuple[Array, ...]:
            with lock:
                return tuple(request.infer(list(arrays)).to_tuple())

        return run

    def _model(self, kind: type[Network], path: Path) -> ov.Model:
        """Converting takes seconds, so the result is kept; a lost or broken copy is made again."""
        digest = hashlib.sha256(f"{ov.get_version()} {self._weight_limit}".encode())
        with reading(path):
            for source in (path, *_SOURCES):
                digest.update(source.read_bytes())
        cached = user_cache_path("fisheye_pose3d") / f"{kind.name}-{digest.hexdigest()[:24]}.xml"
        with contextlib.suppress(RuntimeError):
            return self._core.read_model(cached)
        model = self._convert(kind, path)
        with (
            contextlib.suppress(OSError, RuntimeError),
            replacing(cached) as graph,
            replacing(cached.with_suffix(".bin")) as weights,
        ):
            ov.serialize(model, graph, weights)
        return model

    def _convert(self, kind: type[Network], path: Path) -> ov.Model:
        network, ranges = load_network(kind, path)
        mark_for_int8(network, ranges, self._weight_limit)
        example = network.example_inputs()
        shapes = [[-1, -1, -1, 3] if kind.any_size else [-1, *tensor.shape[1:]] for tensor in example]
        inputs = [
            (ov.PartialShape(shape), tensor.numpy().dtype.type)
            for shape, tensor in zip(shapes, example, strict=True)
        ]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ov.convert_model(network, example_input=example, input=inputs)
