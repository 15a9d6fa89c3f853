"""Tells people apart by their clothes, hair and skin."""

import torch
from torch import Tensor, nn

from fisheye_pose3d.geometry.skeleton import JOINTS
from fisheye_pose3d.networks.layers import Network, Residual
from fisheye_pose3d.networks.specs import BODY_TILES, SIGNATURE_FEATURES, TILE_PX

_CHANNELS, _TILE_FEATURES, _WIDTH = 32, 32, 192
# Black clothes differ by a few levels, which a logarithm brings out. Below this level it is mostly noise.
_DARK_LEVEL = 12.0


class AppearanceNet(Network):
    """From tiles that follow a body's parts, to a signature. `perception.appearance` compares two."""

    name = "appearance"

    def __init__(self, pretrained: bool = False) -> None:
        super().__init__()
        # Each cell is 2x2 pixels, so no filter reaches into the next tile.
        self.cells = nn.Sequential(
            nn.Conv2d(3, _CHANNELS, 2, 2), nn.ReLU(), nn.Conv2d(_CHANNELS, _CHANNELS, 1), nn.ReLU()
        )
        self.place = nn.Parameter(torch.zeros(BODY_TILES, (TILE_PX // 2) ** 2, 1))
        self.body_key = nn.Linear(_CHANNELS, _CHANNELS)
        self.seen = nn.Linear(JOINTS, BODY_TILES * _TILE_FEATURES)
        self.tile = nn.Linear(_CHANNELS, _TILE_FEATURES)
        self.whole = nn.Sequential(
            nn.Linear(BODY_TILES * _TILE_FEATURES, _WIDTH),
            Residual(_WIDTH),
            nn.Linear(_WIDTH, SIGNATURE_FEATURES),
        )

    def example_inputs(self) -> tuple[Tensor, ...]:
        return torch.zeros(2, BODY_TILES * TILE_PX, TILE_PX, 3, dtype=torch.uint8), torch.zeros(2, JOINTS)

    def forward(self, tiles: Tensor, confidence: Tensor) -> tuple[Tensor]:
        levels = (tiles.to(confidence.dtype) + _DARK_LEVEL).log() - 4.3
        # Colour is a small difference between the channels, so it is magnified.
        grey = levels.mean(-1, keepdim=True)
        cells = self.cells((grey + 4 * (levels - grey)).permute(0, 3, 1, 2))
        cells = cells.flatten(2).transpose(1, 2).unflatten(1, (BODY_TILES, -1))
        # A tile also holds some of what is behind the limb. Cells like the tile's usual one count most.
        usual = (self.place.softmax(1) * cells).sum(2, keepdim=True)
        weights = (self.place + (self.body_key(usual) * cells).sum(-1, keepdim=True)).softmax(2)
        parts = self.tile((weights * cells).sum(2)).flatten(1) * self.seen(4 * confidence - 2).sigmoid()
        return (self.whole(parts).float(),)
