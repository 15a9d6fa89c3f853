"""Tells the files of an earlier `run` from the user's own, by their content."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from PIL import Image

from fisheye_pose3d.files import Field
from fisheye_pose3d.io.outputs import matching
from fisheye_pose3d.viz.drawing import side_by_side_size

_RESULTS = rb'\{"format_version": \d+, "source": '
_CSV = rb"source,frame_id,index,stamp_s,id,posture,"
_COUNTS = rb"source,index,stamp_s,people,standing,"
_FLOOR_PLAN = rb"\x89PNG.{,60}Software\0fisheye-pose3d"
_TRC = rb"PathFileType\t4\t\(X/Y/Z\)\tperson_\d+\.trc\n.*\nFrame#\tTime\tNose\t\t\tLEye\t"
# This package's own MCAP, or one whose recorder died before its first message.
_BAG = rb"\x89MCAP0.{17,60}(rosbags-|fisheye-pose3d)(.*fisheye_pose3d_floor|.{0,12}$)"
_TAGGED_VIDEO = rb".{4}ftyp.*fisheye-pose3d"
# Release 0.1.0 left no tag. This is any MPEG-4 video of OpenCV's, so it counts only beside results.
_PLAIN_VIDEO = rb".{4}ftypisom.{28}mdat(\0\0\x01\xb3|$)"


def earlier_files(folder: Path) -> list[Path]:
    """`results.jsonl` comes last, since the pictures are known by it. Hidden files are a killed run's."""
    results = matching([folder / "results.jsonl"], _RESULTS)
    bag = matching([folder / "bag/bag.mcap"], _BAG)
    return [
        *matching([folder / "results.csv"], _CSV),
        *matching([folder / "counts.csv"], _COUNTS),
        *floor_plans(folder),
        *_named(folder, r"\.\d+\.floorplan\.png"),
        *matching([folder / "overlay.mp4"], _TAGGED_VIDEO + (b"|" + _PLAIN_VIDEO) * bool(results)),
        *matching(_named(folder / "trc", r"person_\d+\.trc"), _TRC),
        *_named(folder / "trc", r"\.person_\d+\.rows|\.\d+\.person_\d+\.trc"),
        *_named(folder / "bag", r"\.\d+\.metadata\.yaml"),
        *matching([folder / "bag/metadata.yaml"] * bool(bag), rb'.*[ "]bag\.mcap'),
        *bag,
        *(_pictures(results[0]) if results and (folder / "overlays").is_dir() else ()),
        *results,
    ]


def floor_plans(folder: Path) -> list[Path]:
    return matching([folder / "floorplan.png"], _FLOOR_PLAN)


def _named(folder: Path, pattern: str) -> list[Path]:
    return [path for path in folder.glob("*") if re.fullmatch(pattern, path.name)]


def _pictures(results: Path) -> Iterator[Path]:
    """Those that are named after one of its frames, and have the size of that frame's drawing."""
    with results.open("rb") as lines:
        for line in lines:
            with suppress(ValueError, RecursionError):
                record = Field(json.loads(line))
                source = Path(record["source"].text())
                size = side_by_side_size(*(record["camera"][side].integer() for side in ("width", "height")))
                for name in {source.stem, source.name}:
                    path = results.parent / "overlays" / f"{name}.jpg"
                    with suppress(OSError), Image.open(path) as picture:
                        yield from [path] * (picture.size == size)
