"""A centre-heatmap person detector for upright pictures."""

import torch
from torch import Tensor, nn

from fisheye_pose3d.networks.layers import Network, Normalise, conv
from fisheye_pose3d.networks.resnet import ResNetTrunk


class Detector(Network):
    """Finds people from about 20 to 220 pixels tall."""

    name = "detector"

    def __init__(self, pretrained: bool = False) -> None:
        super().__init__()
        self.normalise = Normalise()
        self.trunk = ResNetTrunk(pretrained)
        self.lateral8, self.lateral16 = conv(128, 64, 1), conv(256, 128, 1)
        self.context = nn.Sequential(conv(128, 128, stride=2), conv(128, 128))
        self.merge16, self.merge8 = conv(128, 64), conv(64, 64)
        self.head = nn.Conv2d(64, 5, 3, padding=1)
        nn.init.normal_(self.head.weight, std=0.01)
        self.head.bias = nn.Parameter(torch.tensor([-4.0, 0, 0, 0, 0]))

    def example_inputs(self) -> tuple[Tensor, ...]:
        return (torch.zeros(2, 64, 96, 3, dtype=torch.uint8),)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """For each cell: a centre logit, and pixels to the box's left, top, right and bottom."""
        stride8, stride16 = self.trunk(self.normalise(images))
        x = self.lateral16(stride16)
        x = self.merge16(x + nn.functional.interpolate(self.context(x), scale_factor=2.0))
        x = self.merge8(self.lateral8(stride8) + nn.functional.interpolate(x, scale_factor=2.0))
        out = self.head(x).float()
        return out[:, 0], 24 * out[:, 1:].clamp(max=4).exp().permute(0, 2, 3, 1)
