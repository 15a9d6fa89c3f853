"""Distilling HPoseNet into the student, on labelled and unlabelled crops."""

from collections.abc import Callable

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from fisheye_pose3d.networks.heatmaps import UPSAMPLE, PoseMaps
from fisheye_pose3d.networks.hposenet import HPoseNet
from fisheye_pose3d.networks.student import Student
from fisheye_pose3d.training.augment import degrade
from fisheye_pose3d.training.corpus import Corpus
from fisheye_pose3d.training.observations import trained
from fisheye_pose3d.training.parallel import column_variance, masked_mean
from fisheye_pose3d.training.stages.base import Batch, Finder, Sample, collate, in_float32, pick
from fisheye_pose3d.training.stages.pose import CropStage, jittered, nobody

_UNLABELLED_SHARE = 0.1
_MIN_BOX_PX = 28
_LABEL_WEIGHT = 0.6
_TRUNK_RATE = 0.6


class _Teacher(HPoseNet):
    def forward(self, crops: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.maps(crops))


class StudentStage(CropStage[Student]):
    """The teacher sees each crop sharp, and the student sees it degraded."""

    kind = Student
    learning_rate = 2e-3

    def __init__(self, network: Student, corpus: Corpus, find: Finder) -> None:
        super().__init__(network, corpus, find)
        self._teacher = trained(_Teacher, find)
        self._boxed = [
            (shot, label)
            for source in corpus.sources
            for shot in source.shots
            for label in shot.image.labels
            if shot.is_photo and not label.visibility.any() and label.box[2:4].min() > _MIN_BOX_PX / 2
        ]

    def rate(self, parameter: str) -> float:
        return super().rate(parameter) * (_TRUNK_RATE if parameter.startswith("trunk") else 1)

    def int8_layers(self) -> Callable[[str], bool]:
        return lambda name: name.startswith(("trunk", "gist", "mix", "expand", "lateral", "refine"))

    def batch(self, rng: Generator, size: int) -> Batch:
        return collate([self._pair(rng) for _ in range(size)])

    def _pair(self, rng: Generator) -> Sample:
        sample: Sample
        if self._boxed and rng.random() < _UNLABELLED_SHARE:
            shot, label = pick(rng, self._boxed)
            view = jittered(shot.region(label), shot.up, HPoseNet.crop_size, rng)
            sample = nobody() | {"crop": shot.picture(view), "labelled": 0.0, "min_scale": 0.7}
        else:
            sample = self.sharp_sample(rng, HPoseNet.crop_size)
        zoom = Student.crop_size[1] / HPoseNet.crop_size[1]
        small = cv2.resize(sample["crop"], Student.crop_size)
        return sample | {
            "sharp": sample["crop"],
            "crop": degrade(small, rng, sample["min_scale"] / zoom),
            "pixels": (sample["pixels"] + 0.5) * zoom - 0.5,
        }

    def completed(self, batch: Batch) -> Batch:
        taught = dict(zip(PoseMaps._fields, self._teacher(batch["sharp"].numpy()), strict=True))
        return batch | in_float32({f"taught {key}": value for key, value in taught.items()})

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        maps = self.network.maps(batch["crop"])
        mimicked = self.network.mimic(maps.patches).float()
        terms = {key: _LABEL_WEIGHT * value for key, value in self.label_losses(maps, batch).items()}
        taught = PoseMaps(*(batch[f"taught {key}"] for key in PoseMaps._fields))
        with torch.autocast(self.device.type, enabled=False):
            person = torch.where(batch["labelled"] > 0, batch["person"], taught.person_logit.sigmoid())
            per_joint = person[:, None].expand_as(maps.depth_m)
            chance = _resampled(taught.heat.softmax(-1), 1)
            heat = -(chance / chance.sum(-1, keepdim=True) * maps.heat.log_softmax(-1)).sum(-1)
            patches = _resampled(taught.patches.transpose(1, 2), UPSAMPLE).transpose(1, 2)
            confidence = _divergence(maps.confidence_logit, taught.confidence_logit)
            return terms | {
                "taught heat": masked_mean(heat, per_joint * (0.25 + taught.confidence_logit.sigmoid())),
                "taught confidence": 0.7 * masked_mean(confidence, per_joint),
                "taught depth": 5 * masked_mean((maps.depth_m - taught.depth_m).abs(), per_joint),
                "taught person": 0.7 * _divergence(maps.person_logit, taught.person_logit).mean(),
                "taught box": 1.5 * masked_mean((maps.box - taught.box).abs().mean(-1), person),
                "taught features": 0.5 * _unexplained(maps.features, taught.features),
                "taught patches": 2 * _unexplained(mimicked.flatten(0, 1), patches.flatten(0, 1)),
            }


def _resampled(maps: Tensor, cells: int) -> Tensor:
    """Flattened maps on the teacher's grid of `cells` heatmap cells, on the student's."""
    before, after = (np.array(kind.heat_size()[::-1]) // cells for kind in (HPoseNet, Student))
    grids = maps.unflatten(-1, before.tolist())  # type: ignore[no-untyped-call]
    return functional.interpolate(grids, after.tolist(), mode="bilinear").flatten(2)


def _divergence(logit: Tensor, taught_logit: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logit, taught_logit.sigmoid(), reduction="none")


def _unexplained(values: Tensor, taught: Tensor) -> Tensor:
    """The share of the teacher's variance that the student misses."""
    return functional.mse_loss(values, taught) / column_variance(taught).mean().clamp(min=1e-3)
