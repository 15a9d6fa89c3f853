"""The direction of up, from the room and from how people stand in it."""

from functools import cache

import numpy as np

from fisheye_pose3d.calibration.lines import MIN_SUPPORT, LineFit
from fisheye_pose3d.geometry.arrays import Array, unit
from fisheye_pose3d.geometry.fitting import angles_deg
from fisheye_pose3d.geometry.skeleton import ANKLES, HIPS, KNEES, SHOULDERS, mid_hip, spine
from fisheye_pose3d.geometry.sphere import DualFisheye, Equirectangular
from fisheye_pose3d.geometry.views import even_directions
from fisheye_pose3d.networks.specs import UP_DIRECTIONS
from fisheye_pose3d.perception.lifting import Pose3D

CEILING, LEVEL = np.array([0.0, 0, -1]), np.array([0.0, -1, 0])
# The usual ups of 360° cameras, with their shares. They stand, or hang upside down from a ceiling. Many
# have their sensors on their sides, and one that lies flat has a lens that looks up or down.
_SIDEWAYS = np.array([1.0, 0, 0])
_SPHERICAL_MOUNTS = {
    Equirectangular.projection: ((0.9, LEVEL), (0.1, -LEVEL)),
    DualFisheye.projection: (
        (0.4, LEVEL), (0.17, _SIDEWAYS), (0.17, -_SIDEWAYS), (0.1, -LEVEL), (0.08, CEILING), (0.08, -CEILING),
    ),
}  # fmt: skip
# In radians: how far such a camera leans. The room's look counts for less there, as it was learned from
# single lenses that are seldom on their sides.
_LEAN_RAD, _SPHERICAL_USUAL_SHARE = 0.2, 0.6
# About two degrees apart.
_GRID = even_directions(8192)
# The room's look is learned from renderings, so the usual mounts keep a share whatever it says.
_USUAL_SHARE = 0.25
# The likelihood of any direction, given someone who bends or lies: one such person can't veto the rest.
_NOT_UPRIGHT = 0.03
# The detector copes with an up that is 30 degrees off, so nearer ones count as one mount.
_DISTINCT_COSINE = np.cos(np.radians(30))
# A room's axis is about a cell of the grid wide, and up is along one in all but a few rooms.
_AXIS_WIDTH_RAD, _AXIS_ODDS = 0.03, 2000
# The least error of an up from the room's edges, and of one from its look and its people alone.
_AXIS_SIGMA_DEG, _MIN_SIGMA_DEG = 0.4, 3.0


@cache
def _spreading() -> Array:
    """Spreads probabilities over `UP_DIRECTIONS` onto the finer grid."""
    kernel = np.exp(np.maximum((_GRID @ UP_DIRECTIONS.T - 1) / 0.08**2, -50)).astype(np.float32)
    return np.asarray(kernel / kernel.sum(0))


@cache
def _usual_mounts(projection: str) -> Array:
    if projection in _SPHERICAL_MOUNTS:
        near = sum(
            share * np.exp((_GRID @ up - 1) / _LEAN_RAD**2) for share, up in _SPHERICAL_MOUNTS[projection]
        )
        return np.asarray(0.98 * near / np.sum(near) + 0.02 / len(_GRID))
    x, y, z = _GRID.T
    ceiling = np.exp((-z - 1) / 0.1**2)
    unrolled = np.exp(-((x / 0.08) ** 2) / 2) * (z < 0.5) * np.where(y < 0, 1, 0.05)
    return np.asarray(0.49 * ceiling / ceiling.sum() + 0.49 * unrolled / unrolled.sum() + 0.02 / len(_GRID))


def room_evidence(up_probabilities: Array, projection: str) -> Array:
    """The log probability of each direction on a fine grid, before anyone is seen."""
    share = _SPHERICAL_USUAL_SHARE if projection in _SPHERICAL_MOUNTS else _USUAL_SHARE
    by_look = _spreading() @ up_probabilities.astype(np.float32)
    return np.asarray(np.log((1 - share) * by_look + share * _usual_mounts(projection)))


def people_evidence(lifted: Pose3D) -> Array:
    """The log likelihood (people, grid) of each direction, given bodies lifted without knowing it.

    A body's roll about the line of sight is seen directly; its lean along it is only inferred.
    """
    joints, confidence = lifted.joints_cam_m, lifted.confidence
    legs = mid_hip(joints) - joints[:, ANKLES].mean(1)
    thighs = unit(mid_hip(joints) - joints[:, KNEES].mean(1))
    straight = ((thighs * unit(spine(joints))).sum(-1) > 0.85) & (confidence[:, ANKLES].max(-1) > 0.4)
    axis = unit(spine(joints) + legs * straight[:, None])
    sideways = unit(np.cross(axis, mid_hip(joints)))
    roll_sigma, lean_sigma = np.where(straight, [[0.08], [0.3]], [[0.25], [0.45]])[..., None]
    roll = (sideways @ _GRID.T) ** 2
    lean = 2 * (1 - axis @ _GRID.T) - roll
    clear = np.minimum(confidence[:, SHOULDERS].mean(-1), 2 * confidence[:, HIPS].mean(-1))[:, None] ** 2
    return np.asarray(
        np.log(_NOT_UPRIGHT + clear * np.exp(-(roll / roll_sigma**2 + lean / lean_sigma**2) / 2))
    )


def axes_evidence(lines: LineFit) -> Array:
    """Up is nearly always one of the directions that a room's edges run along."""
    peaks = np.exp(np.maximum((np.abs(_GRID @ lines.axes.T) - 1) / _AXIS_WIDTH_RAD**2, -50))
    return np.asarray(np.log1p(_AXIS_ODDS * peaks @ (lines.support > MIN_SUPPORT)))


def likeliest_up(evidence: Array, lines: LineFit, around: Array | None = None) -> tuple[Array, float]:
    """The best direction, or the best that is near `around`, and its likely error in degrees."""
    if around is not None:
        evidence = np.where(_GRID @ around > _DISTINCT_COSINE, evidence, -np.inf)
    near, probability = _GRID @ _GRID[evidence.argmax()] > 0.95, np.exp(evidence - evidence.max())
    up = unit(probability[near] @ _GRID[near])
    cosines = lines.axes @ up * (lines.support > MIN_SUPPORT)
    axis = np.abs(cosines).argmax()
    if abs(cosines[axis]) > np.cos(3 * _AXIS_WIDTH_RAD):
        return lines.axes[axis] * np.sign(cosines[axis]), max(_AXIS_SIGMA_DEG, lines.belief.fit_sigma_deg)
    return up, max(float(np.average(angles_deg(_GRID[near], up), weights=probability[near])), _MIN_SIGMA_DEG)


def certainty(evidence: Array, up: Array) -> float:
    """The probability that up is roughly this way."""
    probability = np.exp(evidence - evidence.max())
    return float(probability[_GRID @ up > _DISTINCT_COSINE].sum() / probability.sum())


def ups_to_try(evidence: Array, lines: LineFit, first: Array | None, projection: str) -> list[Array]:
    """`first`, the likeliest direction, and the best near each usual mount, less any that repeat."""
    ups = [] if first is None else [first]
    usual = [up for _, up in _SPHERICAL_MOUNTS.get(projection, ())] or [CEILING, LEVEL]
    for around in (None, *usual):
        up = likeliest_up(evidence, lines, around)[0]
        ups += [up] * all(up @ other < _DISTINCT_COSINE for other in ups)
    return ups
