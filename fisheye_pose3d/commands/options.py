"""Options that several commands share."""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, is_dataclass
from functools import wraps
from inspect import Signature, signature
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from fisheye_pose3d.errors import InputError
from fisheye_pose3d.perception.settings import Thresholds

# These load slowly, so they wait until a command runs and `--help` stays quick.
if TYPE_CHECKING:
    from fisheye_pose3d.estimator import PoseEstimator
    from fisheye_pose3d.geometry.floor_frame import Landmarks
    from fisheye_pose3d.io.frames import BagChoices, Source

_INPUT = "An image, a folder, a video, a bag, a webcam, or an RTSP or HTTP address."
Preset = Annotated[
    Literal["auto", "fast", "accurate"], Option(help="auto is accurate on a GPU, fast on a CPU.")
]
Weights = Annotated[Path | None, Option(help="A weights folder or file from `train`.")]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N, or eager for plain PyTorch on the CPU.")]
Threads = Annotated[int, Option(min=0, max=256, help="The most CPU threads. 0 chooses by the work.")]
Fps = Annotated[
    float | None, Option(min=0.001, max=1000, help="Treat the images as a sequence at this rate, and track.")
]
Mocap = Annotated[Path | None, Option(help="Motion capture (.npz). Without it, poses are generated.")]
Backgrounds = Annotated[Path | None, Option(help="A folder of pictures without people.")]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same samples.")]
Input = Annotated[
    str,
    Argument(metavar="INPUT", help=_INPUT),
]
Inputs = Annotated[list[str], Argument(metavar="INPUT", help=f"{_INPUT} Several are one rig.")]
Pictures = Annotated[
    bool, Option(help="With --no-pictures, nothing that is written shows the camera's picture.")
]
Projection = Annotated[
    Literal["auto", "single", "dual_fisheye", "equirectangular"],
    Option(help="What the pictures are. auto recognises a 360° camera's; single is one lens."),
]
CameraName = Annotated[str | None, Option(help="Which of that file's cameras, by name or index.")]
Topic = Annotated[str | None, Option(help="A bag's image topic, if it has several.")]
InfoTopic = Annotated[
    str | None, Option(help="A bag's CameraInfo topic, or none. Default: the image's sibling.")
]


@dataclass(frozen=True)
class CameraOptions:
    """What the user knows of the cameras. A list is for a rig's, in their order."""

    camera: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE",
            help="A calibration file for each camera in turn, or a rig's. Default: a bag's, or learned.",
        ),
    ] = None
    camera_name: Annotated[
        list[str] | None, Option(metavar="NAME", help="Which of that file's cameras, by name or index.")
    ] = None
    up: Annotated[
        tuple[float, float, float] | None, Option(help="In the first camera's frame: 0 0 -1 on a ceiling.")
    ] = None
    height: Annotated[
        list[float] | None,
        Option(metavar="METRES", help="Above the floor, of each camera in turn. One is enough."),
    ] = None
    distance: Annotated[
        tuple[str, str, float] | None,
        Option(metavar="NAME NAME METRES", help="Between two of a rig's cameras."),
    ] = None
    offset: Annotated[
        list[float] | None,
        Option(metavar="SECONDS", help="Added to each camera's time in turn, if they started apart."),
    ] = None
    projection: Projection = "auto"


@dataclass(frozen=True)
class SourceOptions:
    """How the input is read."""

    fps: Fps = None
    topic: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A bag's image topic, if it has several. Repeat it for a rig."),
    ] = None
    camera_info: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="A bag's CameraInfo topic, or none; once, or for each --topic. Default: its sibling.",
        ),
    ] = None
    fixed_frame: Annotated[
        str | None, Option(help="The tf frame to track in. Default: odom, if the bag has it.")
    ] = None
    floor_frame: Annotated[
        str | None, Option(help="A tf frame on the floor with z up, for up and height.")
    ] = None

    def each_choice(self) -> "list[BagChoices]":
        """For each topic."""
        from fisheye_pose3d.io.frames import BagChoices

        topics: list[str | None] = [*(self.topic or ())] or [None]
        infos: list[str | None] = [*(self.camera_info or ())] or [None]
        if len(infos) not in (1, len(topics)):
            raise InputError("give --camera-info once, or once for each --topic")
        pairs = zip(topics, cycle(infos))
        return [BagChoices(topic, info, self.fixed_frame, self.floor_frame) for topic, info in pairs]


@dataclass(frozen=True)
class FrameOptions:
    """Which of the input's frames are used."""

    start: Annotated[str, Option(help="The first frame's number, from 0, or its time, such as 90s.")] = "0"
    stride: Annotated[int, Option(min=1, max=10**9, help="Use one frame in this many.")] = 1
    max_frames: Annotated[int | None, Option(min=1, max=10**9, help="Stop after using this many.")] = None

    def apply(self, *sources: "Source") -> None:
        if not (found := re.fullmatch(r"(\d{1,12})|(\d{1,9}(?:\.\d*)?) ?s", self.start.strip())):
            raise InputError(f"--start takes a frame's number, or seconds such as 90s, not {self.start!r}")
        for source in sources:
            if found[2] and not source.fps:
                raise InputError("stills have no time: give --start a frame's number, or add --fps")
            start_s = float(found[2] or 0)
            start = int(found[1] or round(start_s * (source.fps or 0)))
            source.select(start, self.stride, self.max_frames, start_s)


@dataclass(frozen=True)
class PlanOptions:
    """The user's own plan of the floor."""

    landmark: Annotated[
        list[str] | None,
        Option(
            metavar="U,V=X,Y", help="A pixel on the floor, and its place on your plan in metres. Two or more."
        ),
    ] = None

    def landmarks(self) -> "Landmarks | None":
        import numpy as np

        from fisheye_pose3d.geometry.floor_frame import Landmarks

        rows = []
        for text in self.landmark or ():
            try:
                (u, v), (x, y) = (map(float, half.strip(" ()").split(",")) for half in text.split("="))
            except ValueError:
                raise InputError(f"--landmark takes U,V=X,Y, such as 412,630=1.5,0, not {text!r}") from None
            rows.append((u, v, x, y))
        return Landmarks(*np.hsplit(np.array(rows), 2)) if rows else None


@dataclass(frozen=True)
class EstimatorOptions:
    """Which networks run, and where."""

    preset: Preset = "auto"
    weights: Weights = None
    device: Device = "auto"
    threads: Threads = 0

    def estimator(self, thresholds: Thresholds | None = None) -> "PoseEstimator":
        from fisheye_pose3d.estimator import PoseEstimator

        return PoseEstimator(
            self.preset, self.weights, self.device, threads=self.threads, thresholds=thresholds
        )


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass among `command`'s parameters, as options in its place."""
    own = signature(command).parameters
    groups: dict[str, Any] = {
        name: one.annotation for name, one in own.items() if is_dataclass(one.annotation)
    }
    members = {name: signature(group).parameters for name, group in groups.items()}

    @wraps(command)
    def call(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field: values.pop(field) for field in members[name]})
        command(**values)

    flat = [one for name in own for one in members.get(name, {name: own[name]}).values()]
    call.__signature__ = Signature([one.replace(kind=one.KEYWORD_ONLY) for one in flat])  # type: ignore[attr-defined]
    call.__annotations__ = {one.name: one.annotation for one in flat}
    return call


@contextmanager
def _needing(advice: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(f"{error.name} is missing: {advice}") from error


def train_extra() -> AbstractContextManager[None]:
    return _needing("in the clone, run: pip install '.[train]'")


def ros_runtime() -> AbstractContextManager[None]:
    return _needing("source your ROS 2 setup, or use the .venv of `make demo`")
