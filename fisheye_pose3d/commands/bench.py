"""`bench`."""

import importlib.util
import json
import math
from itertools import product
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from fisheye_pose3d.commands.options import (
    Backgrounds,
    Device,
    Preset,
    Seed,
    Threads,
    Weights,
    ros_runtime,
    train_extra,
)
from fisheye_pose3d.errors import InputError
from fisheye_pose3d.files import replacing, write_json

_PAPER_PEOPLE = 5


def bench(
    output: Annotated[Path, Option(help="A folder for bench.json and the scenes, which are reused.")] = Path(
        "bench"
    ),
    size: Annotated[
        list[int] | None, Option(min=128, max=2880, help="Image side. Repeatable. Default: 640, 1280, 2880.")
    ] = None,
    people: Annotated[
        list[int] | None, Option(min=0, max=100, help="Repeatable. Default: 0, 1, 5, 10, 50.")
    ] = None,
    interface: Annotated[
        list[str] | None, Option(help="library, command or node. Repeatable. Default: all that can run.")
    ] = None,
    frames: Annotated[int, Option(min=10, max=100_000, help="How many to time in each case.")] = 180,
    clip: Annotated[
        Path | None,
        Option(help="A video to time, through the library and the command, in place of the scenes."),
    ] = None,
    fps: Annotated[
        float | None, Option(min=0.001, max=1000, help="The clip's rate. Default: its own.")
    ] = None,
    camera_turn: Annotated[
        float, Option(min=-3, max=3, help="Of the scenes' camera, in radians a second.")
    ] = 0,
    mediapipe: Annotated[Path | None, Option(help="The Python of an environment with MediaPipe.")] = None,
    paper: Annotated[
        bool, Option(help="Also time the paper's architecture, with five people. Needs the train extra.")
    ] = True,
    seed: Seed = 100,
    backgrounds: Backgrounds = None,
    preset: Preset = "auto",
    weights: Weights = None,
    device: Device = "auto",
    threads: Threads = 0,
) -> None:
    """Time each stage and the whole on rendered streams or a clip, beside MediaPipe."""
    from fisheye_pose3d.evaluation.bench.cases import Case, Figures, square_frames
    from fisheye_pose3d.evaluation.bench.interfaces import time_command, time_library
    from fisheye_pose3d.evaluation.bench.machine import hardware
    from fisheye_pose3d.evaluation.bench.peer import clip_crops, scene_crops, time_mediapipe, time_paper

    timers = {"library": time_library, "command": time_command, "node": _time_node}
    if unknown := set(interface or []) - set(timers):
        raise InputError(f"--interface must be one of {', '.join(timers)}, not {unknown.pop()!r}")
    names = interface or [name for name in timers if name != "node" or importlib.util.find_spec("rclpy")]
    report: dict[str, Any] = {
        "format_version": 1,
        "hardware": hardware(),
        "preset": preset,
        "threads": threads,
    }
    counts = people or (() if clip else (0, 1, 5, 10, 50))
    if paper and _PAPER_PEOPLE in counts and importlib.util.find_spec("timm"):
        report["paper"] = time_paper(_scene(output, _PAPER_PEOPLE, seed, backgrounds, camera_turn), threads)
    print(json.dumps(report), flush=True)
    report["cases"] = []

    def record(about: dict[str, Any], case: Case, name: str, peer: Figures | None) -> None:
        figures = timers[name](case)
        if peer and figures.get("found"):
            # Whoever is missed costs nothing here, so MediaPipe isn't charged for them either.
            theirs_ms = min(about.get("people", math.inf), figures["found"]) * peer["core_ms_per_person"]
            figures |= {"mediapipe": peer, "times_mediapipe": round(theirs_ms / figures["core_ms"], 2)}
            report.setdefault("mediapipe", peer)
        if "paper" in report and about.get("people") == _PAPER_PEOPLE and name == "library":
            figures["times_paper"] = round(report["paper"]["core_ms"] / figures["core_ms"], 1)
        report["cases"].append({"interface": name} | about | figures)
        print(json.dumps(report["cases"][-1]), flush=True)
        write_json(output / "bench.json", report)

    if clip:
        case = Case(clip, frames, preset, device, threads, weights, fps or _rate_of(clip))
        peer = time_mediapipe(mediapipe, clip_crops(case)) if mediapipe else None
        for name in (name for name in names if name != "node"):
            record({"clip": clip.name, "fps": case.rate_hz}, case, name, peer)
    for count in counts:
        scene = _scene(output, count, seed, backgrounds, camera_turn)
        peer = time_mediapipe(mediapipe, scene_crops(scene)) if mediapipe and count else None
        for side_px, name in product(size or (640, 1280, 2880), names):
            case = Case(square_frames(scene, side_px), frames, preset, device, threads, weights)
            record({"size": side_px, "people": count}, case, name, peer)


def _rate_of(clip: Path) -> float:
    from fisheye_pose3d.io.sources import open_source

    if not (fps := open_source(clip, None).fps):
        raise InputError(f"{clip} has no frame rate of its own, so give --fps")
    return fps


def _time_node(case: Any) -> dict[str, Any]:
    with ros_runtime():
        from fisheye_pose3d.ros.benchmark import time_node
    return time_node(case)


def _scene(output: Path, people: int, seed: int, backgrounds: Path | None, turn_rad_per_s: float) -> Path:
    """A ceiling camera's view of people who mostly walk."""
    from fisheye_pose3d.evaluation.bench.cases import RATE_HZ, SCENE_FRAMES, SCENE_WIDTH_PX

    extras = "-photos" * bool(backgrounds) + f"-turn-{turn_rad_per_s:g}" * bool(turn_rad_per_s)
    folder = output / "scenes" / f"seed-{seed}-people-{people}{extras}"
    if not folder.exists():
        with train_extra(), replacing(folder) as scratch:
            from fisheye_pose3d.training.render.sequences import Drive
            from fisheye_pose3d.training.render.synthesize import Recipe, synthesize

            looks: dict[str, Any] = {"backgrounds": backgrounds, "held_out": True, "fps": RATE_HZ}
            looks["drive"] = Drive(0, turn_rad_per_s)
            synthesize(
                Recipe(SCENE_FRAMES, seed + people, SCENE_WIDTH_PX, "ceiling", people, **looks), scratch
            )
    return folder
