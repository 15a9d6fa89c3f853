"""Training the lifter on posed bodies alone, seen with mistakes like HPoseNet's."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from fisheye_pose3d.arrays import Array, sigmoid, unit
from fisheye_pose3d.geometry.root import solve_root
from fisheye_pose3d.geometry.skeleton import FACE, JOINTS, MIRRORED, body_axes, mid_hip
from fisheye_pose3d.geometry.views import from_plane, look_at, to_plane
from fisheye_pose3d.networks.lifter import Lifter
from fisheye_pose3d.networks.reprojection import reprojection_loss
from fisheye_pose3d.training.corpus import Corpus
from fisheye_pose3d.training.render.body import BodyModel, posed_joints
from fisheye_pose3d.training.render.poses import PoseLibrary
from fisheye_pose3d.training.stages.base import Batch, Finder, Stage, in_float32

_AVERAGE_STATURE_M = 1.705
_BUILDS, _POSES_PER_ROUND, _ROUNDS = 200, 2000, 150
_JOINT_LOSS = torch.tensor([0.3] * 5 + [1.0] * 12)
_STEREOGRAPHIC = torch.tensor([1, 1, 0, 0, 1 / 12, 1 / 120, 17 / 20160, 31 / 362880])
# How far a seen joint is typically placed from the truth, in metres at the body.
_PLACEMENT_M = np.array([0.012] * 5 + [0.022, 0.022, 0.024, 0.024, 0.026, 0.026, 0.033, 0.033, 0.026, 0.026, 0.026, 0.026])
_DEPTH_ERROR_M = np.array([0.08] * 5 + [0.07, 0.07, 0.1, 0.1, 0.14, 0.14, 0.03, 0.03, 0.09, 0.09, 0.12, 0.12])


class LifterStage(Stage[Lifter]):
    kind = Lifter
    batch_size = 1024
    learning_rate = 2e-3

    def __init__(self, network: Lifter, corpus: Corpus, find: Finder) -> None:
        super().__init__(network, corpus, find)
        body = BodyModel()
        self._bodies = _bodies(body, PoseLibrary(corpus.mocap, held_out=False), _ROUNDS, np.random.default_rng(0))
        self._unseen = _bodies(body, PoseLibrary(corpus.mocap, held_out=True), 2, np.random.default_rng(1))

    def batch(self, rng: Generator, size: int) -> Batch:
        return _observe(self._bodies[rng.integers(len(self._bodies), size=size)], rng)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        pose, root = self._lift(batch)
        with torch.autocast(self.device.type, enabled=False):
            range_m = batch["root"].norm(dim=-1, keepdim=True)
            lenses = _STEREOGRAPHIC.to(pose).expand(len(pose), -1)
            weights = batch["confidence"] * range_m
            return {
                "pose": 10 * ((pose - batch["pose"]).norm(dim=-1) * _JOINT_LOSS.to(pose)).mean(),
                "root": 4 * ((root - batch["root"]).norm(dim=-1, keepdim=True) / range_m).clamp(max=1).mean(),
                "reprojection": reprojection_loss(pose + batch["root"][:, None], lenses, batch["true_plane"], weights),
            }

    def _lift(self, batch: Batch) -> tuple[Tensor, Tensor]:
        (pose,) = self.network(batch["plane"], batch["confidence"], batch["depth_m"], batch["up"])
        with torch.autocast(self.device.type, enabled=False):
            return pose, solve_root(pose, from_plane(batch["plane"]), batch["confidence"])

    def validate(self) -> dict[str, float]:
        batch = self.on_device(_observe(self._unseen, np.random.default_rng(0)))
        pose, root = self._lift(batch)
        return {
            "MPJPE mm": 1000 * float((pose - batch["pose"])[:, 5:].norm(dim=-1).mean()),
            "root error %": 100 * float(((root - batch["root"]).norm(dim=-1) / batch["root"].norm(dim=-1)).mean()),
        }


def _bodies(body: BodyModel, library: PoseLibrary, rounds: int, rng: Generator) -> Array:
    """Root-relative joints (n, 17, 3), z up, of varied builds all scaled to the average stature."""
    builds = [body.build(rng) for _ in range(min(_BUILDS, 20 * rounds))]
    heads, moments = np.array([build.heads for build in builds]), np.array([build.moments for build in builds])
    scales = np.array([_AVERAGE_STATURE_M / build.stature_m for build in builds])
    parts = []
    for _ in range(rounds):
        who = rng.integers(len(builds), size=_POSES_PER_ROUND)
        rotations = body.rotations(library.draw(rng, _POSES_PER_ROUND)[0], rng)
        joints = posed_joints(moments[who], body.transforms(heads[who], rotations)) * scales[who, None, None]
        parts.append((joints - mid_hip(joints)[:, None]).astype(np.float32))
    return np.concatenate(parts)


def _observe(bodies: Array, rng: Generator) -> Batch:
    """Each body from a random place, in an upright view whose up is a little wrong, or not told."""
    count = len(bodies)
    elevation = np.where(rng.random(count) < 0.55, rng.normal(0.25, 0.27, count), rng.uniform(0.1, np.pi / 2, count))
    bearing, range_m = rng.uniform(0, 2 * np.pi, count), np.clip(rng.lognormal(1.1, 0.55, count), 0.9, 20)
    sight = np.stack([np.cos(elevation) * np.cos(bearing), np.cos(elevation) * np.sin(bearing), -np.sin(elevation)], -1)
    joints = bodies + (sight * range_m[:, None])[:, None]
    blind = rng.random((count, 1)) < 0.12
    up_error = np.where(blind, 0.35, np.where(rng.random((count, 1)) < 0.75, 0.03, 0.15))
    up = unit(np.array([0, 0, 1]) + up_error * rng.normal(size=(count, 3)))
    rotation = look_at(joints.mean(1) + rng.normal(0, 0.12, (count, 3)), up)
    joints = joints @ rotation
    root = mid_hip(joints)
    plane, confidence, depth_m = _mistakes(joints, _hidden(bodies, sight, rng), rng)
    return in_float32(
        {
            "plane": plane,
            "confidence": confidence,
            "depth_m": depth_m,
            "up": (up[:, None] @ rotation)[:, 0] * ~blind,
            "true_plane": to_plane(joints),
            "pose": joints - root[:, None],
            "root": root,
        }
    )


def _hidden(bodies: Array, sight: Array, rng: Generator) -> Array:
    """For each joint: 0 seen, 1 hidden but guessed at, 2 lost."""
    count = len(bodies)
    state = (rng.random((count, JOINTS)) < rng.uniform(0, 0.2, (count, 1))).astype(int)
    behind = (bodies @ sight[..., None])[..., 0] > 0.08
    state[behind & (rng.random(state.shape) < 0.25)] = 1
    state[(body_axes(bodies)[..., 0] * sight).sum(-1) > rng.normal(0.2, 0.2, count), :3] = 1
    cut = (bodies[..., 2] < rng.uniform(-0.85, 0.1, (count, 1))) & (rng.random((count, 1)) < 0.27)
    state = np.where(cut, rng.choice([1, 2, 2], (count, 1)), state)
    state[rng.random(count) < 0.03, FACE] = 2
    return state


def _mistakes(joints: Array, hidden: Array, rng: Generator) -> tuple[Array, Array, Array]:
    """Plane positions, confidences and depths, with jitter, swapped sides and wild misses."""
    count = len(joints)
    difficulty = rng.lognormal(-0.15, 0.35, (count, 1))
    doubt = difficulty * rng.lognormal(0, 0.3, hidden.shape) * np.choose(hidden, [1, 2.2, 12])
    doubt *= np.where(rng.random(hidden.shape) < 0.025, 5, 1)
    seen = joints + rng.normal(size=joints.shape) * (doubt * _PLACEMENT_M)[..., None]
    # People differ on where hips and shoulders are, and err the same way on both sides.
    for left in (5, 11):
        pair = joints[:, left : left + 2]
        seen[:, left : left + 2] += rng.normal(0, 0.012, (count, 1, 3)) + rng.normal(0, 0.08, (count, 1, 1)) * (pair - pair.mean(1, keepdims=True))
    swapped = (rng.random((count, 1)) < 0.04) & (np.arange(JOINTS) >= 13) | (rng.random(hidden.shape) < 0.008)
    seen = np.where(swapped[..., None], seen[:, MIRRORED], seen)
    logit = 1.3 - 1.5 * np.log(doubt) - 0.5 * (hidden > 0) - 0.8 * swapped + rng.normal(0, 0.5, hidden.shape) + rng.normal(0, 0.35, (count, 1))
    logit[:, FACE] -= 1.0 * (hidden[:, FACE] > 0) + 0.3
    depth_m = np.linalg.norm(joints, axis=-1) - np.linalg.norm(mid_hip(joints), axis=-1, keepdims=True)
    # Depth is learned from renderings alone, so on real people it is shrunk, tilted and noisy.
    tilt = ((joints - mid_hip(joints)[:, None]) * rng.normal(0, 0.16, (count, 1, 3))).sum(-1)
    noise = rng.normal(size=hidden.shape) * _DEPTH_ERROR_M * rng.uniform(0.5, 1.1, (count, 1))
    return to_plane(seen), sigmoid(logit), depth_m * rng.uniform(0.45, 1.05, (count, 1)) + tilt + noise
