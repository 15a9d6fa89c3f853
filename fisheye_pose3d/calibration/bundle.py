"""Bundle adjustment: the poses and lenses under which two cameras' rays to each joint meet."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from fisheye_pose3d.calibration.glimpses import stature_m
from fisheye_pose3d.calibration.stations import Pairs, Side, Station
from fisheye_pose3d.geometry.arrays import Array, cross, unit
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.root import SIZE_SIGMA
from fisheye_pose3d.geometry.skeleton import ANKLES, HIPS, JOINTS, KNEES, LIMBS, mid_hip

Distance = tuple[int, int, float]
"""Two stations' indices, and the metres between them."""

# A camera's parameters: a turn and a shift in the world, and its lens's, in sigmas of what it learned alone.
_TURN, _SHIFT, _LENS, _PARAMETERS = slice(0, 3), slice(3, 6), slice(6, 10), 10
# What a lens that is good to one degree may be off by: the log of its focal length, its centre in focal
# lengths, and k1.
_LENS_SIGMAS_PER_DEG = np.array([0.04, 0.005, 0.005, 0.007])
# The refined lens keeps at least this likely error, in degrees, since the networks err alike on alike views.
_LEAST_LENS_DEG = 0.15
# A plainly seen joint's error across its ray. Sigmas are tripled, as one body's joints err together.
_JOINT_M, _JOINT_RAD, _ALIKE = 0.02, 0.003, 3.0
# Clothes hide the hips and knees, which each view then guesses in its own way: their errors count more.
_VAGUENESS = np.ones(JOINTS)
_VAGUENESS[HIPS], _VAGUENESS[KNEES] = 3, 2
# Two views put a walker's lower ankle this high above the floor, as measured on renderings; to within the
# second figure for everyone, and the third for one step.
_ANKLE_M, _ANKLE_BIAS_M, _ANKLE_SIGMA_M = 0.105, 0.01, 0.03
# Of one measurement of a stature, as a share; and of everyone's against the networks' guess.
_STATURE_SIGMA, _STATURE_BIAS = 0.04, 0.03
# The least errors of what a camera learns alone, and the errors of what is given, which is held to.
_LEAST_UP_DEG, _LEAST_HEIGHT_SHARE, _GIVEN_UP_DEG, _GIVEN_SHARE = 0.7, 0.08, 0.01, 0.0005
# A residual of this many sigmas counts half.
_OUTLIER_SIGMAS = 1.5
# Rays that are nearer to parallel than this sine say little of a distance.
_LEAST_PARALLAX = 0.15


@dataclass(frozen=True)
class Adjustment:
    stations: list[Station]
    misfit: Array
    """For each pair, how far its rays miss one another, in sigmas of a joint. One person's is under 1."""


class _Rays:
    """One side's rays, for any poses and lenses. A lens changes little, so its effect is taken as linear."""

    def __init__(self, side: Side, stations: list[Station]) -> None:
        self.station, seen = side.station, side.glimpses
        self._rays, self._slopes = np.zeros(side.joints.shape), np.zeros((*side.joints.shape, 4))
        for index in np.unique(side.station):
            own, station = side.station == index, stations[index]
            self._rays[own] = rays = seen[own].rays(station.own.camera)
            for axis, step in enumerate(np.eye(4) if station.own.lens_sigma_deg else ()):
                self._slopes[own, ..., axis] = (seen[own].rays(_lens(station, step / 4)) - rays) * 4
        self.sigma_m = np.hypot(_JOINT_M, _JOINT_RAD * seen.range_m) / np.maximum(seen.confidence, 0.05) ** 2
        self.sigma_rad = self.sigma_m / seen.range_m

    def at(self, poses: Array, lenses: Array) -> tuple[Array, Array]:
        """The eyes (n, 1, 3) and the rays (n, 17, 3), in the world."""
        pose, count = poses[self.station], len(self.station)
        bends = self._slopes.reshape(count, -1, 4) @ lenses[self.station, :, None]
        rays = unit(self._rays + bends.reshape(self._rays.shape))
        return pose[:, None, :3, 3], rays @ pose[:, :3, :3].swapaxes(1, 2)


class _Problem:
    def __init__(self, stations: list[Station], pairs: Pairs, distance: Distance | None) -> None:
        self._stations, self._distance = stations, distance
        self._first, self._second = _Rays(pairs.first, stations), _Rays(pairs.second, stations)
        self._starts = np.array([station.pose for station in stations])
        self._couples = pairs.couple == np.arange(pairs.couple.max() + 1)[:, None]
        self._guessed_m = np.sqrt(pairs.first.glimpses.stature_m * pairs.second.glimpses.stature_m)

        sights = [unit(mid_hip(side.joints) - side.eye) for side in (pairs.first, pairs.second)]
        parallax = np.linalg.norm(cross(*sights), axis=-1)
        ankle_m = np.hypot(self._first.sigma_m, self._second.sigma_m)[:, ANKLES].mean(1)
        # How much each pair says of the floor and of a size: 1 for plain feet, seen at right angles.
        self._depth_weight = (parallax > _LEAST_PARALLAX) * parallax * np.minimum(2 * _JOINT_M / ankle_m, 1)

        self.free = np.zeros((len(stations), _PARAMETERS), bool)
        used = np.unique([pairs.first.station, pairs.second.station])
        for index in used:
            self.free[index, : _LENS.start] = not stations[index].fixed
            self.free[index, _LENS] = stations[index].own.lens_sigma_deg > 0
        if self.free[used, 0].all():
            self.free[used[0], 2:5] = False  # Nothing else says where on the floor the world is.

    def unpacked(self, values: Array) -> tuple[Array, Array]:
        """Every station's pose, and its lens's parameters."""
        parameters, poses = np.zeros(self.free.shape), self._starts.copy()
        parameters[self.free] = values
        poses[:, :3, :3] = Rotation.from_rotvec(parameters[:, _TURN]).as_matrix() @ poses[:, :3, :3]
        poses[:, :3, 3] += parameters[:, _SHIFT]
        return poses, parameters[:, _LENS]

    def meetings(self, poses: Array, lenses: Array) -> tuple[Array, Array]:
        """How far each joint's rays miss, in sigmas (Sampson's error), and where they come closest."""
        (eye, ray), (other_eye, other_ray) = self._first.at(poses, lenses), self._second.at(poses, lenses)
        baseline, normal = other_eye - eye, cross(ray, other_ray)
        lever, other_lever = cross(baseline, other_ray), cross(baseline, ray)
        variance = self._first.sigma_rad**2 * _dot(lever, lever)
        variance += self._second.sigma_rad**2 * _dot(other_lever, other_lever)
        along = normal / (_dot(normal, normal)[..., None] + 1e-6)
        ends = ray * _dot(lever, along)[..., None] + other_ray * _dot(other_lever, along)[..., None]
        return _dot(baseline, normal) / np.sqrt(variance + 1e-12), (eye + other_eye + ends) / 2

    def residuals(self, values: Array) -> Array:
        poses, lenses = self.unpacked(values)
        misses, joints = self.meetings(poses, lenses)
        weight, everyone = self._depth_weight, np.ones((1, len(joints)))
        # Squashed before they are averaged, so that one wild point can't move a mean.
        ankles_m = _squashed(joints[:, ANKLES, 2].min(1) - _ANKLE_M, 0.15)
        sizes = _squashed(np.log(stature_m(joints) / self._guessed_m + 1e-9), 0.5)
        floor_m, own_sizes = _means(everyone, weight, ankles_m), _means(self._couples, weight, sizes)
        known = np.minimum(self._couples @ weight / 10, 1)
        size = _means(np.ones((1, len(known))), known, own_sizes)
        measured = [
            (misses / _VAGUENESS).ravel() / _ALIKE,
            (ankles_m - floor_m) * weight / _ANKLE_SIGMA_M / _ALIKE,
            (sizes - own_sizes @ self._couples) * weight / _STATURE_SIGMA / _ALIKE,
        ]
        size_sigma = np.hypot(_STATURE_BIAS, SIZE_SIGMA / np.sqrt(np.clip(known.sum(), 1e-3, 3)))
        shared = [floor_m / _ANKLE_BIAS_M, size / size_sigma]
        return np.concatenate(
            [_softened(np.concatenate(measured)), *shared, self._priors(poses), lenses.ravel()]
        )

    def _priors(self, poses: Array) -> Array:
        priors = []
        for station, pose, free in zip(self._stations, poses, self.free[:, 0], strict=True):
            own = station.own
            if free and own.height_m:
                up_deg = max(own.up_sigma_deg, _LEAST_UP_DEG) if own.up_sigma_deg else _GIVEN_UP_DEG
                share = (
                    max(own.height_sigma_share, _LEAST_HEIGHT_SHARE)
                    if own.height_sigma_share
                    else _GIVEN_SHARE
                )
                priors += [
                    *np.degrees(pose[2, :3] - own.up) / up_deg,
                    (pose[2, 3] / own.height_m - 1) / share,
                ]
        if self._distance:
            first, second, distance_m = self._distance
            apart_m = np.linalg.norm(poses[first, :3, 3] - poses[second, :3, 3])
            priors.append((apart_m / distance_m - 1) / _GIVEN_SHARE)
        return np.array(priors)


def adjust(stations: list[Station], pairs: Pairs, distance: Distance | None) -> Adjustment:
    """`pairs` are each of one person. If none of their stations is fixed, the first keeps its place."""
    problem, stations = _Problem(stations, pairs.sided(), distance), list(stations)
    values, sigmas = np.zeros(problem.free.sum()), np.zeros(problem.free.shape)
    if len(values):
        fit = least_squares(problem.residuals, values, x_scale="jac", ftol=1e-4, max_nfev=25)
        values, sigmas[problem.free] = fit.x, np.sqrt(np.abs(np.diag(np.linalg.pinv(fit.jac.T @ fit.jac))))
    poses, lenses = problem.unpacked(values)
    for index in np.flatnonzero(problem.free.any(1)):
        station, pose, sigma = stations[index], poses[index], sigmas[index]
        now = station.now
        if own_deg := station.own.lens_sigma_deg:
            sigma_deg = min(max(own_deg * float(sigma[_LENS].mean()), _LEAST_LENS_DEG), own_deg)
            lens = replace(_lens(station, lenses[index]), sigma_deg=sigma_deg)
            now = replace(now, camera=lens, lens_sigma_deg=sigma_deg)
        if not station.fixed:
            now = replace(
                now,
                up=pose[2, :3],
                up_sigma_deg=float(np.degrees(np.hypot(*sigma[:2]))),
                height_m=float(pose[2, 3]),
                height_sigma_share=float(sigma[5] / pose[2, 3]),
            )
        stations[index] = replace(station, now=now, pose=pose)
    return Adjustment(stations, np.median(np.abs(problem.meetings(poses, lenses)[0][:, LIMBS]), 1))


def _lens(station: Station, sigmas: Array) -> Camera:
    camera = station.own.camera
    zoom, x, y, k1 = sigmas * _LENS_SIGMAS_PER_DEG * station.own.lens_sigma_deg
    change = np.array([zoom * camera.fx, zoom * camera.fy, x * camera.fx, y * camera.fy, k1, 0, 0, 0])
    return camera.with_intrinsics(camera.intrinsics + change)


def _dot(first: Array, second: Array) -> Array:
    return np.asarray(np.einsum("...i,...i", first, second))


def _means(member: Array, weight: Array, values: Array) -> Array:
    """Of the columns that each row of `member` picks; 0 where they weigh nothing."""
    return np.asarray(member @ (weight * values) / (member @ weight + 1e-3))


def _squashed(values: Array, limit: float) -> Array:
    return np.asarray(limit * np.arcsinh(values / limit))


def _softened(sigmas: Array) -> Array:
    """Their squares are Cauchy's loss."""
    return np.asarray(np.sign(sigmas) * _OUTLIER_SIGMAS * np.sqrt(np.log1p((sigmas / _OUTLIER_SIGMAS) ** 2)))
