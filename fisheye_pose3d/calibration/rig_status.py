"""What a rig says of each of its cameras."""

from dataclasses import dataclass

from fisheye_pose3d.calibration.status import CalibrationStatus


@dataclass(frozen=True)
class CameraStatus:
    calibration: CalibrationStatus = CalibrationStatus()  # noqa: RUF009
    pose: str = "unknown"
    """Where it comes from: given, received, saved, learned or unknown."""
    moved: bool = False
    """Whether it has been moved since it was placed, and is not yet placed again."""
    contradicted: bool = False
    """Whether people show it to be elsewhere than its given or received pose says."""
    silent: bool = False
    lag_s: float = 0.0
    """How far its last frame was behind the newest; negative if its clock is far ahead."""
    lagging: bool = False
    """Whether that was too far for the frame to be used."""
    bad_frame: str = ""
    """What was wrong with its last frame."""

    @property
    def placed(self) -> bool:
        return self.pose != "unknown"

    @property
    def faults(self) -> dict[str, str]:
        """A line for each kind of fault that it has, leaving out its calibration's."""
        lines = {
            "silent": "it sends no frames" * self.silent,
            "bad": f"its last frame was left out: {self.bad_frame}" * bool(self.bad_frame),
            "lagging": self.lagging
            * (
                f"its stamps are {abs(self.lag_s):.1f} s {'behind' if self.lag_s > 0 else 'ahead of'} the "
                "other cameras', so its frames are left out; check its clock and its link"
            ),
            "moved": "it has been moved" * self.moved,
            "contradicted": self.contradicted
            * f"it sees people elsewhere than the others do; check its {self.pose} pose, or leave it out",
            "unplaced": (not self.placed)
            * (
                "it is not placed, so its people are left out; give its pose, or walk about, feet in view, "
                "where it and a placed camera both see you"
            ),
        }
        return {kind: line for kind, line in lines.items() if line}

    @property
    def warnings(self) -> tuple[str, ...]:
        """What the user should look into."""
        return (*self.faults.values(), *self.calibration.warnings)
