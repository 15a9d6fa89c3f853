"""Writes ROS 2 bags in MCAP, with their message definitions inside."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from fisheye_pose3d.files import replacing
from fisheye_pose3d.io.bags.mcap_file import McapFile
from fisheye_pose3d.io.steps import FLOOR_FRAME, Step
from fisheye_pose3d.messages.bag_types import make, typestore
from fisheye_pose3d.messages.markers import marker_array
from fisheye_pose3d.messages.optical import optical_link
from fisheye_pose3d.messages.scene import Z_UP, Scene
from fisheye_pose3d.rig import RigFrame

_NEVER = {"sec": 2**31 - 1, "nsec": 2**32 - 1}
# In rmw's numbers: keep the last one, reliable, transient local, automatic liveliness.
_LATCHED = yaml.safe_dump(
    [
        {"history": 1, "depth": 1, "reliability": 1, "durability": 1, "liveliness": 1}
        | {name: dict(_NEVER) for name in ("deadline", "lifespan", "liveliness_lease_duration")}
        | {"avoid_ros_namespace_conventions": False}
    ]
)


class BagWriter:
    """The bag is complete after every `write`."""

    def __init__(self, folder: Path) -> None:
        self.paths = [folder / f"{folder.name}.mcap", folder / "metadata.yaml"]
        self._file = McapFile(self.paths[0])
        self._topics: dict[str, tuple[int, dict[str, str]]] = {}

    def write(self, logged_ns: int, messages: dict[str, Any]) -> None:
        """`messages` are by topic."""
        for topic, message in messages.items():
            if topic not in self._topics:
                self._add_topic(topic, message.__msgtype__)
            data = bytes(typestore().serialize_cdr(message, message.__msgtype__))
            self._file.add_message(self._topics[topic][0], logged_ns, data)
        self._file.flush()
        with replacing(self.paths[1]) as scratch:
            # JSON is YAML too, and takes a tenth of the time to write.
            scratch.write_text(json.dumps({"rosbag2_bagfile_information": self._metadata()}, indent=1))

    def close(self) -> None:
        self._file.close()

    def _add_topic(self, topic: str, kind: str) -> None:
        store, qos = typestore(), _LATCHED if topic == "/tf_static" else ""
        channel = self._file.add_channel(topic, kind, store.generate_msgdef(kind, ros_version=2)[0], qos)
        described = {"name": topic, "type": kind, "serialization_format": "cdr", "offered_qos_profiles": qos}
        self._topics[topic] = channel, described | {"type_description_hash": store.hash_rihs01(kind)}

    def _metadata(self) -> dict[str, Any]:
        file, name = self._file, self.paths[0].name

        def extent() -> dict[str, Any]:
            return {
                "starting_time": {"nanoseconds_since_epoch": file.start_ns},
                "duration": {"nanoseconds": file.end_ns - file.start_ns},
                "message_count": file.counts.total(),
            }

        return extent() | {
            "version": 8,
            "ros_distro": "jazzy",
            "storage_identifier": "mcap",
            "compression_format": "",
            "compression_mode": "",
            "custom_data": None,
            "relative_file_paths": [name],
            "files": [{"path": name} | extent()],
            "topics_with_message_count": [
                {"topic_metadata": described, "message_count": file.counts[channel]}
                for channel, described in self._topics.values()
            ],
        }


class ResultsBag:
    """What the node would have published, and a frame on the floor for viewers to stand on."""

    def __init__(self, folder: Path) -> None:
        self._bag = BagWriter(folder)
        self.paths = self._bag.paths

    def write(self, step: Step) -> None:
        source, frame, to_floor = step.source, step.frame, step.to_own_floor
        header = make.header(source.stamp_ns, source.frame_id)
        links = optical_link(source.frame_id)
        if source.frame_id != FLOOR_FRAME:
            links[FLOOR_FRAME] = source.frame_id, np.linalg.inv(to_floor)
        if isinstance(frame, RigFrame):
            # Not the images' frames, which may have a parent in the recording that this is played with.
            links |= {f"{FLOOR_FRAME}_{name}": (FLOOR_FRAME, pose) for name, pose in step.poses.items()}
            infos = {
                f"{name}/camera_info": make.camera_info(
                    make.header(source.stamp_ns, f"{FLOOR_FRAME}_{name}"), view.frame.camera
                )
                for name, view in step.views.items()
            }
            scene = Scene(frame.people, Z_UP, step.poses)
        else:
            infos, scene = (
                {"camera_info": make.camera_info(header, frame.camera)},
                Scene(frame.people, frame.up, {}),
            )
        own = infos | {
            "skeletons": make.skeleton_array(header, scene),
            "markers": marker_array(make, header, scene, scene.cameras),
        }
        messages = {"/tf": make.types.TFMessage(transforms=make.links(header.stamp, links))}
        messages |= {f"/fisheye_pose3d/{topic}": message for topic, message in own.items()}
        self._bag.write(source.stamp_ns or round(1e9 * (source.stamp_s or 0)), messages)

    def close(self) -> None:
        self._bag.close()
