"""What the launch files' arguments mean. It needs no ROS; `launch_actions` hands the result to launch."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from fisheye_pose3d.errors import InputError
from fisheye_pose3d.files import reading
from fisheye_pose3d.io.address import address_in
from fisheye_pose3d.ros.parameters import (
    NODE_NAME,
    PARAMETERS,
    RIG_ONLY,
    Parameter,
    default_level_frame,
    entries,
    nearest_name,
)

_OWN = (
    Parameter("image", "image", "The camera's image topic."),
    Parameter("rviz", False, "Also start RViz, showing the skeletons and the overlay."),
    Parameter("nav2", False, "Publish ~/people as /people, where Nav2's social layers listen."),
    Parameter("namespace", "", "One for each camera, to run several nodes side by side."),
    Parameter("params_file", "", "An edited copy of config/default.yaml. Launch arguments override it."),
    Parameter("use_sim_time", False, "Follow /clock."),
)
_PLAYER = (
    Parameter("input", "", "A bag, a video, a folder of images, a webcam, or an rtsp:// or http:// address."),
    Parameter("topic", "", "The bag's image topic, if it has several."),
    Parameter("frame_id", "", "For the images, in place of the bag's own or of camera."),
    Parameter("rate", 1.0, "Times the recorded speed.", (0.01, 100)),
    Parameter("loop", False, "Start again at the end. Without it, the launch ends with the clip."),
    Parameter("rviz", True, "Also start RViz, if it is installed."),
)


def _arguments(*own: Parameter, without: tuple[str, ...]) -> dict[str, Parameter]:
    every = {argument.name: argument for argument in (*own, *_OWN, *PARAMETERS.values(), *own)}
    return {name: argument for name, argument in every.items() if name not in without}


POSE_ARGUMENTS = _arguments(without=RIG_ONLY)
RIG_ARGUMENTS = _arguments(*map(PARAMETERS.__getitem__, RIG_ONLY), without=("image", "default_frame_id"))
# The player sends raw images to the node's own topic, on its own clock.
REPLAY_ARGUMENTS = _arguments(*_PLAYER, without=(*RIG_ONLY, "image", "compressed"))
# Launch itself reads these.
_LAUNCHS_OWN = ("launch-prefix", "launch-prefix-filter", "emulate_tty", "sigterm_timeout", "sigkill_timeout")


@dataclass(frozen=True)
class Plan:
    namespace: str | None
    remappings: list[tuple[str, str]]
    parameters: dict[str, Any]
    rviz_frame: str | None
    """RViz's fixed frame; None for no RViz."""
    player: list[str]
    """The command line that feeds the node, if any."""
    address: str
    """Of a network camera. It may hold a password, so it is left out of `player`, which launch prints."""
    warnings: list[str]


def plan(arguments: Mapping[str, Parameter], passed: Mapping[str, str], outer_namespace: str = "") -> Plan:
    """An empty value counts as not passed. Raises `InputError` for a bad value, file or near miss."""
    warnings = []
    for name in sorted(passed.keys() - {*arguments, *_LAUNCHS_OWN}):
        if meant := nearest_name(name, arguments):
            raise InputError(f"there is no launch argument {name!r}; did you mean {meant!r}?")
        warnings.append(f"there is no launch argument {name!r}; it is ignored")
    given = {
        name: arguments[name].parsed(text) for name, text in passed.items() if text and name in arguments
    }
    if replaying := "input" in arguments:
        given["use_sim_time"] = True
    values: dict[str, Any] = {name: argument.default for name, argument in arguments.items()} | given
    player, address = _player(values) if replaying else ([], "")

    outer = "" if values["namespace"].startswith("/") else outer_namespace
    namespaces = f"{outer}/{values['namespace']}".replace("/", " ").split()
    node_name, parameters = "/".join(["", *namespaces, NODE_NAME]), dict[str, Any]()
    if values["params_file"]:
        path = Path(values["params_file"]).expanduser()
        if not (parameters := read_parameters(path, node_name)):
            warnings.append(f"{path} has no parameters for {node_name}; put them under /**")
    # Merged here, since to ROS a file's section for the node outranks launch's parameters.
    parameters |= {name: value for name, value in given.items() if name in (*PARAMETERS, "use_sim_time")}
    if "images" not in arguments:
        parameters = {name: value for name, value in parameters.items() if name not in RIG_ONLY}
    elif not entries(parameters.get("images", "")):
        raise InputError("images:= must list the cameras' image topics, as in images:=[/a/image,/b/image]")
    if values["rviz"] and not parameters.get("level_frame"):
        # RViz needs a level frame whose name is known now; the camera's own is neither.
        parameters["level_frame"] = default_level_frame(node_name)
    rviz_frame = parameters["level_frame"].lstrip("/") if values["rviz"] else None
    remappings = [("image", given["image"])] if "image" in given else []
    remappings += [("~/people", "/people")] * values["nav2"]
    return Plan(values["namespace"] or None, remappings, parameters, rviz_frame, player, address, warnings)


def _player(values: Mapping[str, Any]) -> tuple[list[str], str]:
    if not (source := os.path.expanduser(values["input"])):
        raise InputError("input:= must name a bag, a video, a folder of images, a webcam or an address")
    address = source if address_in(source) else ""
    line = [] if address else ["play", source]
    line += ["--clock", f"--rate={values['rate']}"]
    line += [f"--{name.replace('_', '-')}={values[name]}" for name in ("topic", "frame_id") if values[name]]
    return line + ["--loop"] * values["loop"], address


def read_parameters(path: Path, node_name: str) -> dict[str, Any]:
    """What a ROS parameter file sets for a node, by its full name. Its own section wins over wildcards."""
    with reading(f"params_file {path}", yaml.YAMLError):
        sections = list(_sections(yaml.safe_load(path.read_text(encoding="utf-8-sig")) or {}, ""))
        values = {
            name: value
            for pattern, section in sorted(sections, key=lambda item: "*" not in item[0])
            if re.fullmatch(
                re.escape(pattern).replace(r"/\*\*", r"(/\w+)*").replace(r"\*", r"\w+"), node_name
            )
            for name, value in _flattened(section, "")
        }
        return {
            name: PARAMETERS[name].parsed(value) if name in PARAMETERS else value
            for name, value in values.items()
        }


def _sections(tree: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    """Each node name or wildcard, whose namespaces may be nested keys, with its parameters."""
    if not isinstance(tree, dict):
        raise InputError("parameters must stand under a node's name, or /**, and then ros__parameters")
    for key, branch in tree.items():
        if key == "ros__parameters":
            yield prefix, branch or {}
        else:
            yield from _sections(branch or {}, f"{prefix}/{str(key).strip('/')}")


def _flattened(section: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    if not isinstance(section, dict):
        raise InputError("ros__parameters must hold names with their values")
    for key, value in section.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        elif value not in (None, []):
            yield f"{prefix}{key}", value
