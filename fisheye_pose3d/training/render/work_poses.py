"""What people do at work: sit at desks, bend over things, crouch and carry."""

import numpy as np
from numpy.random import Generator

from fisheye_pose3d.geometry.arrays import Array, unit
from fisheye_pose3d.training.render import poses as p

# An average adult's. They decide how far the elbows must swing forward to clear a desk.
_SPINE_M, _UPPER_ARM_M, _DESK_ABOVE_HIPS_M = 0.48, 0.28, 0.25


def at_desk(rng: Generator) -> Array:
    """Hunched over a desk with the forearms on it; sometimes a hand props up the head."""
    lean_rad = rng.uniform(0.05, 0.6) if rng.random() < 0.7 else rng.uniform(0.6, 1.05)
    pose = p.lean(p.seated(p.standing(rng, 1), rng), np.array([lean_rad]), rng)
    elbow_drop = (_SPINE_M * np.cos(lean_rad) - _DESK_ABOVE_HIPS_M) / _UPPER_ARM_M
    reach_rad = np.arccos(np.clip(elbow_drop, -1, 1)) + _each_side(rng, 0, 0.1)
    pose[:, p.UPPER_ARMS] = p.limb(reach_rad, _each_side(rng, 0.35, 0.18))
    raised_rad = (rng.random((1, 2)) < 0.17) * rng.uniform(0.7, 1.4)
    pose[:, p.FOREARMS] = p.limb(_each_side(rng, 1.65, 0.08) + raised_rad, _each_side(rng, -0.45, 0.3))
    return np.asarray(pose[0])


def leaning_back(rng: Generator) -> Array:
    """Sitting back, with the arms folded, in the lap or behind the head."""
    pose = p.lean(p.seated(p.standing(rng, 1), rng), rng.uniform(-0.5, 0.1, 1), rng)
    if rng.random() < 0.15:
        pose[:, p.UPPER_ARMS] = p.limb(_each_side(rng, 2.7, 0.1), _each_side(rng, 0.8, 0.1))
        pose[:, p.FOREARMS] = p.limb(_each_side(rng, 4.2, 0.1), _each_side(rng, -1.1, 0.1))
    return np.asarray(pose[0])


def bent_over(rng: Generator) -> Array:
    """On straight legs, reaching for a table or the floor."""
    pose = p.lean(p.standing(rng, 1), rng.uniform(0.5, 1.5, 1), rng)
    reach_rad = _each_side(rng, 0.35, 0.35)
    pose[:, p.UPPER_ARMS] = p.limb(reach_rad, _each_side(rng, 0.2, 0.12))
    pose[:, p.FOREARMS] = p.limb(reach_rad + rng.uniform(0.1, 1.2), _each_side(rng, -0.15, 0.2))
    return np.asarray(pose[0])


def crouching(rng: Generator) -> Array:
    pose = p.lean(bent_over(rng)[None], rng.uniform(0.3, 0.9, 1), rng)
    pose[:, p.THIGHS] = p.limb(_each_side(rng, 1.65, 0.2), _each_side(rng, 0.3, 0.12))
    pose[:, p.SHINS] = p.limb(_each_side(rng, -0.8, 0.15), _each_side(rng, -0.1, 0.08))
    return np.asarray(pose[0])


def carrying(rng: Generator) -> Array:
    """Walking or standing, with both hands held out in front."""
    pose = p.walking(rng.uniform(0, 2 * np.pi, 1), rng.uniform(0, 0.9, 1))
    pose[:, p.UPPER_ARMS] = p.limb(_each_side(rng, 0.2, 0.12), _each_side(rng, 0.15, 0.05))
    pose[:, p.FOREARMS] = p.limb(_each_side(rng, 1.4, 0.2), _each_side(rng, -0.05, 0.08))
    return unit(pose[0])


def striding(rng: Generator, stride: float) -> Array:
    """At any moment of a step, leaning into it; half have their hands busy or in their pockets."""
    pose = p.walking(rng.uniform(0, 2 * np.pi, 1), np.array([stride]))
    if rng.random() < 0.5:
        arms = p.UPPER_ARMS + p.FOREARMS
        pose[:, arms] = p.standing(rng, 1)[:, arms]
    pose = p.lean(pose, rng.normal(0.1 * stride, 0.08, 1), rng)
    return unit(pose[0] + rng.normal(0, 0.04, pose[0].shape))


def lying(rng: Generator) -> Array:
    """Stretched out or curled up."""
    pose = p.standing(rng, 1)
    return np.asarray(p.lying(p.seated(pose, rng) if rng.random() < 0.3 else pose, rng)[0])


def _each_side(rng: Generator, mean_rad: float, spread_rad: float) -> Array:
    """Left and right angles (1, 2), which are more alike than two people's are."""
    return np.asarray(rng.normal(mean_rad, spread_rad) + rng.normal(0, spread_rad / 2, (1, 2)))
