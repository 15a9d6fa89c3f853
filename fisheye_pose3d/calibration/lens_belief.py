"""A lens as six parameters that pictures can tell apart, and what is believed of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import softmax

from fisheye_pose3d.calibration.circle import Circle
from fisheye_pose3d.geometry import lens
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.fitting import ray_error_deg
from fisheye_pose3d.geometry.sphere import DualFisheye

PARAMETERS = 6
FIELD, SHAPE, CENTRE = 0, 1, (3, 4)
# tan(x)/x as a series, which makes a pinhole of a Kannala-Brandt lens.
_TANGENT_SERIES = np.array([1 / 3, 2 / 15, 17 / 315, 62 / 2835])
# What real lenses and rooms add to a fit's own error, in degrees: edges that are not quite straight or
# square, and glass that six parameters don't describe. Without a rim, the centre takes up more of that.
# An ordinary lens bends nothing, so its focal length rests on the room's right angles alone.
_RIM_ERROR_DEG, _RIMLESS_ERROR_DEG, _ORDINARY_ERROR_DEG = 0.7, 1.4, 2.0
# The shape from which a lens is an ordinary one.
_ORDINARY_SHAPE = 0.5
# Scores of different kinds of lens are themselves rough, so a lag counts as this much less.
_LAG_SOFTENING = 1.5


@dataclass(frozen=True)
class LensBelief:
    """A Gaussian over a lens's parameters.

    They are: the log of the off-axis angle at `circle`'s rim; the shape, which is 0 for an
    equidistant lens, 1/4 for a stereographic one and 1 for a pinhole; an extra k2; the centre's
    offset from the circle's, in radii; and the log of fy / fx over the circle's aspect.
    """

    circle: Circle
    size: tuple[int, int]
    mean: Array
    covariance: Array
    fixed: Camera | None = None
    """A lens that is known, whatever the parameters."""
    rivals_deg: float = 0.0
    """The error that is to be expected because it may be another kind of lens."""
    back: tuple[float, ...] = ()
    """`DualFisheye.back`, if a second lens like it looks the other way."""

    @staticmethod
    def certain(camera: Camera) -> "LensBelief":
        nowhere, size = Circle(np.zeros(2), 1, seen=False), (camera.width, camera.height)
        return LensBelief(nowhere, size, np.zeros(PARAMETERS), np.eye(PARAMETERS), camera)

    def camera_at(self, parameters: Array) -> Camera:
        if self.fixed:
            return self.fixed
        field, shape, extra, x, y, aspect = parameters
        rim_rad = min(np.exp(field), np.radians(125))
        k = _TANGENT_SERIES * shape ** np.arange(1, 5) + (0, extra, 0, 0)
        focal = self.circle.radius / max(lens.distort(np.asarray(rim_rad), k), 0.1 * rim_rad)
        cx, cy = (self.circle.centre + self.circle.radii * np.array([x, y])).tolist()
        terms = float(focal), float(focal * self.circle.aspect * np.exp(aspect)), cx, cy, k, *self.size
        return DualFisheye(*terms, back=self.back) if self.back else Camera(*terms)

    @cached_property
    def camera(self) -> Camera:
        return self.camera_at(self.mean)

    @cached_property
    def precision(self) -> Array:
        return np.linalg.inv(self.covariance)

    @cached_property
    def fit_sigma_deg(self) -> float:
        """The likely error of a ray, if the lens and the room are as they are modelled."""
        if self.fixed:
            return 0.0
        steps = np.linalg.cholesky(self.covariance).T
        errors_deg = [ray_error_deg(self.camera, self.camera_at(self.mean + step), 8) for step in steps]
        return float(np.linalg.norm([*errors_deg, self.rivals_deg]))

    @property
    def sigma_deg(self) -> float:
        """The likely error of a ray, which no number of pictures brings below the model's own."""
        rimless_deg = _ORDINARY_ERROR_DEG if self.mean[SHAPE] > _ORDINARY_SHAPE else _RIMLESS_ERROR_DEG
        model_deg = _RIM_ERROR_DEG if self.circle.seen else rimless_deg
        return self.fixed.sigma_deg if self.fixed else float(np.hypot(self.fit_sigma_deg, model_deg))

    @cached_property
    def stated_camera(self) -> Camera:
        """With its likely error, for whoever saves it or hands it on."""
        return replace(self.camera, sigma_deg=self.sigma_deg)

    def log_density(self, parameters: Array) -> float:
        """Less its value at the mean."""
        return float(-(parameters - self.mean) @ self.precision @ (parameters - self.mean) / 2)

    def with_evidence(self, posteriors: Sequence["LensBelief"]) -> "LensBelief":
        """This prior, with what each of several independent pictures made of it."""
        repeats = len(posteriors) - 1
        precision = sum((one.precision for one in posteriors), -repeats * self.precision)
        pull = sum((one.precision @ one.mean for one in posteriors), -repeats * self.precision @ self.mean)
        return replace(self, mean=np.linalg.solve(precision, pull), covariance=np.linalg.inv(precision))


def likeliest(kinds: Sequence[tuple[float, LensBelief]]) -> LensBelief:
    """Of beliefs that each lag behind by some log, the best, with the others in its likely error."""
    lags, beliefs = zip(*kinds, strict=True)
    best: LensBelief = beliefs[np.argmin(lags)]
    if len(kinds) == 1:
        return best
    shares = softmax(-np.array(lags) / _LAG_SOFTENING)
    apart_deg = np.array([ray_error_deg(one.camera, best.camera, 8) for one in beliefs])
    return replace(best, rivals_deg=float(np.sqrt(shares @ apart_deg**2)))


def lens_priors(circle: Circle, size: tuple[int, int], read_rim_rad: float) -> list[tuple[float, LensBelief]]:
    """The kinds of lens that this could be, each with its share, given HRootNet's angle of the rim."""

    def kind(rim_rad: float, shape: float, *sigmas: float, aspect: float = 0) -> LensBelief:
        mean = np.array([np.log(rim_rad), shape, 0, 0, 0, aspect])
        return LensBelief(circle, size, mean, np.diag(sigmas) ** 2)

    if circle.seen:
        # Most circular fisheyes are near 185 degrees. On real rooms that guess is as good as the reading.
        usual = (read_rim_rad + np.radians(185 / 2)) / 2
        # A rim that is cut may be a hood's, may hide an analogue camera's oblong pixels, or may be that
        # of a narrower lens on a sensor that is too large for it.
        cut = bool((2 * circle.radii > 1.05 * np.array(size)).any())
        aspects = [-0.05, 0, 0.05] if cut else [0]
        narrow = kind(np.radians(68), -0.02, 0.12, 0.12, 0.003, 0.004, 0.004, 0.004)
        # An oval rim is measured less well than a round one, and may be a hood's over square pixels.
        aspects += [-np.log(circle.aspect)] * (circle.aspect != 1)
        aspect_sigma = 0.001 if circle.aspect == 1 else 0.004
        return [
            (0.85, kind(usual, -0.02, 0.07, 0.1, 0.002, 0.004, 0.004, aspect_sigma)),
            *((0.05, kind(usual, -0.02, 0.2, 0.12, 0.003, 0.02, 0.02, 0.02, aspect=a)) for a in aspects),
            *[(0.08, narrow)] * cut,
        ]
    return [
        (0.75, kind(np.clip(read_rim_rad, 1.1, 1.8), 0, 0.22, 0.12, 0.002, 0.03, 0.03, 0.001)),
        (0.1, kind(1.0, 0.3, 0.25, 0.25, 0.003, 0.02, 0.02, 0.001)),
        (0.15, kind(np.radians(35), 0.97, 0.25, 0.08, 0.001, 0.015, 0.015, 0.001)),
    ]
