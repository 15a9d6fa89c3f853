"""The message types of a bag."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from fisheye_pose3d.geometry.posture import POSTURES
from fisheye_pose3d.geometry.skeleton import JOINT_NAMES
from fisheye_pose3d.messages.builders import Messages

SKELETONS = "fisheye_pose3d_msgs/msg/SkeletonArray"
CAMERA_INFO, TF = "sensor_msgs/msg/CameraInfo", "tf2_msgs/msg/TFMessage"
IMAGE, COMPRESSED_IMAGE = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
FFMPEG_PACKET = "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"
IMAGE_TYPES = IMAGE, COMPRESSED_IMAGE, FFMPEG_PACKET
_PACKET_FIELDS = (
    *("std_msgs/Header header", "int32 width", "int32 height", "string encoding"),
    *("uint64 pts", "uint8 flags", "bool is_bigendian", "uint8[] data"),
)
# pip doesn't install `interfaces/`, so its types are repeated here, and a test holds the two equal.
_OWN = {
    "Pixel": ["float64 x", "float64 y"],
    "Skeleton": [
        *(f"uint8 {name.upper()}={index}" for index, name in enumerate(JOINT_NAMES)),
        *(f'string POSTURE_{name.upper()}="{name}"' for name in POSTURES),
        *(
            "uint32 id",
            "float32 score",
            "geometry_msgs/PoseWithCovariance root",
            "geometry_msgs/Vector3 velocity",
        ),
        *("string posture", "geometry_msgs/Point[17] joints", "Pixel[17] pixels", "float32[17] confidence"),
        "float32[5] box",
    ],
    "SkeletonArray": ["std_msgs/Header header", "Skeleton[] skeletons"],
}


@cache
def typestore(ros1: bool = False) -> Typestore:
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_JAZZY)
    for name in (TF, "tf/msg/tfMessage") if ros1 else ():
        store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", name))
    if not ros1:
        store.register(get_types_from_msg("\n".join(_PACKET_FIELDS), FFMPEG_PACKET))
    for name, lines in _OWN.items():
        store.register(get_types_from_msg("\n".join(lines), f"fisheye_pose3d_msgs/msg/{name}"))
    return store


class _Types:
    """Constructors like rclpy's: fields have defaults, and arrays of numbers may be lists."""

    def __getattr__(self, bare_name: str) -> Callable[..., Any]:
        name = next((name for name in typestore().types if name.endswith(f"/{bare_name}")), None)
        if name is None:
            raise AttributeError(bare_name)
        setattr(self, bare_name, _constructor(name))
        return _constructor(name)


@cache
def _constructor(name: str) -> Callable[..., Any]:
    kind, defaults, dtypes = typestore().types[name], dict[str, Any](), {}
    detail: Any
    for field, (node, detail) in typestore().fielddefs[name][1]:
        if node == Nodetype.BASE:
            defaults[field] = "" if detail[0] == "string" else 0
        elif node == Nodetype.NAME:
            defaults[field] = _constructor(detail)()
        elif detail[0][0] == Nodetype.BASE and detail[0][1][0] != "string":
            dtypes[field] = np.dtype(detail[0][1][0])
            defaults[field] = np.zeros(detail[1] if node == Nodetype.ARRAY else 0, dtypes[field])
        else:
            defaults[field] = []
    if name.endswith("/Quaternion"):
        defaults["w"] = 1.0

    def construct(**fields: Any) -> Any:
        arrays = {
            field: np.asarray(fields[field], dtype) for field, dtype in dtypes.items() if field in fields
        }
        return kind(**defaults | fields | arrays)

    return construct


make = Messages(_Types())
