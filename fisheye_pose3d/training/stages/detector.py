"""Training the detector on patches of photographs, panoramas and views straight down."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import interpolate, logsigmoid, max_pool2d
from torchvision.ops import box_iou, generalized_box_iou_loss

from fisheye_pose3d.geometry.arrays import Array, unit
from fisheye_pose3d.geometry.tiling import NADIR_HIGHEST_RAD, PANORAMA_LOWEST_RAD
from fisheye_pose3d.geometry.views import Panorama, Projection, View, look_at, turn
from fisheye_pose3d.networks.detector import Detector
from fisheye_pose3d.networks.specs import DETECTOR_STRIDE_PX
from fisheye_pose3d.training.augment import degrade
from fisheye_pose3d.training.chance import Dice, log_uniform, luck
from fisheye_pose3d.training.corpus import Corpus, Shot
from fisheye_pose3d.training.parallel import masked_mean, mean_share
from fisheye_pose3d.training.stages.base import Batch, Finder, Sample, Stage, collate, pick

_SIDE_PX = 192
_SIZE = (_SIDE_PX, _SIDE_PX)
_CELLS = (
    np.stack(np.meshgrid(*[np.arange(_SIDE_PX // DETECTOR_STRIDE_PX)] * 2), -1) + 0.5
) * DETECTOR_STRIDE_PX - 0.5
_PERSON_PX = (14, 260)
_BACKGROUND_SHARE = 0.1
_FISHEYE_SHARE = 0.45
# Most fisheye patches have the scale of the presets' views, from the downward tile of `fast` to the
# panorama of `accurate` and a little beyond. The rest are scaled to their person, as photographs are.
_SEARCHED_PX_PER_RAD = (135, 265)
_AS_SEARCHED_SHARE = 0.7
# The view straight down shows people every way up. Quarter turns keep a photograph's boxes tight.
_TURNED_SHARE = 0.15
_VALIDATION_PATCHES = 320


class DetectorStage(Stage[Detector]):
    kind = Detector
    batch_size = 24
    learning_rate = 1.5e-3

    def __init__(self, network: Detector, corpus: Corpus, find: Finder) -> None:
        complete = [source for source in corpus.sources if source.shots and not source.partial]
        super().__init__(network, corpus.keeping(complete, "everyone labelled"), find)

    def int8_layers(self) -> Callable[[str], bool]:
        return lambda name: True

    def batch(self, rng: Generator, size: int) -> Batch:
        samples = []
        for _ in range(size):
            empty = self.corpus.backgrounds and rng.random() < _BACKGROUND_SHARE
            sample = _patch(
                pick(
                    rng,
                    self.corpus.backgrounds if empty else self.corpus.pick_source(rng, _FISHEYE_SHARE).shots,
                ),
                rng,
            )
            samples.append(sample | {"luck": luck(rng)})
        return collate(samples)

    def completed(self, batch: Batch) -> Batch:
        return batch | {"picture": degrade(batch["picture"], Dice(batch["luck"]), 0.6)}

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        return self.label_losses(self.network(batch["picture"]), batch)

    def label_losses(self, outputs: tuple[Tensor, Tensor], batch: Batch) -> dict[str, Tensor]:
        logits, boxes = outputs[0], _boxes(outputs[1])
        score, centre = logits.sigmoid(), (batch["heat"] == 1).float()
        missed = centre * (1 - score) ** 2 * -logsigmoid(logits)
        false = batch["judged"] * (1 - batch["heat"]) ** 4 * score**2 * -logsigmoid(-logits)
        box = generalized_box_iou_loss(boxes, batch["boxes"])
        return {
            "centre": (missed + false).sum() / mean_share(centre.sum()).clamp(min=len(logits)),
            "box": 3 * masked_mean(box, batch["box_weight"]),
        }

    def _predict(self, batch: Batch) -> tuple[Tensor, Tensor]:
        logits, sides = self.network(batch["picture"])
        return logits, _boxes(sides)

    def pictures(self, batch: Batch) -> Array:
        """The centres' scores, in red."""
        scores = interpolate(self._predict(batch)[0].sigmoid()[:, None], _SIZE).movedim(1, -1)
        return (
            torch.lerp(batch["picture"].float(), scores.new_tensor([0, 0, 255]), scores).byte().cpu().numpy()
        )

    def validate(self) -> dict[str, float]:
        """Average precision at IoU 0.5, on fixed patches like the training ones."""
        figures = {}
        for source in self.corpus.validation:
            rng, guesses, people = np.random.default_rng(0), [], 0
            for _ in range(_VALIDATION_PATCHES):
                batch = self.on_device(collate([_patch(pick(rng, source.shots), rng)]))
                logits, boxes = self._predict(batch)
                peaks = (logits == max_pool2d(logits, 3, 1, 1)) & (logits > -3) & (batch["judged"] > 0)
                truth = batch["boxes"][batch["heat"] == 1]
                people += len(truth)
                for logit, box in sorted(
                    zip(logits[peaks].tolist(), boxes[peaks].tolist(), strict=True), reverse=True
                ):
                    hits = box_iou(truth.new_tensor([box]), truth)[0] >= 0.5
                    guesses.append((logit, bool(hits.any())))
                    truth = truth[~(hits & (hits.cumsum(0) == 1))]
            right = np.array([hit for _, hit in sorted(guesses, reverse=True)], bool)
            precision = right.cumsum() / np.arange(1, len(right) + 1)
            figures[f"{source.path.parent.name} AP50"] = float(precision[right].sum() / max(people, 1))
        return figures


def _boxes(sides: Tensor) -> Tensor:
    cells = sides.new_tensor(_CELLS)
    return torch.cat([cells - sides[..., :2], cells + sides[..., 2:]], -1)


def _view(shot: Shot, rng: Generator) -> Projection:
    """A patch that usually holds a person, at a size that the detector should find."""
    camera, labels = shot.camera, shot.image.labels
    outline = shot.outline(pick(rng, labels)) if labels and rng.random() < 0.85 else np.empty((0, 3))
    if len(outline):
        aim = unit(outline.mean(0))
        focal = log_uniform(rng, 24, 210) / max(2 * np.linalg.norm(outline - aim, axis=-1).max(), 1e-4)
    else:
        aim = np.nan_to_num(camera.unproject(rng.uniform(0.2, 0.8, 2) * (camera.width, camera.height)), nan=1)
        focal = camera.fx * log_uniform(rng, 0.4, 1.3)
    shift = rng.uniform(-0.3, 0.3, 2) * _SIDE_PX
    if shot.is_photo:
        focal = camera.fx * np.clip(
            focal / camera.fx, 0.85 * _SIDE_PX / min(camera.width, camera.height), 1.5
        )
        slack = np.maximum(
            (np.array([camera.width, camera.height]) - 0.9 * _SIDE_PX * camera.fx / focal) / 2, 0
        )
        centre = np.clip(
            camera.project(aim) + shift * camera.fx / focal - (camera.cx, camera.cy), -slack, slack
        )
        roll_rad = rng.normal(0, 0.15) + (rng.random() < _TURNED_SHARE) * rng.integers(1, 4) * np.pi / 2
        rotation = look_at(camera.unproject(centre + (camera.cx, camera.cy)), shot.up) @ turn("z", roll_rad)
        return View(rotation, focal * np.array([rng.choice([-1, 1]), log_uniform(rng, 0.8, 1.1)]), _SIZE)
    if rng.random() < _AS_SEARCHED_SHARE:
        focal = log_uniform(rng, *_SEARCHED_PX_PER_RAD)
    focal, up = np.clip(focal, 70, 330), unit(shot.up + rng.normal(0, 0.08, 3))
    mirror = (rng.choice([-1, 1]), 1, 1)
    if aim @ up < np.sin(rng.uniform(PANORAMA_LOWEST_RAD, NADIR_HIGHEST_RAD)):
        rotation = look_at(aim + rng.normal(0, 30 / focal, 3), rng.normal(size=3))
        return View(rotation * mirror, np.full(2, focal), _SIZE)
    level = look_at(aim - up * (aim @ up), up) * mirror
    aimed_at = Panorama(level, focal, np.zeros(2), _SIZE).pixels(aim)
    return Panorama(level, focal, _SIDE_PX / 2 + shift - aimed_at, _SIZE)


def _patch(shot: Shot, rng: Generator) -> Sample:
    """A picture with, for each cell: closeness to a centre, its box, and whether it counts."""
    view = _view(shot, rng)
    heat, box_weight = np.zeros((2, *_CELLS.shape[:2]))
    judged, covered = np.ones_like(heat), np.zeros(heat.shape, bool)
    boxes = np.concatenate([_CELLS - 1, _CELLS + 1], -1)
    facing = view.rays(np.array(_SIZE) / 2)
    for label in sorted(shot.image.labels, key=lambda label: -label.box[2] * label.box[3]):
        rays = shot.outline(label)
        if not len(rays) or rays.mean(0) @ facing < -0.1:
            continue
        outline = view.pixels(rays)
        whole = np.array([outline.min(0), outline.max(0)])
        low, high = np.clip(whole, 0, _SIDE_PX - 1)
        size = high - low
        if size.min() < 2:
            continue
        inside = ((_CELLS > low - 4) & (_CELLS < high + 4)).all(-1)
        covered |= inside
        cut = size.prod() < 0.35 * (whole[1] - whole[0]).prod()
        if (
            label.ignore
            or cut
            or size.max() < _PERSON_PX[0]
            or (whole[1] - whole[0]).max() > 2 * _PERSON_PX[1]
        ):
            judged[inside] = 0
            continue
        bump = _bump((low + high) / 2, size)
        mine = (bump > 0.15) & (bump >= heat)
        boxes[mine], box_weight[mine] = (*low, *high), bump[mine] / bump[mine].sum()
        heat = np.maximum(heat, bump)
    judged = np.maximum(judged, heat > 0.1) * (covered | shot.fully_labelled)
    return {
        "picture": shot.picture(view),
        "photo": float(shot.is_photo),
        "heat": heat,
        "judged": judged,
        "boxes": boxes,
        "box_weight": box_weight,
    }


def _bump(centre: Array, size: Array) -> Array:
    away = (((_CELLS - centre) / np.maximum(size / 7, 3.5)) ** 2).sum(-1)
    return np.asarray(np.exp((away.min() - away) / 2))
