"""A bank of textures for cloth, floors, walls and clutter."""

import colorsys
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.images import read_image

SIDE_PX = 256
PLAIN, CLOTH, PATTERN = range(8), range(8, 24), range(24, 48)
FLOOR, PICTURE = range(48, 64), range(64, 128)


def texture_bank(rng: Generator, backgrounds: list[Path]) -> Array:
    """BGR layers (128, side, side, 3), in the order of the ranges above. Pale ones get a tint."""
    layers = [_grey(0.93 + 0.025 * _noise(rng, 6, 6) + 0.012 * _noise(rng, 90, 90)) for _ in PLAIN]
    layers += [_grey(_creases(rng)) for _ in CLOTH]
    layers += [_pattern(rng, backgrounds) * _grey(_creases(rng)) for _ in PATTERN]
    layers += [_floor(rng) for _ in FLOOR]
    layers += [_picture(rng, backgrounds) for _ in PICTURE]
    return np.stack([cv2.convertScaleAbs(np.maximum(layer, 0), alpha=255) for layer in layers])


def colour(rng: Generator, vivid: float = 0.4, dark: float = 0.3) -> Array:
    """BGR in 0..1: vivid or dark with those chances, and otherwise muted."""
    kind = rng.random()
    if kind < dark:
        hue, saturation, value = rng.normal(0.62, 0.15) % 1, rng.uniform(0, 0.5), rng.uniform(0.04, 0.25)
    elif kind < dark + vivid:
        hue, saturation, value = rng.random(), rng.uniform(0.3, 0.85), rng.uniform(0.3, 0.9)
    else:
        hue = float(rng.choice([0.09, 0.6]))
        saturation, value = rng.uniform(0, 0.35) ** 1.3, rng.uniform(0.35, 1)
    return np.array(colorsys.hsv_to_rgb(hue, saturation, value)[::-1])


def black(rng: Generator) -> Array:
    """BGR of black cloth, hair or plastic, none of which is quite black or quite grey."""
    return np.asarray(rng.uniform(0.03, 0.15) * rng.uniform(0.85, 1.15, 3))


def _noise(rng: Generator, rows: int, columns: int) -> Array:
    cells = rng.standard_normal((rows, columns), np.float32)
    return cv2.resize(cells, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_CUBIC)


def _grey(values: Array) -> Array:
    return cv2.cvtColor(values.astype(np.float32), cv2.COLOR_GRAY2BGR)


def _creases(rng: Generator) -> Array:
    folds = sum(np.exp(-5 * np.abs(_noise(rng, *cells))) for cells in ((12, 4), (4, 10)))
    return 0.95 - rng.uniform(0.08, 0.3) * folds + rng.uniform(0.02, 0.07) * _noise(rng, 10, 10)


def _pattern(rng: Generator, backgrounds: list[Path]) -> Array:
    if rng.random() < 0.35:
        return _picture(rng, backgrounds)
    bands = np.arange(SIDE_PX) * rng.uniform(5, 22) / SIDE_PX % 1 < rng.uniform(0.2, 0.6)
    rows, columns = np.meshgrid(bands, bands, indexing="ij")
    mask: Array = [rows, columns, rows / 2 + columns / 2, _noise(rng, 20, 20) > 0.3][rng.integers(4)][
        ..., None
    ]
    return np.asarray(colour(rng) * mask + colour(rng, dark=0.1) * (1.0 - mask), np.float32)


def _floor(rng: Generator) -> Array:
    """Tiles, planks, a chequer or carpet."""
    rows, columns = [(4, 4), (4, 4), (16, 2), (1, 1)][rng.integers(4)]
    tiles = rng.normal(0, rng.uniform(0, 0.07), (rows, columns))
    if rng.random() < 0.15:
        tiles -= rng.uniform(0.2, 0.8) * (np.add.outer(range(rows), range(columns)) % 2)
    values = 0.9 + np.kron(tiles, np.ones((SIDE_PX // rows, SIDE_PX // columns)))
    if rows > 1:
        values[:: SIDE_PX // rows] = values[:, :: SIDE_PX // columns] = rng.uniform(0.4, 0.9)
    return _grey(values + rng.uniform(0, 0.05) * _noise(rng, 128, 32 * columns) + 0.02 * _noise(rng, 8, 8))


def _picture(rng: Generator, backgrounds: list[Path]) -> Array:
    """A background photograph or, with none, a heap of random shapes."""
    if backgrounds:
        image = read_image(backgrounds[rng.integers(len(backgrounds))])
        return cv2.resize(image, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_AREA).astype(np.float32) / 255
    image = np.full((SIDE_PX, SIDE_PX, 3), colour(rng), np.float32)
    for size in np.geomspace(120, 5, rng.integers(10, 90)):
        corner = rng.integers(-20, SIDE_PX, 2)
        far = corner + (size * rng.uniform(0.2, 1.3, 2)).astype(int)
        cv2.rectangle(image, corner.tolist(), far.tolist(), colour(rng, 0.25, 0.2).tolist(), -1)
    return image * _grey(0.9 + 0.08 * _noise(rng, 8, 8))
