"""The node's parameters, each declared once. `config/default.yaml` is generated from this table."""

import json
import math
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from fisheye_pose3d.calibration.hints import MAX_HEIGHT_M
from fisheye_pose3d.errors import InputError
from fisheye_pose3d.perception.settings import THRESHOLD_RANGES, Thresholds

NODE_NAME = "fisheye_pose3d"
_TRUTHS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)
# The share of letters that two names have in common, from which one is taken for a slip of the other.
_NEAR_MISS = 0.75


@dataclass(frozen=True)
class Parameter:
    name: str
    default: bool | int | float | str | list[float]
    description: str
    limits: tuple[float, float] | None = None
    choices: tuple[str, ...] = ()
    live: bool = False
    """Whether it can change while the node runs."""
    listed: bool = False
    """Whether it may be a list, with an entry for each of a rig's cameras. It is kept as text."""

    @property
    def constraint(self) -> str:
        if self.limits:
            return f"from {self.limits[0]:g} to {self.limits[1]:g}"
        return f"one of {', '.join(self.choices)}" if self.choices else ""

    @property
    def summary(self) -> str:
        """For a launch argument, which is empty unless it is given."""
        return self.description + f" Unless given: {json.dumps(self.default)}." * (self.default != "")

    def checked(self, value: Any) -> Any:
        """`value` as this parameter's type, taking 3 for 3.0 and the reverse, or an `InputError`."""
        kind: Any = type(self.default)
        if kind is list:
            return self._vector(value)
        if (
            kind in (int, float)
            and type(value) in (int, float)
            and (kind is float or float(value).is_integer())
        ):
            value = kind(value)
        if self.listed and isinstance(value, Sequence) and not isinstance(value, str):
            value = ",".join(map(str, value))
        if kind is str and type(value) is int:
            value = str(value)
        if type(value) is not kind:
            wanted = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}[kind]
            raise InputError(f"parameter {self.name} must be {wanted}, not {value!r}")
        if (self.limits and not self.limits[0] <= value <= self.limits[1]) or (
            self.choices and value not in self.choices
        ):
            raise InputError(f"parameter {self.name} must be {self.constraint}, not {value!r}")
        return value

    def parsed(self, value: Any) -> Any:
        """The checked value of a launch argument, or of YAML, which takes 1e-2 for text."""
        if isinstance(value, str) and isinstance(self.default, bool):
            value = _TRUTHS.get(value.strip().lower(), value)
        elif isinstance(value, str) and isinstance(self.default, int | float):
            with suppress(ValueError):
                value = float(value)
        return self.checked(value)

    def _vector(self, value: Any) -> list[float]:
        try:
            numbers = [
                float(part)
                for part in (
                    value.strip("[]() ").replace(",", " ").split() if isinstance(value, str) else value
                )
            ]
        except (TypeError, ValueError):
            numbers = []
        if len(numbers) != 3 or not math.isfinite(sum(numbers)):
            raise InputError(f"parameter {self.name} must be three numbers, not {value!r}")
        return numbers


def entries(text: str) -> list[str]:
    """Of a listed parameter: "a,b" or "[a, 'b']"."""
    text = text.strip().removeprefix("[").removesuffix("]")
    return [entry.strip(" '\"") for entry in text.split(",")] if text.strip() else []


def default_level_frame(full_node_name: str) -> str:
    return f"{full_node_name.strip('/').replace('/', '_')}_floor"


def body_prefix(node_name: str) -> str:
    """Four letters that differ between nodes, since all their `body_<id>` frames share one tf tree."""
    return "".join(chr(ord("a") + byte % 26) for byte in zlib.crc32(node_name.encode()).to_bytes(4, "big"))


def nearest_name(name: str, known: Iterable[str]) -> str | None:
    """The one that `name` is likely a slip for."""
    return next(iter(get_close_matches(name.lower(), list(known), 1, _NEAR_MISS)), None)


def _threshold(name: str, description: str) -> Parameter:
    return Parameter(name, getattr(Thresholds(), name), description, THRESHOLD_RANGES[name], live=True)


_TABLE = (
    Parameter(
        "preset", "auto", "auto is accurate on a GPU and fast on a CPU.", choices=("auto", "fast", "accurate")
    ),
    Parameter("device", "auto", "auto, cpu, cuda, cuda:N, or eager for plain PyTorch on the CPU."),
    Parameter("weights", "", "A weights folder or file from training. Empty for the shipped ones."),
    Parameter("threads", 0, "The most CPU threads to compute on. 0 chooses by the work.", (0, 256)),
    Parameter(
        "max_frame_time",
        0.2,
        "Seconds that a result may take. To keep to this and to the camera's rate, far and still people are "
        "looked at less often. 0 takes as long as it needs.",
        (0, 60),
        live=True,
    ),
    Parameter("autostart", True, "Configure and activate at once. False leaves that to a lifecycle manager."),
    Parameter("pictures", True, "False keeps people's pictures off every topic: no overlay, and no crops."),
    Parameter("compressed", False, "Subscribe to CompressedImage on the image topic plus /compressed."),
    Parameter(
        "reliability",
        "auto",
        "Of the image subscription. auto follows the publisher.",
        choices=("auto", "reliable", "best_effort"),
    ),
    Parameter(
        "camera_info",
        "",
        "The CameraInfo topic. Empty for the image topic's sibling; none to ignore CameraInfo.",
        listed=True,
    ),
    Parameter(
        "projection",
        "auto",
        "What the pictures are. auto recognises a 360-degree camera's; single is one lens.",
        # Launch files import this without SciPy or OpenCV, which `sources.PROJECTIONS` would bring in.
        choices=("auto", "single", "dual_fisheye", "equirectangular"),
    ),
    Parameter(
        "calibration",
        "",
        "A file from ROS, Kalibr, OpenCV or another tool. Empty to use camera_info, or else learn the lens.",
        listed=True,
    ),
    Parameter(
        "calibration_name",
        "",
        "Which of that file's cameras, by name or index. Empty for the first.",
        listed=True,
    ),
    Parameter(
        "saved_calibration",
        "",
        "The file that save_calibration writes and the node resumes from. Empty for one in ~/.ros.",
    ),
    Parameter(
        "up",
        [0.0, 0.0, 0.0],
        "Away from the floor, in optical axes: [0, 0, -1] on a ceiling. Zeros to learn it.",
    ),
    Parameter("height", 0.0, "Of the camera above the floor, in metres. 0 if unknown.", (0, MAX_HEIGHT_M)),
    Parameter(
        "fixed_frame",
        "",
        "The tf frame to track in. Empty for odom, if the camera is under it; none for the camera's own.",
    ),
    Parameter(
        "floor_frame", "", "A tf frame on the floor with z up, such as base_footprint, for up and height."
    ),
    Parameter(
        "level_frame",
        "",
        "If set, a tf child of the image's frame is published under this name: on the floor, z up.",
    ),
    Parameter(
        "output_frame",
        "",
        "The frame that people are published in: a tf frame such as map, or floor for level_frame. "
        "Empty for the image's.",
    ),
    Parameter("default_frame_id", "camera", "Stands in for an empty frame_id, which RViz and tf reject."),
    Parameter("rep155", True, "Publish /humans/bodies/* and their tf frames, if hri_msgs is installed."),
    Parameter(
        "input_timeout",
        3.0,
        "Seconds without an image before the input counts as stopped.",
        (0.1, 3600),
        live=True,
    ),
    _threshold(
        "min_score", "People who score less are not reported. A tracked person may fall to half of it."
    ),
    _threshold(
        "min_detection", "Weaker detections are not examined. Lower finds more people and costs more."
    ),
    _threshold("max_people", "Past this many, the nearest are kept and diagnostics say so."),
)
_RIG = (
    Parameter("images", "", "For a rig: its cameras' image topics, in a list.", listed=True),
    Parameter(
        "cameras", "", "For a rig: its cameras' names. Empty to name them by their topics.", listed=True
    ),
    Parameter(
        "distance",
        "",
        "For a rig: two cameras, and the metres between them, as [door, window, 4.2].",
        listed=True,
    ),
)
PARAMETERS = {parameter.name: parameter for parameter in _TABLE + _RIG}
RIG_ONLY = tuple(parameter.name for parameter in _RIG)


def defaults_yaml() -> str:
    """The text of `config/default.yaml`."""
    lines = [
        "# The node's defaults. Copy this file, edit it, and launch with params_file:=FILE.",
        "/**:",
        "  ros__parameters:",
    ]
    for parameter in PARAMETERS.values():
        notes = [parameter.description, parameter.constraint and f"{parameter.constraint.capitalize()}."]
        comment = " ".join(filter(None, [*notes, "Can change at run time." * parameter.live]))
        lines += [f"    # {comment}", f"    {parameter.name}: {json.dumps(parameter.default)}"]
    return "\n".join(lines) + "\n"
