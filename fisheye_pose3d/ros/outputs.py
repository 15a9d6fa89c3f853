"""Everything that the node publishes for a frame. A message is built only if someone subscribes."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from geometry_msgs.msg import PoseArray, PoseStamped
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from fisheye_pose3d.messages.markers import marker_array
from fisheye_pose3d.messages.scene import Scene
from fisheye_pose3d.ros.arrangement import Result
from fisheye_pose3d.ros.configuration import Configuration
from fisheye_pose3d.ros.distributions import quiet_publisher
from fisheye_pose3d.ros.messages import make
from fisheye_pose3d.ros.optional import OptionalMessages
from fisheye_pose3d.ros.rep155 import BodyPublishers
from fisheye_pose3d.viz.drawing import overlay
from fisheye_pose3d.viz.mosaic import Mosaic

# ROS's usual queue: a subscriber that is held up for a few frames loses none.
_DEPTH = 10
_Output = tuple[Any, Callable[[Header, Scene], Any]]


class Outputs:
    """`cameras` are their names. A node's only camera has none, and its topics lie beside the people's."""

    def __init__(
        self, node: Node, config: Configuration, optional: OptionalMessages, cameras: list[str]
    ) -> None:
        def output(kind: type, name: str, build: Callable[[Header, Scene], Any]) -> _Output:
            return quiet_publisher(node, kind, f"~/{name}", _DEPTH), build

        def each(kind: type, topic: str, names: list[str], depth: int = _DEPTH) -> dict[str, Any]:
            return {
                one: quiet_publisher(node, kind, f"~/{one}/{topic}".replace("//", "/"), depth)
                for one in names
            }

        self._per_frame = [
            output(PoseArray, "poses", make.pose_array),
            output(
                MarkerArray, "markers", lambda header, scene: marker_array(make, header, scene, scene.cameras)
            ),
        ]
        if msgs := optional.load("fisheye_pose3d_msgs"):
            self._per_frame.insert(0, output(msgs.SkeletonArray, "skeletons", make.skeleton_array))
        self._lists: list[_Output] = []
        if msgs := optional.load("vision_msgs"):
            self._lists.append(output(msgs.Detection3DArray, "detections", make.detection_array))
        if msgs := optional.load("people_msgs"):
            self._lists.append(output(msgs.People, "people", make.people_list))

        pictures, in_rig = config["pictures"], list(filter(None, cameras))
        self._infos, self._poses = each(CameraInfo, "camera_info", cameras), each(PoseStamped, "pose", in_rig)
        self._overlays = each(Image, "overlay", cameras if pictures else [], 1)
        self._all_overlays = quiet_publisher(node, Image, "~/overlay", 1) if pictures and in_rig else None
        self._mosaic = Mosaic(in_rig)
        hri_msgs = optional.load("hri_msgs") if config["rep155"] else None
        self._bodies = hri_msgs and BodyPublishers(
            node, hri_msgs, optional.load("tf2_msgs"), pictures=pictures
        )
        self._last: Result | None = None

    def publish_people(self, result: Result) -> None:
        self._send(self._per_frame + self._lists, result)
        for name, pose in result.scene.cameras.items():
            if name in result.views and _wanted(self._poses[name]):
                (placed,) = make.poses(pose[None, :3, 3], pose[None, :3, :3])
                self._poses[name].publish(PoseStamped(header=result.header, pose=placed))
        self._last = replace(result, views={})

    def publish_views(self, result: Result) -> None:
        tiled = _wanted(self._all_overlays)
        for name, view in result.views.items():
            if _wanted(self._infos[name]):
                self._infos[name].publish(make.camera_info(view.header, view.frame.camera))
            if (alone := _wanted(self._overlays.get(name))) or tiled:
                drawn = overlay(view.image, view.frame)
                if alone:
                    self._overlays[name].publish(make.image(view.header, drawn))
                if tiled:
                    self._mosaic.show(name, drawn)
        if tiled and self._all_overlays:
            self._all_overlays.publish(make.image(result.header, self._mosaic.picture))

    def withdraw(self) -> None:
        """Empty the lists whose consumers would go on acting on the last one, now that it is stale."""
        if (last := self._last) and last.scene.people:
            self._send(self._lists, replace(last, scene=replace(last.scene, people=[])))
        self._last = None

    def warnings(self) -> tuple[str, ...]:
        return self._bodies.warnings() if self._bodies else ()

    def _send(self, outputs: list[_Output], result: Result) -> None:
        for publisher, build in outputs:
            if _wanted(publisher):
                publisher.publish(build(result.header, result.scene))
        if self._bodies:
            self._bodies.publish(result)


def _wanted(publisher: Any) -> bool:
    return bool(publisher and publisher.get_subscription_count())
