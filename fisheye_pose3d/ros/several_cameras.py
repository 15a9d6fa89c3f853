"""A node for a rig, whose results are in one world frame."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from rclpy.node import Node
from std_msgs.msg import Header

from fisheye_pose3d.calibration.files.rig_file import is_rig_file
from fisheye_pose3d.calibration.sources import Sources
from fisheye_pose3d.errors import InputError
from fisheye_pose3d.estimator import PoseEstimator
from fisheye_pose3d.files import naming, reading
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.messages.optical import OpticalRig, Sighting, optical_link
from fisheye_pose3d.messages.scene import Z_UP, Scene
from fisheye_pose3d.messages.topics import base_topic, camera_names
from fisheye_pose3d.messages.transforms import Link, seconds
from fisheye_pose3d.rig import Rig
from fisheye_pose3d.ros.arrangement import Result, View
from fisheye_pose3d.ros.camera_input import CameraInput, Shot
from fisheye_pose3d.ros.configuration import Configuration
from fisheye_pose3d.ros.diagnostics import Diagnostics
from fisheye_pose3d.ros.health import ERROR, OK, WARN
from fisheye_pose3d.ros.messages import make
from fisheye_pose3d.ros.parameters import entries
from fisheye_pose3d.ros.tf import NodeTf

# A problem that is set for each report must be gone by the next.
_UNTIL_REPORTED_S = 0.9


class SeveralCameras:
    """The world is tf's floor frame where that places a camera, and otherwise the node's level frame."""

    def __init__(self, node: Node, config: Configuration, tf: NodeTf, diagnostics: Diagnostics) -> None:
        self._tf, self._diagnostics = tf, diagnostics
        with reading("parameter images", Exception):
            topics = [node.resolve_topic_name(topic) for topic in entries(config["images"])]
        if len(set(map(base_topic, topics))) < len(topics):
            raise InputError("parameter images names one camera twice")
        names = _checked_names(entries(config["cameras"]) or camera_names(topics), len(topics))

        def each(parameter: str) -> list[str]:
            given = entries(config[parameter]) or [""]
            if len(given) not in (1, len(names)):
                raise InputError(f"parameter {parameter} must have one entry, or one for each of the images")
            return given * (len(names) // len(given))

        self.cameras = []
        for name, topic, info_topic in zip(names, topics, each("camera_info"), strict=True):
            own = Diagnostics(node, f"camera {name}", diagnostics)
            self.cameras.append(CameraInput(node, config, own, name, topic, info_topic))
        files = [Path(text).expanduser() if text else None for text in each("calibration")]
        self.files = list(dict.fromkeys(filter(None, files)))
        self._rig_file = self.files[0] if len(self.files) == 1 and is_rig_file(self.files[0]) else None
        self.resumes, self.store_name = (
            not self._rig_file,
            f"rig{node.get_fully_qualified_name()}".replace("/", "."),
        )
        self._sources = {}
        for name, file, entry in zip(names, files, each("calibration_name"), strict=True):
            mount = config.mount if name == names[0] else (None, None)
            with naming(f"camera {name}"):
                lens_file = None if self._rig_file else file
                self._sources[name] = Sources.of_user(lens_file, entry, *mount, config["projection"])
        self._distance = _distance(entries(config["distance"]))
        self._headers: dict[str, Header] = {}
        self._world = tf.level

    def start(self, estimator: PoseEstimator) -> Rig:
        self.rig = estimator.rig_from(self._sources, distance=self._distance)
        self._optical = OpticalRig(self.rig)
        if self._rig_file:
            self.rig.resume_calibration(self._rig_file)
        return self.rig

    def step(self, shots: list[Shot]) -> Result | None:
        locator, sightings, problems = self._tf.locator, {}, dict[str, str]()
        for shot in shots:
            location = locator.locate_in_rig(shot.frame_id, shot.stamp_s)
            shot.camera.diagnostics.complain_of(location.problems)
            sightings[shot.camera.name] = Sighting(
                shot.image, shot.stamp_s, shot.frame_id, shot.lens, location
            )
        rig_pose = locator.fixed_pose(self._world, max(shot.stamp_s for shot in shots), problems)
        frame, seen = self._optical.step(sightings, rig_pose)
        views, status = {}, self.rig.status
        for shot in shots:
            if (name := shot.camera.name) in seen:
                own, frame_id = seen[name]
                views[name] = View(make.header(shot.stamp_ns, frame_id), own, shot.image)
                self._headers[name] = views[name].header
                shot.camera.judge(own, status[name].calibration)
            else:
                shot.error = InputError(status[name].bad_frame)
        if not views:
            return None

        by_tf = locator.floor_frame and any(one.pose == "received" for one in status.values())
        self._world = locator.floor_frame if locator.floor_frame and by_tf else self._tf.level
        if locator.floor_frame and not by_tf:
            problems["mount"] = (
                f"tf places no camera in {locator.floor_frame!r}, so people are in {self._world!r}"
            )
        self._diagnostics.complain_of(problems)
        stamps = [header.stamp for header in self._headers.values()]
        header = Header(
            stamp=min(stamps, key=lambda one: abs(seconds(one) - frame.stamp_s)), frame_id=self._world
        )
        poses = {name: pose for name, pose in frame.poses.items() if pose is not None}
        links = dict(link for one in self._headers.values() for link in optical_link(one.frame_id).items())
        self._tf.publish(header, links, self._level_link(poses), poses)
        seen_by = {number: names[0] for number, names in frame.seen_by.items()}
        return Result(header, Scene(frame.people, Z_UP, poses), np.eye(4), views, seen_by, frame.left_out)

    def statuses(self, values: dict[str, str], warnings: tuple[str, ...], idle: str | None) -> list[Any]:
        """The node's own is an ERROR only if every camera's is, since the others go on."""
        status, own = self.rig.status, []
        for camera in self.cameras:
            its = status[camera.name]
            # The node knows more of why a camera is silent, or its frame bad, and says so itself.
            faults = [line for kind, line in its.faults.items() if kind not in ("silent", "bad")]
            faults = (faults if camera.name in self._headers and not camera.silent else []) + self._twin(
                camera.name
            )
            more = {"pose source": its.pose.replace("received", "tf"), "lag (s)": f"{its.lag_s:.2f}"}
            own.append(camera.status(its.calibration, more, (*faults, *its.calibration.warnings), idle))
        ailing = [camera.name for camera, one in zip(self.cameras, own, strict=True) if one.level[0] != OK]
        if all(one.level[0] == ERROR for one in own):
            self._diagnostics.health.problem("cameras", ERROR, "no camera works", hold_s=_UNTIL_REPORTED_S)
        elif ailing:
            text = f"see the status of {', '.join(ailing)}"
            self._diagnostics.health.problem("cameras", WARN, text, hold_s=_UNTIL_REPORTED_S)
        placed = f"{sum(one.placed for one in status.values())} of {len(status)}"
        values = values | {"world frame": self._world, "cameras placed": placed}
        state = "running" if self._headers else own[0].message
        return [self._diagnostics.status(state, values, warnings, idle=idle), *own]

    def _level_link(self, poses: dict[str, Array]) -> Link | None:
        """A world of the node's own is a child of the first placed camera, as one camera's floor is."""
        if self._world != self._tf.level:
            return self._world, np.eye(4)
        name = next((name for name in poses if name in self._headers), None)
        return (self._headers[name].frame_id, np.linalg.inv(poses[name])) if name else None

    def _twin(self, name: str) -> list[str]:
        frame_ids = {one: header.frame_id for one, header in dict(self._headers).items()}
        if self._world == self._tf.level or [*frame_ids.values()].count(frame_ids.get(name)) < 2:
            return []
        return [f"another camera also has the frame_id {frame_ids[name]!r}, so tf puts both in one place"]


def _checked_names(names: list[str], count: int) -> list[str]:
    """They become parts of topics."""
    if len(set(names)) != len(names) or len(names) != count:
        raise InputError(f"parameter cameras must be {count} different names, not {names}")
    for name in names:
        if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
            raise InputError(f"parameter cameras: {name!r} must be a letter, and then letters, digits or _")
    return names


def _distance(parts: list[str]) -> tuple[str, str, float] | None:
    if not parts:
        return None
    try:
        first, second, metres = parts
        return first, second, float(metres)
    except ValueError:
        raise InputError(f"parameter distance must be like [door, window, 4.2], not {parts}") from None
