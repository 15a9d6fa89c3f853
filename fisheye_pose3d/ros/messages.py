"""Results as ROS messages. Every number goes through `tolist`: rclpy garbles NumPy scalars silently."""

import array
from typing import Any

import numpy as np
from geometry_msgs.msg import (
    Point,
    Pose,
    PoseArray,
    PoseWithCovariance,
    Quaternion,
    Transform,
    TransformStamped,
    Vector3,
)
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from fisheye_pose3d.arrays import Array
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.skeleton import HIPS, SHOULDERS
from fisheye_pose3d.geometry.views import look_at
from fisheye_pose3d.io.camera_info import info_matrices
from fisheye_pose3d.results import Frame, Person

_TURN_SIGMA_RAD = 0.25
_FLESH_M = np.array([0.12, 0.08, 0.12])


def points(positions: Array) -> list[Point]:
    return [Point(x=x, y=y, z=z) for x, y, z in positions.reshape(-1, 3).astype(float).tolist()]


def vector(values: Array) -> Vector3:
    x, y, z = values.astype(float).tolist()
    return Vector3(x=x, y=y, z=z)


def quaternion(rotation: Array) -> Quaternion:
    x, y, z, w = Rotation.from_matrix(rotation).as_quat().tolist()
    return Quaternion(x=x, y=y, z=z, w=w)


def pose(position: Array, rotation: Array) -> Pose:
    return Pose(position=points(position)[0], orientation=quaternion(rotation))


def transform(header: Header, child: str, position: Array, rotation: Array) -> TransformStamped:
    return TransformStamped(
        header=header,
        child_frame_id=child,
        transform=Transform(translation=vector(position), rotation=quaternion(rotation)),
    )


def root_pose(person: Person) -> PoseWithCovariance:
    """The orientation's variance is nominal, and grows as the shoulders and hips are less well seen."""
    torso = max(float(person.confidence[SHOULDERS].mean() + person.confidence[HIPS].mean()) / 2, 0.1)
    covariance = np.eye(6) * (_TURN_SIGMA_RAD / torso) ** 2
    covariance[:3, :3] = person.root_covariance
    return PoseWithCovariance(pose=pose(person.root, person.orientation), covariance=covariance.ravel())


def pose_array(header: Header, frame: Frame) -> PoseArray:
    return PoseArray(header=header, poses=[pose(person.root, person.orientation) for person in frame.people])


def camera_info(header: Header, camera: Camera) -> CameraInfo:
    size = {"width": int(camera.width), "height": int(camera.height)}
    return CameraInfo(header=header, distortion_model="equidistant", **size, **info_matrices(camera))


def image_message(header: Header, image: Array) -> Image:
    height, width = image.shape[:2]
    # Assigning an ndarray instead takes a thousand times as long.
    data = array.array("B", image.tobytes())
    return Image(header=header, height=height, width=width, encoding="bgr8", step=3 * width, data=data)


def skeleton_array(msgs: Any, header: Header, frame: Frame) -> Any:
    """`msgs` is `fisheye_pose3d_msgs.msg`."""
    skeletons = [
        msgs.Skeleton(
            id=person.id,
            score=person.score,
            root=root_pose(person),
            velocity=vector(person.velocity),
            posture=person.posture,
            joints=points(person.joints),
            pixels=[msgs.Pixel(x=x, y=y) for x, y in person.pixels.tolist()],
            confidence=person.confidence.tolist(),
        )
        for person in frame.people
    ]
    return msgs.SkeletonArray(header=header, skeletons=skeletons)


def body_box(person: Person, up: Array) -> tuple[Array, Array, Array]:
    """The centre, rotation and size of an upright box round a person, with x the way they face."""
    forward, _, head = person.orientation.T
    axes = look_at(-up, forward if abs(forward @ up) < 0.9 else head)[:, [1, 0, 2]] * -1
    along = person.joints @ axes
    low, high = along.min(0) - _FLESH_M, along.max(0) + _FLESH_M
    return axes @ (low + high) / 2, axes, high - low


def detection_array(msgs: Any, header: Header, frame: Frame) -> Any:
    """`msgs` is `vision_msgs.msg`."""
    detections = []
    for person in frame.people:
        centre, rotation, size = body_box(person, frame.up)
        hypothesis = msgs.ObjectHypothesis(class_id="person", score=person.score)
        result = msgs.ObjectHypothesisWithPose(hypothesis=hypothesis, pose=root_pose(person))
        box = msgs.BoundingBox3D(center=pose(centre, rotation), size=vector(size))
        detections.append(msgs.Detection3D(header=header, id=str(person.id), results=[result], bbox=box))
    return msgs.Detection3DArray(header=header, detections=detections)


def people_list(msgs: Any, header: Header, frame: Frame) -> Any:
    """`msgs` is `people_msgs.msg`."""
    people = [
        msgs.Person(
            name=str(person.id),
            position=points(person.root)[0],
            velocity=points(person.velocity)[0],
            reliability=person.score,
            tagnames=["posture"],
            tags=[person.posture],
        )
        for person in frame.people
    ]
    return msgs.People(header=header, people=people)
