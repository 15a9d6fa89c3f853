"""Options that several commands share."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from fisheye_pose3d.errors import InputError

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
Input = Annotated[Path, Argument(metavar="INPUT", help="An image, a folder of images, a video or a bag.")]
CameraFile = Annotated[
    Path | None, Option(help="A calibration file. Default: a bag's camera_info, or learn the lens.")
]
CameraName = Annotated[str | None, Option(help="Which of that file's cameras, by name or index.")]
Up = Annotated[tuple[float, float, float] | None, Option(help="In the camera's frame: 0 0 -1 on a ceiling.")]
Height = Annotated[float | None, Option(help="Of the camera above the floor, in metres.")]
Topic = Annotated[str | None, Option(help="A bag's image topic, if it has several.")]
InfoTopic = Annotated[
    str | None, Option(help="A bag's CameraInfo topic, or none. Default: the image's sibling.")
]
FixedFrame = Annotated[str | None, Option(help="The tf frame to track in. Default: odom, if the bag has it.")]
FloorFrame = Annotated[str | None, Option(help="A tf frame on the floor with z up, for up and height.")]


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
