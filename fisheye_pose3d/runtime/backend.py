"""The one interface behind which a network runs on a GPU, on OpenVINO or in plain PyTorch."""

import importlib.util
import pkgutil
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from fisheye_pose3d.errors import InputError, needing
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.networks.specs import Spec
from fisheye_pose3d.runtime.frame import DeviceFrame
from fisheye_pose3d.runtime.gpu import automatic_device, gpu_problem
from fisheye_pose3d.runtime.model import Model

BACKENDS = {
    "cpu": "openvino_cpu:OpenVinoBackend",
    "cuda": "cuda:CudaBackend",
    "eager": "eager:EagerBackend",
}
"""Each device's class, which takes a `Placement`. Only the chosen one is imported."""


@dataclass(frozen=True)
class Placement:
    device: str
    threads: int
    """The most CPU threads; 0 chooses by the work."""
    serial_px: int
    """With 0 threads, batches of up to so many pixels run on `serial_threads`; larger ones on every core."""
    serial_threads: int = 1


class Backend(Protocol):
    name: str
    on_gpu: bool

    def load(self, spec: Spec, path: Path) -> Model: ...

    def frame(self, image: Array) -> DeviceFrame: ...


def choose_backend(device: str, threads: int, serial_px: int = 0, serial_threads: int = 1) -> Backend:
    """`device` is auto, cuda:N or a key of `BACKENDS`."""
    if device == "auto":
        device = automatic_device()
    elif re.fullmatch(r"cuda(:\d+)?", device):
        if problem := gpu_problem(int(device.partition(":")[2] or 0)):
            raise InputError(f"device {device} was asked for, but {problem}")
    elif device not in BACKENDS:
        raise InputError(f"device must be auto, {', '.join(BACKENDS)} or cuda:N, not {device!r}")
    if device == "cpu" and importlib.util.find_spec("openvino") is None:
        device = "eager"
    with needing("cuda", f"device {device}"):
        kind = pkgutil.resolve_name(f"{__package__}.{BACKENDS[device.partition(':')[0]]}")
    return kind(Placement(device, threads, serial_px, serial_threads))
