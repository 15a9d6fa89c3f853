"""Frames from several cameras, to one list of people."""

import logging
import os
import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from fisheye_pose3d.calibration.calibrator import Calibrator
from fisheye_pose3d.calibration.files.rig_file import SavedCamera, read_rig, write_rig
from fisheye_pose3d.calibration.files.store import SavedCalibration
from fisheye_pose3d.calibration.hints import Hints, checked_mount, checked_pose
from fisheye_pose3d.calibration.rig_status import CameraStatus
from fisheye_pose3d.calibration.sources import Sources
from fisheye_pose3d.calibration.survey import Survey
from fisheye_pose3d.errors import InputError
from fisheye_pose3d.files import naming
from fisheye_pose3d.geometry.arrays import Array, among
from fisheye_pose3d.geometry.calibration import Calibration
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.root import lens_covariance
from fisheye_pose3d.geometry.skeleton import mid_hip, nearest
from fisheye_pose3d.perception.flow import NO_SHIFTS, Shifts
from fisheye_pose3d.perception.perceiver import Perceiver
from fisheye_pose3d.perception.settings import Thresholds
from fisheye_pose3d.results import Frame, People, Person
from fisheye_pose3d.runtime.backend import Backend
from fisheye_pose3d.runtime.stopwatch import Stopwatch
from fisheye_pose3d.stream import Feed, FrameLoop, Shot
from fisheye_pose3d.tracking.clock import checked_stamp
from fisheye_pose3d.tracking.rig_clock import RigClock
from fisheye_pose3d.tracking.tracker import Numbering
from fisheye_pose3d.tracking.world import SharedWorld, World

T = TypeVar("T")
# Drivers take seconds to start, and walking a camera into its place takes about half a minute.
_GRACE_S = {"silent": 5.0, "unplaced": 30.0}
# Cameras that see the same people are nearer. A larger figure is in centimetres or millimetres.
_MAX_DISTANCE_M = 100.0
# Cameras whose stamps are this close count as synchronised.
_SAME_MOMENT_S = 0.01
_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class RigFrame:
    people: list[Person]
    """Each person once, in the world frame. `pixels` and `box` are in the camera that sees them best."""
    poses: dict[str, Array | None]
    """From each camera's optical frame to the world; None until it is known."""
    seen_by: dict[int, tuple[str, ...]]
    """For each id, the cameras that see them, best first."""
    stamp_s: float
    """The time of these positions: the newest stamp so far."""
    left_out: int = 0
    """How many more people were found than `max_people` allows."""
    _views: Mapping[str, Callable[[], Frame]] = field(default_factory=dict, repr=False)

    def view(self, name: str) -> Frame | None:
        """One camera's calibration, and the people whom it sees, in its own frame and pixels.

        None before its first picture. Until it is placed, its people are here alone, with ids of their own.
        """
        _check_names([name], self.poses)
        return self._views[name]() if name in self._views else None


class Rig(FrameLoop):
    """Made by `PoseEstimator.rig`. Close it, or use it in a `with` block, to end its threads."""

    def __init__(
        self,
        backend: Backend,
        perceiver: Perceiver,
        calibrators: Mapping[str, Calibrator],
        thresholds: Thresholds,
        poses: Mapping[str, ArrayLike | None],
        distance: tuple[str, str, float] | None,
    ) -> None:
        super().__init__(perceiver, thresholds)
        if not calibrators or not all(name and isinstance(name, str) for name in calibrators):
            raise InputError(f"a rig needs one camera or more, each with a name, not {list(calibrators)}")
        self._numbering = Numbering()
        self._world, self._clock = SharedWorld(self._numbering), RigClock()
        self._moment, self._untracked_s = self._world.moment(), 0.0
        self.cameras = {
            name: Feed(backend, perceiver, calibrator, World(self._numbering), name)
            for name, calibrator in calibrators.items()
        }
        """Each has a stream's methods for its own calibration."""
        self._survey = Survey(calibrators, distance and _checked_distance(distance, calibrators))
        self._resumed: dict[str, SavedCalibration] = {}
        self._bad_frames: dict[str, str] = {}
        self._unplaced_views: dict[str, Frame] = {}
        self._said: set[tuple[str, str]] = set()
        for name, pose in _as_mapping(poses, "poses").items():
            if pose is not None:
                self.use_pose(name, pose)

    def __enter__(self) -> "Rig":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for feed in self.cameras.values():
            feed.close()
        self._survey.close()

    @property
    def poses(self) -> dict[str, Array | None]:
        """From each camera's optical frame to the world; None until it is known."""
        posts = self._survey.posts.items()
        mounts = {name: None if post.source == "unknown" else post.mount for name, post in posts}
        return {name: None if mount is None else mount.copy() for name, mount in mounts.items()}

    @property
    def status(self) -> dict[str, CameraStatus]:
        """Safe to read from any thread."""
        return {
            name: replace(self._status(name), calibration=feed.calibration_status)
            for name, feed in self.cameras.items()
        }

    def use_pose(self, name: str, pose: ArrayLike | None) -> None:
        """Take this pose, with its up and height, from the next step on; None takes it back."""
        _check_names([name], self.cameras)
        with naming(f"the pose of {name}"):
            self._survey.claim(name, "given", None if pose is None else checked_mount(pose))

    def receive_pose(self, name: str, pose: ArrayLike | None) -> None:
        """What tf says. It ranks below a given pose, and None, a gap, keeps the last."""
        _check_names([name], self.cameras)
        if pose is not None:
            self._survey.claim(name, "received", checked_pose(pose))

    def finish_calibrating(self) -> None:
        """Work everything seen so far into the calibration, now."""
        for feed in self.cameras.values():
            feed.finish_calibrating()
        self._survey.conclude()

    def save_calibration(self, path: str | os.PathLike[str]) -> None:
        """Write every camera's lens, mount and pose, as far as they are known, to one file."""
        poses, cameras = self.poses, {}
        for name, feed in self.cameras.items():
            try:
                cameras[name] = SavedCamera(feed.calibrator.snapshot(), poses[name])
            except InputError:  # It has sent no picture, so it keeps what it came with.
                cameras[name] = SavedCamera(self._resumed.get(name), poses[name])
        if not any(camera.calibration for camera in cameras.values()):
            raise InputError("there is no calibration to save yet: no picture has been seen")
        write_rig(cameras, Path(path))

    def resume_calibration(self, path: str | os.PathLike[str]) -> None:
        """Use a saved rig for whatever is not given, until pictures or people contradict it."""
        saved = read_rig(Path(path))
        if not saved.keys() & self.cameras.keys():
            raise InputError(f"{path}: its cameras are {', '.join(saved)}, not {', '.join(self.cameras)}")
        poses = {name: one.pose for name, one in saved.items() if one.pose is not None}
        factor = self._survey.scale_for(poses)
        self._start_from({name: one.scaled(factor) for name, one in saved.items()})

    def reset_calibration(self) -> None:
        """Forget what was saved or learned."""
        self._start_from({})

    def step(
        self,
        images: Mapping[str, Array],
        stamp_s: float | Mapping[str, float],
        rig_pose: ArrayLike | None = None,
    ) -> RigFrame:
        """Process frames from any of the cameras, taken at `stamp_s` seconds, or each at its own stamp.

        A bad picture is left out, and shows in `status`. On a robot, pass `rig_pose`, the 4x4 transform
        from the frame of the cameras' poses to a fixed one. People are then tracked there; results stay
        in the poses' frame.
        """
        watch, pose = Stopwatch(), None if rig_pose is None else checked_pose(rig_pose)
        _check_names(_as_mapping(images, "images"), self.cameras)
        stamps_s = stamp_s if isinstance(stamp_s, Mapping) else dict.fromkeys(images, checked_stamp(stamp_s))
        live = list(filter(self._is_live, self.cameras))
        self._survey.advance(self._clock.now_s, live, carried=pose is not None)
        shots = self._take(images, stamps_s)
        self._mount(pose)
        watch.lap("calibrate")

        looks, shifts = [], {}
        for shot in shots:
            if not shot.feed.can_carry(shot, self.thresholds):
                looks.append(shot)
            elif shot.feed.world is self._world:
                shifts[shot.feed.name] = shot.feed.follow(shot), shot.elapsed_s
            else:
                self._unplaced_views[shot.feed.name] = shot.feed.carry(shot, None, self.thresholds.max_people)
        self._track(looks, pose, watch)
        result = self._result(shifts, pose)
        self._report()
        watch.lap("track")
        self.stages_s = watch.laps_s
        return result

    def _start_from(self, saved: Mapping[str, SavedCamera]) -> None:
        self._resumed = {name: one.calibration for name, one in saved.items() if one.calibration}
        for name, feed in self.cameras.items():
            feed.calibrator.reset(self._resumed.get(name))
        self._survey.reset({name: one.pose for name, one in saved.items() if one.pose is not None})

    def _take(self, images: Mapping[str, Array], stamps_s: Mapping[str, float]) -> list[Shot]:
        """Those that are sound, and on time."""
        shots = {}
        for name, image in images.items():
            try:
                shots[name] = self.cameras[name].take(image, stamps_s.get(name, np.nan))
                self._bad_frames[name] = ""
            except InputError as error:
                self._bad_frames[name] = str(error)
        self._untracked_s += self._clock.advance({name: self.cameras[name].clock.stamp_s for name in shots})
        beats = self._clock.beats
        return [replace(shot, lag_s=beats[name].lag_s) for name, shot in shots.items() if beats[name].in_step]

    def _is_live(self, name: str) -> bool:
        return (
            not self._clock.is_silent(name) and self._clock.beats[name].in_step and not self._bad_frames[name]
        )

    def _mount(self, rig_pose: Array | None) -> None:
        """Placed cameras feed the shared tracker. Any other has its own, so nobody is merged by guess."""
        survey = self._survey
        if survey.world_is_new:
            survey.world_is_new, self._world = False, SharedWorld(self._numbering)
            self._moment = self._world.moment()
        mounts = {name: mount for name, post in survey.posts.items() if (mount := post.mount) is not None}
        self._world.remount(mounts, survey.pivot if rig_pose is None else None)
        for name, feed in self.cameras.items():
            if name in mounts and feed.world is not self._world:
                feed.join(self._world)
                self._unplaced_views.pop(name, None)
            elif name not in mounts and isinstance(feed.world, SharedWorld):
                feed.join(World(self._numbering))

    def _track(self, shots: list[Shot], rig_pose: Array | None, watch: Stopwatch) -> None:
        world, now_s = self._world, self._clock.now_s
        shared = [shot for shot in shots if shot.feed.world is world]
        alone = [shot for shot in shots if shot.feed.world is not world]
        stopped = [name for name in world.mounts if not self._is_live(name)]
        if moves_on := bool(shared) or len(stopped) == len(world.mounts):
            sigma_share = max((shot.calibration.focal_sigma_share for shot in shared), default=0)
            jolted = bool(shared) and all(shot.feed.calibrator.jolted for shot in shared)
            world.predict(now_s, self._untracked_s, rig_pose, sigma_share, jolted=jolted)
            world.lose_sight(stopped)
            self._untracked_s = 0.0
            if not shared:
                world.update([], self.thresholds.min_score)
        for shot in alone:
            shot.feed.predict(shot)
        for shot, (seen, keys) in zip(shots, self._observe(shots, watch), strict=True):
            self._survey.offer(shot.feed.name, shot.frame, seen, keys, now_s - shot.lag_s)
        watch.lap("calibrate")
        for shot in alone:
            self._unplaced_views[shot.feed.name] = shot.feed.result(
                shot.calibration, self.thresholds.max_people
            )
        if moves_on:
            self._moment = world.moment()

    def _result(self, shifts: Mapping[str, tuple[Shifts, float]], rig_pose: Array | None) -> RigFrame:
        """`shifts` are by optical flow, for cameras that were not looked at, with the seconds they span."""
        moment, poses, most, people, views = self._moment, self.poses, self.thresholds.max_people, [], {}
        age_s, rig_step = self._clock.now_s - moment.now_s, self._world.viewpoint.step_to(rig_pose)
        for name, feed in self.cameras.items():
            if (calibration := feed.calibrator.now) is None:
                continue
            if feed.world is not self._world or name not in moment.mounts:
                empty = Frame([], calibration.camera, calibration.up, feed.calibrator.height_m)
                views[name] = partial(replace, self._unplaced_views.get(name, empty))
                continue
            # Flow from before the tracker's last step would move people twice.
            flow, span_s = shifts.get(name, (NO_SHIFTS, 0))
            flow = flow if abs(span_s - age_s) < _SAME_MOMENT_S else NO_SHIFTS
            carried = partial(moment.people, name, calibration.up, age_s, flow, rig_step)
            views[name] = partial(_view, carried, moment.shared, calibration, feed.calibrator.height_m)
            if (pose := poses[name]) is not None and name in moment.leading:
                people += [person.transformed(pose) for person in views[name](best=True).people]
        eyes = np.array([pose[:3, 3] for pose in poses.values() if pose is not None])
        people.sort(key=lambda person: ((eyes - person.root) ** 2).sum(1).min())
        seen_by = {person.id: moment.seen_by[person.id] for person in people[:most]}
        return RigFrame(people[:most], poses, seen_by, self._clock.stamp_s, len(people[most:]), views)

    def _status(self, name: str) -> CameraStatus:
        beat, bad_frame = self._clock.beats.get(name), self._bad_frames.get(name, "")
        silent, post = self._clock.is_silent(name), self._survey.posts[name]
        return CameraStatus(
            pose=post.source,
            moved=post.moved,
            contradicted=post.contradicted,
            silent=silent and not bad_frame,
            lag_s=beat.lag_s if beat else 0.0,
            lagging=bool(beat and not beat.in_step and not silent),
            bad_frame=bad_frame,
        )

    def _report(self) -> None:
        """Log each kind of fault once for each camera. Starting late, or unplaced, is no fault at first."""
        for name in self.cameras:
            for kind, line in self._status(name).faults.items():
                early = self._clock.now_s < _GRACE_S.get(kind, 0)
                if (name, kind) not in self._said and not early:
                    self._said.add((name, kind))
                    _log.warning("camera %s: %s", name, line)


def checked_sources(
    cameras: Mapping[str, Camera | None], heights: Mapping[str, float], projections: Mapping[str, str]
) -> dict[str, Sources]:
    """The arguments of `PoseEstimator.rig`, by camera."""
    names = [*_as_mapping(heights, "heights"), *_as_mapping(projections, "projections")]
    _check_names(names, _as_mapping(cameras, "cameras"))
    sources = {}
    for name, camera in cameras.items():
        with naming(name):
            given = Hints.checked(camera, None, heights.get(name))
            sources[name] = Sources(given, projection=projections.get(name, "auto"))
    return sources


def _checked_distance(distance: Sequence[Any], cameras: Mapping[str, object]) -> tuple[str, str, float]:
    match distance:
        case str(first), str(second), Real() as metres if (
            first != second and 0 < float(metres) < _MAX_DISTANCE_M
        ):
            _check_names([first, second], cameras)
            return first, second, float(metres)
    raise InputError(f"distance must be two cameras' names and the metres between them, not {distance!r}")


def _as_mapping(value: Mapping[str, T], what: str) -> Mapping[str, T]:
    if not isinstance(value, Mapping):
        raise InputError(f"{what} must be a dict by the cameras' names, not a {type(value).__name__}")
    return value


def _check_names(names: Iterable[str], cameras: Mapping[str, object]) -> None:
    for name in names:
        if name not in cameras:
            raise InputError(
                f"the rig has no camera {reprlib.repr(name)}, only {', '.join(map(str, cameras))}"
            )


def _view(
    carried: Callable[..., People],
    shared: list[int],
    calibration: Calibration,
    height_m: float | None,
    *,
    best: bool = False,
) -> Frame:
    """The ids in `shared` are seen by several cameras, which have been fitted to agree: no one lens's
    error moves them.
    """
    people = carried(best=best)
    if sigma_share := calibration.focal_sigma_share:
        roots = mid_hip(people.joints)
        by_lens = lens_covariance(roots, calibration.camera.off_axis_rad(roots), sigma_share)
        covariance = people.root_covariance + by_lens * ~among(people.id, shared)[:, None, None]
        people, calibration = (
            replace(people, root_covariance=covariance),
            replace(calibration, lens_sigma_deg=0),
        )
    people = people if best else people[nearest(people.joints, len(people))]
    return people.frame(calibration, height_m, len(people))
