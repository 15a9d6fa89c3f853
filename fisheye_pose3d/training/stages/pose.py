"""Training HPoseNet on crops of photographs and rendered frames."""

from collections.abc import Callable
from typing import TypeVar

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from fisheye_pose3d.arrays import Array
from fisheye_pose3d.geometry.regions import Region
from fisheye_pose3d.geometry.skeleton import BONES, JOINTS, MIRRORED, mid_hip
from fisheye_pose3d.geometry.views import View, from_plane, look_at
from fisheye_pose3d.io.dataset import Label
from fisheye_pose3d.networks.heatmaps import HeatmapNetwork, PoseMaps
from fisheye_pose3d.networks.hposenet import HPoseNet
from fisheye_pose3d.training.augment import degrade, log_uniform, occlude, turn
from fisheye_pose3d.training.corpus import Corpus, Shot
from fisheye_pose3d.training.negatives import Negatives
from fisheye_pose3d.training.parallel import masked_mean
from fisheye_pose3d.training.stages.base import Batch, Finder, Sample, Stage, collate, pick

_NEGATIVE_SHARE = 0.13
_FROZEN_BLOCKS = 3
_BACKBONE_RATE = 0.07
_HIDDEN_CONFIDENCE = 0.45
_VALIDATION_PEOPLE = 400


H = TypeVar("H", bound=HeatmapNetwork)


class CropStage(Stage[H]):
    """Any network that finds joints in a crop."""

    batch_size = 32

    def __init__(self, network: H, corpus: Corpus, find: Finder) -> None:
        with_people = [source for source in corpus.sources if source.people]
        super().__init__(network, corpus.keeping(with_people, "keypoints"), find)
        self._negatives = Negatives(corpus, find)

    def batch(self, rng: Generator, size: int) -> Batch:
        samples = [self.sharp_sample(rng, self.network.crop_size) for _ in range(size)]
        return collate([one | {"crop": degrade(one["crop"], rng, one["min_scale"])} for one in samples])

    def sharp_sample(self, rng: Generator, size: tuple[int, int]) -> Sample:
        """A crop and its targets. `min_scale` is the share of its resolution that it can do with."""
        if rng.random() < _NEGATIVE_SHARE and (empty := self._negatives.pick(rng)):
            shot, region = empty
            return nobody() | {"crop": shot.picture(jittered(region, shot.up, size, rng))}
        source = self.corpus.pick_source(rng)
        shot, label = pick(rng, source.people)
        cut = _upper_body(shot, label, rng) if rng.random() < 0.08 else None
        sample = _targets(shot, label, jittered(cut or shot.region(label), shot.up, size, rng))
        sample["judged"] = source.labelled_joints.astype(float)
        if self.corpus.backgrounds and rng.random() < 0.15:
            mask = occlude(sample["crop"], pick(rng, self.corpus.backgrounds).pixels(), rng)
            x, y = np.clip(sample["pixels"], 0, np.array(size) - 1).astype(int).T
            sample["confidence"] = np.minimum(
                sample["confidence"], np.where(mask[y, x], _HIDDEN_CONFIDENCE, 1)
            )
        return sample | {"min_scale": 0.22 if label.box[2:4].max() > 100 else 0.7}

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        return self.label_losses(self.network.maps(batch["crop"]), batch)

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
                "depth": 4 * masked_mean((maps.depth_m - batch["depth_m"]).abs(), batch["has_depth"]),
                "person": 0.7 * masked_mean(person, batch["labelled"]),
                "box": masked_mean((maps.box - batch["box"]).abs().mean(-1), batch["person"]),
            }

    def pictures(self, batch: Batch) -> Array:
        return joint_overlays(batch, self.network(batch["crop"])[0])

    def validate(self) -> dict[str, float]:
        figures, size = {}, self.network.crop_size
        for source in self.corpus.validation:
            people = source.people[:: max(1, len(source.people) // _VALIDATION_PEOPLE)]
            hits, depths = [], []
            for start in range(0, len(people), self.batch_size):
                samples = [
                    _targets(shot, label, shot.region(label).crop(size))
                    for shot, label in people[start : start + self.batch_size]
                ]
                batch = self.on_device(collate(samples))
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


class PoseStage(CropStage[HPoseNet]):
    kind = HPoseNet
    learning_rate = 1.5e-3

    def __init__(self, network: HPoseNet, corpus: Corpus, find: Finder) -> None:
        super().__init__(network, corpus, find)
        # On a CPU, the fused attention kernel's backward pass makes a step a third slower.
        for block in network.backbone.blocks:  # type: ignore[union-attr]
            block.attn.fused_attn = self.device.type == "cuda"

    def rate(self, parameter: str) -> float:
        if not parameter.startswith("backbone."):
            return 1.0
        _, part, index, *_ = [*parameter.split("."), ""]
        # The first blocks already see edges and parts; freezing them saves a sixth of each step.
        block = int(index) if part == "blocks" else 11 if part == "norm" else -1
        return _BACKBONE_RATE * 0.88 ** (11 - block) if block >= _FROZEN_BLOCKS else 0.0

    def int8_layers(self) -> Callable[[str], bool]:
        return lambda name: name.startswith(("backbone.blocks", "expand", "refine"))


def joint_overlays(batch: Batch, found: Tensor) -> Array:
    """The crops, with the labelled bones in green and the network's in red."""
    crops, located = batch["crop"].cpu().numpy().copy(), batch["located"].cpu().numpy() > 0
    for pixels, colour in ((batch["pixels"], (0, 255, 0)), (found, (0, 0, 255))):
        for crop, joints, known in zip(crops, pixels.float().cpu().numpy(), located, strict=True):
            cv2.polylines(
                crop, list(joints[BONES[known[BONES].all(1)]].astype(np.int32)), False, colour, 1, cv2.LINE_AA
            )
    return crops


def jittered(region: Region, up: Array, size: tuple[int, int], rng: Generator) -> View:
    """A crop as a detector and an uncertain mount would frame it; half of them mirrored."""
    centre = region.rotation @ from_plane(rng.normal(0, 0.06, 2) * region.extent)
    roll = rng.uniform(-np.pi, np.pi) if rng.random() < 0.03 else rng.normal(0, 0.2)
    focal = region.crop(size).focal_px * log_uniform(rng, 0.78, 1.2)
    stretch = log_uniform(rng, 0.92, 1.1)
    focal = focal * (stretch * rng.choice([-1, 1]), 1 / stretch)
    return View(look_at(centre, up) @ turn("z", roll), focal, size)


def _upper_body(shot: Shot, label: Label, rng: Generator) -> Region | None:
    """The region of a detection that missed the legs."""
    last = rng.choice([13, 15])
    rays = shot.camera.unproject(label.pixels[:last][label.visibility[:last] > 0])
    if len(rays) < 9 or not np.isfinite(rays).all():
        return None
    region = Region.around(rays, shot.up)
    return Region(region.rotation, region.extent * 1.25)


def nobody() -> Sample:
    per_joint = ("confidence", "located", "judged", "depth_m", "has_depth")
    zeros = {key: np.zeros(JOINTS) for key in per_joint}
    zeros |= {"pixels": np.zeros((JOINTS, 2)), "box": np.zeros(4)}
    return zeros | {"person": 0.0, "labelled": 1.0, "min_scale": 0.35}


def _targets(shot: Shot, label: Label, view: View) -> Sample:
    order = MIRRORED if view.focal_px[0] < 0 else slice(None)
    pixels = np.nan_to_num(view.pixels(shot.camera.unproject(label.pixels)), nan=-99)[order]
    visibility = label.visibility[order]
    located = (visibility > 0) & ((pixels > -2) & (pixels < np.array(view.size) + 1)).all(-1)
    outline = (view.pixels(shot.outline(label)) + 0.5) / view.size * 2 - 1
    sample = nobody() | {
        "crop": shot.picture(view),
        "pixels": pixels,
        "located": located.astype(float),
        "confidence": located * np.where(visibility == 1, _HIDDEN_CONFIDENCE, 1.0),
        "box": np.clip([*outline.min(0), *outline.max(0)], -1.5, 1.5),
        "person": 1.0,
    }
    if label.joints_cam_m is not None:
        joints = label.joints_cam_m[order]
        depth_m = np.linalg.norm(joints, axis=-1) - np.linalg.norm(mid_hip(joints))
        sample |= {
            "depth_m": np.nan_to_num(depth_m),
            "has_depth": (np.isfinite(depth_m) & located).astype(float),
        }
    return sample
