"""The launch files' actions. `ros2 launch` runs under the system's Python, so little is imported here."""

import inspect
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from ament_index_python.packages import get_package_share_directory
from ament_index_python.resources import has_resource
from launch.actions import (
    DeclareLaunchArgument,
    GroupAction,
    IncludeLaunchDescription,
    OpaqueFunction,
    RegisterEventHandler,
    Shutdown,
)
from launch.event_handlers import OnProcessExit
from launch.launch_description import LaunchDescription
from launch.logging import get_logger
from launch.utilities import normalize_to_list_of_substitutions, perform_substitutions
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from fisheye_pose3d.io.address import without_addresses
from fisheye_pose3d.ros.distributions import distribution, profiles_variable
from fisheye_pose3d.ros.launch_arguments import plan
from fisheye_pose3d.ros.parameters import PARAMETERS, Parameter
from fisheye_pose3d.ros.transport import configured_by_user

_PACKAGE = "fisheye_pose3d"
# By convention it holds for a whole launch, so it is the one argument that is inherited.
_INHERITED = "use_sim_time"
# Puts an address from the environment on the player's command line, where launch neither prints nor logs it.
_PLAY_ADDRESS = """sh -c 'exec "$0" play "$CAMERA_ADDRESS" "$@"'"""


def description(arguments: Mapping[str, Parameter]) -> Any:
    declarations = [
        DeclareLaunchArgument(
            name,
            default_value="" if name in (*PARAMETERS, _INHERITED) else str(argument.default).lower(),
            description=argument.summary if name in PARAMETERS else argument.description,
        )
        for name, argument in arguments.items()
    ]
    # They serve --show-args. The group keeps their defaults from the launch files that come later.
    return LaunchDescription([GroupAction(declarations), OpaqueFunction(function=_actions, args=[arguments])])


def _actions(context: Any, arguments: Mapping[str, Parameter]) -> list[Any]:
    outer_namespace = context.launch_configurations.get("ros_namespace", "")
    wanted = plan(arguments, _take_arguments(context, arguments), outer_namespace)
    for warning in wanted.warnings:
        get_logger(_PACKAGE).warning(warning)
    start = partial(Node, namespace=wanted.namespace, output="screen")
    # Typed, so that launch doesn't read a frame called "1" or "on" as a number or a truth value.
    typed = {
        name: ParameterValue(value, value_type=str) if isinstance(value, str) else value
        for name, value in wanted.parameters.items()
    }
    config = Path(get_package_share_directory(_PACKAGE)) / "config"
    # With both ends in hand, shared memory can be made large enough, which costs less than UDP.
    both_ends = wanted.player and not configured_by_user()
    transport = {profiles_variable(): str(config / "large_images.xml")} if both_ends else {}
    node = start(
        package=_PACKAGE,
        executable="pose_node",
        parameters=[typed],
        remappings=wanted.remappings,
        additional_env=transport,
    )
    processes, watchers = [node], [_on_exit(node, None)]
    if wanted.player:
        player = start(
            package=_PACKAGE,
            executable="fisheye-pose3d",
            exec_name="player",
            arguments=wanted.player,
            additional_env=transport | {"CAMERA_ADDRESS": wanted.address},
            prefix=_PLAY_ADDRESS if wanted.address else None,
        )
        processes.append(player)
        watchers.append(_on_exit(player, Shutdown(reason="the clip has ended")))
    if wanted.rviz_frame and not has_resource("packages", "rviz2"):
        get_logger(_PACKAGE).warning(
            f"RViz is left out. To get it: sudo apt install ros-{distribution()}-rviz2"
        )
    elif wanted.rviz_frame:
        clock = {name: value for name, value in typed.items() if name == "use_sim_time"}
        line = ["-d", str(config / "pose.rviz"), "-f", wanted.rviz_frame]
        processes.append(
            start(package="rviz2", executable="rviz2", arguments=line, parameters=[clock], output="log")
        )
    return [*watchers, *processes]


def _take_arguments(context: Any, arguments: Mapping[str, Parameter]) -> dict[str, str]:
    """What was passed to this launch file itself, on the command line or by the include.

    Launch keeps every file's arguments in one table, where a driver's `height` or another camera's looks
    like ours. Only the include knows which are. No call returns it, but launch visits entities
    recursively, so it is on the stack.
    """
    table = context.launch_configurations
    visiting = [entity for call in inspect.stack(0) if (entity := call.frame.f_locals.get("entity"))]
    includes = [entity for entity in visiting if isinstance(entity, IncludeLaunchDescription)]
    if not includes:
        return {name: text for name, text in table.items() if name in arguments}
    own, *outer = [
        {
            perform_substitutions(context, normalize_to_list_of_substitutions(name)): value
            for name, value in include.launch_arguments
        }
        for include in includes
    ]
    passed = {name: table[name] for name in (*own, _INHERITED) if name in table}
    for name in sorted(table.keys() & arguments.keys() - passed.keys()):
        unused = f"{name}:={table[name]} is not used: it was not passed to this include"
        get_logger(_PACKAGE).info(without_addresses(unused, [table[name]]))

    # The include has written its arguments to the table. Those that the including files don't have
    # themselves are taken out again.
    theirs = {_INHERITED}.union(*outer) | {
        child.name
        for entity in visiting[visiting.index(includes[0]) + 1 :]
        for child in entity.describe_sub_entities()
        if isinstance(child, DeclareLaunchArgument)
    }
    for name in own.keys() & arguments.keys() - theirs:
        if not any(repr(name) in part.describe() for part in normalize_to_list_of_substitutions(own[name])):
            del table[name]
    return passed


def _on_exit(process: Any, if_clean: Any) -> Any:
    """Launch exits with 0 after a process's failure unless something raises."""

    def handle(event: Any, context: Any) -> Any:
        if event.returncode and not context.is_shutdown:
            raise RuntimeError(f"{event.process_name} exited with {event.returncode}")
        return None if context.is_shutdown else if_clean

    return RegisterEventHandler(OnProcessExit(target_action=process, on_exit=handle))
