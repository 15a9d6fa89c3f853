"""Plays a bag, a video, a folder of images or a live camera into the node, and shows the result in RViz.

`--show-args` lists its own arguments first, and then those that it passes on to the node.
"""

from launch import LaunchDescription

from fisheye_pose3d.ros.launch_actions import description
from fisheye_pose3d.ros.launch_arguments import REPLAY_ARGUMENTS


def generate_launch_description() -> LaunchDescription:
    return description(REPLAY_ARGUMENTS)
