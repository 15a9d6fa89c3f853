"""`run` and `calibrate`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Option

from fisheye_pose3d.commands import options
from fisheye_pose3d.errors import InputError
from fisheye_pose3d.files import refuse_overwriting
from fisheye_pose3d.perception.settings import Thresholds

_FORMATS = ("csv", "mcap", "trc")
# `calibrate` takes stills this far apart, so that nobody is followed from one into the next.
_STILLS_HZ = 1 / 30


@options.grouped
def run(
    sources: options.Inputs,
    output: Annotated[Path, Option(help="A folder for results.jsonl and the rest.")],
    formats: Annotated[
        list[str] | None, Option("--format", help="Also write csv, mcap or trc. Repeatable.")
    ] = None,
    *,
    known: options.CameraOptions,
    reading: options.SourceOptions,
    part: options.FrameOptions,
    plan: options.PlanOptions,
    draw: Annotated[bool, Option(help="Draw the overlay beside a 3D view.")] = True,
    pictures: options.Pictures = True,
    min_score: Annotated[float, Option(help="People who score less are left out.")] = Thresholds.min_score,
    model: options.EstimatorOptions,
) -> None:
    """Find the skeletons in an image, a folder, a video, a bag or a live camera's frames.

    Several videos, live cameras or topics are one rig, with one list of people.
    """
    from fisheye_pose3d.commands.inputs import opened
    from fisheye_pose3d.commands.processing import between_frames, tracking, with_progress
    from fisheye_pose3d.commands.summary import Tally
    from fisheye_pose3d.io.outputs import claiming
    from fisheye_pose3d.io.results_file import ResultsWriter
    from fisheye_pose3d.io.steps import Floor

    wanted = set(",".join(formats or []).lower().replace(",", " ").split()) - {"jsonl"}
    if unknown := wanted - set(_FORMATS):
        raise InputError(f"--format takes {', '.join(_FORMATS)}, not {unknown.pop()!r}")
    wanted |= {"overlay"} if draw else set()
    thresholds, floor, problems = Thresholds(min_score=min_score), Floor(plan.landmarks()), list[str]()
    with opened(sources, known, reading) as inputs, claiming(output, folder=True):
        part.apply(*inputs.sources.values())
        source, tally = inputs.fastest, Tally(inputs)
        read = [*inputs.paths, *(known.camera or ()), *filter(None, [model.weights])]
        rig = list(inputs.sources) * inputs.is_rig
        writer = ResultsWriter(
            output, source, read, wanted, rig=rig, pictures=pictures, on_plan=bool(floor.landmarks)
        )
        with (
            tracking(model.estimator(thresholds), inputs) as cameras,
            between_frames(problems, quiet=source.live) as stop,
        ):
            with closing(writer):
                for step in with_progress(cameras.steps(floor, stop), source.selected_count):
                    writer.write(step)
                    tally.add(step)
            if tally.frames:
                print(*tally.lines(cameras, floor), *writer.written(), sep="\n")
            problems += [*inputs.problems, *filter(None, [floor.problem])]


@options.grouped
def calibrate(
    sources: options.Inputs,
    output: Annotated[Path, Option(help="A ROS calibration YAML, or a rig's. Pictures go beside it.")],
    *,
    known: options.CameraOptions,
    reading: options.SourceOptions,
    part: options.FrameOptions,
    pictures: options.Pictures = True,
    model: options.EstimatorOptions,
) -> None:
    """Learn a camera's lens and mount, or a whole rig, from its pictures, and draw the result."""
    from fisheye_pose3d.commands.calibrating import Checks
    from fisheye_pose3d.commands.inputs import opened
    from fisheye_pose3d.commands.processing import SeveralCameras, between_frames, tracking, with_progress
    from fisheye_pose3d.commands.summary import camera_lines
    from fisheye_pose3d.io.outputs import claiming
    from fisheye_pose3d.io.sources import ImageFiles
    from fisheye_pose3d.io.steps import Floor

    if output.is_dir():
        raise InputError(f"{output} is a folder; --output takes a file, such as camera.yaml")
    problems = list[str]()
    # A calibration describes the sensor, so its pictures are never turned.
    with opened(sources, known, reading, turn=False) as inputs, claiming(output, folder=False):
        checks = Checks(output, list(inputs.sources), pictures=pictures)
        ours = {path.resolve() for path in checks.paths}
        for source in inputs.sources.values():
            if isinstance(source, ImageFiles):
                source.paths = [path for path in source.paths if path.resolve() not in ours] or source.paths
                source.fps = reading.fps or _STILLS_HZ
        refuse_overwriting([output, *checks.paths], [*inputs.paths, *(known.camera or ())])
        part.apply(*inputs.sources.values())
        with (
            tracking(model.estimator(), inputs) as cameras,
            between_frames(problems, quiet=source.live) as stop,
        ):
            for step in with_progress(cameras.steps(Floor(), stop), inputs.fastest.selected_count):
                checks.add(step)
            problems += inputs.problems
            if not checks.views:
                return
            cameras.engine.finish_calibrating()
            cameras.engine.save_calibration(output)
            if checks.plan and isinstance(cameras, SeveralCameras):
                checks.plan.show_cameras(cameras.engine.poses)
                problems += [
                    f"{name}: {one.faults['unplaced']}"
                    for name, one in cameras.engine.status.items()
                    if not one.placed
                ]
            found = {name: (one.camera, one.up, one.height_m) for name, one in checks.saved().items()}
            print(*camera_lines(cameras, found, cameras.statuses()), output, sep="\n")
            print(*(f"{path}\n" for path in checks.write()), sep="", end="")
