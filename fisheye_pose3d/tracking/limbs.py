"""Steadies root-relative poses: no flicker at rest, no lag in motion, and bones that keep their length."""

from dataclasses import dataclass

import numpy as np

from fisheye_pose3d.geometry.arrays import Array, squared_length
from fisheye_pose3d.geometry.batch import Batch
from fisheye_pose3d.geometry.skeleton import FACE, HIPS, JOINTS, MIRRORED, SHOULDERS, TORSO

# A one-euro filter: the cut-off rises with each joint's speed. At rest it removes the networks' flicker,
# and a wave at 1 Hz lags by under 3 cm.
_REST_CUTOFF_HZ, _HZ_PER_M_PER_S, _SPEED_CUTOFF_HZ = 0.7, 9.0, 2.0
# Enough to average out the noise of a bone's length, and few enough to forget a bad start.
_BONE_MEMORY_FRAMES = 100
# A real half turn takes longer than this.
_MAX_FLIP_S = 0.4
# Left and right count as swapped if that leaves under this share of the torso's squared change.
_FLIP_MARGIN = 0.4


def _bone_matrix() -> Array:
    """Rows that give the root, then 11 bones, then the face: an invertible change of basis."""
    joint = np.eye(JOINTS)
    hips, shoulders = joint[HIPS].mean(0), joint[SHOULDERS].mean(0)
    limbs = [joint[end] - joint[end - 2] for end in (7, 8, 9, 10, 13, 14, 15, 16)]
    return np.array(
        [
            hips,
            shoulders - hips,
            joint[11] - joint[12],
            joint[5] - joint[6],
            *limbs,
            *(joint[FACE] - shoulders),
        ]
    )


_TO_BONES = _bone_matrix()
_FROM_BONES = np.linalg.inv(_TO_BONES)
_RIGID = slice(1, 12)


@dataclass(frozen=True)
class Limbs(Batch):
    pose: Array
    speed: Array
    lengths: Array
    frames: Array
    flipped_s: Array

    @staticmethod
    def start(poses: Array) -> "Limbs":
        count = len(poses)
        return Limbs(
            poses, np.zeros_like(poses), _lengths(_TO_BONES @ poses), np.ones(count), np.zeros(count)
        )

    def settled(self) -> Array:
        """The smoothed poses (n, 17, 3), with each bone at its running mean length."""
        bones = _TO_BONES @ self.pose
        bones[:, _RIGID] *= (self.lengths / _lengths(bones))[..., None]
        return np.asarray(_FROM_BONES @ bones)

    def corrected(self, poses: Array, elapsed_s: Array) -> "Limbs":
        # Nobody turns round between two frames: a brief swap of left and right is the network's.
        mirrored = poses[:, MIRRORED]
        as_is, swapped = (((pose - self.pose)[:, TORSO] ** 2).sum((1, 2)) for pose in (poses, mirrored))
        flipped_s = np.where(swapped < _FLIP_MARGIN * as_is, self.flipped_s + elapsed_s, 0)
        unswap = (flipped_s > 0) & (flipped_s <= _MAX_FLIP_S)
        poses = np.where(unswap[:, None, None], mirrored, poses)
        turned = (flipped_s > _MAX_FLIP_S)[:, None, None]

        elapsed_s, change = np.maximum(elapsed_s, 1e-3)[:, None, None], poses - self.pose
        speed = self.speed + (change / elapsed_s - self.speed) * _gain(_SPEED_CUTOFF_HZ, elapsed_s)
        cutoff_hz = _REST_CUTOFF_HZ + _HZ_PER_M_PER_S * np.sqrt(squared_length(speed))[..., None]
        frames = np.minimum(self.frames + 1, _BONE_MEMORY_FRAMES)
        lengths = self.lengths + (_lengths(_TO_BONES @ poses) - self.lengths) / frames[:, None]
        pose = self.pose + change * np.where(turned, 1, _gain(cutoff_hz, elapsed_s))
        return Limbs(pose, speed, lengths, frames, flipped_s * unswap)


def _lengths(bones: Array) -> Array:
    return np.asarray(np.sqrt(squared_length(bones[:, _RIGID])) + 1e-6)


def _gain(cutoff_hz: Array | float, elapsed_s: Array) -> Array:
    return np.asarray(1 - np.exp(-2 * np.pi * cutoff_hz * elapsed_s))
