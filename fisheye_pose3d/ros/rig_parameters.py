"""The node's parameters as a rig reads them: many are lists, with an entry for each camera."""

import re
from pathlib import Path

from rclpy.node import Node

from fisheye_pose3d.calibration.files.rig_file import is_rig_file
from fisheye_pose3d.calibration.sources import Sources
from fisheye_pose3d.errors import InputError
from fisheye_pose3d.files import naming, reading
from fisheye_pose3d.messages.topics import base_topic, camera_names
from fisheye_pose3d.ros.configuration import Configuration
from fisheye_pose3d.ros.parameters import entries


class RigParameters:
    """Raises `InputError` for a bad one, or a bad lens file."""

    def __init__(self, node: Node, config: Configuration) -> None:
        self._config = config
        with reading("parameter images", Exception):
            self.topics = [node.resolve_topic_name(topic) for topic in entries(config["images"])]
        if len(set(map(base_topic, self.topics))) < len(self.topics):
            raise InputError("parameter images names one camera twice")
        self.names, self.info_topics, self.distance = (
            self._names(),
            self._each("camera_info"),
            self._distance(),
        )
        files = [Path(text).expanduser() if text else None for text in self._each("calibration")]
        self.files = list(dict.fromkeys(filter(None, files)))
        self.rig_file = self.files[0] if len(self.files) == 1 and is_rig_file(self.files[0]) else None
        self.sources = {}
        for name, file, entry in zip(self.names, files, self._each("calibration_name"), strict=True):
            mount = config.mount if name == self.names[0] else (None, None)
            with naming(f"camera {name}"):
                lens_file = None if self.rig_file else file
                self.sources[name] = Sources.of_user(lens_file, entry, *mount, config["projection"])

    def _each(self, parameter: str) -> list[str]:
        given, count = entries(self._config[parameter]) or [""], len(self.topics)
        if len(given) not in (1, count):
            raise InputError(f"parameter {parameter} must have one entry, or one for each of the images")
        return given * (count // len(given))

    def _names(self) -> list[str]:
        names, count = entries(self._config["cameras"]) or camera_names(self.topics), len(self.topics)
        if not len(set(names)) == len(names) == count:
            raise InputError(f"parameter cameras must be {count} different names, not {names}")
        for name in names:
            # They become parts of topics.
            if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
                raise InputError(f"parameter cameras: {name!r} must be a letter, then letters, digits or _")
        return names

    def _distance(self) -> tuple[str, str, float] | None:
        if not (parts := entries(self._config["distance"])):
            return None
        try:
            first, second, metres = parts
            return first, second, float(metres)
        except ValueError:
            raise InputError(f"parameter distance must be like [door, window, 4.2], not {parts}") from None
