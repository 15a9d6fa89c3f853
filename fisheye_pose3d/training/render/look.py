"""A scene's light, and what the camera's optics and sensor do to the picture."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from fisheye_pose3d.geometry import lens
from fisheye_pose3d.geometry.arrays import Array, unit
from fisheye_pose3d.training.render.mesh import Mesh
from fisheye_pose3d.training.render.rig import Rig


@dataclass(frozen=True)
class Look:
    lamps: Array
    lamp_colours: Array
    ambient: float
    patches: Array
    shadow: float
    vignette: float
    rim_softness: float
    corner_level: float
    blur_px: float
    noise: float
    grey: bool
    clock: bool

    @staticmethod
    def random(rng: Generator) -> "Look":
        return Look(
            lamps=unit(rng.normal((0, 0, 0.9), (1, 1, 0.4), (3, 3))),
            lamp_colours=rng.uniform(0.05, 0.5, (3, 1)) * rng.uniform(0.85, 1.15, (3, 3)),
            ambient=rng.uniform(0.3, 0.7),
            patches=rng.normal(0, 0.8, (3, 2)),
            shadow=rng.uniform(0.1, 0.55),
            vignette=rng.uniform(0, 0.5),
            rim_softness=0.002 + 0.05 * rng.random() ** 3,
            corner_level=25 * rng.random() ** 3,
            blur_px=rng.uniform(0.55, 0.9),
            noise=rng.uniform(0.5, 3),
            grey=bool(rng.random() < 0.1),
            clock=bool(rng.random() < 0.15),
        )

    def shade(self, mesh: Mesh, eye: Array) -> Array:
        """Each vertex's tint under the light, on the side that faces `eye`."""
        normals = mesh.normals * np.sign(np.einsum("ij,ij->i", mesh.normals, eye - mesh.vertices))[:, None]
        light = np.maximum(normals @ self.lamps.T, 0) @ self.lamp_colours + self.ambient * (
            1 + 0.3 * normals[:, 2:]
        )
        uneven = np.sin(mesh.vertices @ self.patches.astype(np.float32))
        return np.asarray(mesh.paint[:, 3:] * light * (1 + 0.25 * uneven[:, :1] * uneven[:, 1:]))

    def shadows(self, rig: Rig, joints_room: Array) -> Array:
        """The share of light (h, w) that the floor keeps under everyone's joints (n, 3)."""
        camera = rig.camera.resized(rig.camera.width // 4, rig.camera.height // 4)
        light = np.ones((camera.height, camera.width), np.float32)
        lamp = unit(self.lamps[0] * (1, 1, 0)) * 0.4 + (0, 0, 1)
        around = np.linspace(0, 2 * np.pi, 8, endpoint=False)
        disc = 0.17 * np.column_stack([np.cos(around), np.sin(around), 0 * around])
        spots = camera.project(rig.to_camera((joints_room - joints_room[:, 2:] * lamp)[:, None] + disc))
        for spot in spots[np.ptp(spots, axis=1).max(-1) < camera.width / 3]:
            cv2.fillConvexPoly(light, spot.round().astype(np.int32), (1 - self.shadow,))
        return cv2.resize(cv2.GaussianBlur(light, (0, 0), 1.5), (rig.camera.width, rig.camera.height))

    def ambient_occlusion(self, range_m: Array) -> Array | float:
        """The share of light that each pixel keeps in the shade of things near it. Here, all of it."""
        return 1.0

    def smeared(self, image: Array, silhouette: Array, speed_px_per_s: Array, rng: Generator) -> Array:
        """With the blur of someone who moves while the shutter is open. Here it is too quick for any."""
        return image

    def develop(self, image: Array, light: Array, rig: Rig, rng: Generator) -> Array:
        """The picture as the sensor gives it: shadowed, cut by the image circle, soft and noisy."""
        camera = rig.camera
        x, y = np.arange(camera.width) - camera.cx, np.arange(camera.height) - camera.cy
        rim_px = camera.fx * float(lens.distort(np.float64(rig.rim_rad), camera.k))
        radius = np.sqrt((x / rim_px).astype(np.float32) ** 2 + (y / rim_px).astype(np.float32)[:, None] ** 2)
        inside = np.clip((1 - radius) / self.rim_softness + 0.5, 0, 1)
        gain = light * inside * (1 - self.vignette * radius * radius)
        noise = self.noise * 3.5 * (rng.random(radius.shape, np.float32) - 0.5)
        offset = (1 - inside) * self.corner_level + noise * inside
        image = cv2.GaussianBlur(image, (3, 3), self.blur_px)
        image = cv2.multiply(image, cv2.merge([gain] * 3), dtype=cv2.CV_32F)
        image = cv2.add(image, cv2.merge([offset] * 3), dtype=cv2.CV_8U)
        if self.clock:
            cv2.putText(
                image, "12:34:56", (8, camera.width // 30), 0, camera.width / 1100, (235, 235, 235), 2
            )
        return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if self.grey else image
