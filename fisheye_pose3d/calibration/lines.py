"""The lens under which a picture's arcs are straight, and run along three directions at right angles.

Each arc may be clutter, or straight, or also along one of the directions. So a room gives the lens
and the candidates for up, and a forest leaves the prior as it was.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag
from scipy.spatial.transform import Rotation

from fisheye_pose3d.calibration.edges import Arcs
from fisheye_pose3d.calibration.lens_belief import CENTRE, FIELD, PARAMETERS, SHAPE, LensBelief, likeliest
from fisheye_pose3d.geometry.arrays import Array, cross, unit
from fisheye_pose3d.geometry.camera import Camera

# Indoors, about this share of arcs is straight, and this share of those follows the room's axes.
_STRAIGHT_SHARE, _ALIGNED_SHARE = 0.6, 0.5
# Clutter's bends spread over this share of an arc's length.
_CLUTTER_BEND = 0.12
# Student's degrees of freedom: edges that are nearly straight mustn't pull the lens.
_TAILS = 4.0
MIN_SUPPORT = 8.0
"""As a log of odds: a direction with less may be one that clutter lines up along by chance."""
# Fewer can't fix six parameters and three axes.
_MIN_ARCS = 8
# A kind of lens that is less likely than the best by more than this, as a log, is ruled out.
_RIVAL_LAG = 6.0
# In radii: about as far as a fit moves the centre by itself.
_CENTRE_STEP = 0.04
# The coarse search uses the longest arcs, and enough random triples of them to hit the room's axes.
_SEARCH_ARCS, _TRIALS = 200, 250
# For numerical derivatives.
_STEP = 1e-4
# Reweighting understates each step, and would take many more without this.
_OVERSHOOT = 1.5
# Each step's tolerances, as multiples of the true ones. The steps of a group share their derivatives.
_WIDENINGS = ((12, 10), (8, 6), (4, 3), (2, 1.4), (1, 1, 1))
# Neighbouring arcs share their errors, so together they count for less than their number.
_TEMPER = 0.25
_NO_AXES = np.zeros((0, 3))


@dataclass(frozen=True)
class LineFit:
    prior: LensBelief
    belief: LensBelief
    axes: Array
    """The three directions, as rows."""
    support: Array
    """How much likelier, as a log, each direction makes the arcs."""
    score: float
    rivals: tuple[tuple[float, LensBelief], ...] = ()
    """The fits from other kinds of lens that are nearly as good, each with how much less, as a log."""

    @property
    def is_room(self) -> bool:
        """Whether two directions stand out, which the outlines of people and plants don't bring about."""
        return bool(np.median(self.support) > MIN_SUPPORT)


def fit_lines(arcs: Arcs, priors: list[tuple[float, LensBelief]]) -> LineFit:
    """The best of the fits from each kind of lens."""
    if len(arcs.length) < _MIN_ARCS:
        fits = [LineFit(prior, prior, np.eye(3), np.zeros(3), 0.0) for _, prior in priors]
    else:
        fits = [_refine(arcs, prior, *_search(arcs, prior)) for _, prior in priors]
    scores = np.log([share for share, _ in priors]) + [fit.score for fit in fits]
    best = fits[scores.argmax()]
    if not (best.prior.circle.seen or best.prior.fixed or len(arcs.length) < _MIN_ARCS):
        best = _recentred(arcs, best)
    behind = zip((scores.max() - scores).tolist(), fits, strict=True)
    rivals = tuple(
        (lag, fit.belief) for lag, fit in behind if fit.prior is not best.prior and lag < _RIVAL_LAG
    )
    return replace(best, belief=likeliest([(0.0, best.belief), *rivals]), rivals=rivals)


def _recentred(arcs: Arcs, fit: LineFit) -> LineFit:
    """With no rim to place the centre, a fit settles near where it began, so other centres are tried."""

    def shifted(step: Array) -> LineFit:
        # Moving the centre is much like turning the camera, so the room's axes turn with it.
        camera, parameters = fit.belief.camera, fit.belief.mean + step
        axis = fit.prior.camera_at(parameters).unproject((camera.cx, camera.cy))
        turn = Rotation.from_rotvec(cross(np.array([0.0, 0, 1]), axis)).as_matrix()
        return _refine(arcs, fit.prior, parameters, fit.axes @ turn.T, skip=2)

    for step in _CENTRE_STEP * np.eye(PARAMETERS)[list(CENTRE)]:
        fit = max(fit, shifted(-step), shifted(step), key=lambda one: one.score)
    return fit


def straightness(arcs: Arcs, camera: Camera) -> float:
    """How much likelier, as a log, the arcs are through this lens than as clutter."""
    return fit_lines(arcs, [(1, LensBelief.certain(camera))]).score


def bend_lag(arcs: Arcs, camera: Camera, priors: list[tuple[float, LensBelief]]) -> float:
    """How much straighter, as a log, the best of a coarse grid of lenses makes the arcs than this one.

    It takes a tenth of a fit's time.
    """
    others = [prior.camera_at(one) for _, prior in priors for one in _grid(prior, 0)]
    own, *scores = (_Seen.of(arcs, one, _SEARCH_ARCS).log_odds(_NO_AXES, 2) for one in (camera, *others))
    return float(_TEMPER * (max(scores) - own))


@dataclass(frozen=True)
class _Seen:
    """Arcs through a lens. A direction v is off an arc, in the picture, by atan(v.along / v.across)."""

    arcs: Arcs
    bend: Array
    along: Array
    across: Array

    @staticmethod
    def of(arcs: Arcs, camera: Camera, count: int | None = None) -> "_Seen":
        arcs = arcs[:count]
        start, middle, end, beside = camera.unproject(arcs.points).swapaxes(0, 1)
        normal, sideways = cross(start, end), beside - middle
        bend = np.nan_to_num((normal * middle).sum(-1) / (normal * sideways).sum(-1), nan=99)
        along = np.nan_to_num(cross(middle, end - start), nan=1) / arcs.length[:, None]
        return _Seen(arcs, bend, along, np.nan_to_num(cross(middle, sideways), nan=1))

    def sigmas(self, widening: float) -> tuple[Array, Array]:
        """Of the bend, in the arcs' units, and of the angle."""
        point, length = 0.04 + 0.7 * self.arcs.noise, self.arcs.length
        return np.hypot(point, 0.0012 * length * widening), np.hypot(2 * point / length, 0.004 * widening)

    def angles(self, directions: Array) -> Array:
        """The sines (..., n) of the angles between each direction (..., 3) and each arc."""
        along, across = directions @ self.along.T, directions @ self.across.T
        return np.asarray(along * np.sign(across) / np.sqrt(along * along + across * across + 1e-24))

    def errors(self, axes: Array) -> Array:
        """(4, n): each arc's bend, and its angle from each of `axes`."""
        return np.vstack([self.bend, self.angles(axes)])

    def odds(self, bend: Array, angles: Array, widening: float) -> tuple[Array, Array]:
        """Against clutter: of being straight (n,), and of also following each direction (..., 3, n)."""
        bend_sigma, angle_sigma = self.sigmas(widening)
        straight = _density(bend, bend_sigma) * _CLUTTER_BEND * self.arcs.length
        straight *= _STRAIGHT_SHARE / (1 - _STRAIGHT_SHARE)
        aligned = _density(angles, angle_sigma) * (np.pi * _ALIGNED_SHARE / 3 * straight)
        return straight * (1 - _ALIGNED_SHARE), aligned

    def log_odds(self, axes: Array, widening: float) -> Array:
        straight, aligned = self.odds(self.bend, self.angles(axes), widening)
        return np.asarray(np.log1p(straight + aligned.sum(-2)).sum(-1))

    def weights(self, errors: Array, widening: float) -> Array:
        """For least squares on `errors`: large where an arc is probably of that kind."""
        straight, aligned = self.odds(errors[0], errors[1:], widening)
        shares = np.vstack([straight + aligned.sum(0), aligned]) / (1 + straight + aligned.sum(0))
        sigmas = np.array(self.sigmas(widening))[[0, 1, 1, 1]]
        return np.asarray(shares * (_TAILS + 1) / (_TAILS * sigmas**2 + errors**2))


def _density(error: Array, sigma: Array) -> Array:
    """Student's, with four degrees of freedom."""
    spread = 1 + (error / sigma) ** 2 / _TAILS
    return np.asarray(0.375 / sigma / (spread * spread * np.sqrt(spread)))


def _search(arcs: Arcs, prior: LensBelief) -> tuple[Array, Array]:
    """A start for `_refine`: the straightest lenses of a grid, each with the best axes of many tried."""
    if prior.fixed:
        return prior.mean, _best_axes(_Seen.of(arcs, prior.fixed, _SEARCH_ARCS), 3)[0]
    ranked = []
    for shape in (-1.2, 0, 1.2):
        grid = _grid(prior, shape)
        seen = [_Seen.of(arcs, prior.camera_at(parameters), _SEARCH_ARCS) for parameters in grid]
        believed = np.array([prior.log_density(parameters) for parameters in grid]) / _TEMPER
        best = (believed + [one.log_odds(_NO_AXES, 3) for one in seen]).argmax()
        axes, score = _best_axes(seen[best], 5)
        ranked.append((score + believed[best], grid[best], axes))
    return max(ranked, key=lambda entry: entry[0])[1:]


def _grid(prior: LensBelief, shape_sigmas: float) -> Array:
    """Parameters across the likely fields of view."""
    sigma, grid = np.sqrt(np.diag(prior.covariance)), np.tile(prior.mean, (11, 1))
    grid[:, FIELD] += np.linspace(-2.5, 2.5, len(grid)) * sigma[FIELD]
    grid[:, SHAPE] += shape_sigmas * sigma[SHAPE]
    return grid


def _best_axes(seen: _Seen, widening: float) -> tuple[Array, float]:
    """Two arcs fix one direction, and a third the others."""
    weights = seen.arcs.length**1.5
    chosen = np.random.default_rng(0).choice(len(weights), (3, _TRIALS), p=weights / weights.sum())
    a, b, c = seen.along[chosen]
    first = unit(cross(unit(a), unit(b)) + 1e-9)
    second = unit(cross(first, unit(c) + (1e-9, 0, 0)))
    axes = np.stack([first, second, cross(first, second)], 1)
    scores = seen.log_odds(axes, widening)
    return axes[scores.argmax()], float(scores.max())


def _refine(arcs: Arcs, prior: LensBelief, parameters: Array, axes: Array, skip: int = 0) -> LineFit:
    """Reweighted Gauss-Newton on the lens and the axes, with tolerances that start wide, less `skip`."""
    turns = Rotation.from_rotvec(_STEP * np.eye(3)).as_matrix()
    believed = block_diag(prior.precision, np.eye(3))
    for widenings in _WIDENINGS[skip:]:
        seen = _Seen.of(arcs, prior.camera_at(parameters))
        errors = seen.errors(axes)
        nudged = [
            errors if prior.fixed else _Seen.of(arcs, prior.camera_at(parameters + step)).errors(axes)
            for step in _STEP * np.eye(PARAMETERS)
        ]
        slopes = (np.array(nudged + [seen.errors(axes @ turn.T) for turn in turns]) - errors) / _STEP
        flat, offset = slopes.reshape(len(slopes), -1), np.append(parameters - prior.mean, np.zeros(3))
        step = np.zeros(len(slopes))
        for widening in widenings:
            moved = errors + (step @ flat).reshape(errors.shape)
            weighted = _TEMPER * flat * seen.weights(moved, widening).ravel()
            evidence, gradient = weighted @ flat.T, weighted @ moved.ravel() + believed @ (offset + step)
            step = step - _OVERSHOOT * np.linalg.solve(evidence + believed, gradient)
        parameters = parameters + step[:PARAMETERS]
        axes = axes @ Rotation.from_rotvec(step[PARAMETERS:]).as_matrix().T
    covariance = np.linalg.inv(evidence + believed)[:PARAMETERS, :PARAMETERS]
    belief = replace(prior, mean=parameters, covariance=covariance)
    seen = _Seen.of(arcs, belief.camera)
    total = seen.log_odds(axes, 1)
    support = _TEMPER * (total - seen.log_odds(axes[[[1, 2], [0, 2], [0, 1]]], 1))
    narrowing = (np.linalg.slogdet(belief.covariance)[1] - np.linalg.slogdet(prior.covariance)[1]) / 2
    return LineFit(
        prior, belief, axes, support, float(_TEMPER * total + prior.log_density(parameters) + narrowing)
    )
