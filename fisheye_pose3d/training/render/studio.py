"""Turns a scene into a picture and its labels."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator

from fisheye_pose3d.datasets.annotations import Label
from fisheye_pose3d.geometry.arrays import Array, unit
from fisheye_pose3d.geometry.regions import enclosing_box
from fisheye_pose3d.geometry.skeleton import FACE, HIPS, JOINTS, TORSO, mid_hip
from fisheye_pose3d.geometry.views import turn
from fisheye_pose3d.training.render.body import BodyModel, posed_joints
from fisheye_pose3d.training.render.look import Look
from fisheye_pose3d.training.render.mesh import Mesh
from fisheye_pose3d.training.render.outfit import Figure, Tailor
from fisheye_pose3d.training.render.poses import PoseLibrary
from fisheye_pose3d.training.render.rasteriser import Raster, Rasteriser
from fisheye_pose3d.training.render.rig import Rig
from fisheye_pose3d.training.render.textures import texture_bank

_BUILDS = 16
_MIN_VISIBLE_JOINTS = 4
_MIN_PIXELS = 120
_MOMENT_S = 0.01
# How far behind the visible surface a joint may lie and still be that part of the body.
_DEPTH_INSIDE_M = np.full(JOINTS, 0.2)
_DEPTH_INSIDE_M[FACE], _DEPTH_INSIDE_M[HIPS] = 0.06, 0.3


@dataclass(frozen=True)
class Actor:
    """A posed person in the room's frame."""

    mesh: Mesh
    joints: Array
    posture: str | None
    person_id: int
    velocity: Array | None = None


@dataclass(frozen=True)
class Scene:
    rig: Rig
    look: Look
    scenery: Mesh
    actors: list[Actor]


class Studio:
    """The body model, poses and textures that scenes are made from, and the means to draw them."""

    def __init__(self, mocap: Path | None, backgrounds: list[Path], *, held_out: bool) -> None:
        self.poses = PoseLibrary(mocap, held_out=held_out)
        self._rasteriser = Rasteriser()
        self.body = BodyModel()
        self._backgrounds = backgrounds
        self.casting: Generator | None = None
        """If set, figures are drawn from this, so that another scene can have the same ones in order."""

    def restock(self, rng: Generator, tailor: type[Tailor] = Tailor) -> None:
        """New textures and builds, which cost too much to make for each frame."""
        self._rasteriser.use_textures(texture_bank(rng, self._backgrounds))
        self._tailors = [tailor(self.body, self.body.build(rng, tailor.child_share)) for _ in range(_BUILDS)]

    def figure(self, rng: Generator) -> Figure:
        rng = self.casting or rng
        return self._tailors[rng.integers(_BUILDS)].dress(rng)

    def place(self, figure: Figure, rotations: Array, spot: Array, yaw_rad: float) -> tuple[Mesh, Array]:
        """The mesh and joints of a figure that rests on the floor, its hips above `spot`."""
        transforms = self.body.transforms(figure.build.heads, turn("z", yaw_rad) @ rotations)
        mesh, joints = figure.posed(transforms), posed_joints(figure.build.moments, transforms)
        offset = spot - (*mid_hip(joints)[:2], mesh.vertices[: len(figure.build.vertices), 2].min())
        return mesh.moved(np.eye(3, dtype=np.float32), offset.astype(np.float32)), joints + offset

    def shoot(self, scene: Scene, rng: Generator) -> tuple[Array, list[Label]]:
        rig, look = scene.rig, scene.look
        meshes = [*(actor.mesh for actor in scene.actors), scene.scenery]
        raster = self._rasteriser.draw([(mesh, look.shade(mesh, rig.position)) for mesh in meshes], rig)
        on_person = (raster.owner < len(scene.actors)) & (raster.owner >= 0)
        joints = np.reshape([actor.joints for actor in scene.actors], (-1, 3))
        light = np.maximum(look.shadows(rig, joints), on_person) * look.ambient_occlusion(raster.range_m)
        rows, columns = np.nonzero(on_person)
        pixels, owners = np.column_stack([columns, rows]), raster.owner[rows, columns]
        labels = [
            _label(actor, index, pixels[owners == index], raster, rig)
            for index, actor in enumerate(scene.actors)
        ]
        image = raster.image
        for index, actor in enumerate(scene.actors):
            if actor.velocity is not None:
                chest = actor.joints[TORSO].mean(0) + np.outer((0, _MOMENT_S), actor.velocity)
                before, after = rig.camera.project_clamped(rig.to_camera(chest))
                image = look.smeared(image, raster.owner == index, (after - before) / _MOMENT_S, rng)
        return look.develop(image, light, rig, rng), [label for label in labels if label]


def _label(actor: Actor, owner: int, silhouette: Array, raster: Raster, rig: Rig) -> Label | None:
    """The box holds what is visible, as COCO's do; someone barely visible is marked `ignore`."""
    camera, area = rig.camera, len(silhouette)
    silhouette = silhouette[:: max(1, area // 1500)]
    rays = camera.unproject(silhouette)
    seen = rig.sees(rays)
    if seen.sum() < 8:
        return None
    centre = unit(rays[seen].mean(0))
    towards_head = np.diff(camera.project_clamped(np.array([centre, centre + 1e-3 * rig.up])), axis=0)[0]
    box = enclosing_box(silhouette[seen], np.degrees(np.arctan2(towards_head[0], -towards_head[1])))
    joints = rig.to_camera(actor.joints)
    in_view = rig.sees(joints)
    pixels = np.where(in_view[:, None], camera.project(joints), 0)
    x, y = np.minimum(pixels.round().astype(int), (camera.width - 1, camera.height - 1)).T
    gap_m = np.linalg.norm(joints, axis=-1) - raster.range_m[y, x]
    own = raster.owner[y, x] == owner
    visible = in_view & (gap_m < np.where(own, _DEPTH_INSIDE_M, 0))
    # From straight above, head and shoulders hide the rest of someone who is in plain view.
    unobstructed = visible | (in_view & own)
    return Label(
        box=box + (0, 0, 1, 1, 0),
        pixels=pixels,
        visibility=in_view.astype(int) + visible,
        joints_cam_m=joints,
        ignore=bool(unobstructed.sum() < _MIN_VISIBLE_JOINTS or area < _MIN_PIXELS),
        person_id=actor.person_id,
        posture=actor.posture,
        velocity=None if actor.velocity is None else actor.velocity @ rig.rotation,
    )
