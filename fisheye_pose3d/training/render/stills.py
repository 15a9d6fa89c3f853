"""Unrelated scenes: a new room, camera and crowd for each frame."""

import numpy as np
from numpy.random import Generator

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.skeleton import mid_hip
from fisheye_pose3d.geometry.views import turn
from fisheye_pose3d.training.render.look import Look
from fisheye_pose3d.training.render.mesh import Mesh, join
from fisheye_pose3d.training.render.rig import Rig
from fisheye_pose3d.training.render.room import Room, chair, desk, furniture
from fisheye_pose3d.training.render.studio import Actor, Scene, Studio

_PERSON_RADIUS_M = 0.28


class FloorPlan:
    """Finds free places on a room's floor."""

    def __init__(self, room: Room, rig: Rig, rng: Generator) -> None:
        self._room, self._rig, self._rng = room, rig, rng
        self._taken = [] if rig.mount == "ceiling" else [(rig.position * (1, 1, 0), 0.45)]
        self._people: list[Array] = []

    def claim(self, spot: Array, radius_m: float) -> bool:
        inside = ((spot > self._room.low + 0.3) & (spot < self._room.high - 0.3))[:2].all()
        free = bool(inside) and all(
            np.linalg.norm(spot - other) > radius_m + its for other, its in self._taken
        )
        if free:
            self.reserve(spot, radius_m)
        return free

    def reserve(self, spot: Array, radius_m: float) -> None:
        self._taken.append((spot, radius_m))

    def spot_for_person(self) -> Array | None:
        """In view; often in a group, so that crops hold neighbours."""
        rng = self._rng
        for _ in range(30):
            if self._people and rng.random() < 0.3:
                origin, distance = self._people[-1], rng.uniform(0.55, 1.1)
            else:
                origin, distance = np.zeros(3), rng.gamma(2.2, 1.15)
            spot = origin + turn("z", rng.uniform(-np.pi, np.pi))[0] * distance
            if self._rig.sees(self._rig.to_camera(spot + (0, 0, 1))) and self.claim(spot, _PERSON_RADIUS_M):
                self._people.append(spot)
                return np.asarray(spot)
        return None

    def furnish(self, pieces: int) -> list[Mesh]:
        placed = []
        for _ in range(pieces):
            mesh, radius_m = furniture(self._rng)
            spot = self._rng.uniform(np.maximum(self._room.low, -7), np.minimum(self._room.high, 7)) * (
                1,
                1,
                0,
            )
            yaw = self._rng.integers(4) * np.pi / 2 + self._rng.normal(0, 0.8 if radius_m <= 0.3 else 0.03)
            if self.claim(spot, radius_m):
                placed.append(mesh.moved(turn("z", yaw), spot))
        return placed


def seat_for(joints: Array, yaw_rad: float, rng: Generator) -> Mesh:
    """A chair under someone who sits, and often a desk before them."""
    root = mid_hip(joints)
    parts = [chair(rng, max(root[2] - 0.11, 0.1))]
    if rng.random() < 0.55:
        parts.append(desk(rng).moved(np.eye(3), np.array([0, -0.62, 0])))
    return join(parts).moved(turn("z", yaw_rad), root * (1, 1, 0))


def still_scene(studio: Studio, rig: Rig, people: int | None, rng: Generator) -> Scene:
    room = Room.around(rig, rng)
    plan = FloorPlan(room, rig, rng)
    scenery, actors = [room.shell(rng)], list[Actor]()
    poses, postures = studio.poses.draw(rng, int(rng.integers(2, 11)) if people is None else people)
    for rotations, posture in zip(studio.body.rotations(poses, rng), postures, strict=True):
        if (spot := plan.spot_for_person()) is None:
            continue
        yaw = rng.uniform(-np.pi, np.pi)
        mesh, joints = studio.place(studio.figure(rng), rotations, spot, yaw)
        actors.append(Actor(mesh, joints, str(posture) or None, len(actors) + 1))
        if posture == "sitting":
            scenery.append(seat_for(joints, yaw, rng))
    return Scene(rig, Look.random(rng), join(scenery + plan.furnish(int(rng.integers(3, 30)))), actors)
