"""Make a sharp photograph or rendering look like a corner of a cheap fisheye camera."""

import cv2
import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from fisheye_pose3d.arrays import Array


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def turn(axis: str, angle_rad: float) -> Array:
    """The rotation matrix about "x", "y" or "z"."""
    return np.asarray(Rotation.from_euler(axis, angle_rad).as_matrix())


def degrade(image: Array, rng: Generator, min_scale: float) -> Array:
    """Change colour and exposure; lose resolution down to `min_scale`; add noise and JPEG."""
    height, width = image.shape[:2]
    if rng.random() < 0.45:
        fx = log_uniform(rng, min_scale, 1)
        fy = min(1, fx * log_uniform(rng, 0.75, 1.3))
        image = cv2.resize(image, None, fx=fx, fy=fy, interpolation=cv2.INTER_AREA)
    saturation = 0 if rng.random() < 0.15 else rng.uniform(0.55, 1.3)
    mix = saturation * np.eye(3) + (1 - saturation) * np.array([0.114, 0.587, 0.299])
    gain = log_uniform(rng, 0.6, 1.25) * (1 + rng.normal(0, 0.05 * saturation, (3, 1)))
    image = cv2.transform(image, np.column_stack([mix * gain, np.full(3, rng.uniform(-12, 25))]))
    gamma = 255 * np.linspace(0, 1, 256) ** log_uniform(rng, 0.75, 1.35)
    image = cv2.LUT(image, gamma.astype(np.uint8))
    if rng.random() < 0.2:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 1.0))
    elif rng.random() < 0.2:
        image = cv2.addWeighted(image, 1.8, cv2.GaussianBlur(image, (0, 0), 1.2), -0.8, 0)
    if rng.random() < 0.25:
        noise = rng.standard_normal((*image.shape[:2], 1), np.float32) * rng.uniform(1, 7)
        image = np.clip(image + noise, 0, 255).astype(np.uint8)
    if rng.random() < 0.35:
        encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 90))])[1]
        image = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
    return cv2.resize(image, (width, height))


def occlude(image: Array, cover: Array, rng: Generator) -> Array:
    """Paste a slab of `cover` on `image`, in place, as a desk or shelf would hide it; return its mask."""
    height, width = image.shape[:2]
    size = rng.uniform(0.2, 0.5, 2) * (width, height) * (rng.choice([1, 3]), 1)
    centre = rng.uniform((0.1, 0.35), (0.9, 1.0)) * (width, height)
    corners = cv2.boxPoints((tuple(centre), tuple(size), rng.normal(0, 20)))
    mask = cv2.fillConvexPoly(np.zeros((height, width), np.uint8), corners.astype(np.int32), (1,))
    cv2.copyTo(cv2.resize(cover, (width, height)), mask, image)
    return mask
