"""Skeletons for RViz: a few list markers a person, which cost far less than one a bone."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.floor_frame import transformed
from fisheye_pose3d.geometry.skeleton import BONES, mid_hip
from fisheye_pose3d.messages.builders import Message, Messages
from fisheye_pose3d.messages.scene import HasPeople, all_joints
from fisheye_pose3d.viz.drawing import id_colour

# Markers outlast a slow frame, and vanish soon after the node does.
_LIFETIME_S = 2
# Anything slower is swaying, and gets no arrow.
_MIN_SPEED_M_PER_S = 0.1
_ARROW, _LINE_LIST, _SPHERE_LIST, _TEXT_VIEW_FACING, _DELETEALL = 0, 5, 7, 9, 3
# For each namespace: the marker's type, and its scale in metres.
_STYLES = {
    "bones": (_LINE_LIST, (0.03, 0, 0)),
    "joints": (_SPHERE_LIST, (0.055, 0.055, 0.055)),
    "id": (_TEXT_VIEW_FACING, (0, 0, 0.18)),
    "velocity": (_ARROW, (0.03, 0.07, 0)),
    "camera": (_LINE_LIST, (0.015, 0, 0)),
    "camera_name": (_TEXT_VIEW_FACING, (0, 0, 0.18)),
}
_LABEL_GAP_M, _CAMERA_COLOUR = 0.3, (0.9, 0.9, 0.9)
_BONE_ENDS = BONES.ravel().tolist()
# The two ends of each edge of a pyramid whose tip is the lens, in the optical frame.
_RIM_M = 0.2 * np.array([(-1, -1, 1), (1, -1, 1), (1, 1, 1), (-1, 1, 1)])
_PYRAMID_M = np.stack([0 * _RIM_M, _RIM_M, _RIM_M, np.roll(_RIM_M, 1, 0)], 1)


def marker_array(
    make: Messages, header: Message, scene: HasPeople, cameras: Mapping[str, Array] = MappingProxyType({})
) -> Message:
    """`cameras` are 4x4 poses by name, drawn as small pyramids."""
    types, up = make.types, scene.up
    markers, lifetime = [types.Marker(header=header, action=_DELETEALL)], types.Duration(sec=_LIFETIME_S)
    styles = {
        name: {"header": header, "ns": name, "type": kind, "scale": make.vector(scale), "lifetime": lifetime}
        for name, (kind, scale) in _STYLES.items()
    }

    def add(number: int, rgb: tuple[float, float, float], **contents: dict[str, Any]) -> None:
        colour = types.ColorRGBA(r=rgb[0], g=rgb[1], b=rgb[2], a=1.0)
        markers.extend(
            types.Marker(id=number, color=colour, **styles[ns], **one) for ns, one in contents.items()
        )

    joints = all_joints(scene)
    roots = mid_hip(joints)
    labels = make.points(roots + up * ((joints @ up).max(1) - roots @ up + _LABEL_GAP_M)[:, None])
    for person, root, label in zip(scene.people, roots, labels, strict=True):
        points = make.points(person.joints)
        contents: dict[str, dict[str, Any]] = {
            "bones": {"points": [points[end] for end in _BONE_ENDS]},
            "joints": {"points": points},
            "id": {"text": str(person.id), "pose": types.Pose(position=label)},
        }
        if person.velocity @ person.velocity >= _MIN_SPEED_M_PER_S**2:
            contents["velocity"] = {"points": make.points(np.array([root, root + person.velocity]))}
        add(person.id, id_colour(person.id), **contents)
    for number, (name, pose) in enumerate(cameras.items()):
        label = types.Pose(position=make.points(pose[:3, 3] + up * _LABEL_GAP_M)[0])
        edges = make.points(transformed(pose, _PYRAMID_M))
        add(number, _CAMERA_COLOUR, camera={"points": edges}, camera_name={"text": name, "pose": label})
    return types.MarkerArray(markers=markers)
