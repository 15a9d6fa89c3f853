"""The cameras that a command line names: one, or several as a rig."""

import math
import re
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from fisheye_pose3d.calibration.files.rig_file import is_rig_file, read_rig
from fisheye_pose3d.calibration.sources import Sources
from fisheye_pose3d.commands.options import CameraOptions, SourceOptions
from fisheye_pose3d.errors import InputError
from fisheye_pose3d.files import is_bag
from fisheye_pose3d.images import IMAGE_SUFFIXES, Framing
from fisheye_pose3d.io.address import is_address
from fisheye_pose3d.io.frames import BagChoices, Source
from fisheye_pose3d.io.rig_frames import problems_of
from fisheye_pose3d.io.sources import ImageFiles, open_source
from fisheye_pose3d.messages.topics import camera_names

T = TypeVar("T")


@dataclass(frozen=True)
class Inputs:
    sources: dict[str, Source]
    given: dict[str, Sources]
    """What the user knows of each camera."""
    offsets_s: dict[str, float]
    """To be added to each camera's stamps."""
    rig_file: Path | None
    distance: tuple[str, str, float] | None

    @property
    def is_rig(self) -> bool:
        return len(self.sources) > 1

    @property
    def fastest(self) -> Source:
        return max(self.sources.values(), key=lambda source: source.fps or 0)

    @property
    def paths(self) -> list[Path]:
        return [path for source in self.sources.values() for path in source.paths]

    @property
    def problems(self) -> list[str]:
        return problems_of(self.sources)


@contextmanager
def opened(
    texts: list[str], known: CameraOptions, reading: SourceOptions, *, turn: bool = True
) -> Iterator[Inputs]:
    """Without `turn`, pictures stay as they are stored, whatever rotation their files ask for."""
    stills = _stills(texts)
    cameras = _cameras(texts[:1] if stills else texts, reading)
    files, is_rig = known.camera or [], len(cameras) > 1
    rig_file = files[0] if is_rig and len(files) == 1 and is_rig_file(files[0]) else None
    names, saved = _names(cameras) if is_rig else ["camera"], read_rig(rig_file) if rig_file else {}
    if rig_file:
        names, known = _as_saved(names, list(saved), rig_file), replace(known, camera=None)
    given, offsets_s, sources = _given(names, known), _offsets_s(names, known), dict[str, Source]()
    with ExitStack() as stack:
        for name, (text, choices) in zip(names, cameras, strict=True):
            kept = saved[name].calibration if saved else None
            framing = Framing((kept or given[name].given).camera, turn)
            source = (
                ImageFiles(stills, reading.fps, framing)
                if stills
                else open_source(text, reading.fps, choices, framing)
            )
            sources[name] = stack.enter_context(closing(source))
        if len({source.live for source in sources.values()}) > 1:
            raise InputError("live cameras and recordings can't be one rig, since they share no time")
        if is_rig and not all(source.fps for source in sources.values()):
            raise InputError("several inputs are one rig, which needs sequences: give --fps for images")
        yield Inputs(sources, given, offsets_s, rig_file, known.distance)


def _stills(texts: list[str]) -> list[Path]:
    """Several image files, as from `*.jpg`, are one camera's. Empty for any other inputs."""
    paths = [Path(text) for text in texts if not is_address(text)]
    if len(texts) < 2 or sum(path.suffix.lower() in IMAGE_SUFFIXES for path in paths) < len(texts):
        return []
    if len({path.name for path in paths}) < len(paths):
        raise InputError("two images have the same name, so their results could not be told apart")
    return paths


def _cameras(texts: list[str], reading: SourceOptions) -> list[tuple[str, BagChoices]]:
    """One input has a camera for each topic. Several have one each, and share a topic that is given once."""
    choices = reading.each_choice()
    if len(choices) > 1 and not all(is_bag(Path(text)) for text in texts):
        raise InputError("--topic is for bags")
    bags = [
        path.parent
        for path in map(Path, texts)
        if path.is_file() and is_bag(path) and path.with_name("metadata.yaml").exists()
    ]
    if len(set(bags)) < len(bags):
        raise InputError(f"these files are parts of one bag; name its folder, {bags[0]}")
    count = max(len(texts), len(choices))
    if {len(texts), len(choices)} - {1, count}:
        raise InputError(f"give --topic once, or once for each of the {len(texts)} bags")
    cameras = list(zip(texts * (count // len(texts)), choices * (count // len(choices)), strict=True))
    if len({(text, (choice.topic or "").strip("/")) for text, choice in cameras}) < count:
        raise InputError("one camera is named twice")
    return [(text, replace(choice, in_rig=count > 1)) for text, choice in cameras]


def _names(cameras: list[tuple[str, BagChoices]]) -> list[str]:
    """After the topics, the files or their folders: the first that tell them apart, and that ROS allows.

    Nothing of an address is used, since any part may hold a password.
    """
    paths = [Path("" if is_address(text) else text) for text, _ in cameras]
    for candidates in (
        camera_names([choices.topic or "" for _, choices in cameras]),
        [path.stem for path in paths],
        [path.parent.name for path in paths],
    ):
        names = [re.sub(r"\W", "_", name, flags=re.ASCII) for name in candidates]
        if len(set(names)) == len(names) and all(name[:1].isalpha() for name in names):
            return names
    return [f"camera{number + 1}" for number in range(len(cameras))]


def _as_saved(names: list[str], saved: list[str], path: Path) -> list[str]:
    """By name; or in order, if no name matches, as when a rig was calibrated on recordings and runs live."""
    if set(names) <= set(saved):
        return names
    if len(names) == len(saved) and not set(names) & set(saved):
        return saved
    raise InputError(f"{path} has the cameras {', '.join(saved)}, but the inputs are {', '.join(names)}")


def _given(names: list[str], known: CameraOptions) -> dict[str, Sources]:
    files, entries = (
        _in_turn(names, known.camera, "--camera"),
        _in_turn(names, known.camera_name, "--camera-name"),
    )
    heights_m, ups = _in_turn(names, known.height, "--height"), {names[0]: known.up}
    return {
        name: Sources.of_user(
            files.get(name), entries.get(name), ups.get(name), heights_m.get(name), known.projection
        )
        for name in names
    }


def _offsets_s(names: list[str], known: CameraOptions) -> dict[str, float]:
    if (known.distance or known.offset) and len(names) == 1:
        raise InputError("--distance and --offset are for several cameras")
    if not all(map(math.isfinite, known.offset or ())):
        raise InputError("--offset must be a finite number of seconds")
    return dict.fromkeys(names, 0.0) | _in_turn(names, known.offset, "--offset")


def _in_turn(names: list[str], values: list[T] | None, option: str) -> dict[str, T]:
    """An option's values are for the cameras in their order. The last cameras may go without."""
    if len(values := values or []) > (count := len(names)):
        raise InputError(f"{option} is given {len(values)} times, for {count} camera{'s' * (count > 1)}")
    return dict(zip(names, values, strict=False))
