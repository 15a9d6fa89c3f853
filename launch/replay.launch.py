"""Plays a bag, a video, a folder of images or a webcam into the node, and shows the result in RViz.

It also takes every argument of pose.launch.py.
"""

from pathlib import Path

import yaml
from launch import LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    IncludeLaunchDescription,
    OpaqueFunction,
    RegisterEventHandler,
)
from launch.event_handlers import OnProcessExit
from launch.events.process import ProcessExited
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_ros.actions import Node

ARGUMENTS = {
    "input": (None, "A bag, a video, a folder of images, or a webcam such as /dev/video0."),
    "topic": ("", "The bag's image topic, if it has several."),
    "rate": ("1.0", "Times the recorded speed."),
    "loop": ("true", "Start again at the end."),
    "rviz": ("true", "Also start RViz."),
    "namespace": ("", "For the player and the node."),
}


def generate_launch_description() -> LaunchDescription:
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=_nodes)])


def _nodes(context: LaunchContext) -> list[object]:
    given = context.launch_configurations
    arguments = ["play", str(Path(given["input"]).expanduser()), "--clock", f"--rate={given['rate']}"]
    arguments += ["--loop"] * bool(yaml.safe_load(given["loop"].lower())) + [
        f"--topic={given['topic']}"
    ] * bool(given["topic"])
    player = Node(
        package="fisheye_pose3d",
        executable="fisheye-pose3d",
        namespace=given["namespace"] or None,
        arguments=arguments,
        output="screen",
    )
    pose = PythonLaunchDescriptionSource(str(Path(__file__).with_name("pose.launch.py")))
    return [
        RegisterEventHandler(OnProcessExit(target_action=player, on_exit=_on_player_exit)),
        IncludeLaunchDescription(pose, launch_arguments={"use_sim_time": "true", "image": "image"}.items()),
        player,
    ]


def _on_player_exit(event: ProcessExited, context: LaunchContext) -> None:
    if event.returncode and not context.is_shutdown:
        raise RuntimeError(f"the player exited with {event.returncode}")
