"""Training the appearance network on people who are seen more than once."""

import numpy as np
import torch
from numpy.random import Generator
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from torch import Tensor
from torch.nn.functional import softplus

from fisheye_pose3d.errors import InputError
from fisheye_pose3d.geometry.arrays import Array, unit
from fisheye_pose3d.geometry.skeleton import KNEES
from fisheye_pose3d.networks.appearance import AppearanceNet
from fisheye_pose3d.networks.specs import TILE_PX
from fisheye_pose3d.networks.student import Student
from fisheye_pose3d.perception.appearance import body_tiles, likeness
from fisheye_pose3d.runtime.frame import DeviceFrame
from fisheye_pose3d.training.corpus import Corpus, Source
from fisheye_pose3d.training.observations import observe, stacked
from fisheye_pose3d.training.optimiser import Recipe
from fisheye_pose3d.training.parallel import masked_mean
from fisheye_pose3d.training.stages.base import Batch, Finder, Stage, collate, pick

_LOOKS = 32
# Each look's tiles are cut this many times, with the joints off by about this share of the body's extent.
_CUTS, _SLIP_SHARE = 4, 0.012
# In this share of the samples people swap trousers, which makes outfits too many to learn by heart.
_SWAPPED_SHARE, _LEG_ROWS = 0.6, slice(-4 * TILE_PX, None)
Cast = dict[str, Array]
"""The looks at a group of people who share their pictures, and so their light."""


class AppearanceStage(Stage[AppearanceNet]):
    """A sample is one cast. Pairs of one person and of two weigh the same, so logits are evidence."""

    kind = AppearanceNet
    batch_size = 8
    learning_rate = 3e-3
    recipe = Recipe(weight_decay=0.05)

    def __init__(self, network: AppearanceNet, corpus: Corpus, find: Finder) -> None:
        super().__init__(network, corpus, find)
        self._casts = [cast for source in corpus.shares() for cast in _casts(source, find)]
        if not self._casts:
            raise InputError("this stage needs --data in which a person_id comes again, as from --takes")
        self._unseen = [cast for source in corpus.validation for cast in _casts(source, find)]

    def batch(self, rng: Generator, size: int) -> Batch:
        samples = [_drawn(pick(rng, self._casts), rng) for _ in range(size)]
        return collate([one | {"tiles": _relit(one["tiles"], rng)} for one in samples])

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        (signatures,) = self.network(batch["tiles"].flatten(0, 1), batch["confidence"].flatten(0, 1))
        with torch.autocast(self.device.type, enabled=False):
            signatures = signatures.unflatten(0, batch["person"].shape)
            logits = likeness(signatures, signatures)
            same, at_once = (batch[key][:, :, None] == batch[key][:, None] for key in ("person", "picture"))
            return {
                "same": masked_mean(softplus(-logits), (same & ~at_once).float()),
                "other": masked_mean(softplus(logits), (~same & ~at_once).float()),
            }

    def validate(self) -> dict[str, float]:
        if not self._unseen:
            return {}
        rng = np.random.default_rng(0)
        losses = self.losses(self.on_device(collate([_drawn(cast, rng) for cast in self._unseen])))
        return {f"held-out {name}": float(value) for name, value in losses.items()}


def _casts(source: Source, find: Finder) -> list[Cast]:
    rng, parts = np.random.default_rng(0), list[Cast]()
    for seen in observe([source], find, Student):
        poses, frame = seen.poses, DeviceFrame(seen.image)
        extent = poses.region.extent
        slips = rng.normal(0, _SLIP_SHARE, (_CUTS, *poses.rays.shape)) * extent.max(1)[:, None, None]
        tiles = [
            body_tiles(frame, seen.shot.camera, unit(poses.rays + slip), extent * rng.lognormal(0, 0.12))
            for slip in slips
        ]
        named = np.array([label.person_id is not None for label in seen.labels])
        columns = {
            "tiles": np.stack(tiles, 1),
            "confidence": poses.confidence,
            "person": np.array([label.person_id or 0 for label in seen.labels]),
            "picture": np.full(len(poses), len(parts)),
        }
        parts.append({key: column[named] for key, column in columns.items()})
    if not (looks := stacked(parts)):
        return []
    person = len(parts) + np.unique(looks["person"], return_inverse=True)[1]
    links = coo_array((np.ones(len(person)), (looks["picture"], person)), (len(parts) + len(person),) * 2)
    cast = connected_components(links, directed=False)[1][person]
    casts = ({key: column[cast == one] for key, column in looks.items()} for one in np.unique(cast))
    return [one for one in casts if 1 < len(set(one["person"])) < len(one["person"])]


def _drawn(cast: Cast, rng: Generator) -> Cast:
    rows = np.resize(rng.permutation(len(cast["person"])), _LOOKS)
    drawn = {key: column[rows] for key, column in cast.items()}
    drawn["tiles"] = drawn["tiles"][np.arange(_LOOKS), rng.integers(_CUTS, size=_LOOKS)]
    if rng.random() < _SWAPPED_SHARE:
        people, person = np.unique(cast["person"], return_inverse=True)
        lends = person == rng.permutation(len(people))[person[rows], None]
        lent = (lends * rng.uniform(1, 2, lends.shape)).argmax(1)
        drawn["tiles"][:, _LEG_ROWS] = cast["tiles"][lent, rng.integers(_CUTS), _LEG_ROWS]
        drawn["confidence"][:, KNEES.start :] = cast["confidence"][lent, KNEES.start :]
    return drawn


def _relit(tiles: Array, rng: Generator) -> Array:
    """Other dyes and another camera for the whole cast, and a little more or less light on each look."""
    colours = tiles[..., rng.permutation(3) if rng.random() < 0.5 else slice(None)].astype(np.float32) / 255
    # Real crowds are drabber than rendered ones.
    saturation = rng.uniform(0.25, 1.1)
    mixing = (saturation * np.eye(3) + (1 - saturation) / 3) * rng.lognormal(0, 0.08, 3)
    colours = np.maximum(colours @ mixing.astype(np.float32), 0) ** float(rng.lognormal(0.1, 0.25))
    gains = rng.lognormal(0, 0.2) * rng.lognormal(0, 0.1, (_LOOKS, 1)) * rng.lognormal(0, 0.015, (_LOOKS, 3))
    noise = rng.uniform(0, 8) * (rng.random((*tiles.shape[:-1], 1), np.float32) - 0.5)
    levels = colours * (255 * gains[:, None, None]).astype(np.float32) + noise + rng.exponential(4)
    return np.asarray(levels.clip(0, 255), np.uint8)
