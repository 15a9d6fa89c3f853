"""`run`, `evaluate` and `node`."""

import json
from contextlib import closing
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Context, Option

from fisheye_pose3d.errors import InputError
from fisheye_pose3d.io.files import refuse_overwriting, replacing
from fisheye_pose3d.progress import progress_bar
from fisheye_pose3d.settings import Thresholds

Preset = Annotated[
    Literal["auto", "fast", "accurate"], Option(help="auto is accurate on a GPU, fast on a CPU.")
]
Weights = Annotated[Path | None, Option(help="A weights folder or file from `train`.")]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N, or eager for plain PyTorch on the CPU.")]
Threads = Annotated[int, Option(min=0, max=256, help="The most CPU threads. 0 uses every core.")]
Fps = Annotated[
    float | None, Option(min=0.001, max=1000, help="Treat the images as a sequence at this rate, and track.")
]


def run(
    source: Annotated[Path, Argument(metavar="INPUT", help="An image, a folder of images or a video.")],
    output: Annotated[Path, Option(help="A folder for results.jsonl and the pictures.")],
    camera: Annotated[Path | None, Option(help="A ROS calibration YAML. Default: learn the lens.")] = None,
    up: Annotated[
        tuple[float, float, float] | None, Option(help="In the camera's frame: 0 0 -1 on a ceiling.")
    ] = None,
    height: Annotated[float | None, Option(help="Of the camera above the floor, in metres.")] = None,
    fps: Fps = None,
    draw: Annotated[bool, Option(help="Draw the overlay beside a 3D view.")] = True,
    min_score: Annotated[float, Option(help="People who score less are left out.")] = Thresholds.min_score,
    preset: Preset = "auto",
    weights: Weights = None,
    device: Device = "auto",
    threads: Threads = 0,
) -> None:
    """Find the skeletons in an image, a folder or a video."""
    from fisheye_pose3d.geometry.camera import Camera
    from fisheye_pose3d.hints import Hints
    from fisheye_pose3d.io.results_file import ResultsWriter
    from fisheye_pose3d.io.sources import open_source

    frames, thresholds = open_source(source, fps), Thresholds(min_score=min_score)
    hints = Hints.checked(Camera.load(camera) if camera else None, up, height)
    writer = ResultsWriter(output, frames, [path for path in (camera, weights) if path], draw=draw)
    output.mkdir(parents=True, exist_ok=True)
    with closing(writer), progress_bar() as bar:
        task = bar.add_task("loading the networks", total=frames.count or None)
        from fisheye_pose3d.estimator import PoseEstimator

        estimator = PoseEstimator(preset, weights, device, threads=threads, thresholds=thresholds)
        stream = estimator.stream(hints.camera, hints.up, hints.height)
        for item in frames:
            try:
                if item.stamp_s is None:
                    frame = estimator.estimate(item.image, hints.camera, hints.up, hints.height)
                else:
                    frame = stream.step(item.image, item.stamp_s)
            except InputError as error:
                if len(frames.paths) == 1:
                    raise InputError(f"{item.path}: {error}") from error
                frames.problems.append(f"{item.path}: {error}")
                continue
            writer.write(item, frame)
            bar.update(
                task,
                completed=item.index + 1,
                description=f"frame {item.index + 1}: {len(frame.people)} people",
            )
    if frames.problems:
        raise InputError("\nerror: ".join(frames.problems))
    print(output / "results.jsonl")


def evaluate(
    annotations: Annotated[Path, Argument(help="An annotations.json, or its folder.")],
    output: Annotated[Path, Option(help="A folder for metrics.json.")],
    given: Annotated[
        str, Option(help="What the estimator is told, from lens,up,height,boxes. Default: nothing.")
    ] = "",
    fps: Fps = None,
    preset: Preset = "auto",
    weights: Weights = None,
    device: Device = "auto",
    threads: Threads = 0,
) -> None:
    """Score the estimator on a labelled dataset."""
    from fisheye_pose3d.evaluation.predict import parse_given, predict
    from fisheye_pose3d.evaluation.summary import summarise
    from fisheye_pose3d.io.dataset import read_dataset

    told, images, path = parse_given(given), read_dataset(annotations), output / "metrics.json"
    if not images:
        raise InputError(f"{annotations}: it lists no images")
    refuse_overwriting([path], [annotations, *(image.path for image in images)])
    output.mkdir(parents=True, exist_ok=True)
    from fisheye_pose3d.estimator import PoseEstimator

    estimator = PoseEstimator(preset, weights, device, threads=threads)
    with progress_bar() as bar:
        outcomes = list(
            bar.track(predict(estimator, images, told, fps), len(images), description="evaluating")
        )
    run_facts = {
        "format_version": 1,
        "preset": estimator.preset,
        "device": estimator.device,
        "given": sorted(told),
    }
    text = json.dumps(run_facts | summarise(outcomes), indent=2)
    with replacing(path) as scratch:
        scratch.write_text(text + "\n", encoding="utf-8")
    print(text)


def node(context: Context) -> None:
    """Start the ROS 2 node. Everything from --ros-args on goes to ROS."""
    start_node(context.args)


def start_node(arguments: list[str]) -> None:
    try:
        from fisheye_pose3d.ros.main import run_node
    except ModuleNotFoundError as error:
        raise InputError(
            f"{error.name} is missing: source your ROS 2 setup, or use the .venv of `make demo`"
        ) from error
    run_node(arguments)
