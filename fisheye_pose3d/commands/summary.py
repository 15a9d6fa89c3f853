"""The last lines of `run` and `calibrate`."""

from collections.abc import Mapping

from fisheye_pose3d.calibration.sources import Sources
from fisheye_pose3d.calibration.status import CalibrationStatus, Origin
from fisheye_pose3d.commands.inputs import Inputs
from fisheye_pose3d.commands.processing import OneCamera, SeveralCameras
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.floor_frame import Alignment
from fisheye_pose3d.io.steps import Floor, Step
from fisheye_pose3d.results import Frame

Found = tuple[Camera, Array | None, float | None]
"""A camera's lens, up and height."""
# A learned height is good to about a tenth, and a landmark to about a step. Past twice that, one is wrong.
_HEIGHT_SHARE, _MISFIT_M = 0.2, 0.5


class Tally:
    """What a run has seen."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self.frames = self._empty = self._most = self._last_index = 0
        self._ids: set[int] = set()
        self._views: dict[str, Frame] = {}

    def add(self, step: Step) -> None:
        people = step.frame.people
        self.frames, self._last_index = self.frames + 1, step.source.index
        self._empty, self._most = self._empty + (not people), max(self._most, len(people))
        self._ids |= {person.id for person in people}
        self._views |= {name: view.frame for name, view in step.views.items()}

    def lines(self, cameras: OneCamera | SeveralCameras, floor: Floor) -> list[str]:
        inputs, statuses = self._inputs, cameras.statuses()
        frames, people = (
            f"frames: {self.frames}, {self._empty} of them with nobody",
            f"people: at most {self._most} at once",
        )
        if inputs.fastest.live and not inputs.is_rig:
            frames += f"; the camera sent {self._last_index + 1}"
        if inputs.fastest.fps:
            people += f", under {len(self._ids)} id{'s' * (len(self._ids) != 1)}"
        else:
            statuses = {name: _status_of_stills(given) for name, given in inputs.given.items()}
        found = {name: (view.camera, view.up, view.height) for name, view in self._views.items()}
        lines = [frames, people, *camera_lines(cameras, found, statuses)]
        if floor.alignment:
            lines += _alignment_lines(floor.alignment, self._views[next(iter(inputs.sources))].height)
        return lines


def camera_lines(
    cameras: OneCamera | SeveralCameras, found: Mapping[str, Found], statuses: Mapping[str, CalibrationStatus]
) -> list[str]:
    """Each camera's calibration: where it comes from, and how sure it is."""
    if isinstance(cameras, OneCamera):
        return _calibration_lines(*found["camera"], statuses["camera"])
    lines, rig = [], cameras.engine
    for name, pose in rig.poses.items():
        if pose is None:
            lines.append(f"{name}: not placed, so its people are left out")
        else:
            lines.append(f"{name} ({rig.status[name].pose}): at {_numbers(pose[:3, 3], 2)} m")
        if name in found:
            lines += [f"  {line}" for line in _calibration_lines(*found[name], statuses[name])]
    return lines


def _numbers(values: Array, decimals: int) -> str:
    return " ".join(f"{value:.{decimals}f}" for value in values.round(decimals) + 0.0)


def _status_of_stills(given: Sources) -> CalibrationStatus:
    claims = given.lens, given.up, given.height
    lens, up, height = (
        Origin("from the last picture" if one.value is None else one.source, one.sigma) for one in claims
    )
    return CalibrationStatus(lens, up, height)


def _calibration_lines(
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
        else line("up", status.up, _numbers(up, 3), f"within about {status.up.sigma:.1f} degrees"),
        line("height", status.height, f"{height_m:.2f} m", f"within about {status.height.sigma:.0%}")
        if height_m
        else "height: unknown, since nobody was seen standing on the floor; give it with --height",
    ]


def _alignment_lines(alignment: Alignment, height_m: float | None) -> list[str]:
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
