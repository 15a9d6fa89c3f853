"""Moves the last result on, for a frame that the tracker does not see."""

from dataclasses import dataclass, replace

import numpy as np

from fisheye_pose3d.geometry.arrays import Array, squared_length, unit
from fisheye_pose3d.geometry.regions import Region
from fisheye_pose3d.geometry.skeleton import mid_hip
from fisheye_pose3d.geometry.views import look_at
from fisheye_pose3d.perception.flow import Shifts
from fisheye_pose3d.perception.settings import UNSEEN_S
from fisheye_pose3d.results import People
from fisheye_pose3d.tracking.tracks import Tracks


@dataclass(frozen=True)
class Reported:
    """The people of one camera's last tracked frame, and their tracks in the same order."""

    people: People
    tracks: Tracks

    def carried(self, shifts: Shifts, elapsed_s: float, camera_step: Array, up: Array) -> People:
        """Optical flow gives each joint's direction, and the velocity its distance.

        `camera_step` is the transform from the camera's frame as it was to its frame now.
        """
        people, tracks, rotation = self.people, self.tracks, camera_step[:3, :3]
        if not people:
            return people
        joints = (people.joints + elapsed_s * people.velocity[:, None]) @ rotation.T + camera_step[:3, 3]
        rows, theirs = (tracks.key[:, None] == shifts.keys).nonzero()
        ranges_m = np.sqrt(squared_length(joints[rows]))[..., None]
        joints[rows] = unit(unit(people.joints[rows]) + shifts.rays[theirs]) * ranges_m
        directions = people.region.direction + unit(mid_hip(joints)) - unit(mid_hip(people.joints))
        people = replace(
            people,
            region=Region(look_at(directions, up), people.region.extent),
            joints=joints,
            confidence=people.confidence.copy(),
            root_covariance=rotation @ people.root_covariance @ rotation.T,
            velocity=people.velocity @ rotation.T,
        )
        gone = tracks.missed & (tracks.absent_s + elapsed_s > UNSEEN_S)
        return people[~gone] if gone.any() else people
