"""The one interface behind which a network runs on a GPU, on OpenVINO or in plain PyTorch."""

import importlib.util
import re
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import torch

from fisheye_pose3d.arrays import Array
from fisheye_pose3d.errors import InputError
from fisheye_pose3d.networks.layers import Network
from fisheye_pose3d.runtime.eager import TorchBackend

Runner = Callable[..., tuple[Array, ...]]
"""A network's `forward`, on NumPy arrays with a leading batch axis."""


class Backend(Protocol):
    name: str
    on_gpu: bool

    def load(self, kind: type[Network], path: Path) -> Runner: ...


def choose_backend(device: str, threads: int) -> Backend:
    """`device` is auto, cpu, cuda, cuda:N or eager; `threads` caps CPU use, and 0 leaves it free."""
    if not re.fullmatch(r"auto|cpu|eager|cuda(:\d+)?", device):
        raise InputError(f"device must be auto, cpu, cuda, cuda:N or eager, not {device!r}")
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    if device.startswith("cuda"):
        if int(device.partition(":")[2] or 0) >= torch.cuda.device_count():
            raise InputError(f"device {device} was asked for, but PyTorch sees no such GPU")
        return TorchBackend(device, threads)
    if device == "eager" or importlib.util.find_spec("openvino") is None:
        return TorchBackend("cpu", threads)
    from fisheye_pose3d.runtime.openvino_cpu import OpenVinoBackend

    return OpenVinoBackend(threads)
