"""Filters everyone's root at once, with a model for keeping still and one for walking."""

from dataclasses import dataclass

import numpy as np

from fisheye_pose3d.geometry.arrays import Array, squared_length
from fisheye_pose3d.geometry.batch import Batch

# Someone who keeps still sways by about 2 cm in a second.
_SWAY_M2_PER_S = 0.0004
# A walker's speed changes by about 0.7 m/s in a second.
_ACCELERATION_M2_PER_S3 = 0.5
# Someone who hurries turns and stops more sharply: that grows as the cube of their speed, from a walk's up to
# this many times a walk's.
_WALKING_M_PER_S, _MOST_HASTE = 1.3, 1.8
# People start or stop walking about every four seconds.
_SWITCHES_PER_S = 0.25
# Along each axis, in metres a second: a newcomer may be walking any way.
_START_SPEED_SIGMA = 0.9
# Three sigmas.
_OUTLIER_CHI2 = 9.0
_POSITION, _CROSS, _VELOCITY = (
    np.kron(block, np.eye(3)) for block in ([[1, 0], [0, 0]], [[0, 1], [0, 0]], [[0, 0], [0, 1]])
)


@dataclass(frozen=True)
class Motion(Batch):
    """An interacting-multiple-model filter. Axis 0 is the person, and axis 1 the model: still, walking."""

    state: Array
    """(n, 2, 6): position and velocity."""
    covariance: Array
    mode_probability: Array

    @staticmethod
    def start(positions: Array, noise: Array) -> "Motion":
        count = len(positions)
        state, covariance = np.zeros((count, 2, 6)), np.zeros((count, 2, 6, 6))
        state[..., :3], covariance[..., :3, :3] = positions[:, None], noise[:, None]
        covariance[:, 1] += _START_SPEED_SIGMA**2 * _VELOCITY
        return Motion(state, covariance, np.full((count, 2), 0.5))

    def mean(self) -> Array:
        """Positions and velocities (n, 6)."""
        return np.asarray((self.mode_probability[:, None] @ self.state)[:, 0])

    def speed(self) -> Array:
        return np.asarray(np.sqrt(squared_length(self.mean()[:, 3:])))

    def reach(self) -> Array:
        """The covariance (n, 3, 3) of where each could be, had they been walking."""
        return self.covariance[:, 1, :3, :3]

    def predicted(self, elapsed_s: float, drift_m2: Array) -> "Motion":
        """`drift_m2` (n,) is the variance of any apparent movement that is not the person's own."""
        switch = (1 - np.exp(-2 * _SWITCHES_PER_S * elapsed_s)) / 2
        joint = np.array([[1 - switch, switch], [switch, 1 - switch]]) * self.mode_probability[:, None]
        mode_probability = joint.sum(-1)
        mixing = joint / mode_probability[..., None]
        gap = self.state[:, 0] - self.state[:, 1]
        spread = (mixing[..., 0] * mixing[..., 1])[..., None, None] * (gap[:, :, None] * gap[:, None])[
            :, None
        ]
        covariance = (mixing @ self.covariance.reshape(-1, 2, 36)).reshape(-1, 2, 6, 6) + spread
        t = elapsed_s
        step = np.array([_POSITION, _POSITION + t * _CROSS + _VELOCITY])
        walking = t**3 / 3 * _POSITION + t**2 / 2 * (_CROSS + _CROSS.T) + t * _VELOCITY
        haste = np.clip(np.linalg.norm(self.state[:, 1, 3:], axis=-1) / _WALKING_M_PER_S, 1, _MOST_HASTE)
        noise = np.array([_SWAY_M2_PER_S * t * _POSITION, _ACCELERATION_M2_PER_S3 * walking])
        noise = noise * np.column_stack([haste**0, haste**3])[..., None, None]
        state = (step @ (mixing @ self.state)[..., None])[..., 0]
        noise = noise + drift_m2[:, None, None, None] * _POSITION
        return Motion(state, step @ covariance @ step.swapaxes(1, 2) + noise, mode_probability)

    def corrected(self, positions: Array, noise: Array) -> "Motion":
        innovation = (positions[:, None] - self.state[..., :3])[..., None]
        expected = self.covariance[..., :3, :3] + noise[:, None]
        inverse = np.linalg.inv(expected)
        chi2 = (innovation * (inverse @ innovation)).sum((-1, -2))
        # A wild measurement, as from a half-hidden body, moves the estimate no more than a fair one.
        damping = np.minimum(1, _OUTLIER_CHI2 / (chi2 + 1e-9))[..., None, None] ** 0.5
        gain = self.covariance[..., :3] @ inverse * damping
        # Student's t with eight degrees of freedom, so that one wild measurement doesn't decide the mode.
        mode_probability = (
            self.mode_probability * (1 + chi2 / 8) ** -5.5 / np.sqrt(np.linalg.det(expected)) + 1e-30
        )
        covariance = self.covariance - gain @ self.covariance[..., :3, :]
        return Motion(
            self.state + (gain @ innovation)[..., 0],
            covariance,
            np.maximum(mode_probability / mode_probability.sum(1, keepdims=True), 1e-6),
        )
