"""A node for a rig, whose results are in one world frame."""

from dataclasses import replace
from typing import Any

import numpy as np
from rclpy.node import Node
from std_msgs.msg import Header

from fisheye_pose3d.calibration.rig_status import CameraStatus
from fisheye_pose3d.errors import InputError
from fisheye_pose3d.estimator import PoseEstimator
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.messages.optical import OpticalRig, Sighting, optical_link
from fisheye_pose3d.messages.scene import Z_UP, Scene
from fisheye_pose3d.messages.transforms import Link, seconds
from fisheye_pose3d.rig import Rig, RigFrame
from fisheye_pose3d.ros.arrangement import Result, View
from fisheye_pose3d.ros.camera_input import CameraInput, Shot
from fisheye_pose3d.ros.configuration import Configuration
from fisheye_pose3d.ros.diagnostics import Diagnostics
from fisheye_pose3d.ros.health import ERROR, OK, WARN
from fisheye_pose3d.ros.messages import make
from fisheye_pose3d.ros.rig_parameters import RigParameters
from fisheye_pose3d.ros.tf import NodeTf


class SeveralCameras:
    """The world is tf's floor frame where that places a camera, and otherwise the node's level frame."""

    def __init__(self, node: Node, config: Configuration, tf: NodeTf, diagnostics: Diagnostics) -> None:
        self._tf, self._diagnostics = tf, diagnostics
        self._given = given = RigParameters(node, config)
        self.cameras = [
            CameraInput(node, config, Diagnostics(node, f"camera {name}", diagnostics), name, *topics)
            for name, *topics in zip(given.names, given.topics, given.info_topics, strict=True)
        ]
        self.files, self.resumes = given.files, not given.rig_file
        self.store_name = f"rig{node.get_fully_qualified_name()}".replace("/", ".")
        self._headers: dict[str, Header] = {}
        self._world = tf.level

    def start(self, estimator: PoseEstimator) -> Rig:
        self.rig = estimator.rig_from(self._given.sources, distance=self._given.distance)
        self._optical = OpticalRig(self.rig)
        if self._given.rig_file:
            self.rig.resume_calibration(self._given.rig_file)
        return self.rig

    def step(self, shots: list[Shot]) -> Result | None:
        sightings, status = {}, self.rig.status
        for shot in shots:
            location = self._tf.locator.locate_in_rig(shot.frame_id, shot.stamp_s)
            shot.camera.diagnostics.complain_of(location.problems)
            sightings[shot.camera.name] = Sighting(
                shot.image, shot.stamp_s, shot.frame_id, shot.lens, location
            )
        # A camera whose clock is off must not choose the time at which the robot's pose is read.
        stamp_s = max((not status[name].lagging, one.stamp_s) for name, one in sightings.items())[1]
        rig_pose = self._rig_pose(stamp_s)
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
        self._choose_world(status)
        scene = Scene(
            frame.people, Z_UP, {name: pose for name, pose in frame.poses.items() if pose is not None}
        )
        # Results have the newest stamp of any camera, and the robot has moved on since these older frames.
        if (
            rig_pose is not None
            and frame.stamp_s > stamp_s
            and (now := self._rig_pose(frame.stamp_s)) is not None
        ):
            scene = replace(scene, people=scene.moved(np.linalg.solve(now, rig_pose)).people)
        return self._result(frame, scene, views)

    def statuses(self, values: dict[str, str], warnings: tuple[str, ...], idle: str | None) -> list[Any]:
        """The node's own is an ERROR only if every camera's is, since the others go on."""
        status, health = self.rig.status, self._diagnostics.health
        own = [self._status_of(camera, status[camera.name], idle) for camera in self.cameras]
        ailing = [camera.name for camera, one in zip(self.cameras, own, strict=True) if one.level[0] != OK]
        health.solved("cameras")
        if ailing:
            level = ERROR if all(one.level[0] == ERROR for one in own) else WARN
            health.problem("cameras", level, f"see the status of {', '.join(ailing)}")
        placed = f"{sum(one.placed for one in status.values())} of {len(status)}"
        values = values | {"world frame": self._world, "cameras placed": placed}
        state = "running" if self._headers else own[0].message
        return [self._diagnostics.status(state, values, warnings, idle=idle), *own]

    def _rig_pose(self, stamp_s: float) -> Array | None:
        problems: dict[str, str] = {}
        pose = self._tf.locator.fixed_pose(self._world, stamp_s, problems)
        self._diagnostics.complain_of(problems)
        return pose

    def _choose_world(self, status: dict[str, CameraStatus]) -> None:
        if not (floor := self._tf.locator.floor_frame):
            return
        self._world = floor if any(one.pose == "received" for one in status.values()) else self._tf.level
        if self._world != floor:
            text = f"tf places no camera in {floor!r}, so people are in {self._world!r}"
            self._diagnostics.complain("mount", text)

    def _result(self, frame: RigFrame, scene: Scene, views: dict[str, View]) -> Result:
        headers = self._headers.values()
        newest = min(headers, key=lambda one: abs(seconds(one.stamp) - frame.stamp_s))
        header = Header(stamp=newest.stamp, frame_id=self._world)
        links = dict(link for one in headers for link in optical_link(one.frame_id).items())
        self._tf.publish(header, links, self._level_link(scene.cameras), frame.poses)
        seen_by = {number: names[0] for number, names in frame.seen_by.items()}
        return Result(header, scene, np.eye(4), views, seen_by, frame.left_out)

    def _level_link(self, poses: dict[str, Array]) -> Link | None:
        """A world of the node's own is a child of the first placed camera, as one camera's floor is."""
        if self._world != self._tf.level:
            return self._world, np.eye(4)
        name = next((name for name in poses if name in self._headers), None)
        return (self._headers[name].frame_id, np.linalg.inv(poses[name])) if name else None

    def _status_of(self, camera: CameraInput, status: CameraStatus, idle: str | None) -> Any:
        frame_ids, faults = {name: header.frame_id for name, header in dict(self._headers).items()}, []
        if (frame_id := frame_ids.get(camera.name)) and not camera.silent:
            # The node knows more of why a camera is silent, or its frame bad, and says so itself.
            faults = [line for kind, line in status.faults.items() if kind not in ("silent", "bad")]
            if status.pose == "received" and [*frame_ids.values()].count(frame_id) > 1:
                faults.append(
                    f"another camera also has the frame_id {frame_id!r}, so tf puts both in one place"
                )
        values = {"pose source": status.pose.replace("received", "tf"), "lag (s)": f"{status.lag_s:.2f}"}
        return camera.status(status.calibration, values, (*faults, *status.calibration.warnings), idle)
