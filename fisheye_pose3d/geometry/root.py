"""Places a root-relative pose in space: first on its joints' rays, then on the floor."""

import numpy as np

from fisheye_pose3d.geometry.arrays import Array, Tensor, namespace, unit
from fisheye_pose3d.geometry.skeleton import ANKLES, JOINTS, mid_hip, spine

# Nobody is nearer than the lens's own housing allows, or recognisable farther away.
_RANGE_M = (0.15, 80.0)
# The face's five joints count as little more than one; elbows and wrists are the least sure in depth.
_JOINT_WEIGHTS = [0.3] * 5 + [1, 1, 0.6, 0.6, 0.4, 0.4, 1, 1, 1, 1, 1, 1]
# A joint is about this far above the floor that it rests on.
_CLEARANCE_M = np.full(JOINTS, 0.08)
# The least error of up: a third of a degree, as from a room's edges.
_UP_SIGMA_RAD = 0.006
# Feet that would make someone much smaller than a toddler, or taller than a door, are off the floor.
_PLAUSIBLE_LOG_SCALE = np.log([0.35, 0.42, 1.25, 1.5])
# The networks take nearly everyone for an adult. This share of people is smaller, by about this log.
_CHILD_SHARE, _CHILD_LOG_SIGMA = 0.08, 0.35
# The density, over that log, of people who stand on something. It is below a child's, so that of two
# people who disagree about the floor, one is put too near rather than the other too far.
_RAISED_DENSITY = 0.005
# Feet whose height is known this well are seen, and not guessed.
_FEET_SEEN_SIGMA_M = 0.15
# The cosine of a spine's angle from up. Someone who leans further may be lying on a bed.
_UPRIGHT_COSINE = 0.5
SIZE_SIGMA = 0.06
"""Of an adult's size about the networks' guess, as a share of it."""


def solve_root(pose_m: Tensor, rays: Tensor, confidence: Tensor) -> Tensor:
    """The offset (..., 3) that brings a pose (..., 17, 3) nearest its unit rays, by least squares."""
    xp = namespace(pose_m)
    like = {"dtype": pose_m.dtype} | ({} if xp is np else {"device": pose_m.device})
    weights = (confidence**2 + 1e-4) * xp.asarray(_JOINT_WEIGHTS, **like)
    weights = weights / weights.sum(-1)[..., None]
    identity = xp.eye(3, **like)
    across = (identity - rays[..., None] * rays[..., None, :]) * weights[..., None, None]
    offset = xp.linalg.solve(across.sum(-3) + 1e-7 * identity, -(across @ pose_m[..., None]).sum(-3))[..., 0]
    # Nonsense joints can solve to a point behind the camera; keep the body on its rays' side.
    towards = unit((rays * weights[..., None]).sum(-2))
    along = ((offset + (pose_m * weights[..., None]).sum(-2)) * towards).sum(-1)[..., None]
    return offset + towards * (along.clip(*_RANGE_M) - along)


def onto_rays(joints: Array, rays: Array, confidence: Array) -> Array:
    """Slide each confident joint sideways onto the ray it was seen along."""
    seen = rays * np.linalg.norm(joints, axis=-1, keepdims=True)
    return joints + (seen - joints) * np.clip((confidence[..., None] - 0.1) / 0.25, 0, 1)


def drop_to_floor(
    joints_cam_m: Array, confidence: Array, up: Array, up_sigma_deg: float = 0.0
) -> tuple[Array, Array]:
    """How far below the camera each person's floor is, and the error (one sigma), in metres."""
    drop = (_CLEARANCE_M - joints_cam_m @ up).max(-1)
    contact = np.interp(confidence[..., ANKLES].max(-1), [0.15, 0.55], [0.35, 0.05])
    away_m = np.linalg.norm(np.cross(mid_hip(joints_cam_m), up), axis=-1)
    return drop, np.hypot(contact, max(np.radians(up_sigma_deg), _UP_SIGMA_RAD) * away_m)


def feet_on_floor(joints_cam_m: Array, confidence: Array, up: Array) -> Array:
    """Who can show where the floor is: those who stand or sit below the camera, with their feet in view."""
    drop, sigma = drop_to_floor(joints_cam_m, confidence, up)
    upright = unit(spine(joints_cam_m)) @ up > _UPRIGHT_COSINE
    return np.asarray((sigma < _FEET_SEEN_SIGMA_M) & (drop > 0) & upright)


def common_floor(drop_m: Array, drop_sigma_m: Array) -> tuple[float, float]:
    """The height that several people's drops agree on, leaving children out, and its error as a share."""
    log_drop, variance = np.log(drop_m), SIZE_SIGMA**2 + (drop_sigma_m / drop_m) ** 2
    # A row for each person taken as the floor's measure, and a column for everyone's size if so.
    sizes = log_drop[:, None] - log_drop
    adult, child = _size_densities(sizes, variance + variance[:, None] * (sizes != 0) / len(drop_m))
    total = adult + child + _RAISED_DENSITY
    weights = (adult / total / variance)[np.log(total).sum(1).argmax()]
    return float(np.exp(np.average(log_drop, weights=weights))), float(weights.sum() ** -0.5)


def _size_densities(log_size: Array, adult_variance: Array) -> tuple[Array, Array]:
    """How likely a measured size is from an adult, and from a child."""
    adult, child = (
        np.exp(-(log_size**2) / variance / 2) / np.sqrt(2 * np.pi * variance)
        for variance in (adult_variance, adult_variance + _CHILD_LOG_SIGMA**2)
    )
    return (1 - _CHILD_SHARE) * adult, 2 * _CHILD_SHARE * child * (log_size < 0)


def size_from_floor(
    drop_m: Array, drop_sigma_m: Array, log_sigma: Array, height_m: float, height_sigma_share: float = 0.0
) -> tuple[Array, Array, Array]:
    """The log of the scale about the camera that puts feet on the floor, the share of it to believe,
    and the relative error of the distance then. `log_sigma` is that error from an adult's size alone.
    """
    wanted = np.log(height_m / np.maximum(drop_m, 1e-3))
    trust = np.interp(wanted, _PLAUSIBLE_LOG_SCALE, [0, 1, 1, 0])
    floor_variance = drop_sigma_m**2 / (height_m * np.maximum(drop_m, height_m))
    # Rows are for an adult and for a child, each weighed by how likely it makes what the floor says.
    variances = np.array([log_sigma**2, log_sigma**2 + _CHILD_LOG_SIGMA**2])
    shares = np.array(_size_densities(wanted, log_sigma**2 + floor_variance + height_sigma_share**2))
    shares = shares * [np.ones_like(trust), trust] + [[1e-12], [0]]
    shares, gains = shares / shares.sum(0), trust * variances / (variances + floor_variance)
    gain = (shares * gains).sum(0)
    variance = (shares * (variances * (1 - gains) + ((gains - gain) * wanted) ** 2)).sum(0)
    return wanted, gain, np.hypot(np.sqrt(variance), gain * height_sigma_share)


def lens_covariance(roots: Array, off_axis_rad: Array, lens_sigma: float) -> Array:
    """What a focal length that is off by that share adds: it moves roots (n, 3) in range and in angle."""
    rays = unit(roots)
    outward = unit(rays * rays[:, 2:] - (0, 0, 1)) * off_axis_rad[:, None]
    moves = np.stack([rays, outward], -1) * (lens_sigma * np.linalg.norm(roots, axis=-1))[:, None, None]
    return np.asarray(moves @ moves.swapaxes(1, 2))


def root_covariance(root: Array, range_sigma_m: Array, lateral_sigma_m: Array) -> Array:
    """Covariances (..., 3, 3) that are long along the line of sight."""
    ray = unit(root)
    along = ray[..., None] * ray[..., None, :]
    return np.asarray(
        along * range_sigma_m[..., None, None] ** 2 + np.eye(3) * lateral_sigma_m[..., None, None] ** 2
    )
