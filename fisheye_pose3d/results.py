"""What the estimator returns. Positions are metres in the camera's frame: x right, y down, z forward."""

from dataclasses import dataclass, replace

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.batch import Batch
from fisheye_pose3d.geometry.calibration import Calibration
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.floor_frame import transformed
from fisheye_pose3d.geometry.posture import POSTURES
from fisheye_pose3d.geometry.regions import Region
from fisheye_pose3d.geometry.root import lens_covariance
from fisheye_pose3d.geometry.skeleton import body_axes, mid_hip


@dataclass(frozen=True, eq=False)
class Person:
    id: int
    """Stays with the person on a stream; counts from 1 in a still."""
    score: float
    box: Array
    """In the image: cx, cy, w, h, degrees clockwise."""
    joints: Array
    """(17, 3), in COCO's order."""
    pixels: Array
    """(17, 2), in the input image."""
    confidence: Array
    """(17,), from 0 to 1; low for a joint that is hidden or outside the picture."""
    root_covariance: Array
    velocity: Array
    """Metres a second, in the camera's axes; relative to the fixed frame if there is one. Zero in a still."""
    posture: str
    """standing, sitting, lying or unknown."""

    @property
    def root(self) -> Array:
        """The mid-hip."""
        return mid_hip(self.joints)

    @property
    def orientation(self) -> Array:
        """A rotation whose columns point forward, left and towards the head."""
        return body_axes(self.joints)

    @property
    def heading(self) -> Array:
        """The unit vector out of the chest."""
        return self.orientation[:, 0]

    def transformed(self, pose: Array) -> "Person":
        """In the frame that the 4x4 `pose` leads to. `pixels` and `box` stay as they are."""
        rotation = pose[:3, :3]
        return replace(
            self,
            joints=transformed(pose, self.joints),
            root_covariance=rotation @ self.root_covariance @ rotation.T,
            velocity=rotation @ self.velocity,
        )


@dataclass(frozen=True, eq=False)
class Frame:
    people: list[Person]
    camera: Camera
    """The lens that was used, given or learned."""
    up: Array
    height: float | None
    """Of the camera above the floor; None unless it was given or feet were seen."""
    left_out: int = 0
    """How many more people were found than `max_people` allows."""


@dataclass(frozen=True)
class People(Batch):
    """Everyone in a still or a stream's frame, on their way to becoming a `Frame`."""

    id: Array
    score: Array
    region: Region
    joints: Array
    confidence: Array
    root_covariance: Array
    velocity: Array
    posture: Array
    """Indices into `POSTURES`."""

    def frame(
        self, calibration: Calibration, height_m: float | None, found: int, lens: Camera | None = None
    ) -> Frame:
        """`found` counts those who were left out too. `lens` is the joints', if not the calibration's."""
        lens, roots = lens or calibration.camera, mid_hip(self.joints)
        columns = (
            self.id.tolist(),
            self.score.tolist(),
            self.region.box(calibration.camera),
            self.joints,
            lens.project_clamped(self.joints),
            self.confidence,
            self.root_covariance
            + lens_covariance(roots, lens.off_axis_rad(roots), calibration.focal_sigma_share),
            self.velocity,
            [POSTURES[index] for index in self.posture],
        )
        return Frame(list(map(Person, *columns)), lens, calibration.up, height_m, found - len(self))
