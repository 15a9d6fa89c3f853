"""HPoseNet's image half: from an upright crop to 2D joints. `lifter` is the other half."""

from typing import NamedTuple

import timm
import torch
from torch import Tensor, nn

from fisheye_pose3d.geometry.skeleton import JOINTS
from fisheye_pose3d.networks.layers import Network, Normalise, conv

CROP_SIZE = (126, 168)
SUMMARY_FEATURES = 256
_WIDTH = 384
_PATCH_PX = 14
_UPSAMPLE = 4
CELL_PX = _PATCH_PX / _UPSAMPLE
_CHANNELS = 48


class PoseMaps(NamedTuple):
    """What the losses see. Positions in `heat` are flattened row by row."""

    heat: Tensor
    confidence_logit: Tensor
    depth_m: Tensor
    person_logit: Tensor
    box: Tensor
    features: Tensor


class HPoseNet(Network):
    """A DINOv2 backbone under a heatmap head."""

    name = "hposenet"
    cells_px: Tensor

    def __init__(self, backbone: str = "vit_small_patch14_dinov2.lvd142m", pretrained: bool = False) -> None:
        super().__init__(backbone=backbone)
        self.normalise = Normalise()
        self.backbone = timm.create_model(backbone, pretrained=pretrained, img_size=CROP_SIZE[::-1])
        self.expand = nn.Linear(_WIDTH, _CHANNELS * _UPSAMPLE**2)
        self.refine = conv(_CHANNELS, _CHANNELS)
        self.heat = nn.Conv2d(_CHANNELS, JOINTS, 1)
        self.summary = nn.Sequential(nn.Linear(2 * _WIDTH, SUMMARY_FEATURES), nn.GELU())
        self.whole_body = nn.Linear(SUMMARY_FEATURES, 5 + 2 * JOINTS)
        self.per_joint = nn.Sequential(nn.Linear(_WIDTH + 2, 128), nn.GELU())
        self.per_joint_out = nn.Parameter(torch.zeros(JOINTS, 128, 2))
        xs, ys = ((torch.arange(round(side / CELL_PX)) + 0.5) * CELL_PX - 0.5 for side in CROP_SIZE)
        self.register_buffer("cells_px", torch.cartesian_prod(ys, xs).flip(1), persistent=False)

    def example_inputs(self) -> tuple[Tensor, ...]:
        return (torch.zeros(2, *CROP_SIZE[::-1], 3, dtype=torch.uint8),)

    def maps(self, crops: Tensor) -> PoseMaps:
        tokens = self.backbone.forward_features(self.normalise(crops))  # type: ignore[operator]
        whole, patches = tokens[:, 0], tokens[:, 1:]
        columns, rows = (side // _PATCH_PX for side in CROP_SIZE)
        fine = self.expand(patches).reshape(-1, rows, columns, _UPSAMPLE, _UPSAMPLE, _CHANNELS)
        fine = fine.transpose(2, 3).reshape(-1, rows * _UPSAMPLE, columns * _UPSAMPLE, _CHANNELS)
        fine = fine.permute(0, 3, 1, 2)
        heat = self.heat(fine + self.refine(fine)).float()

        # Each joint reads its confidence and depth from the patches that its heatmap points at.
        chance = heat.detach().flatten(2).softmax(-1)
        attention = nn.functional.avg_pool2d(chance.reshape(heat.shape), _UPSAMPLE).flatten(2)
        peak = chance.amax(-1, keepdim=True)
        read = (attention * _UPSAMPLE**2).to(patches.dtype) @ patches
        read = torch.cat([read, (peak * 20).to(read.dtype), (peak.log() + 4).to(read.dtype)], -1)
        joint = (self.per_joint(read)[..., None] * self.per_joint_out).sum(2).float()

        features = self.summary(torch.cat([whole, patches.mean(1)], -1))
        body = self.whole_body(features).float()
        joint = joint + body[:, 5:].reshape(-1, JOINTS, 2)
        return PoseMaps(
            heat.flatten(2), joint[..., 0], joint[..., 1] * 0.25, body[:, 0], body[:, 1:5], features.float()
        )

    def peaks(self, heat: Tensor) -> Tensor:
        """Each heatmap's mean near its maximum, so that two modes are never averaged."""
        cells = self.cells_px.float()
        best = cells[heat.argmax(-1)]
        away = (cells[:, 0] - best[..., :1]) ** 2 + (cells[:, 1] - best[..., 1:]) ** 2
        return (heat - away / (2 * (3 * CELL_PX) ** 2)).softmax(-1) @ cells

    def forward(self, crops: Tensor) -> tuple[Tensor, ...]:
        """Pixels, confidence, depth past the root, personness, box, and features for HRootNet.

        The box is left, top, right and bottom, from -1 to 1 across the crop.
        """
        maps = self.maps(crops)
        confidence, personness = maps.confidence_logit.sigmoid(), maps.person_logit.sigmoid()
        return self.peaks(maps.heat), confidence, maps.depth_m, personness, maps.box, maps.features
