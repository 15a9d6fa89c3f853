"""Samples views where the networks run, so that a frame crosses to the GPU once."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.sampling import CELL_PX, SamplingMap
from fisheye_pose3d.runtime.frame import DeviceFrame


class TorchFrame(DeviceFrame):
    def __init__(self, image: Array, device: torch.device) -> None:
        super().__init__(image)
        self._device = device

    @cached_property
    def _levels(self) -> list[torch.Tensor]:
        """The frame and its halvings. One that no network looks at is never uploaded."""
        return [torch.tensor(self.image, device=self._device).permute(2, 0, 1)[None].float()]

    def sample(self, maps: Sequence[SamplingMap], *, mirror: bool = False) -> Any:
        (width, height), device = maps[0].size, self._device
        if any(where.exact is not None for where in maps):  # A map across a seam can't be interpolated.
            return torch.tensor(super().sample(maps, mirror=mirror), device=device)
        levels = np.array([where.level for where in maps])
        while len(self._levels) <= levels.max():
            self._levels.append(functional.avg_pool2d(self._levels[-1], 2))
        corners = np.array([(where.window[1].start, where.window[0].start) for where in maps])
        sizes = np.array([self._levels[level].shape[:1:-1] for level in levels])
        coarse = np.array([where.coarse for where in maps]) + (corners / 2 ** levels[:, None])[:, None, None]
        coarse = ((coarse + 0.5) * (2 / sizes)[:, None, None] - 1).astype(np.float32)
        grids = functional.interpolate(
            torch.tensor(coarse, device=device).permute(0, 3, 1, 2), scale_factor=CELL_PX, mode="bilinear"
        ).permute(0, 2, 3, 1)[:, CELL_PX : CELL_PX + height, CELL_PX : CELL_PX + width]
        pictures = torch.empty(len(maps), height, width, 3, dtype=torch.uint8, device=device)
        for level in np.unique(levels):
            chosen = torch.tensor(np.flatnonzero(levels == level), device=device)
            tall = functional.grid_sample(
                self._levels[level], grids[chosen].reshape(1, -1, width, 2), align_corners=False
            )
            pictures[chosen] = tall[0].permute(1, 2, 0).reshape(-1, height, width, 3).round().byte()
        return torch.cat([pictures, pictures.flip(2)]) if mirror else pictures
