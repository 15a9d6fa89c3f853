"""Drives a robot after the nearest person, for a camera that looks forward and is level.

python3 examples/follow_nearest.py --ros-args -r cmd_vel:=/my/cmd_vel
"""

import contextlib
import math
import time

import rclpy
from fisheye_pose3d_msgs.msg import Skeleton, SkeletonArray
from geometry_msgs.msg import Twist
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node

KEEP_DISTANCE_M = 1.5
MAX_SPEED_M_PER_S = 0.5
MAX_TURN_RAD_PER_S = 1.0
STALE_S = 0.5


def distance_m(person: Skeleton) -> float:
    """Along the floor. The optical frame has x to the right, y down and z forward."""
    return math.hypot(person.root.pose.position.x, person.root.pose.position.z)


class Follower(Node):
    def __init__(self) -> None:
        super().__init__("follow_nearest")
        self._target: Skeleton | None = None
        self._seen_s = -math.inf
        self._drive = self.create_publisher(Twist, "cmd_vel", 1)
        self.create_subscription(SkeletonArray, "fisheye_pose3d/skeletons", self._choose, 1)
        self.create_timer(0.1, self._steer)

    def _choose(self, message: SkeletonArray) -> None:
        """Stay with the same id while it lasts, so that a passer-by doesn't take the robot away."""
        same = [person for person in message.skeletons if self._target and person.id == self._target.id]
        target = min(same or message.skeletons, key=distance_m, default=None)
        if target and not same:
            self.get_logger().info(f"following person {target.id}, {distance_m(target):.1f} m away")
        self._target, self._seen_s = target, time.monotonic()

    def _steer(self) -> None:
        command = Twist()
        if self._target and time.monotonic() - self._seen_s < STALE_S:
            root = self._target.root.pose.position
            bearing_rad = math.atan2(-root.x, root.z)
            ahead_m = max(distance_m(self._target) - KEEP_DISTANCE_M, 0.0) * max(math.cos(bearing_rad), 0.0)
            command.linear.x = min(0.6 * ahead_m, MAX_SPEED_M_PER_S)
            command.angular.z = max(-MAX_TURN_RAD_PER_S, min(1.5 * bearing_rad, MAX_TURN_RAD_PER_S))
        self._drive.publish(command)


if __name__ == "__main__":
    rclpy.init()
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(Follower())
