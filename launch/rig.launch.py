"""Starts the fisheye_pose3d node for several cameras and, with `rviz:=true`, RViz."""

from launch import LaunchDescription

from fisheye_pose3d.ros.launch_actions import description
from fisheye_pose3d.ros.launch_arguments import RIG_ARGUMENTS


def generate_launch_description() -> LaunchDescription:
    return description(RIG_ARGUMENTS)
