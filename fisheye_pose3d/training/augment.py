"""Make sharp photographs or renderings look like corners of a cheap fisheye camera.

Whole batches are changed on the device that trains, since a GPU takes more than processors can make.
"""

from functools import cache

import numpy as np
import torch
from scipy.fft import dct
from torch import Tensor

from fisheye_pose3d.training.chance import Dice

_BLOCK_PX = 8
_YCBCR = torch.tensor([[0.114, 0.587, 0.299], [0.5, -0.331, -0.169], [-0.081, -0.419, 0.5]])
_NOISE_SHIFTS = 1 << 20


def degrade(pictures: Tensor, dice: Dice, min_scale: float | Tensor) -> Tensor:
    """Change BGR bytes (n, h, w, 3): colour and exposure, resolution down to `min_scale`, noise, JPEG."""
    with torch.autocast(pictures.device.type, enabled=False):
        scale = torch.where(dice.chance(0.45), dice.log_uniform(min_scale, 1), 1)
        squash = torch.where(scale < 1, dice.log_uniform(0.75, 1.3), 1)
        blur_px = dice.chance(0.25) * dice.uniform(0.2, 1.3)
        sharpening = (blur_px == 0) * dice.chance(0.2) * dice.uniform(0.2, 0.8)
        (down_y, up_y), (down_x, up_x) = (
            _resamplers(side, factor, blur_px * dice.uniform(0.4, 1.6), sharpening)
            for side, factor in zip(pictures.shape[1:3], ((scale * squash).clamp(max=1), scale), strict=True)
        )
        small = _recoloured(down_y @ pictures.permute(0, 3, 1, 2).float() @ down_x.mT, dice)
        pool = _noise(small[0, 0].numel(), small.device)
        noise = pool[dice.uniform(0, _NOISE_SHIFTS).long()].view_as(small[:, :1])
        small = small + noise * _each(dice.chance(0.3) * dice.uniform(1, 7))
        small = _compressed(small, torch.where(dice.chance(0.4), dice.uniform(0.2, 1.4), 0.005))
        return as_bytes(up_y @ small @ up_x.mT)


def as_bytes(planes: Tensor) -> Tensor:
    """From floats (n, 3, h, w) to pictures (n, h, w, 3)."""
    return planes.round().clamp(0, 255).byte().permute(0, 2, 3, 1).contiguous()


def _each(values: Tensor) -> Tensor:
    return values[:, None, None, None]


def _resamplers(side: int, scale: Tensor, blur_px: Tensor, sharpening: Tensor) -> tuple[Tensor, Tensor]:
    """Matrices that shrink one axis into the start of a whole number of JPEG blocks, and enlarge it again."""
    scale, blur_px, sharpening = map(_each, (scale, blur_px, sharpening))
    large, small = (torch.arange(count, device=scale.device) for count in (side, side + -side % _BLOCK_PX))

    def tent(sources: Tensor, centres: Tensor, reach: Tensor | float) -> Tensor:
        weights = (1 - (centres.clamp(0, len(sources) - 1) - sources).abs() / reach).relu()
        return weights / weights.sum(-1, keepdim=True)

    centres, reach = (small[:, None] + 0.5) / scale - 0.5, 0.3 + (0.7 + blur_px) / scale
    down = torch.lerp(tent(large, centres, reach), tent(large, centres, reach + 2 / scale), -sharpening)
    return down, tent(small, (large[:, None] + 0.5) * scale - 0.5, 1.0)


def _recoloured(planes: Tensor, dice: Dice) -> Tensor:
    saturation = ~dice.chance(0.15) * dice.uniform(0.5, 1.4)
    tint = 1 + saturation[:, None] * torch.stack([dice.normal(0.07) for _ in range(3)], 1)
    grey = _YCBCR[0].to(planes).expand(3, 3)
    mix = torch.lerp(grey, torch.eye(3, device=planes.device), saturation[:, None, None])
    mix = mix * (tint * dice.log_uniform(0.55, 1.3)[:, None])[..., None]
    # What a person is doesn't depend on the colour of their clothes.
    mix = torch.where(dice.chance(0.08)[:, None, None], mix.flip(1), mix)
    planes = (mix @ planes.flatten(2)).view_as(planes) + _each(dice.uniform(-14, 28))
    # Surveillance cameras crush dark tones into one, which leaves only the outline of dark clothes.
    black = planes.mean((1, 2, 3), keepdim=True) * _each(dice.chance(0.15) * dice.uniform(0.3, 0.9))
    planes = planes.maximum(black) - 0.7 * black
    return 255 * (planes / 255).clamp(0, 1) ** _each(dice.log_uniform(0.72, 1.4))


def _compressed(planes: Tensor, coarseness: Tensor) -> Tensor:
    """JPEG's rounding of each block's cosine transform. A `coarseness` of 1 is about quality 50."""
    (rows, down), (columns, across) = (_cosines(side, planes.device) for side in planes.shape[2:])
    colours = _YCBCR.to(planes)
    spectra = rows @ (colours @ planes.flatten(2)).view_as(planes) @ columns.T
    steps = (12 + 7 * (down[:, None] + across)) * planes.new_tensor([1, 1.8, 1.8])[:, None, None]
    steps = steps * _each(coarseness)
    spectra = (spectra / steps).round() * steps
    return (_YCBCR.inverse().to(planes) @ (rows.T @ spectra @ columns).flatten(2)).view_as(planes)


@cache
def _cosines(side: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """The transform of every block along an axis, and each row's frequency."""
    blocks = np.kron(np.eye(side // _BLOCK_PX), dct(np.eye(_BLOCK_PX), axis=0, norm="ortho"))
    return torch.tensor(blocks, device=device).float(), torch.arange(side, device=device) % _BLOCK_PX


@cache
def _noise(pixels: int, device: torch.device) -> Tensor:
    """Overlapping rows of normal noise."""
    values = np.random.default_rng(0).standard_normal(_NOISE_SHIFTS + pixels, np.float32)
    return torch.tensor(values, device=device).unfold(0, pixels, 1)
