"""Starts the fisheye_pose3d node and, with `rviz:=true`, RViz."""

from pathlib import Path

import yaml
from ament_index_python.packages import get_package_share_directory
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, RegisterEventHandler
from launch.event_handlers import OnProcessExit
from launch.events.process import ProcessExited
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from fisheye_pose3d.ros.parameters import PARAMETERS

CONFIG = Path(get_package_share_directory("fisheye_pose3d")) / "config"
ARGUMENTS = {
    "image": ("image", "The camera's image topic."),
    "camera_info": ("", "Its CameraInfo topic, if that is not the image topic's sibling."),
    "rviz": ("false", "Also start RViz, showing the skeletons and the overlay."),
    "namespace": ("", "One for each camera, to run several nodes side by side."),
    "params_file": (str(CONFIG / "default.yaml"), "Node parameters. Launch arguments override them."),
    "use_sim_time": ("", "true to follow /clock."),
}


def generate_launch_description() -> LaunchDescription:
    arguments = ARGUMENTS | {name: ("", parameter.description) for name, parameter in PARAMETERS.items()}
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in arguments.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=_nodes)])


def _nodes(context: LaunchContext) -> list[object]:
    given = {
        name: text for name in (*ARGUMENTS, *PARAMETERS) if (text := context.launch_configurations[name])
    }
    parameters = {name: PARAMETERS[name].parsed(text) for name, text in given.items() if name in PARAMETERS}
    clock = {"use_sim_time": _is_true(given["use_sim_time"])} if "use_sim_time" in given else {}
    namespace, params_file = given.get("namespace"), Path(given["params_file"]).expanduser()
    if not params_file.is_file():
        raise FileNotFoundError(f"params_file {params_file}: no such file")

    actions: list[object] = []
    if _is_true(given["rviz"]):
        # RViz needs a level frame whose name is known now; the camera's own is neither.
        default = "_".join([*(namespace or "").replace("/", " ").split(), "fisheye_pose3d_floor"])
        frame = parameters.setdefault("level_frame", default)
        arguments = ["-d", str(CONFIG / "pose.rviz"), "-f", frame]
        actions.append(
            Node(
                package="rviz2",
                executable="rviz2",
                namespace=namespace,
                arguments=arguments,
                parameters=[clock],
            )
        )

    # Typed, so that launch doesn't read a frame called "1" or "on" as a number or a truth value.
    typed = {
        name: ParameterValue(value, value_type=str) if isinstance(value, str) else value
        for name, value in parameters.items()
    }
    node = Node(
        package="fisheye_pose3d",
        executable="pose_node",
        namespace=namespace,
        parameters=[str(params_file), typed | clock],
        remappings=[(topic, given[topic]) for topic in ("image", "camera_info") if topic in given],
        output="screen",
    )
    return [RegisterEventHandler(OnProcessExit(target_action=node, on_exit=_on_node_exit)), *actions, node]


def _is_true(text: str) -> bool:
    return bool(yaml.safe_load(text.lower()))


def _on_node_exit(event: ProcessExited, context: LaunchContext) -> None:
    """Launch exits with 0 after a node's failure unless something raises."""
    if event.returncode and not context.is_shutdown:
        raise RuntimeError(f"the fisheye_pose3d node exited with {event.returncode}")
