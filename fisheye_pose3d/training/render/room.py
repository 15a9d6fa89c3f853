"""Rooms and the furniture in them."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.views import turn
from fisheye_pose3d.training.chance import log_uniform
from fisheye_pose3d.training.render import textures
from fisheye_pose3d.training.render.mesh import Layer, Mesh, blob, box, join, panel
from fisheye_pose3d.training.render.rig import Rig
from fisheye_pose3d.training.render.textures import colour

_WHITE = np.ones(3)
_X, _Y, _Z = np.eye(3)


@dataclass(frozen=True)
class Room:
    """The box between two corners, with its floor at z = 0."""

    low: Array
    high: Array
    eye: Array

    @staticmethod
    def around(rig: Rig, rng: Generator, min_reach_m: float = 2.0) -> "Room":
        reach = log_uniform(rng, 3, 9) * max(1, rig.position[2] / 3)
        back, right, front, left = np.maximum(reach * rng.uniform(0.55, 1.3, 4), min_reach_m)
        headroom = 0.06 if rig.mount == "ceiling" else rng.uniform(0.2, 2)
        top = max(rig.position[2] + headroom, rng.uniform(2.3, 3.5) * (rig.mount != "ceiling"))
        return Room(
            np.array([-(0.1 if rig.mount == "wall" else back), -right, 0]),
            np.array([front, left, top]),
            rig.position,
        )

    def shell(self, rng: Generator) -> Mesh:
        """Floor, ceiling and walls, with doors, windows, pictures and lamps."""
        x, y, z = np.diag(self.high - self.low)
        if rng.random() < 0.2:
            floor = rng.choice(textures.PICTURE), _WHITE * rng.uniform(0.5, 1), rng.uniform(2, 12)
        else:
            floor = rng.choice(textures.FLOOR), colour(rng, 0.2, 0.1), rng.uniform(1, 3)
        ceiling = rng.choice([*textures.PLAIN, *textures.FLOOR[:6]]), _WHITE * rng.uniform(0.5, 1.2), 2.4
        parts = [
            panel(self.low, x, y, *floor, eye=self.eye),
            panel(self.low + z, x, y, *ceiling, eye=self.eye),
        ]
        for _ in range(rng.integers(10)):
            corner = rng.uniform(self.low, self.high) * (1, 1, 0) + z - 0.02 * _Z
            parts.append(
                panel(
                    corner, _X * rng.uniform(0.2, 1.2), _Y * 0.3, textures.PLAIN[0], _WHITE * 4, eye=self.eye
                )
            )
        paint, photographic = colour(rng, 0.1, 0.03) ** 0.6, float(rng.choice([0.15, 0.9]))
        top = self.low + z
        for corner, along, inward in ((top, x, _Y), (top + y, x, -_Y), (top, y, _X), (top + x, y, -_X)):
            parts += _wall(rng, corner, along, -z, inward, paint, photographic, self.eye)
        return join(parts)


def _wall(
    rng: Generator,
    corner: Array,
    along: Array,
    down: Array,
    inward: Array,
    paint: Array,
    photographic: float,
    eye: Array,
) -> list[Mesh]:
    length, height = np.linalg.norm([along, down], axis=-1)
    bays = max(1, round(length / height / 1.3))
    parts = []
    for bay in range(bays):
        pictured = rng.random() < photographic
        surface: tuple[Layer, Array] = (
            (rng.choice(textures.PICTURE), _WHITE) if pictured else (rng.choice(textures.PLAIN), paint)
        )
        parts.append(panel(corner + along * bay / bays, along / bays, down, *surface, eye=eye))
    for number in range(rng.integers(int(length / 1.2) + 1)):
        is_door = rng.random() < 0.35
        above, tall = (2.05, 2.05) if is_door else (rng.uniform(1.6, 2.3), rng.uniform(0.4, 1.2))
        start = corner + down + above * _Z + along * rng.uniform(0, 0.9) + inward * (0.02 + 0.003 * number)
        parts.append(
            panel(start, along / length * rng.uniform(0.7, 1.5), -tall * _Z, *_surface(rng, 0.5), eye=eye)
        )
    return parts


def _surface(rng: Generator, pictured: float) -> tuple[Layer, Array]:
    if rng.random() < pictured:
        return rng.choice(textures.PICTURE), _WHITE
    return rng.choice(textures.PLAIN), colour(rng, 0.25, 0.2)


def chair(rng: Generator, seat_m: float = 0.44) -> Mesh:
    """A chair at the origin that faces -y."""
    cover = rng.choice(textures.CLOTH), colour(rng, 0.4, 0.45)
    wide, back = rng.uniform(0.2, 0.3), rng.uniform(0.12, 0.3)
    seat = blob(np.array([0, 0, seat_m - 0.03]), np.array([wide, 0.23, 0.04]), *cover, 0.45)
    rest = blob(np.array([0, 0.27, seat_m + 0.08 + back]), np.array([wide, 0.035, back]), *cover, 0.45)
    return join([seat, rest, _legs(rng, 0.2, 0.2, seat_m - 0.04)])


def desk(rng: Generator) -> Mesh:
    """A desk at the origin, 0.7 m deep along y, with things on it."""
    wide, high = rng.uniform(0.9, 2.2), rng.uniform(0.7, 0.78)
    parts = [
        box((0, 0, high - 0.04), (wide, 0.7, 0.04), *_surface(rng, 0.25)),
        _legs(rng, wide / 2 - 0.05, 0.3, high - 0.04),
    ]
    for _ in range(rng.integers(6)):
        size = rng.uniform((0.08, 0.04, 0.01), (0.5, 0.3, 0.4 if rng.random() < 0.35 else 0.04))
        spot = np.array([rng.uniform(-0.4, 0.4) * wide, rng.uniform(-0.25, 0.15), high])
        parts.append(box((0, 0, 0), size, *_surface(rng, 0.4)).moved(turn("z", rng.normal(0, 0.4)), spot))
    return join(parts)


def furniture(rng: Generator) -> tuple[Mesh, float]:
    """A desk, chair, heap or shelf at the origin, and the radius that it takes up."""
    kind = rng.random()
    if kind < 0.25:
        return desk(rng), 0.7
    if kind < 0.5:
        return chair(rng), 0.3
    if kind < 0.65:
        radii = rng.uniform(0.12, (0.35, 0.35, 0.6))
        return blob(
            radii[2] * _Z, radii, int(rng.integers(textures.PICTURE.stop)), colour(rng), rng.uniform(0.4, 1)
        ), 0.3
    size = rng.uniform((0.4, 0.3, 0.3), (2.4, 0.8, 1.9))
    return box((0, 0, 0), size, *_surface(rng, 0.7)), float(size[0]) * 0.45


def _legs(rng: Generator, x: float, y: float, height: float) -> Mesh:
    leg = box((0, 0, 0), (0.035, 0.035, height), textures.PLAIN[0], colour(rng, 0, 0.6))
    return join([leg.moved(np.eye(3), np.array([i * x, j * y, 0])) for i in (-1, 1) for j in (-1, 1)])
