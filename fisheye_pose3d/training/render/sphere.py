"""A scene as a 360° camera shows it: through two fisheyes back to back, and stitched into a panorama."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from fisheye_pose3d.datasets.annotations import Label
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.regions import Region
from fisheye_pose3d.geometry.sphere import DualFisheye, Equirectangular, as_projection
from fisheye_pose3d.training.render.rig import Rig
from fisheye_pose3d.training.render.studio import Scene, Studio


@dataclass(frozen=True)
class Shot:
    rig: Rig
    image: Array
    labels: list[Label]


def seeing_all_round(rig: Rig) -> Rig:
    """For laying out a scene with people on every side."""
    return replace(rig, camera=Equirectangular.filling(2, 1), rim_rad=np.pi + 1e-6)


def shoot_lenses(
    studio: Studio, scene: Scene, back_rotation: Array, apart_m: float, rng: Generator
) -> list[Shot]:
    """Through the scene's fisheye, and through a second one like it, `apart_m` behind."""
    first = scene.rig
    position = first.position - apart_m * first.rotation[:, 2]
    second = replace(first, rotation=first.rotation @ back_rotation, position=position)
    return [Shot(rig, *studio.shoot(replace(scene, rig=rig), rng)) for rig in (first, second)]


def joined(lenses: list[Shot], *, stacked: bool = False) -> Shot:
    """The two pictures side by side, or one above the other."""
    first, second = (one.rig for one in lenses)
    image, lens = np.concatenate([one.image for one in lenses], 0 if stacked else 1), first.camera
    height, width = image.shape[:2]
    centre = (lens.cx + 0.5 + width - lens.width) / width, (lens.cy + 0.5 + height - lens.height) / height
    turn = Rotation.from_matrix(first.rotation.T @ second.rotation).as_rotvec()
    whole = replace(lens, width=width, height=height)
    return _shot(as_projection(DualFisheye.projection, whole, [*lens.k, *centre, 1, *turn]), image, lenses)


def stitched(lenses: list[Shot]) -> Shot:
    """A panorama with as many pixels a degree as the lenses have."""
    pair = joined(lenses)
    height = round(np.pi * pair.rig.camera.fx)
    camera = Equirectangular.filling(2 * height, height)
    rays = camera.unproject(np.stack(np.meshgrid(np.arange(2 * height), np.arange(height)), -1))
    image = cv2.remap(pair.image, pair.rig.camera.project(rays).astype(np.float32), None, cv2.INTER_CUBIC)
    return _shot(camera, image, lenses)


def _shot(camera: Camera, image: Array, lenses: list[Shot]) -> Shot:
    """Each person's label comes from the lens that shows more of them."""
    rig = replace(seeing_all_round(lenses[0].rig), camera=camera)
    seen = [(label, one.rig) for one in lenses for label in one.labels]
    labels = {}
    for label, own in sorted(seen, key=lambda pair: pair[0].visibility.sum()):
        assert label.joints_cam_m is not None
        joints = rig.to_camera(label.joints_cam_m @ own.rotation.T + own.position)
        region, turn = Region.of_box(label.box, own.camera, own.up), rig.rotation.T @ own.rotation
        labels[label.person_id] = replace(
            label,
            box=replace(region, rotation=turn @ region.rotation).box(camera),
            pixels=camera.project(joints),
            visibility=np.maximum(label.visibility, 1),
            joints_cam_m=joints,
            velocity=None if label.velocity is None else turn @ label.velocity,
        )
    return Shot(rig, image, list(labels.values()))
