"""What a picture holds: one lens's view, two fisheyes' or a panorama, and what that tells of its camera."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from fisheye_pose3d.calibration.circle import Circle
from fisheye_pose3d.calibration.edges import Arcs, find_arcs
from fisheye_pose3d.calibration.lens_belief import LensBelief, lens_priors
from fisheye_pose3d.calibration.seam import match_seam
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.sphere import DualFisheye, Equirectangular

Priors = list[tuple[float, LensBelief]]
# HRootNet was trained on fisheyes, so it is shown a panorama's front as one of the usual field.
_FRONT_PX, _FRONT_RIM_RAD = 384, np.radians(185 / 2)
# The lenses of 360° cameras see from 190 to 210 degrees. As sigmas of `LensBelief`'s parameters: what is
# known of them from that alone, and what is known once their seam is matched.
_DUAL_RIM_RAD, _DUAL_SHAPE = np.radians(198 / 2), -0.02
_UNMATCHED_SIGMAS, _MATCHED_SIGMAS = ((field, 0.1, 0.002, 0.002, 0.002, 0.001) for field in (0.05, 0.005))
# In degrees. Without a match the second lens is taken to be upright, and the user is warned of a rough lens.
_UNMATCHED_DEG = 4.0


@dataclass(frozen=True)
class OneLens:
    image: Array
    circle: Circle
    projection = Camera.projection

    def fisheye(self) -> tuple[Array, Circle]:
        """What HRootNet reads. It looks along the camera's z."""
        return self.image, self.circle

    def arcs(self) -> Arcs:
        return find_arcs(self.image, self.circle)

    def priors(self, read_rim_rad: float) -> Priors:
        return lens_priors(self.circle, _size(self.image), read_rim_rad)


@dataclass(frozen=True)
class TwoLenses:
    image: Array
    circles: tuple[Circle, Circle]
    projection = DualFisheye.projection

    def fisheye(self) -> tuple[Array, Circle]:
        return self.image, self.circles[0]

    def arcs(self) -> Arcs:
        return _arcs_by_halves(self.image, self.circles)

    def priors(self, read_rim_rad: float) -> Priors:
        (first, second), size = self.circles, _size(self.image)
        seam = match_seam(self.image, self.circles)
        rotvec = seam.back_rotvec.tolist() if seam else (0.0, np.pi, 0.0)
        back = *((second.centre + 0.5) / size).tolist(), second.radius / first.radius, *rotvec
        circle = replace(first, radius=first.radius * seam.radius_share) if seam else first
        mean = np.array([np.log(np.pi / 2 if seam else _DUAL_RIM_RAD), _DUAL_SHAPE, 0, 0, 0, 0])
        covariance = np.diag(_MATCHED_SIGMAS if seam else _UNMATCHED_SIGMAS) ** 2
        return [(1, LensBelief(circle, size, mean, covariance, None, 0 if seam else _UNMATCHED_DEG, back))]


@dataclass(frozen=True)
class Panorama:
    image: Array
    projection = Equirectangular.projection

    @cached_property
    def camera(self) -> Camera:
        return Equirectangular.filling(*_size(self.image))

    def fisheye(self) -> tuple[Array, Circle]:
        middle, radius = (_FRONT_PX - 1) / 2, _FRONT_PX / 2
        focal = radius / _FRONT_RIM_RAD
        front = Camera(focal, focal, middle, middle, np.zeros(4), _FRONT_PX, _FRONT_PX)
        spots = np.stack(np.meshgrid(*[np.arange(_FRONT_PX)] * 2), -1)
        spots = self.camera.project(front.unproject(spots)).astype(np.float32)
        return cv2.remap(self.image, spots, None, cv2.INTER_LINEAR), Circle(np.full(2, middle), radius)

    def arcs(self) -> Arcs:
        middle = np.array([self.camera.cx, self.camera.cy])
        everything = Circle(middle, self.camera.width + self.camera.height, seen=False)
        return _arcs_by_halves(self.image, (everything, everything))

    def priors(self, read_rim_rad: float) -> Priors:
        return [(1, LensBelief.certain(self.camera))]


Layout = OneLens | TwoLenses | Panorama


def halves(image: Array) -> list[tuple[Array, Array]]:
    """The left and right ones, or the upper and lower of a tall picture, each with its top left pixel."""
    width, height = _size(image)
    if height > width:
        return [(image[: height // 2], np.zeros(2)), (image[height // 2 :], np.array([0, height // 2]))]
    return [(image[:, : width // 2], np.zeros(2)), (image[:, width // 2 :], np.array([width // 2, 0]))]


def _arcs_by_halves(image: Array, circles: tuple[Circle, Circle]) -> Arcs:
    """Each half is traced as finely as one fisheye's picture."""
    found = []
    for (half, corner), circle in zip(halves(image), circles, strict=True):
        arcs = find_arcs(half, replace(circle, centre=circle.centre - corner))
        found.append(replace(arcs, points=arcs.points + corner))
    return (found[0] + found[1]).longest()


def _size(image: Array) -> tuple[int, int]:
    return image.shape[1], image.shape[0]
