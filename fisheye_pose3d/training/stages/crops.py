"""What HPoseNet and its student train on, and the losses that labels give them."""

from typing import ClassVar, TypeVar

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.skeleton import BONES
from fisheye_pose3d.networks.heatmaps import HeatmapNetwork, PoseMaps
from fisheye_pose3d.networks.specs import CROP_SIZES
from fisheye_pose3d.training.chance import Dice, luck
from fisheye_pose3d.training.corpus import Corpus, Source
from fisheye_pose3d.training.cutouts import Cutouts, Subject
from fisheye_pose3d.training.framing import framed, occluded, shaken, steady
from fisheye_pose3d.training.negatives import negatives
from fisheye_pose3d.training.parallel import masked_mean
from fisheye_pose3d.training.stages.base import Batch, Finder, Stage, collate

_VALIDATION_PEOPLE = 1000

H = TypeVar("H", bound=HeatmapNetwork)
Group = tuple[float, list[Subject]]
"""A share of the samples, and whom they are drawn from."""


class CropStage(Stage[H]):
    """Any network that finds joints in a crop."""

    batch_size = 32
    negative_share: ClassVar[float] = 0.1

    def __init__(self, network: H, corpus: Corpus, find: Finder) -> None:
        with_people = [source for source in corpus.sources if source.people]
        super().__init__(network, corpus.keeping(with_people, "keypoints"), find)
        clutter = [Subject(*one) for one in negatives(corpus, self.kind, find)]
        groups = [*self.groups(), (self.negative_share, clutter)]
        shares = np.concatenate([np.full(len(some), share / len(some)) for share, some in groups if some])
        self._limits = shares.cumsum()
        self._cutouts = Cutouts([subject for _, some in groups for subject in some])

    def groups(self) -> list[Group]:
        shares = self.corpus.shares()
        return [(share, _subjects(source)) for source, share in shares.items()]

    def prepare(self, workers: int) -> None:
        if self.device.type == "cuda":
            self._cutouts.hold(self.device, torch.cuda.mem_get_info(self.device)[0], workers)

    def batch(self, rng: Generator, size: int) -> Batch:
        rows = self._limits.searchsorted(rng.random(size) * self._limits[-1]).tolist()
        return self._cutouts.order(rows) | {"luck": torch.from_numpy(luck(rng, size))}

    def sharp(self, batch: Batch) -> tuple[Batch, Dice]:
        """Crops of HPoseNet's size, not yet degraded, and the rest of their luck."""
        cutouts, dice = self._cutouts.delivered(batch), Dice(batch["luck"])
        return occluded(framed(cutouts, shaken(cutouts, dice), CROP_SIZES["hposenet"]), dice), dice

    def label_losses(self, maps: PoseMaps, batch: Batch) -> dict[str, Tensor]:
        network = self.network
        with torch.autocast(self.device.type, enabled=False):
            away = torch.cdist(batch["pixels"], network.cells_px[None]) ** 2
            wanted = (-away / (2 * (0.9 * network.cell_px) ** 2)).softmax(-1)
            heat = -(wanted * maps.heat.log_softmax(-1)).sum(-1)
            miss_px = (network.peaks(maps.heat.detach()) - batch["pixels"]).norm(dim=-1)
            # Confidence is the chance of being both seen and found, so it falls with either.
            sure = batch["confidence"] * torch.sigmoid((1 - 12 * miss_px / network.crop_size[1]) * 4.7)
            confidence = cross_entropy(maps.confidence_logit, sure, reduction="none")
            person = cross_entropy(maps.person_logit, batch["person"], reduction="none")
            return {
                "heat": masked_mean(heat, batch["located"]),
                "confidence": 0.7 * masked_mean(confidence, batch["judged"]),
                "depth": 8 * masked_mean((maps.depth_m - batch["depth_m"]).abs(), batch["has_depth"]),
                "person": 0.7 * masked_mean(person, batch["labelled"]),
                "box": 1.5 * masked_mean((maps.box - batch["box"]).abs().mean(-1), batch["person"]),
            }

    def pictures(self, batch: Batch) -> Array:
        return joint_overlays(batch, self.network(batch["crop"])[0])

    def validate(self) -> dict[str, float]:
        figures, size = {}, self.network.crop_size
        for source in self.corpus.validation:
            subjects = _subjects(source)[:: 1 + len(source.people) // _VALIDATION_PEOPLE]
            hits, depths = [], []
            for start in range(0, len(subjects), self.batch_size):
                cutouts = self.on_device(
                    collate([subject.cut() for subject in subjects[start : start + self.batch_size]])
                )
                batch = framed(cutouts, steady(cutouts), size)
                maps = self.network.maps(batch["crop"])
                with torch.autocast(self.device.type, enabled=False):
                    miss_px = (self.network.peaks(maps.heat) - batch["pixels"]).norm(dim=-1)
                sides = (batch["box"][:, 2:] - batch["box"][:, :2]) * batch["box"].new_tensor(size) / 2
                hits.append((miss_px < 0.1 * sides.amax(-1, keepdim=True))[batch["located"] > 0])
                depths.append((maps.depth_m - batch["depth_m"]).abs()[batch["has_depth"] > 0])
            name = source.path.parent.name
            if hits:
                figures[f"{name} PCK"] = float(torch.cat(hits).float().mean())
            if depths and len(torch.cat(depths)):
                figures[f"{name} depth mm"] = 1000 * float(torch.cat(depths).mean())
        return figures


def _subjects(source: Source) -> list[Subject]:
    return [Subject(shot, label, source.labelled_joints) for shot, label in source.people]


def joint_overlays(batch: Batch, found: Tensor) -> Array:
    """The crops, with the labelled bones in green and the network's in red."""
    crops, located = batch["crop"].cpu().numpy().copy(), batch["located"].cpu().numpy() > 0
    for pixels, colour in ((batch["pixels"], (0, 255, 0)), (found, (0, 0, 255))):
        for crop, joints, known in zip(crops, pixels.float().cpu().numpy(), located, strict=True):
            cv2.polylines(
                crop, list(joints[BONES[known[BONES].all(1)]].astype(np.int32)), False, colour, 1, cv2.LINE_AA
            )
    return crops
