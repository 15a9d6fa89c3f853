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
_STILLS_HZ = 1 / 30


@options.grouped
def run(
    source: options.Input,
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
    """Find the skeletons in an image, a folder, a video, a bag or a live camera's frames."""
    from fisheye_pose3d.commands.processing import between_frames, process
    from fisheye_pose3d.commands.summary import Tally, alignment_lines, calibration_lines, status_of_stills
    from fisheye_pose3d.images import Framing
    from fisheye_pose3d.io.outputs import claiming
    from fisheye_pose3d.io.results_file import ResultsWriter
    from fisheye_pose3d.io.sources import open_source
    from fisheye_pose3d.io.steps import Floor

    wanted = set(",".join(formats or []).lower().replace(",", " ").split()) - {"jsonl"}
    if unknown := wanted - set(_FORMATS):
        raise InputError(f"--format takes {', '.join(_FORMATS)}, not {unknown.pop()!r}")
    given, thresholds, floor, tally = (
        known.given(),
        Thresholds(min_score=min_score),
        Floor(plan.landmarks()),
        Tally(),
    )
    wanted |= {"overlay"} if draw else set()
    others = [path for path in (known.camera, model.weights) if path]
    with (
        closing(open_source(source, reading.fps, reading.choices(), Framing(given.given.camera))) as frames,
        claiming(output, folder=True),
    ):
        part.apply(frames)
        writer = ResultsWriter(
            output, frames, others, wanted, pictures=pictures, on_plan=bool(floor.landmarks)
        )
        estimator, status = model.estimator(thresholds), status_of_stills(given)
        with between_frames(frames.problems, quiet=frames.live) as stop:
            with closing(writer):
                for item, frame, stream in process(estimator, frames, given, stop):
                    writer.write(step := floor.step(item, frame, item.pose))
                    tally.add(step)
                    status = status if item.stamp_s is None else stream.calibration_status
            if tally.last:
                lines = tally.lines(frames) + calibration_lines(frame.camera, frame.up, frame.height, status)
                lines += alignment_lines(floor.alignment, frame.height) if floor.alignment else []
                print(*lines, *writer.written(), sep="\n")
            frames.problems += [floor.problem] * bool(floor.problem)


@options.grouped
def calibrate(
    source: options.Input,
    output: Annotated[Path, Option(help="A ROS calibration YAML. Its picture goes beside it.")],
    *,
    known: options.CameraOptions,
    reading: options.SourceOptions,
    part: options.FrameOptions,
    pictures: options.Pictures = True,
    model: options.EstimatorOptions,
) -> None:
    """Learn one camera's lens and mount from its pictures, and draw the result."""
    import cv2

    from fisheye_pose3d.calibration.files.store import read_calibration
    from fisheye_pose3d.commands.processing import between_frames, process
    from fisheye_pose3d.commands.summary import calibration_lines
    from fisheye_pose3d.images import Framing, write_image
    from fisheye_pose3d.io.outputs import claiming
    from fisheye_pose3d.io.sources import ImageFiles, open_source
    from fisheye_pose3d.viz.calibration_picture import calibration_picture

    if output.is_dir():
        raise InputError(f"{output} is a folder; --output takes a file, such as camera.yaml")
    given, picture_path, last = known.given(), output.with_suffix(".check.jpg"), None
    # A calibration describes the sensor, so its pictures are never turned.
    framing = Framing(given.given.camera, turn=False)
    with (
        closing(open_source(source, reading.fps, reading.choices(), framing)) as frames,
        claiming(output, folder=False),
    ):
        if isinstance(frames, ImageFiles):
            frames.paths = [
                path for path in frames.paths if path.resolve() != picture_path.resolve()
            ] or frames.paths
            frames.fps = reading.fps or _STILLS_HZ
        refuse_overwriting([output, picture_path], frames.paths + ([known.camera] if known.camera else []))
        part.apply(frames)
        estimator = model.estimator()
        with between_frames(frames.problems, quiet=frames.live) as stop:
            for item, frame, stream in process(estimator, frames, given, stop):
                if last is None or item.image[::16, ::16].std() > last[0][::16, ::16].std() / 2:
                    last = item.image, frame, stream
            if last is None:
                return
            image, frame, stream = last
            stream.finish_calibrating()
            stream.save_calibration(output)
            picture_path.unlink(missing_ok=True)  # If the next write fails, it would show another lens.
            saved, status = read_calibration(output), stream.calibration_status
            print(*calibration_lines(saved.camera, saved.up, saved.height_m, status), output, sep="\n")
            if pictures:
                lens, upward = saved.camera, frame.up if saved.up is None else saved.up
                image = cv2.resize(image, (lens.width, lens.height))
                write_image(picture_path, calibration_picture(image, lens, upward, saved.height_m))
                print(picture_path)
