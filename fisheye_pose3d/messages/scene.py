"""People in whichever frame they are published in."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.skeleton import JOINTS
from fisheye_pose3d.results import Person

# In a rig's world, as in every frame on the floor.
Z_UP = np.array([0.0, 0, 1])


class HasPeople(Protocol):
    """A `Frame` or a `Scene`."""

    @property
    def people(self) -> list[Person]: ...
    @property
    def up(self) -> Array: ...


@dataclass(frozen=True, eq=False)
class Scene:
    people: list[Person]
    up: Array
    cameras: dict[str, Array]
    """Of a rig: the 4x4 pose of each camera that is placed, by name."""

    def moved(self, pose: Array) -> "Scene":
        """The same in another frame, by a rigid 4x4. Velocities stay relative to what they were."""
        people = [person.transformed(pose) for person in self.people]
        return Scene(people, pose[:3, :3] @ self.up, {name: pose @ own for name, own in self.cameras.items()})


def all_joints(scene: HasPeople) -> Array:
    """(n, 17, 3). Working on everyone at once costs about as much as on one person."""
    return np.array([person.joints for person in scene.people]).reshape(-1, JOINTS, 3)
