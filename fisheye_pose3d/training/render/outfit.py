"""Clothes, hair and bags on a body at rest."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from fisheye_pose3d.geometry.arrays import Array, unit
from fisheye_pose3d.training.render import textures
from fisheye_pose3d.training.render.body import CHILD_SHARE, BodyModel, Build
from fisheye_pose3d.training.render.mesh import Layer, Mesh, blob, join, sheet, vertex_normals

_SKIN_PALE, _SKIN_DARK = np.array([0.68, 0.76, 0.93]), np.array([0.15, 0.2, 0.32])
_HAIR = np.array([[0.05, 0.05, 0.06], [0.1, 0.15, 0.24], [0.3, 0.48, 0.62], [0.6, 0.6, 0.6]])
Fabric = tuple[Layer, Array]


@dataclass(frozen=True)
class Figure:
    """A dressed body at rest, with each vertex's share (n, bones) of each bone."""

    build: Build
    mesh: Mesh
    weights: Array

    def posed(self, transforms: Array) -> Mesh:
        blended = (self.weights @ transforms.reshape(-1, 12).astype(np.float32)).reshape(-1, 3, 4)
        vertices = np.einsum("nij,nj->ni", blended[..., :3], self.mesh.vertices) + blended[..., 3]
        normals = np.einsum("nij,nj->ni", blended[..., :3], self.mesh.normals)
        return replace(self.mesh, vertices=vertices, normals=normals)


class Tailor:
    """Dresses one build, differently each time."""

    child_share: ClassVar[float] = CHILD_SHARE
    """How many of the builds that it is given should be children."""

    def __init__(self, body: BodyModel, build: Build) -> None:
        self._body, self._build = body, build
        self._joints = build.moments[..., :3].sum(1)
        self._size = build.stature_m / 1.7
        # Cloth follows a smoothed body, which hides muscles and toes.
        self._smooth = build.vertices
        for _ in range(12):
            self._smooth = body.smoothing @ self._smooth
        self._normals = vertex_normals(self._smooth, body.faces).astype(np.float32)
        self._arm, self._head = self._region("Arm", "Hand", "Finger", "Thumb"), self._region("Head", "Neck1")

    def dress(self, rng: Generator) -> Figure:
        rest = self._build.vertices
        skin = _SKIN_PALE + (_SKIN_DARK - _SKIN_PALE) * rng.random() ** 1.7
        paint = np.empty((len(rest), 6), np.float32)
        paint[:, :2] = np.column_stack([rest[:, 0] + 0.6 * rest[:, 1], rest[:, 2]]) * 1.6 + rng.random(2)
        paint[:, 2:] = (textures.PLAIN[0], *skin)
        thickness = np.zeros(len(rest), np.float32)
        top, bottom, hair = self._fabrics(rng)
        for covered, (layer, tint), loose_m in self._clothes(rng, top, bottom) + self._face(rng, skin, hair):
            paint[covered, 2:] = (layer, *tint)
            thickness[covered] = loose_m
        folds = 1 + 0.35 * np.sin(rest @ rng.normal(0, 18, (3, 2))).prod(-1)
        thickness = self._body.smoothing @ (thickness * folds * self._size)
        vertices = (
            np.where(thickness[:, None] > 0.004, self._smooth, rest) + thickness[:, None] * self._normals
        )
        body = Mesh(vertices, self._normals, paint, self._body.faces)
        meshes, weights = zip((body, self._body.weights), *self._extras(rng, top, bottom, hair), strict=True)
        return Figure(self._build, join(list(meshes)), np.concatenate(weights, dtype=np.float32))

    def _fabrics(self, rng: Generator) -> tuple[Fabric, Fabric, Fabric]:
        """Those of the top, the trousers or skirt, and the hair."""
        return (
            _fabric(rng, 0.3, textures.colour(rng)),
            _fabric(rng, 0.05, textures.colour(rng, 0.15, 0.6)),
            (textures.CLOTH[0], _HAIR[rng.choice(4, p=[0.55, 0.3, 0.1, 0.05])] * rng.uniform(0.7, 1.3)),
        )

    def _fixed_to(self, bone: str, mesh: Mesh) -> tuple[Mesh, Array]:
        """A mesh, with the weights that make it follow one bone."""
        return mesh, np.eye(len(self._body.bone))[[self._body.bone[bone]] * len(mesh.vertices)]

    def _region(self, *words: str) -> Array:
        bones = [index for name, index in self._body.bone.items() if any(word in name for word in words)]
        return np.asarray(self._body.weights[:, bones].sum(1) > 0.5)

    def _clothes(self, rng: Generator, top: Fabric, bottom: Fabric) -> list[tuple[Array, Fabric, float]]:
        x, y, z = self._build.vertices.T
        shoulder, wrist, hip, knee, ankle = self._joints[[5, 9, 11, 13, 15]]
        along_arm = (np.column_stack([abs(x), y, z]) - shoulder) @ unit(wrist - shoulder)
        sleeve = rng.choice([0.0, 0.33, 0.65, 0.97], p=[0.05, 0.35, 0.1, 0.5]) * np.linalg.norm(
            wrist - shoulder
        )
        hem = hip[2] + rng.uniform(-0.1, 0.13) * self._size
        cuff = ankle[2] if rng.random() < 0.8 else knee[2] + rng.uniform(-0.1, 0.22)
        trunk = ~self._arm & ~self._head
        collar = (z > shoulder[2] + rng.uniform(-0.03, 0.07)) & (abs(x) < 0.06) & (y < shoulder[1] + 0.02)
        shirt = (trunk & (z > hem) & ~collar) | (self._arm & (along_arm < sleeve))
        loose_m = rng.uniform(0.008, 0.032)
        layers = [
            (trunk & (z > cuff) & (z <= hem), bottom, rng.uniform(0.007, 0.026)),
            (shirt, top, loose_m),
            (z < ankle[2] + 0.02, _fabric(rng, 0, textures.colour(rng, 0.1, 0.55)), 0.012),
        ]
        front = shirt & trunk & (y < shoulder[1])
        if rng.random() < 0.25:
            layers.append(
                (front & (abs(x) < rng.uniform(0.02, 0.08)), _fabric(rng, 0.2, textures.colour(rng)), 0.008)
            )
        elif rng.random() < 0.25:
            logo = shirt & (abs(x) < 0.1) & (abs(z - shoulder[2] + 0.18) < rng.uniform(0.03, 0.1))
            layers.append((logo, _fabric(rng, 1, np.ones(3)), loose_m))
        return layers

    def _face(self, rng: Generator, skin: Array, hair: Fabric) -> list[tuple[Array, Fabric, float]]:
        x, y, z = self._build.vertices.T
        nose, eye, ear = self._joints[[0, 1, 3]]
        front, plain = self._head & (y < eye[1] + 0.025), textures.PLAIN[0]
        hairline = np.interp(
            y - ear[1], [-0.06, 0, 0.04], [rng.uniform(0.03, 0.07), 0.005, rng.uniform(-0.1, -0.05)]
        )
        scalp = self._head & (z > eye[2] + hairline)
        layers: list[tuple[Array, Fabric, float]] = [
            (
                front & (abs(abs(x) - eye[0]) < 0.018) & (abs(z - eye[2] - 0.005) < 0.014),
                (plain, skin * 0.4),
                0.0,
            ),
            (
                front & (abs(x) < 0.024) & (abs(z - nose[2] + 0.035) < 0.008),
                (plain, skin * (0.6, 0.55, 0.8)),
                0.0,
            ),
        ]
        if rng.random() < 0.95:
            layers.append((scalp, hair, rng.uniform(0.005, 0.025)))
        if rng.random() < 0.1:
            layers.append((self._head & (z > eye[2] + 0.03), _fabric(rng, 0, textures.colour(rng)), 0.028))
        return layers

    def _extras(self, rng: Generator, top: Fabric, bottom: Fabric, hair: Fabric) -> list[tuple[Mesh, Array]]:
        """Long hair, a rucksack, a bag in one hand, and a skirt or coat tails."""
        size, joints, female = self._size, self._joints, self._build.female
        rigid = []
        if female and rng.random() < 0.7:
            length = rng.uniform(0.1, 0.2)
            centre = joints[3:5].mean(0) + size * np.array([0, 0.055, 0.09 - length])
            rigid.append(
                (blob(centre, size * np.array([rng.uniform(0.06, 0.11), 0.075, length]), *hair), "Head")
            )
        bag = _fabric(rng, 0.1, textures.colour(rng, dark=0.5))
        if rng.random() < 0.12:
            centre = joints[5:7].mean(0) + size * np.array([0, 0.19, -0.2])
            rigid.append((blob(centre, size * np.array([0.15, 0.09, 0.21]), *bag, 0.6), "Spine1"))
        elif rng.random() < 0.15:
            side = rng.integers(2)
            centre = joints[9 + side] + 0.17 * unit(joints[9 + side] - joints[7 + side])
            rigid.append(
                (blob(centre, rng.uniform(0.03, 0.15, 3), *bag, 0.5), ("LeftHand", "RightHand")[side])
            )
        extras = [self._fixed_to(bone, mesh) for mesh, bone in rigid]
        if rng.random() < (0.3 if female else 0.12):
            extras.append(self._skirt(rng, bottom if female and rng.random() < 0.5 else top))
        return extras

    def _skirt(self, rng: Generator, fabric: Fabric) -> tuple[Mesh, Array]:
        uv = np.stack(np.meshgrid(np.linspace(0, 1, 25), np.linspace(0, 1, 8)), -1)
        around, drop = 2 * np.pi * uv[..., 0], uv[..., 1] * rng.uniform(0.28, 0.65)
        wide, deep = (
            np.interp(drop, [0, 0.15, 0.65], [0.15, 0.21, 0.29]),
            np.interp(drop, [0, 0.15], [0.11, 0.155]),
        )
        ring = np.stack([wide * np.cos(around), deep * np.sin(around), 0.13 - drop], -1)
        mesh = sheet(self._joints[11:13].mean(0) + self._size * ring, uv * (2, 1), *fabric)
        legs, left = np.clip(drop.ravel() / 0.25 - 0.2, 0, 1), np.clip(0.5 + np.cos(around).ravel(), 0, 1)
        weights = np.zeros((legs.size, len(self._body.bone)))
        bones = [self._body.bone[name] for name in ("Hips", "LeftUpLeg", "RightUpLeg")]
        weights[:, bones] = np.column_stack([1 - legs, legs * left, legs * (1 - left)])
        return mesh, weights


def _fabric(rng: Generator, patterned: float, tint: Array) -> Fabric:
    if rng.random() < patterned:
        return rng.choice(textures.PATTERN), np.ones(3)
    return rng.choice(textures.CLOTH), tint
