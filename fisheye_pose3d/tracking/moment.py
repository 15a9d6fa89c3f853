"""A rig's people as the tracker last had them, to be looked at through any of its cameras."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from fisheye_pose3d.geometry.arrays import Array, among
from fisheye_pose3d.perception.flow import Shifts
from fisheye_pose3d.perception.settings import UNSEEN_S
from fisheye_pose3d.results import People
from fisheye_pose3d.tracking.carrying import Reported
from fisheye_pose3d.tracking.sightings import Sightings
from fisheye_pose3d.tracking.tracks import Tracks
from fisheye_pose3d.tracking.viewpoint import Viewpoint


@dataclass(frozen=True)
class Moment:
    tracks: Tracks
    sightings: Sightings
    viewpoint: Viewpoint
    """The rig's."""
    mounts: Mapping[str, Array]
    now_s: float
    _reported: dict[tuple[str, bool], Reported] = field(default_factory=dict)

    @cached_property
    def seen_by(self) -> dict[int, tuple[str, ...]]:
        """For each id, the cameras that have them in view, best first; or else the last that had."""
        sightings, cameras = self.sightings, {}
        age_s = self.now_s - sightings.stamp_s
        current = ~sightings.missed | (age_s <= UNSEEN_S)
        order = np.argsort(sightings.missed * (1 + age_s) - sightings.seen.score)
        for key, number in zip(self.tracks.key, self.tracks.id.tolist(), strict=True):
            if len(own := order[sightings.seen.key[order] == key]):
                cameras[number] = tuple(
                    sightings.camera[own[current[own]] if current[own].any() else own[:1]]
                )
        return cameras

    @cached_property
    def leading(self) -> set[str]:
        """The cameras that are someone's best."""
        return {names[0] for names in self.seen_by.values()}

    @cached_property
    def shared(self) -> list[int]:
        """The ids of those whom several cameras see."""
        return [number for number, names in self.seen_by.items() if len(names) > 1]

    def people(
        self, camera: str, up: Array, age_s: float, shifts: Shifts, rig_step: Array, *, best: bool
    ) -> People:
        """Those whom that camera sees, or sees `best`, in its frame, `age_s` after this moment."""
        mount = self.mounts[camera]
        if (camera, best) not in self._reported:
            ids = [
                number for number, names in self.seen_by.items() if camera in (names[:1] if best else names)
            ]
            tracks = self.tracks[among(self.tracks.id, ids)]
            regions = self.sightings.as_seen_by(camera, tracks, self.now_s).last
            people = self.viewpoint.carrying(mount).people(replace(tracks, last=regions), up)
            self._reported[camera, best] = Reported(people, tracks)
        reported = self._reported[camera, best]
        if not age_s:
            return reported.people
        return reported.carried(shifts, age_s, np.linalg.solve(mount, rig_step @ mount), up)
