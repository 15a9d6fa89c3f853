"""Crowded, cluttered rooms as a ceiling camera sees them: offices, classrooms and shop floors."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.skeleton import mid_hip
from fisheye_pose3d.geometry.views import turn
from fisheye_pose3d.training.render import furnishings, props, textures, work_poses
from fisheye_pose3d.training.render.furnishings import TABLE_HEIGHT_M, ChairModel
from fisheye_pose3d.training.render.mesh import Mesh, join, panel
from fisheye_pose3d.training.render.props import turned
from fisheye_pose3d.training.render.rig import Rig, random_rig
from fisheye_pose3d.training.render.room import Room, furniture
from fisheye_pose3d.training.render.seating import Seat, arrange_tables
from fisheye_pose3d.training.render.stills import FloorPlan
from fisheye_pose3d.training.render.studio import Actor, Scene, Studio
from fisheye_pose3d.training.render.surveillance import SurveillanceLook

_MOUNTS = {"ceiling": 0.84, "wall": 0.08, "robot": 0.08}
_SHOP_FLOOR_SHARE = 0.2
# Neighbours' shoulders touch at this distance from each one's middle.
_PERSON_RADIUS_M = 0.24
_STRIDING_RADIUS_M, _BRISK_M_PER_S = 0.32, 1.5
_ATTEMPTS = 20


def workplace_rig(rng: Generator, width: int, mount: str | None = None) -> Rig:
    """Mostly on a ceiling, and mostly on an office's low one."""
    rig = random_rig(rng, width, mount or str(rng.choice(list(_MOUNTS), p=list(_MOUNTS.values()))))
    if rig.mount == "ceiling" and rng.random() < 0.6:
        return replace(rig, position=np.array([0, 0, rng.uniform(2.5, 3.6)]))
    return rig


def workplace_scene(studio: Studio, rig: Rig, people: int | None, rng: Generator) -> Scene:
    """Most people sit at shared tables, except on a shop floor, which has few tables."""
    is_shop_floor = rng.random() < _SHOP_FLOOR_SHARE
    count = int(rng.integers(10, 21)) if people is None else people
    place = _Workplace(studio, rig, int(rng.integers(3) if is_shop_floor else rng.integers(3, 8)), rng)
    place.fill_seats(round(count * (0.2 if is_shop_floor else rng.uniform(0.65, 0.95))))
    for _ in range(count - len(place.actors)):
        place.add_bystander()
    place.add_clutter(int(rng.integers(8, 30)))
    return Scene(rig, SurveillanceLook.random(rng), join(place.scenery), place.actors)


def passage_rig(rng: Generator, width: int, mount: str | None = None) -> Rig:
    """On a ceiling so low that a head passes within an arm's length or two of the lens."""
    rig = random_rig(rng, width, mount or "ceiling")
    return replace(rig, position=np.array([0, 0, rng.uniform(2.3, 3.3)])) if rig.mount == "ceiling" else rig


def passage_scene(studio: Studio, rig: Rig, people: int | None, rng: Generator) -> Scene:
    """People who walk right under the camera, where they look least like people."""
    count = int(rng.integers(4, 10)) if people is None else people
    place = _Workplace(studio, rig, int(rng.integers(3)), rng)
    for _ in range(round(count * rng.uniform(0.6, 1))):
        place.add_walker()
    place.fill_seats((count + len(place.actors)) // 2)
    for _ in range(count - len(place.actors)):
        place.add_bystander()
    place.add_clutter(int(rng.integers(8, 30)))
    return Scene(rig, SurveillanceLook.random(rng), join(place.scenery), place.actors)


class _Workplace:
    """A room while it is being filled."""

    def __init__(self, studio: Studio, rig: Rig, tables: int, rng: Generator) -> None:
        self._studio, self._rig, self._rng = studio, rig, rng
        self._room = Room.around(rig, rng, min_reach_m=2.4)
        self._tables = arrange_tables(self._room, rig, tables, rng)
        self._chairs = [ChairModel.random(rng) for _ in range(2)]
        self._plan = FloorPlan(self._room, rig, rng)
        self.actors: list[Actor] = []
        self.scenery = [self._room.shell(rng), *self._soft_furnishings()]
        tops, things_per_m2 = [furnishings.table_top(rng) for _ in range(2)], rng.uniform(1, 11)
        for table in self._tables:
            top = tops[rng.integers(2)]
            mesh = furnishings.table(rng, table.long_m, table.deep_m, top, things_per_m2)
            self.scenery.append(turned(mesh, table.yaw_rad, table.centre))

    def fill_seats(self, people: int) -> None:
        """Seats near the camera are likelier to be taken; most of the others get a vacant chair."""
        rng = self._rng
        seats = [seat for table in self._tables for seat in table.seats(rng.uniform(0.55, 0.95))]
        seats.sort(key=lambda seat: np.linalg.norm(seat.edge) * rng.uniform(0.15, 1))
        for seat in seats:
            model = self._chairs[rng.random() < 0.25]
            if not self._plan.claim(seat.behind(0.3), _PERSON_RADIUS_M):
                continue
            if rng.random() < 0.65:
                spot = seat.behind(-rng.uniform(0.18, 0.3)) + (0, 0, TABLE_HEIGHT_M)
                self.scenery.append(turned(props.workstation(rng), rng.normal(seat.yaw_rad, 0.2), spot))
            if len(self.actors) < people and self._in_view(seat.edge) and rng.random() < 0.75:
                self._occupy(seat, model)
            elif rng.random() < 0.65:
                spot = seat.behind(rng.uniform(0, 0.5))
                self.scenery.append(turned(model.vacant(rng), rng.normal(seat.yaw_rad, 0.6), spot))

    def add_bystander(self) -> None:
        """Someone away from the tables."""
        rng, kind = self._rng, self._rng.random()
        lies = kind < 0.06
        if (spot := self._free_spot(0.6 if lies else _PERSON_RADIUS_M, rng.uniform(0.6, 1.2))) is None:
            return
        yaw = rng.uniform(-np.pi, np.pi)
        if lies:
            self._add(work_poses.lying(rng), "lying", spot, yaw, nod_rad=0)
        elif kind < 0.22:
            self._add(work_poses.bent_over(rng), None, spot, yaw)
        elif kind < 0.33:
            self._add(work_poses.crouching(rng), None, spot, yaw)
        elif kind < 0.45:
            hands = self._add(work_poses.carrying(rng), "standing", spot, yaw)[9:11].mean(0)
            self.scenery.append(turned(props.carton(rng), yaw, hands + (hands - spot) * (0.3, 0.3, -0.08)))
        else:
            (pose,), (posture,) = self._studio.poses.draw(rng, 1)
            joints = self._add(pose, str(posture) or None, spot, yaw)
            if posture == "sitting":
                self._put_chair_under(joints, yaw, self._chairs[0])

    def add_walker(self) -> None:
        """Someone near the point under the camera, from a stroll to a run."""
        rng = self._rng
        if (spot := self._free_spot(_STRIDING_RADIUS_M, 0.4)) is None:
            return
        yaw, stride = rng.uniform(-np.pi, np.pi), rng.uniform(0.2, 1.4)
        self._add(work_poses.striding(rng, stride), "standing", spot, yaw)
        velocity = turn("z", yaw) @ (0, -_BRISK_M_PER_S * stride, 0)
        self.actors[-1] = replace(self.actors[-1], velocity=velocity)

    def add_clutter(self, pieces: int) -> None:
        rng = self._rng
        for kind in rng.random(pieces):
            if kind < 0.3:
                mesh, radius_m = props.bag(rng), 0.12
            elif kind < 0.5:
                mesh, radius_m = self._chairs[rng.integers(2)].vacant(rng), 0.3
            elif kind < 0.75:
                mesh, radius_m = (props.carton if kind < 0.68 else props.plant)(rng), 0.25
            else:
                mesh, radius_m = furniture(rng)
            if (spot := self._free_spot(radius_m, 1.5)) is not None:
                self.scenery.append(turned(mesh, rng.uniform(-np.pi, np.pi), spot))

    def _occupy(self, seat: Seat, model: ChairModel) -> None:
        rng, kind = self._rng, self._rng.random()
        if kind < 0.1:
            self._add(work_poses.bent_over(rng), None, seat.behind(0.35), rng.normal(seat.yaw_rad, 0.4))
            return
        if kind < 0.75:
            pose, gap_m, yaw = work_poses.at_desk(rng), rng.uniform(0.2, 0.42), rng.normal(seat.yaw_rad, 0.2)
        else:
            pose, gap_m = work_poses.leaning_back(rng), rng.uniform(0.2, 0.55)
            yaw = rng.normal(seat.yaw_rad, 0.7)
        self._put_chair_under(self._add(pose, "sitting", seat.behind(gap_m), yaw), yaw, model)

    def _add(self, pose: Array, posture: str | None, spot: Array, yaw: float, nod_rad: float = 0.2) -> Array:
        """Adds a person, by default looking a little down, and returns their joints."""
        studio, rng = self._studio, self._rng
        rotations = studio.body.rotations(pose[None], rng, nod_rad)[0]
        mesh, joints = studio.place(studio.figure(rng), rotations, spot, yaw)
        self.actors.append(Actor(mesh, joints, posture, len(self.actors) + 1))
        return joints

    def _put_chair_under(self, joints: Array, yaw_rad: float, model: ChairModel) -> None:
        root = mid_hip(joints)
        seat_m = max(root[2] - 0.11, 0.1)
        parts = [model.chair(seat_m)]
        # Taken chairs have jackets too, or a jacket would always mean that nobody is there.
        if self._rng.random() < 0.15:
            parts.append(props.hanging_jacket(self._rng, (0, 0.26, seat_m + model.back_m)))
        self.scenery.append(turned(join(parts), yaw_rad, root * (1, 1, 0)))

    def _soft_furnishings(self) -> list[Mesh]:
        """Curtains, and a dark carpet on which dark clothes hardly show."""
        rng, low, high = self._rng, self._room.low, self._room.high
        parts = []
        for axis in np.flatnonzero(rng.random(2) < 0.3):
            start = rng.uniform(low, high - 2) * (1, 1, 0)
            start[1 - axis] = high[1 - axis] - 0.15
            parts.append(furnishings.curtain(rng, start, np.eye(3)[axis] * rng.uniform(1.5, 4), high[2]))
        if rng.random() < 0.4:
            x, y, _ = np.diag(rng.uniform(2, 6, 3))
            corner = np.append(rng.uniform(-4, 0.5, 2), 0.02)
            pile = rng.choice(textures.PLAIN), textures.colour(rng, 0.1, 0.8)
            parts.append(panel(corner, x, y, *pile, eye=self._rig.position))
        return parts

    def _free_spot(self, radius_m: float, spread_m: float) -> Array | None:
        """In view, and typically twice `spread_m` from the point under the camera."""
        for _ in range(_ATTEMPTS):
            bearing = self._rng.uniform(-np.pi, np.pi)
            spot = self._rng.gamma(2.2, spread_m) * np.array([np.cos(bearing), np.sin(bearing), 0])
            clear = all(table.distance_m(spot) > radius_m for table in self._tables)
            if clear and self._in_view(spot) and self._plan.claim(spot, radius_m):
                return np.asarray(spot)
        return None

    def _in_view(self, spot: Array) -> bool:
        return bool(self._rig.sees(self._rig.to_camera(spot + (0, 0, 1))))
