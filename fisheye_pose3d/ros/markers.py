"""Skeletons for RViz: a few list markers a person, which cost far less than one a bone."""

from typing import Any

import numpy as np
from builtin_interfaces.msg import Duration
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from fisheye_pose3d.geometry.skeleton import BONES
from fisheye_pose3d.io.drawing import id_colour
from fisheye_pose3d.results import Frame, Person
from fisheye_pose3d.ros.messages import points, pose, vector

_LIFETIME = Duration(sec=2)
_MIN_SPEED_M_PER_S = 0.1


def marker_array(header: Header, frame: Frame) -> MarkerArray:
    markers = [Marker(header=header, action=Marker.DELETEALL)]
    for person in frame.people:
        markers += _person_markers(header, person, frame)
    return MarkerArray(markers=markers)


def _person_markers(header: Header, person: Person, frame: Frame) -> list[Marker]:
    red, green, blue = id_colour(person.id)
    colour = ColorRGBA(r=red, g=green, b=blue, a=1.0)

    def marker(namespace: str, kind: int, scale: tuple[float, float, float], **content: Any) -> Marker:
        common = {"header": header, "id": person.id, "color": colour, "lifetime": _LIFETIME}
        return Marker(ns=namespace, type=kind, scale=vector(np.array(scale)), **common, **content)

    joints = points(person.joints)
    above = person.root + frame.up * (((person.joints - person.root) @ frame.up).max() + 0.3)
    markers = [
        marker("bones", Marker.LINE_LIST, (0.03, 0, 0), points=[joints[end] for end in BONES.ravel()]),
        marker("joints", Marker.SPHERE_LIST, (0.055, 0.055, 0.055), points=joints),
        marker("id", Marker.TEXT_VIEW_FACING, (0, 0, 0.18), text=str(person.id), pose=pose(above, np.eye(3))),
    ]
    if np.linalg.norm(person.velocity) >= _MIN_SPEED_M_PER_S:
        ends = points(np.array([person.root, person.root + person.velocity]))
        markers.append(marker("velocity", Marker.ARROW, (0.03, 0.07, 0), points=ends))
    return markers
