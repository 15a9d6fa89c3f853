"""Runs networks in PyTorch: half precision on a GPU, float32 on a CPU."""

from collections.abc import Callable
from pathlib import Path

import torch

from fisheye_pose3d.arrays import Array
from fisheye_pose3d.networks.layers import Network
from fisheye_pose3d.networks.weights import load_network


class TorchBackend:
    def __init__(self, device: str, threads: int) -> None:
        self._device = torch.device(device)
        self.on_gpu = self._device.type == "cuda"
        self.name = f"{device} fp16" if self.on_gpu else "cpu PyTorch fp32"
        if threads:
            torch.set_num_threads(threads)

    def load(self, kind: type[Network], path: Path) -> Callable[..., tuple[Array, ...]]:
        network, int8_layers = load_network(kind, path)
        network.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        # Only the networks that tolerate int8 are large enough to gain from half precision.
        half = self.on_gpu and bool(int8_layers)

        def run(*arrays: Array) -> tuple[Array, ...]:
            tensors = [torch.tensor(array, device=self._device) for array in arrays]
            tensors = [tensor.float() if tensor.is_floating_point() else tensor for tensor in tensors]
            with torch.inference_mode(), torch.autocast(self._device.type, torch.float16, enabled=half):
                return tuple(output.float().cpu().numpy() for output in network(*tensors))

        return run
