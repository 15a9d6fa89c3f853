"""The look of a surveillance camera's video: dim, tinted, contrasty, sharpened and heavily compressed."""

from dataclasses import asdict, dataclass

import cv2
import numpy as np
from numpy.random import Generator

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.training.chance import log_uniform
from fisheye_pose3d.training.render.look import Look
from fisheye_pose3d.training.render.rig import Rig

# Farther off, the floor recedes so fast that it would seem to shade itself.
_SHADED_WITHIN_M = 8.0
# Above this resolution, a hand on a desk is wide enough to outlast the stronger noise reduction.
_FINE_PX_PER_RAD = 300
# From a bright shop's shutter to a dim office's.
_EXPOSURE_S, _MAX_SMEAR_PX = (1 / 250, 1 / 20), 40


@dataclass(frozen=True)
class SurveillanceLook(Look):
    @staticmethod
    def random(rng: Generator) -> "SurveillanceLook":
        return SurveillanceLook(**asdict(Look.random(rng)))

    def ambient_occlusion(self, range_m: Array) -> Array | float:
        """Whatever lies behind its surroundings, such as the floor beside a table, is in their shade."""
        height, width = range_m.shape
        range_m = np.minimum(range_m, _SHADED_WITHIN_M)
        coarse_m = cv2.resize(range_m, (width // 4, height // 4), interpolation=cv2.INTER_AREA)
        around_m = cv2.resize(cv2.GaussianBlur(coarse_m, (0, 0), width / 300), (width, height))
        # What is far behind gets no shade, or heads would wear dark haloes against distant walls.
        gap_m = range_m - around_m
        shade = np.clip(np.minimum(gap_m, 1 - gap_m) / 0.35, 0, 1)
        return np.asarray(1 - 0.75 * self.shadow * shade)

    def smeared(self, image: Array, silhouette: Array, speed_px_per_s: Array, rng: Generator) -> Array:
        step_px = speed_px_per_s * log_uniform(rng, *_EXPOSURE_S)
        if not 1 < (reach := np.abs(step_px).max() / 2) < _MAX_SMEAR_PX:
            return image
        middle = int(np.ceil(reach))
        streak = np.zeros((2 * middle + 1,) * 2, np.float32)
        start, end = np.round(middle + np.outer((-1, 1), step_px / 2)).astype(int)
        cv2.line(streak, start, end, 1)
        swept = cv2.dilate(silhouette.astype(np.uint8), streak.astype(np.uint8)) > 0
        return np.where(swept[..., None], cv2.filter2D(image, -1, streak / streak.sum()), image)

    def develop(self, image: Array, light: Array, rig: Rig, rng: Generator) -> Array:
        image = super().develop(image, light, rig, rng)
        if image.ndim == 3:
            image = _tinted(image, rng)
        image = cv2.LUT(image, _tone_curve(image, rng))
        if rng.random() < 0.6:
            # Noise reduction wipes out small details, such as fingers, and leaves outlines sharp.
            image = cv2.medianBlur(image, 5 if rig.camera.fx > _FINE_PX_PER_RAD else 3)
        if rng.random() < 0.6:
            amount, soft = rng.uniform(0.3, 1.3), cv2.GaussianBlur(image, (0, 0), rng.uniform(0.9, 2))
            image = cv2.addWeighted(image, 1 + amount, soft, -amount, 0)
        quality = int(log_uniform(rng, 18, 85))
        encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
        return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_UNCHANGED))


def _tinted(image: Array, rng: Generator) -> Array:
    """Daylight and lamps differ in colour and strength, so the cast changes across the room."""
    spread = rng.uniform(0.02, 0.12)
    cast = np.exp(rng.normal(0, spread, (3, 3, 3)) + rng.normal(0, 0.17, (3, 3, 1))).astype(np.float32)
    return cv2.multiply(image, cv2.resize(cast, image.shape[1::-1]), dtype=cv2.CV_8U)


def _tone_curve(image: Array, rng: Generator) -> Array:
    """The camera exposes for the bright parts of the room, unless that is too dim.

    Mostly it also crushes the darkest tones to one black, which takes the folds out of dark clothes.
    """
    wanted = rng.uniform(60, 140) if rng.random() < 0.15 else rng.uniform(175, 245)
    exposure = min(wanted / max(np.percentile(image[::8, ::8], 95), 1), 2.2)
    black = rng.uniform(0, 0.1) if rng.random() < 0.7 else rng.uniform(-0.08, 0)
    levels = np.clip((np.linspace(0, 1, 256) - black) / (1 - black) * exposure, 0, 1)
    return np.asarray(255 * levels ** rng.uniform(0.85, 1.25), np.uint8)
