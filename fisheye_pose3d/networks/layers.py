"""Parts that several networks share."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn


class Network(nn.Module):
    """A network with a weights file: `Class(**config)` rebuilds what the file holds."""

    name: ClassVar[str]

    def __init__(self, **config: Any) -> None:
        super().__init__()
        self.config = config

    def example_inputs(self) -> tuple[Tensor, ...]:
        """A batch of the right shapes and types, for exporting."""
        raise NotImplementedError


class Normalise(nn.Module):
    """BGR bytes (n, h, w, 3) to what ImageNet backbones expect."""

    mean: Tensor
    gain: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1), False)
        self.register_buffer("gain", 1 / 255 / torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1), False)

    def forward(self, images: Tensor) -> Tensor:
        # The cast comes first, since that is all that TensorRT does with unsigned bytes.
        return (images.to(self.mean.dtype).permute(0, 3, 1, 2).flip(1) - self.mean) * self.gain


class Residual(nn.Module):
    """Two fully connected layers round a skip connection."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, width), nn.GELU(), nn.Linear(width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.body(x)


class SqueezeExcite(nn.Sequential):
    """Scales each feature by what all of them together make of it."""

    def __init__(self, features: int, squeezed: int) -> None:
        super().__init__(
            nn.Linear(features, squeezed), nn.ReLU(), nn.Linear(squeezed, features), nn.Sigmoid()
        )

    def forward(self, x: Tensor) -> Tensor:
        return x * super().forward(x)  # type: ignore[no-untyped-call]


def conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def pretrained_state(backbone: str, **options: Any) -> dict[str, Tensor]:
    """Downloads a backbone's weights, which only training does."""
    import timm

    return timm.create_model(backbone, pretrained=True, **options).state_dict()
