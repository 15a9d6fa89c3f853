"""The node's side of tf: what it hears, the static frames that it adds, and the frame of its outputs."""

import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Header

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.messages.bag_types import TF, typestore
from fisheye_pose3d.messages.locator import Locator
from fisheye_pose3d.messages.transforms import Link, TransformError, seconds, tf_name
from fisheye_pose3d.ros.configuration import Configuration
from fisheye_pose3d.ros.distributions import quiet_publisher
from fisheye_pose3d.ros.messages import make
from fisheye_pose3d.ros.parameters import body_prefix, default_level_frame, entries
from fisheye_pose3d.ros.subscription import MatchedSubscription

# Messages on /tf wait for the next frame or refresh. This many are a quarter of a second at 4 kHz.
_DEPTH = 1000
# Long enough to hear whether someone else publishes the level frame's name.
_LISTEN_S = 2.0
# A change of an axis, or of a position in metres, that is too small to see.
_TOLERANCE = 0.002


class NodeTf:
    """It only ever adds children of its own, so every other frame keeps its one parent.

    Without `tf2_msgs` it hears and adds nothing.
    """

    def __init__(self, node: Node, config: Configuration, tf2_msgs: Any) -> None:
        self._node, self._kind, self._types = node, tf2_msgs and tf2_msgs.TFMessage, typestore()
        self.locator = Locator(config["fixed_frame"], config["floor_frame"])
        self.level, output = tf_name(config["level_frame"]), config["output_frame"]
        self._in_rig = bool(entries(config["images"]))
        if not self.level and (output == "floor" or self._in_rig):
            self.level = default_level_frame(node.get_fully_qualified_name())
        self._output = self.level if output == "floor" else tf_name(output)
        self.outputs_on_the_floor = bool(self.level) and self._output == self.level
        self._always_listens = self._in_rig or bool(self._output and not self.outputs_on_the_floor)
        self.problems: dict[str, str] = {}
        """As of the last `publish`."""
        self._first_frame_s: float | None = None
        self._level_is_ours, self._sent = False, dict[str, Link]()
        self._statics: Any = None
        self._own_bodies = f"body_{body_prefix(node.get_fully_qualified_name())}".encode()
        self._publisher = self._kind and quiet_publisher(node, self._kind, "/tf_static", _latched(1))
        # A robot sends hundreds of these a second: too many to wake the executor for, or for rclpy to unpack.
        self._moving = MatchedSubscription(
            node,
            self._kind,
            "/tf",
            self._receive,
            depth=_DEPTH,
            reliability="best_effort",
            raw=True,
            held=lambda: True,
        )

    def refresh(self) -> None:
        if not self._kind:
            return
        self._statics = self._statics or self._node.create_subscription(
            self._kind,
            "/tf_static",
            lambda tf: self.locator.transforms.add(tf.transforms, static=True),
            _latched(100),
        )
        if self._always_listens or self.locator.needs_tf or (self.level and not self._level_is_ours):
            self._moving.refresh()
            self._moving.drain()
        else:
            self._moving.close()

    def catch_up(self) -> None:
        self._moving.drain()

    def close(self) -> None:
        self._moving.close()
        if self._statics:
            self._node.destroy_subscription(self._statics)
            self._statics = None

    def publish(
        self,
        header: Header,
        links: dict[str, Link],
        level: Link | None,
        under_level: Mapping[str, Array | None],
    ) -> None:
        """Add `links`, which are by child. Once its name is known to be free, also the level frame.

        `level` is that frame's own link, and `under_level` the poses of its children, where known.
        """
        poses = {f"{self.level}_{name}": pose for name, pose in under_level.items()}
        if self._claims_level(level[0], poses) if level else self._level_is_ours:
            children = {child: (self.level, pose) for child, pose in poses.items() if pose is not None}
            links = links | children | ({self.level: level} if level else {})
        if self._publisher and links and _differ(links, self._sent):
            self._sent = links
            # One latched message must hold them all.
            self._publisher.publish(self._kind(transforms=make.links(header.stamp, links)))

    def to_output_frame(self, header: Header, floor: Array) -> tuple[Header, Array | None]:
        """The outputs' header, and the 4x4 into its frame unless that is `header`'s own.

        `floor` leads to the level frame. Raises `TransformError`.
        """
        if self.problems and (self.outputs_on_the_floor or (self._in_rig and header.frame_id == self.level)):
            raise TransformError(self.problems["level"])
        if self._output in ("", header.frame_id):
            return header, None
        if not self.outputs_on_the_floor:
            floor = self.locator.pose_in(self._output, header.frame_id, seconds(header.stamp))
        return Header(stamp=header.stamp, frame_id=self._output), floor

    def _claims_level(self, parent: str, children: Iterable[str]) -> bool:
        if self.level and not self._level_is_ours:
            try:
                self.locator.transforms.check_free(self.level, parent, children)
            except TransformError as error:
                self.problems = {"level": f"the floor's frame is not published: {error}"}
                return False
            self.problems, self._first_frame_s = {}, self._first_frame_s or time.monotonic()
            self._level_is_ours = time.monotonic() > self._first_frame_s + _LISTEN_S
        return self._level_is_ours

    def _receive(self, serialised: bytes) -> None:
        if self._own_bodies in serialised:
            return
        with suppress(UnicodeDecodeError):
            message: Any = self._types.deserialize_cdr(serialised, TF)
            self.locator.transforms.add(message.transforms, static=False)


def _latched(depth: int) -> QoSProfile:
    return QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def _differ(links: dict[str, Link], others: dict[str, Link]) -> bool:
    return links.keys() != others.keys() or any(
        parent != others[child][0] or np.abs(pose - others[child][1]).max() > _TOLERANCE
        for child, (parent, pose) in links.items()
    )
