"""One scene over time: people who walk, cross, stop and sit, and a camera that may drive."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from fisheye_pose3d.geometry.arrays import Array, unit
from fisheye_pose3d.geometry.views import turn
from fisheye_pose3d.training.render import poses
from fisheye_pose3d.training.render.look import Look
from fisheye_pose3d.training.render.mesh import join
from fisheye_pose3d.training.render.outfit import Figure
from fisheye_pose3d.training.render.rig import Rig
from fisheye_pose3d.training.render.room import Room
from fisheye_pose3d.training.render.stills import FloorPlan, seat_for
from fisheye_pose3d.training.render.studio import Actor, Scene, Studio

_MAX_STEP_S = 0.02
_BRISK_M_PER_S, _BRISK_CYCLE_M = 1.3, 1.3
_RESPONSE_S = 0.7
_ROAM_M = 4.5
# From just outside a robot's safety field to where a low camera still sees a body well.
_ORBIT_M = 1.6, 3.2


@dataclass(frozen=True)
class Drive:
    """The camera's steady speed and rate of turn."""

    speed_m_per_s: float = 0.0
    turn_rad_per_s: float = 0.0

    def rig_at(self, rig: Rig, time_s: float) -> Rig:
        ahead = unit(rig.rotation[:, 2] * (1, 1, 0) + (1e-3, 0, 0))
        angle = self.turn_rad_per_s * time_s
        chord_m = self.speed_m_per_s * time_s * np.sinc(angle / 2 / np.pi)
        return replace(
            rig,
            rotation=turn("z", angle) @ rig.rotation,
            position=rig.position + turn("z", angle / 2) @ ahead * chord_m,
        )


@dataclass
class _Walker:
    figure: Figure
    number: int
    spot: Array
    yaw_rad: float
    pace_m_per_s: float
    goal: Array
    velocity: Array
    phase_rad: float = 0.0
    wait_s: float = 0.0
    orbit_m: float = 0.0
    """How far from the robot they circle it, if they do."""

    def circle(self, centre: Array) -> None:
        """Aim a little ahead; every second walker goes the other way round."""
        ahead = turn("z", (-1) ** self.number / self.orbit_m)
        self.goal = centre + ahead @ unit(self.spot - centre) * self.orbit_m

    def advance(self, step_s: float, others: Array, goals: Array, rng: Generator) -> None:
        """Head for the goal, sidestep the others, and in company sometimes rest on arrival."""
        self.wait_s -= step_s
        if np.linalg.norm(self.goal - self.spot) < 0.6:
            self.goal, self.wait_s = (
                goals[rng.integers(len(goals))],
                rng.uniform(1, 4) * (rng.random() < 0.35 and len(others) > 1),
            )
        away = self.spot - others
        push = unit(away) * np.exp((0.7 - np.linalg.norm(away, axis=-1, keepdims=True)) / 0.25)
        wish = (
            unit(unit(self.goal - self.spot) + push.sum(0) @ turn("z", 0.6))
            * self.pace_m_per_s
            * (self.wait_s <= 0)
        )
        self.velocity = self.velocity + (wish - self.velocity) * step_s / _RESPONSE_S
        self.spot = self.spot + self.velocity * step_s
        speed = float(np.linalg.norm(self.velocity))
        self.phase_rad += 2 * np.pi * speed * step_s / (_BRISK_CYCLE_M * max(self._stride, 0.2))
        to_turn = (np.arctan2(self.velocity[0], -self.velocity[1]) - self.yaw_rad + np.pi) % (
            2 * np.pi
        ) - np.pi
        self.yaw_rad += np.clip(to_turn * 8 * speed, -4, 4) * step_s

    def actor(self, studio: Studio) -> Actor:
        pose = poses.walking(np.array([self.phase_rad]), np.array([self._stride]))
        rotations = studio.body.rotations(pose, np.random.default_rng(self.number))[0]
        return Actor(
            *studio.place(self.figure, rotations, self.spot, self.yaw_rad),
            "standing",
            self.number,
            self.velocity,
        )

    @property
    def _stride(self) -> float:
        return float(np.sqrt(np.linalg.norm(self.velocity) / _BRISK_M_PER_S))


def sequence_scenes(
    studio: Studio,
    rig: Rig,
    drive: Drive,
    people: int | None,
    fps: float,
    frames: int,
    rng: Generator,
    *,
    eye: Array | None = None,
) -> Iterator[Scene]:
    """A third of the people keep still, standing or seated; the rest walk.

    Someone who is alone walks. So does everyone if the scene is for one of several cameras, at `eye`;
    then they circle a robot. Only the fineness of the room's mesh depends on where that camera is.
    """
    path = np.array(
        [drive.rig_at(rig, time_s).position * (1, 1, 0) for time_s in np.linspace(0, frames / fps, 200)]
    )
    room = Room.around(rig, rng, min_reach_m=4 + np.abs(path).max())
    room, all_walk = room if eye is None else replace(room, eye=eye), eye is not None
    plan, look = FloorPlan(room, rig, rng), Look.random(rng)
    for spot in path if drive.speed_m_per_s else ():
        plan.reserve(spot, 0.5)
    scenery, still, walkers = [room.shell(rng)], [], []
    for number in range(1, (int(rng.integers(3, 11)) if people is None else people) + 1):
        if (spot := plan.spot_for_person()) is None:
            continue
        figure, yaw = studio.figure(rng), rng.uniform(-np.pi, np.pi)
        if all_walk or people == 1 or number % 3 != 1:
            walkers.append(_Walker(figure, number, spot, yaw, rng.uniform(0.7, 1.4), spot, np.zeros(3)))
            walkers[-1].orbit_m = rng.uniform(*_ORBIT_M) if all_walk and rig.mount == "robot" else 0
            continue
        sits = number % 6 == 4
        pose = poses.seated(poses.standing(rng, 1), rng) if sits else poses.walking(np.zeros(1), np.zeros(1))
        mesh, joints = studio.place(figure, studio.body.rotations(pose, rng)[0], spot, yaw)
        still.append(Actor(mesh, joints, "sitting" if sits else "standing", number, np.zeros(3)))
        scenery += [seat_for(joints, yaw, rng)] if sits else []
    goals = rng.uniform(
        np.maximum(room.low + 0.6, -_ROAM_M), np.minimum(room.high - 0.6, _ROAM_M), (500, 3)
    ) * (1, 1, 0)
    goals = goals[(np.linalg.norm(goals, axis=-1) < _ROAM_M) & rig.sees(rig.to_camera(goals + (0, 0, 0.9)))]
    for goal in goals:
        plan.reserve(goal, 0.3)
    for spot in path if any(walker.orbit_m for walker in walkers) else ():
        plan.reserve(spot, _ORBIT_M[1] + 0.3)
    fixed = join(scenery + plan.furnish(25))
    obstacles = [actor.joints.mean(0) * (1, 1, 0) for actor in still]
    steps = int(np.ceil(1 / fps / _MAX_STEP_S))
    for frame in range(frames):
        now = drive.rig_at(rig, frame / fps)
        yield Scene(now, look, fixed, still + [walker.actor(studio) for walker in walkers])
        robot = [now.position * (1, 1, 0)] * (rig.mount == "robot")
        for walker in walkers * steps:
            if walker.orbit_m:
                walker.circle(robot[0])
            walker.advance(
                1 / fps / steps, np.array([other.spot for other in walkers] + obstacles + robot), goals, rng
            )
