"""Results as ROS messages, of rclpy's types or of a bag's.

Every number goes through `tolist`: rclpy garbles NumPy scalars silently.
"""

import array
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from fisheye_pose3d.calibration.files.camera_info import distortion_model, info_matrices
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.skeleton import TORSO, body_axes, mid_hip
from fisheye_pose3d.geometry.views import look_at
from fisheye_pose3d.messages.scene import HasPeople, all_joints
from fisheye_pose3d.messages.transforms import Link
from fisheye_pose3d.results import Person

# A nominal error of a well-seen torso's orientation, about 15 degrees; it is not measured.
_TURN_SIGMA_RAD = 0.25
# How far a body reaches past its joints: forward, sideways and up.
_FLESH_M = np.array([0.12, 0.08, 0.12])
_IDENTITY_6 = np.eye(6)
Message = Any


class Messages:
    """`types` has each message type as an attribute, by its bare name."""

    def __init__(self, types: Any) -> None:
        self.types = types

    def time(self, stamp_ns: int) -> Message:
        return self.types.Time(sec=stamp_ns // 10**9, nanosec=stamp_ns % 10**9)

    def header(self, stamp_ns: int, frame_id: str) -> Message:
        return self.types.Header(stamp=self.time(stamp_ns), frame_id=frame_id)

    def points(self, positions: Array) -> list[Message]:
        point = self.types.Point
        return [point(x=x, y=y, z=z) for x, y, z in positions.reshape(-1, 3).astype(float).tolist()]

    def vector(self, values: ArrayLike) -> Message:
        x, y, z = np.asarray(values, float).tolist()
        return self.types.Vector3(x=x, y=y, z=z)

    def quaternions(self, rotations: Array) -> list[Message]:
        rows = Rotation.from_matrix(rotations).as_quat().tolist() if len(rotations) else []
        return [self.types.Quaternion(x=x, y=y, z=z, w=w) for x, y, z, w in rows]

    def poses(self, positions: Array, rotations: Array) -> list[Message]:
        pairs = zip(self.points(positions), self.quaternions(rotations), strict=True)
        return [self.types.Pose(position=position, orientation=turn) for position, turn in pairs]

    def transforms(
        self, header: Message, children: list[str], positions: Array, rotations: Array
    ) -> list[Message]:
        types = self.types
        return [
            types.TransformStamped(
                header=header,
                child_frame_id=child,
                transform=types.Transform(translation=self.vector(position), rotation=turn),
            )
            for child, position, turn in zip(children, positions, self.quaternions(rotations), strict=True)
        ]

    def transform(self, header: Message, child: str, position: Array, rotation: Array) -> Message:
        return self.transforms(header, [child], position[None], rotation[None])[0]

    def links(self, stamp: Message, links: dict[str, Link]) -> list[Message]:
        """`links` are by the child's name."""
        return [
            self.transform(self.types.Header(stamp=stamp, frame_id=parent), child, pose[:3, 3], pose[:3, :3])
            for child, (parent, pose) in links.items()
        ]

    def root_poses(self, scene: HasPeople) -> list[Message]:
        """The orientation's variance is nominal, and grows as the shoulders and hips are less well seen."""
        joints, roots = all_joints(scene), []
        for person, pose in zip(scene.people, self.poses(mid_hip(joints), body_axes(joints)), strict=True):
            covariance = _IDENTITY_6 * (_TURN_SIGMA_RAD / max(person.confidence[TORSO].sum() / 4, 0.1)) ** 2
            covariance[:3, :3] = person.root_covariance
            roots.append(self.types.PoseWithCovariance(pose=pose, covariance=covariance.ravel()))
        return roots

    def pose_array(self, header: Message, scene: HasPeople) -> Message:
        joints = all_joints(scene)
        return self.types.PoseArray(header=header, poses=self.poses(mid_hip(joints), body_axes(joints)))

    def camera_info(self, header: Message, camera: Camera) -> Message:
        size = {"width": int(camera.width), "height": int(camera.height)}
        model = distortion_model(camera)
        return self.types.CameraInfo(header=header, distortion_model=model, **size, **info_matrices(camera))

    def image(self, header: Message, image: Array) -> Message:
        height, width = image.shape[:2]
        # Assigning an ndarray instead takes a thousand times as long.
        (data := array.array("B")).frombytes(np.ascontiguousarray(image).data)
        return self.types.Image(
            header=header, height=height, width=width, encoding="bgr8", step=3 * width, data=data
        )

    def skeleton_array(self, header: Message, scene: HasPeople) -> Message:
        pixel = self.types.Pixel
        skeletons = [
            self.types.Skeleton(
                id=person.id,
                score=person.score,
                root=root,
                velocity=self.vector(person.velocity),
                posture=person.posture,
                joints=self.points(person.joints),
                pixels=[pixel(x=x, y=y) for x, y in person.pixels.tolist()],
                confidence=person.confidence.tolist(),
                box=person.box.tolist(),
            )
            for person, root in zip(scene.people, self.root_poses(scene), strict=True)
        ]
        return self.types.SkeletonArray(header=header, skeletons=skeletons)

    def detection_array(self, header: Message, scene: HasPeople) -> Message:
        types, detections = self.types, []
        *placement, sizes = body_boxes(all_joints(scene), scene.up)
        for person, root, centre, size in zip(
            scene.people, self.root_poses(scene), self.poses(*placement), sizes, strict=True
        ):
            hypothesis = types.ObjectHypothesis(class_id="person", score=person.score)
            result = types.ObjectHypothesisWithPose(hypothesis=hypothesis, pose=root)
            box = types.BoundingBox3D(center=centre, size=self.vector(size))
            detections.append(types.Detection3D(header=header, id=str(person.id), results=[result], bbox=box))
        return types.Detection3DArray(header=header, detections=detections)

    def people_list(self, header: Message, scene: HasPeople) -> Message:
        people = [
            self.types.Person(
                name=str(person.id),
                position=self.points(person.root)[0],
                velocity=self.points(person.velocity)[0],
                reliability=person.score,
                tagnames=["posture"],
                tags=[person.posture],
            )
            for person in scene.people
        ]
        return self.types.People(header=header, people=people)


def body_boxes(joints: Array, up: Array) -> tuple[Array, Array, Array]:
    """The centres, rotations and sizes of upright boxes round skeletons, with x the way they face."""
    forward, _, head = np.moveaxis(body_axes(joints), -1, 0)
    ahead = np.where(np.abs(forward @ up)[:, None] < 0.9, forward, head)
    axes = look_at(np.broadcast_to(-up, ahead.shape), ahead)[..., [1, 0, 2]] * -1
    along = joints @ axes
    low, high = along.min(1) - _FLESH_M, along.max(1) + _FLESH_M
    return np.einsum("nij,nj->ni", axes, (low + high) / 2), axes, high - low


def person_from(skeleton: Message) -> Person:
    return Person(
        id=skeleton.id,
        score=skeleton.score,
        box=np.array(skeleton.box, float),
        joints=np.array([(joint.x, joint.y, joint.z) for joint in skeleton.joints]),
        pixels=np.array([(pixel.x, pixel.y) for pixel in skeleton.pixels]),
        confidence=np.array(skeleton.confidence, float),
        root_covariance=np.reshape(skeleton.root.covariance, (6, 6))[:3, :3].copy(),
        velocity=np.array([skeleton.velocity.x, skeleton.velocity.y, skeleton.velocity.z]),
        posture=skeleton.posture,
    )
