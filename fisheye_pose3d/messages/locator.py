"""Where tf says that the camera is, for the node and for bags."""

from contextlib import suppress
from dataclasses import dataclass, field

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.messages.transforms import TransformBuffer, TransformError, mount_of

# REP-105's names: the frame without jumps, the robot's own, and those that a robot is localised in.
ODOM, _BASE, _WORLDS = "odom", "base_link", ("map", "world", "earth")
# REP-120's name for the frame on the floor under a robot.
_FOOTPRINT = "base_footprint"


@dataclass(frozen=True)
class Location:
    """In the axes of the image's `frame_id`. Whatever tf doesn't give is None."""

    pose: Array | None = None
    """4x4, from the image's frame to the fixed one."""
    up: Array | None = None
    """By the floor's frame, as is the height."""
    height_m: float | None = None
    likely_up: Array | None = None
    """By any frame whose z should point up."""
    problems: dict[str, str] = field(default_factory=dict)
    """Why a part is missing, under "pose" or "mount"."""
    mount: Array | None = None
    """4x4, from the image's frame to the floor's. Only a rig's cameras have it."""


class Locator:
    """Without a `fixed_frame` it is odom, from when tf has the camera under that; "none" means none."""

    def __init__(self, fixed_frame: str | None, floor_frame: str | None) -> None:
        self.transforms = TransformBuffer()
        self._seeks_odom = not fixed_frame
        self.fixed_frame, self.floor_frame = (
            None if not name or name.lower() == "none" else name for name in (fixed_frame, floor_frame)
        )

    @property
    def needs_tf(self) -> bool:
        return bool(self._seeks_odom or self.fixed_frame or self.floor_frame)

    def locate(self, frame_id: str, stamp_s: float) -> Location:
        problems: dict[str, str] = {}
        pose, up, height_m = self.fixed_pose(frame_id, stamp_s, problems), None, None
        try:
            if self.floor_frame:
                up, height_m = self.transforms.mount(self.floor_frame, frame_id, stamp_s)
        except TransformError as error:
            problems["mount"] = f"up and the height are not taken from tf: {error}"
        likely_up = pose[2, :3] if up is None and pose is not None else up
        if likely_up is None:
            with suppress(TransformError):
                likely_up = self.transforms.mount(_BASE, frame_id, stamp_s)[0]
        return Location(pose, up, height_m, likely_up, problems)

    def locate_in_rig(self, frame_id: str, stamp_s: float) -> Location:
        """Without a `floor_frame`, it takes the first that tf has for a camera, by the usual names.

        A rig finds the cameras that tf doesn't know by itself, so only a late transform is a problem.
        """
        ancestors = self.transforms.ancestors(frame_id)
        self.floor_frame = self.floor_frame or self._usual_floor(ancestors)
        if not self.floor_frame or self.transforms.ancestors(self.floor_frame)[-1] != ancestors[-1]:
            return Location()
        try:
            mount = self.transforms.lookup(self.floor_frame, frame_id, stamp_s)
        except TransformError as error:
            return Location(problems={"mount": f"the camera's pose is not taken from tf: {error}"})
        up, height_m = mount_of(mount)
        return Location(None, up, height_m, up, mount=mount)

    def fixed_pose(self, frame_id: str, stamp_s: float, problems: dict[str, str]) -> Array | None:
        """4x4, from `frame_id` to the fixed frame, if there is one. A failure is added to `problems`."""
        if self._seeks_odom:
            self.fixed_frame = self._odom(frame_id) or self.fixed_frame
        try:
            return self.transforms.lookup(self.fixed_frame, frame_id, stamp_s) if self.fixed_frame else None
        except TransformError as error:
            problems["pose"] = f"tracking without the camera's pose, so velocities are unsure: {error}"
            return None

    def pose_in(self, target: str, frame_id: str, stamp_s: float) -> Array:
        """4x4, from `frame_id` to `target`. Raises `TransformError`.

        A localiser corrects map to odom slowly and often late, so its latest correction is good enough.
        """
        lookup = self.transforms.lookup
        try:
            return lookup(target, frame_id, stamp_s)
        except TransformError:
            if not (fixed := self.fixed_frame) or target not in self.transforms.ancestors(fixed):
                raise
            return lookup(target, fixed, 0) @ lookup(fixed, frame_id, stamp_s)

    def _usual_floor(self, ancestors: list[str]) -> str | None:
        """The footprint, which some robots have above their base and some below it; else odom, or a map."""
        for name in ancestors[1:]:
            robot, slash, own = name.rpartition("/")
            if own == _BASE and len(self.transforms.ancestors(robot + slash + _FOOTPRINT)) > 1:
                return robot + slash + _FOOTPRINT
            if own in (_FOOTPRINT, ODOM, "map", "world"):
                return name
        return None

    def _odom(self, frame_id: str) -> str | None:
        """Also with a robot's prefix. For a camera on the wall of a map, a passing robot's would jump."""
        *_, root = ancestors = self.transforms.ancestors(frame_id)
        own = next((name for name in ancestors if name.rpartition("/")[2] == ODOM), None)
        in_same_tree = root not in _WORLDS and self.transforms.ancestors(ODOM)[-1] == root
        return own or (ODOM if in_same_tree else None)
