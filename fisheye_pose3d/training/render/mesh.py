"""Triangle meshes, and the primitives that rooms and clothes are made of."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fisheye_pose3d.geometry.arrays import Array, unit

Layer = int | np.integer[Any]
"""Of the texture bank."""


@dataclass(frozen=True)
class Mesh:
    """`paint` is (n, 6): texture u, v and layer, then a BGR tint."""

    vertices: Array
    normals: Array
    paint: Array
    faces: Array

    def moved(self, rotation: Array, offset: Array) -> "Mesh":
        return replace(self, vertices=self.vertices @ rotation.T + offset, normals=self.normals @ rotation.T)


def join(meshes: list[Mesh]) -> Mesh:
    starts = np.cumsum([0] + [len(mesh.vertices) for mesh in meshes])
    return Mesh(
        np.concatenate([mesh.vertices for mesh in meshes], dtype=np.float32),
        np.concatenate([mesh.normals for mesh in meshes], dtype=np.float32),
        np.concatenate([mesh.paint for mesh in meshes], dtype=np.float32),
        np.concatenate([mesh.faces + start for mesh, start in zip(meshes, starts, strict=False)]),
    )


def sheet(points: Array, uv: Array, layer: Layer, tint: Array, normal: Array | None = None) -> Mesh:
    """The surface through a grid of `points` (rows, columns, 3)."""
    rows, columns = points.shape[:2]
    index = np.arange(rows * columns).reshape(rows, columns)
    a, b, c, d = index[:-1, :-1], index[:-1, 1:], index[1:, :-1], index[1:, 1:]
    if normal is None:
        normal = unit(np.cross(np.gradient(points, axis=0), np.gradient(points, axis=1)))
    normals = np.broadcast_to(normal, points.shape)
    paint = np.column_stack([uv.reshape(-1, 2), np.tile([layer, *tint], (rows * columns, 1))])
    faces = np.stack([a, b, c, b, d, c], -1).reshape(-1, 3)
    return Mesh(points.reshape(-1, 3), normals.reshape(-1, 3), paint, faces)


def panel(
    corner: Array,
    across: Array,
    down: Array,
    layer: Layer,
    tint: Array,
    tile_m: float | None = None,
    eye: Array | None = None,
) -> Mesh:
    """A rectangle, spanned by one texture unless that repeats every `tile_m`.

    The lens bends only vertices, so it has many cells, and finer ones close to `eye`.
    """
    sides = np.linalg.norm([across, down], axis=-1)
    normal = unit(np.cross(across, down))
    if eye is None:
        ticks = [np.linspace(0, 1, 2 + int(side / 0.25)) for side in sides]
    else:
        gap = abs((eye - corner) @ normal) + 0.01
        ticks = []
        for nearest, side in zip(unit(np.array([across, down])) @ (eye - corner), sides, strict=True):
            low, high = np.arcsinh(np.array([-nearest, side - nearest]) / gap)
            ticks.append(
                (nearest + gap * np.sinh(np.linspace(low, high, 2 + int((high - low) / 0.08)))) / side
            )
    uv = np.stack(np.meshgrid(*ticks), -1)
    points = corner + uv @ np.array([across, down])
    return sheet(points, uv * sides / tile_m if tile_m else uv, layer, tint, normal)


def box(
    base_centre: Array | tuple[float, ...], size: Array | tuple[float, ...], layer: Layer, tint: Array
) -> Mesh:
    """An upright box without a bottom."""
    x, y, z = np.diag(size)
    top = np.asarray(base_centre) - x / 2 - y / 2 + z
    faces = [(top, x, y), (top, x, -z), (top + y, x, -z), (top, y, -z), (top + x, y, -z)]
    return join([panel(*face, layer, tint) for face in faces])


def blob(centre: Array, radii: Array, layer: Layer, tint: Array, roundness: float = 1.0) -> Mesh:
    """An ellipsoid, or towards a rounded box as `roundness` falls."""
    uv = np.stack(np.meshgrid(np.linspace(0, 1, 15), np.linspace(0.01, 0.99, 10)), -1)
    around, down = 2 * np.pi * uv[..., 0], np.pi * uv[..., 1]
    sphere = np.stack([np.sin(down) * np.cos(around), np.sin(down) * np.sin(around), np.cos(down)], -1)
    return sheet(centre + radii * np.sign(sphere) * np.abs(sphere) ** roundness, uv, layer, tint)


def vertex_normals(vertices: Array, faces: Array) -> Array:
    a, b, c = vertices[faces.T]
    per_corner = np.repeat(np.cross(b - a, c - a), 3, axis=0)
    return unit(np.stack([np.bincount(faces.ravel(), axis, len(vertices)) for axis in per_corner.T], -1))
