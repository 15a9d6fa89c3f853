"""REP-155 (ROS4HRI): the list of tracked bodies, a few topics for each, and their tf frames."""

from typing import Any

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import Image

from fisheye_pose3d.geometry.arrays import Array, cross, unit
from fisheye_pose3d.geometry.regions import box_outline
from fisheye_pose3d.geometry.skeleton import JOINT_NAMES, SHOULDERS, body_axes, mid_hip
from fisheye_pose3d.messages.scene import all_joints
from fisheye_pose3d.results import Person
from fisheye_pose3d.ros.arrangement import Result, View
from fisheye_pose3d.ros.distributions import quiet_publisher
from fisheye_pose3d.ros.messages import make
from fisheye_pose3d.ros.parameters import body_prefix
from fisheye_pose3d.viz.mosaic import fitted

# Skeleton2D's order, as COCO indices; 17 is the neck.
_ORDER = [0, 17, 6, 8, 10, 5, 7, 9, 12, 14, 16, 11, 13, 15, 1, 2, 3, 4]
_NOSE, _LEFT_EAR, _RIGHT_EAR = map(JOINT_NAMES.index, ("nose", "left_ear", "right_ear"))
_CROP_SIDE_PX = 128
_POSTURES = {"standing": "STANDING", "sitting": "SITTING", "lying": "LAYING"}
# Global, whatever the node's namespace: libhri listens nowhere else.
_BODIES = "/humans/bodies"


def skeleton_2d(person: Person, size: tuple[int, int]) -> Array:
    """Rows (18, 3) of x, y and confidence, all from 0 to 1."""
    joints = np.column_stack([(person.pixels + 0.5) / size, person.confidence])
    return np.vstack([joints, joints[SHOULDERS].mean(0)])[_ORDER].clip(0, 1)


def region_of_interest(person: Person, size: tuple[int, int]) -> Array:
    """Left, top, right and bottom, from 0 to 1."""
    outline = (box_outline(person.box) + 0.5) / size
    return np.concatenate([outline.min(0), outline.max(0)]).clip(0, 1)


def cropped(image: Array, roi: Array) -> Array:
    """The region, scaled into REP-155's 128-pixel square and padded with black."""
    size = np.array(image.shape[1::-1])
    low, high = roi.reshape(2, 2) * size
    left, top = np.minimum(low.astype(int), size - 1)
    right, bottom = np.maximum(np.ceil(high).astype(int), (left + 1, top + 1))
    return fitted(image[top:bottom, left:right], _CROP_SIDE_PX)


def head_poses(joints: Array) -> tuple[Array, Array]:
    """Positions between the ears, and rotations with x towards the nose and y towards the left ear."""
    centres = (joints[:, _LEFT_EAR] + joints[:, _RIGHT_EAR]) / 2
    left = unit(joints[:, _LEFT_EAR] - joints[:, _RIGHT_EAR])
    up = unit(cross(joints[:, _NOSE] - centres, left))
    axes = np.stack([cross(left, up), left, up], -1)
    # A face whose joints lie in one line has no axes of its own.
    return centres, np.where(np.linalg.det(axes)[:, None, None] > 0.5, axes, body_axes(joints))


class BodyPublishers:
    """A body's publishers exist only while it is tracked. Without `pictures` there are no crops."""

    def __init__(self, node: Node, hri_msgs: Any, tf2_msgs: Any, *, pictures: bool) -> None:
        self._node, self._hri, self._tf2 = node, hri_msgs, tf2_msgs
        self._prefix = body_prefix(node.get_fully_qualified_name())
        self._tracked = quiet_publisher(node, hri_msgs.IdsList, f"{_BODIES}/tracked", 1)
        self._tf = quiet_publisher(node, tf2_msgs.TFMessage, "/tf", 100) if tf2_msgs else None
        self._kinds = {
            "posture": hri_msgs.BodyPosture,
            "roi": hri_msgs.NormalizedRegionOfInterest2D,
            "skeleton2d": hri_msgs.Skeleton2D,
        } | ({"cropped": Image} if pictures else {})
        self._bodies: dict[str, dict[str, Any]] = {}

    def publish(self, result: Result) -> None:
        people = {f"{self._prefix}{person.id}": person for person in result.scene.people}
        for gone in self._bodies.keys() - people.keys():
            for publisher in self._bodies.pop(gone).values():
                self._node.destroy_publisher(publisher)
        for name, person in people.items():
            self._bodies[name] = self._bodies.get(name) or self._advertise(name)
            view = result.views.get(result.seen_by.get(person.id, ""))
            for topic, publisher in self._bodies[name].items():
                if not publisher.get_subscription_count():
                    continue
                if topic == "posture":
                    number = getattr(self._hri.BodyPosture, _POSTURES.get(person.posture, "OTHER"))
                    publisher.publish(self._hri.BodyPosture(header=result.header, posture=number))
                elif view:
                    publisher.publish(self._in_picture(topic, person, view))
        if self._tf and people:
            joints = all_joints(result.scene)
            poses = map(
                np.concatenate, zip((mid_hip(joints), body_axes(joints)), head_poses(joints), strict=True)
            )
            children = [f"{part}_{name}" for part in ("body", "head") for name in people]
            self._tf.publish(self._tf2.TFMessage(transforms=make.transforms(result.header, children, *poses)))
        self._tracked.publish(self._hri.IdsList(header=result.header, ids=list(people)))

    def warnings(self) -> tuple[str, ...]:
        topic = self._tracked.topic_name
        if not (self._tracked.get_subscription_count() and self._node.count_publishers(topic) > 1):
            return ()
        return (
            f"{topic} has several publishers, and each list replaces the others'; "
            "use rig.launch.py for several cameras, or set rep155:=false on all nodes but one",
        )

    def _advertise(self, name: str) -> dict[str, Any]:
        return {
            topic: quiet_publisher(self._node, kind, f"{_BODIES}/{name}/{topic}", 1)
            for topic, kind in self._kinds.items()
        }

    def _in_picture(self, topic: str, person: Person, view: View) -> Any:
        hri, size = self._hri, (view.frame.camera.width, view.frame.camera.height)
        if topic == "skeleton2d":
            joints = skeleton_2d(person, size).tolist()
            points = [hri.NormalizedPointOfInterest2D(x=x, y=y, c=c) for x, y, c in joints]
            return hri.Skeleton2D(header=view.header, skeleton=points)
        roi = region_of_interest(person, size)
        if topic == "cropped":
            return make.image(view.header, cropped(view.image, roi))
        xmin, ymin, xmax, ymax = roi.tolist()
        return hri.NormalizedRegionOfInterest2D(
            header=view.header, xmin=xmin, ymin=ymin, xmax=xmax, ymax=ymax, c=person.score
        )
