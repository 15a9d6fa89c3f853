"""Finds smooth arcs in a picture: the candidates for edges that are straight in the room."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fisheye_pose3d.calibration.circle import Circle, bars_px, without_bars
from fisheye_pose3d.geometry.arrays import Array, unit
from fisheye_pose3d.geometry.batch import Batch

# Larger pictures add time and no straighter edges; enlarging a small one further adds only blur.
_WORK_SIDE_PX, _MAX_ZOOM = 1024, 1.7
# The rim itself is the best arc in the picture, and is no straight edge.
_INSIDE_RIM = 0.975
# Low, since skirting boards and tiles are faint. The test of smoothness removes the noise.
_CANNY = (14, 32)
# In grey levels: rows that differ by less are copies, apart from compression.
_COPY_LEVELS = 6
# Compression leaves steps between its blocks, of up to so many grey levels, that keep this close to one row
# or column. In a dark picture they outnumber the room's edges, and would make any lens seem a long one.
_BLOCK_LEVELS, _BLOCK_DRIFT_PX = 24, 1.5
# Title bars, privacy masks and boxes are drawn on the picture, and keep this close however bold they are.
_DRAWN_DRIFT_PX = 0.3
# Chains bridge a gap of one pixel, and break at a corner.
_NEIGHBOURS = [(0, 1), (1, -1), (1, 0), (1, 1), (0, 2), (2, 0), (1, 2), (2, 1), (1, -2), (2, -1)]
_SAME_DIRECTION = np.cos(np.radians(14))
# A shorter arc has no measurable bend. One that strays further from a cubic is several edges, and is split.
_MIN_PIXELS, _MAX_MISS_PX, _SPLITS = 20, 0.7, 7
# The longest carry the lens; the rest only cost time.
_MAX_ARCS = 600
# An arc is measured this far from its middle to its ends, where the cubic is least sure.
_NODE = 0.85


@dataclass(frozen=True)
class Arcs(Batch):
    points: Array
    """(n, 4, 2) in the image: near one end, the middle, near the other end, and a unit beside the middle."""
    length: Array
    """From the first point to the third, in units."""
    noise: Array
    """The likely error of a point, in units. A unit is a pixel of the working copy."""

    def longest(self) -> "Arcs":
        return self[np.argsort(-self.length)[:_MAX_ARCS]]


def find_arcs(image: Array, circle: Circle) -> Arcs:
    """The longest arcs inside the image circle, longest first."""
    zoom = min(_MAX_ZOOM, _WORK_SIDE_PX / min(max(image.shape[:2]), 2 * circle.radii.max()))
    # The edge of a black bar is straight in the picture, and not in the room.
    bars = bars_px(image)
    grey = cv2.cvtColor(without_bars(image, bars), cv2.COLOR_BGR2GRAY)
    if min(grey.shape) * zoom < _MIN_PIXELS:
        return Arcs(np.zeros((0, 4, 2)), np.zeros(0), np.zeros(0))
    small = cv2.resize(
        grey, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    )
    inside = replace(
        circle, centre=(circle.centre - bars + 0.5) * zoom - 0.5, radius=circle.radius * zoom * _INSIDE_RIM
    )
    # A decoder fills a torn frame by repeating a row to the bottom, and the streaks are no edges.
    own_rows = np.flatnonzero(np.abs(small.astype(np.int16) - small[-1]).max(1) > _COPY_LEVELS)
    points, noise = _smooth_pieces(*_chains(small[: own_rows.max(initial=_MIN_PIXELS) + 2], inside))
    chord = points[:, 2] - points[:, 0]
    beside = points[:, 1] + unit(chord)[:, ::-1] * (1, -1)
    pixels = (np.concatenate([points, beside[:, None]], 1) + 0.5) / zoom - 0.5 + bars
    arcs = Arcs(pixels, np.linalg.norm(chord, axis=-1), noise)
    return arcs[~_follows_pixels(pixels[:, :3] - bars, grey)].longest()


def _follows_pixels(points: Array, grey: Array) -> Array:
    """Which arcs (n, 3, 2) came after the lens. A level camera's door frames are bold, and less exact."""
    drift_px = np.ptp(points, axis=1)
    level = drift_px < _BLOCK_DRIFT_PX
    sides = points + np.multiply.outer((-2, 2), level[:, None])
    x, y = np.moveaxis(np.clip(sides.round(), 0, np.subtract(grey.shape[::-1], 1)).astype(int), -1, 0)
    step = np.median(np.ptp(grey[y, x], axis=0), axis=1)
    return np.asarray(drift_px.min(1) < np.where(step < _BLOCK_LEVELS, _BLOCK_DRIFT_PX, _DRAWN_DRIFT_PX))


def _chains(grey: Array, inside: Circle) -> tuple[Array, Array]:
    """Sub-pixel edge points (m, 2), and a label that joins neighbours whose directions agree."""
    # The square root gives edges in shadow their due. NumPy takes the roots here, since OpenCV's last bit
    # depends on where an array lies in memory, and a stream would then not repeat exactly.
    smooth = cv2.GaussianBlur(np.sqrt(grey.astype(np.float32) + 8) * 24, (0, 0), 1.2)
    dx, dy = cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)
    edges = cv2.Canny(dx.astype(np.int16), dy.astype(np.int16), *_CANNY, L2gradient=True)
    y, x = np.add(np.nonzero(edges[4:-4, 4:-4]), 4)
    kept = inside.distance(x, y) < inside.radius
    x, y, strength = x[kept], y[kept], np.sqrt(dx * dx + dy * dy)
    normal = unit(np.column_stack([dx[y, x], dy[y, x]]))
    step_x = (np.abs(normal[:, 0]) > np.abs(normal[:, 1])).astype(int)
    step_y = 1 - step_x
    before, at, after = (strength[y + way * step_y, x + way * step_x] for way in (-1, 0, 1))
    shift = np.clip((before - after) / np.minimum(2 * (before - 2 * at + after), -1e-3), -1, 1)

    number = np.full(grey.shape, -1, np.int32)
    number[y, x] = np.arange(len(x))
    others = np.array([number[y + down, x + right] for down, right in _NEIGHBOURS])
    second, first = others[others >= 0], np.nonzero(others >= 0)[1]
    linked = np.einsum("ij,ij->i", normal[first], normal[second]) > _SAME_DIRECTION
    links = coo_array((np.ones(linked.sum(), bool), (first[linked], second[linked])), (len(x), len(x)))
    return np.column_stack([x + shift * step_x, y + shift * step_y]), connected_components(links, False)[1]


def _smooth_pieces(points: Array, labels: Array) -> tuple[Array, Array]:
    """Splits chains until a cubic follows each piece. Gives three points (n, 3, 2) on each, and its noise."""
    nodes, noises = [np.zeros((0, 3, 2))], [np.zeros(0)]
    for _ in range(_SPLITS):
        order = np.flatnonzero(np.bincount(labels)[labels] >= _MIN_PIXELS)
        if not order.size:
            break
        order = order[np.argsort(labels[order], kind="stable")]
        points = points[order]
        _, starts, piece, counts = np.unique(labels[order], True, True, True)
        centre = np.add.reduceat(points, starts) / counts[:, None]
        x, y = (points - centre[piece]).T
        angle = np.arctan2(np.add.reduceat(2 * x * y, starts), np.add.reduceat(x * x - y * y, starts)) / 2
        cos, sin = np.cos(angle), np.sin(angle)
        along, across = x * cos[piece] + y * sin[piece], y * cos[piece] - x * sin[piece]
        low, high = np.minimum.reduceat(along, starts), np.maximum.reduceat(along, starts)
        middle, half = (low + high) / 2, (high - low) / 2 + 1e-6
        powers = np.vander((along - middle[piece]) / half[piece], 7, increasing=True)
        moments = np.add.reduceat(powers, starts)[:, np.add.outer(range(4), range(4))] + 1e-6 * np.eye(4)
        cubic = np.linalg.solve(moments, np.add.reduceat(powers[:, :4] * across[:, None], starts)[..., None])[
            ..., 0
        ]
        miss = np.abs(np.einsum("ij,ij->i", powers[:, :4], cubic[piece]) - across)
        worst = np.maximum.reduceat(miss, starts)
        noise = np.sqrt(np.add.reduceat(miss * miss, starts) / counts)
        smooth = (worst < 2 * _MAX_MISS_PX) & (noise < _MAX_MISS_PX / 2)

        at = np.array([-_NODE, 0, _NODE])
        u, v = middle[:, None] + half[:, None] * at, cubic @ np.vander(at, 4, increasing=True).T
        turned = np.stack([u * cos[:, None] - v * sin[:, None], u * sin[:, None] + v * cos[:, None]], -1)
        nodes.append((centre[:, None] + turned)[smooth])
        noises.append(noise[smooth])
        cut = np.maximum.reduceat(np.where(miss == worst[piece], powers[:, 1], -1), starts).clip(-0.7, 0.7)
        points, labels = points[~smooth[piece]], (2 * piece + (powers[:, 1] > cut[piece]))[~smooth[piece]]
    return np.concatenate(nodes), np.concatenate(noises)
