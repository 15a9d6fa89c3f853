"""The message builders, for rclpy's types."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from fisheye_pose3d.messages.builders import Messages

_PACKAGES = {
    "builtin_interfaces": "Duration Time",
    "std_msgs": "ColorRGBA Header",
    "geometry_msgs": "Point Pose PoseArray PoseWithCovariance Quaternion Transform TransformStamped Vector3",
    "sensor_msgs": "CameraInfo Image",
    "visualization_msgs": "Marker MarkerArray",
    "fisheye_pose3d_msgs": "Pixel Skeleton SkeletonArray",
    "vision_msgs": "BoundingBox3D Detection3D Detection3DArray ObjectHypothesis ObjectHypothesisWithPose",
    "people_msgs": "People Person",
}
# Those with messages inside them, of which a frame has one or more for each person.
_NESTED = (
    *("Pose", "PoseWithCovariance", "Transform", "TransformStamped", "Marker", "Skeleton"),
    *("BoundingBox3D", "Detection3D", "ObjectHypothesisWithPose"),
)


class _Types:
    """Each is imported on first use, since some packages are optional."""

    def __getattr__(self, name: str) -> Any:
        package = next((package for package, names in _PACKAGES.items() if name in names.split()), None)
        if package is None:
            raise AttributeError(name)
        kind = getattr(import_module(f"{package}.msg"), name)
        setattr(self, name, _sharing_defaults(kind) if name in _NESTED else kind)
        return getattr(self, name)


def _sharing_defaults(kind: Any) -> Callable[..., Any]:
    """rclpy builds every field's default for each message, even if it is given. This builds them once."""
    blank = kind()
    defaults = [(slot, getattr(blank, slot)) for slot in kind.__slots__]

    def construct(**fields: Any) -> Any:
        message = kind.__new__(kind)
        for name, value in (*defaults, *fields.items()):
            setattr(message, name, value)
        return message

    return construct


make = Messages(_Types())
