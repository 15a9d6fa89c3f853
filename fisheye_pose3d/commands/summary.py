"""The last lines of `run` and `calibrate`."""

from dataclasses import dataclass, field

from fisheye_pose3d.calibration.sources import Sources
from fisheye_pose3d.calibration.status import CalibrationStatus, Origin
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.floor_frame import Alignment
from fisheye_pose3d.io.frames import Source
from fisheye_pose3d.io.steps import Step

# A learned height is good to about a tenth, and a landmark to about a step. Past twice that, one is wrong.
_HEIGHT_SHARE, _MISFIT_M = 0.2, 0.5


@dataclass
class Tally:
    frames: int = 0
    empty: int = 0
    most: int = 0
    ids: set[int] = field(default_factory=set)
    last: Step | None = None

    def add(self, step: Step) -> None:
        people = step.frame.people
        self.frames, self.empty, self.most = (
            self.frames + 1,
            self.empty + (not people),
            max(self.most, len(people)),
        )
        self.ids |= {person.id for person in people}
        self.last = step

    def lines(self, source: Source) -> list[str]:
        assert self.last
        frames, people = (
            f"frames: {self.frames}, {self.empty} of them with nobody",
            f"people: at most {self.most} at once",
        )
        if source.live:
            frames += f"; the camera sent {self.last.source.index + 1}"
        if self.last.source.stamp_s is not None:
            people += f", under {len(self.ids)} id{'s' * (len(self.ids) != 1)}"
        return [frames, people]


def status_of_stills(given: Sources) -> CalibrationStatus:
    claims = given.lens, given.up, given.height
    lens, up, height = (
        Origin("from the last picture" if one.value is None else one.source, one.sigma) for one in claims
    )
    return CalibrationStatus(lens, up, height)


def calibration_lines(
    lens: Camera, up: Array | None, height_m: float | None, status: CalibrationStatus
) -> list[str]:
    def line(part: str, origin: Origin, value: str, error: str) -> str:
        return f"{part} ({origin.source}): {value}" + f", {error}" * bool(origin.sigma)

    shape = (
        f"{lens.projection}, " * lens.is_spherical + f"f {lens.fx:.1f} px, centre {lens.cx:.1f} {lens.cy:.1f}"
    )
    return [
        line("lens", status.lens, shape, f"rays within about {status.lens.sigma:.1f} degrees"),
        "up: unknown, since nobody was seen"
        if up is None
        else line(
            "up", status.up, str((up.round(3) + 0.0).tolist()), f"within about {status.up.sigma:.1f} degrees"
        ),
        line("height", status.height, f"{height_m:.2f} m", f"within about {status.height.sigma:.0%}")
        if height_m
        else "height: unknown, since no feet were seen; give it with --height",
    ]


def alignment_lines(alignment: Alignment, height_m: float | None) -> list[str]:
    x, y, z = alignment.plan_from_camera[:3, 3]
    lines = [f"plan: camera at {x:.2f} {y:.2f}, {z:.2f} m high; landmarks within {alignment.misfit_m:.2f} m"]
    if alignment.misfit_m > _MISFIT_M:
        lines.append(
            "warning: the landmarks don't fit; from above, the plan's y must be to the left of its x"
        )
    elif height_m and abs(alignment.height_m / height_m - 1) > _HEIGHT_SHARE:
        lines.append(
            "warning: the two heights disagree; the plan must be in metres, and landmarks on the floor"
        )
    return lines
