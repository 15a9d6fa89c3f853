"""`synthesize` and `train`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from fisheye_pose3d.errors import InputError

Mocap = Annotated[Path | None, Option(help="Motion capture (.npz). Without it, poses are generated.")]
Backgrounds = Annotated[Path | None, Option(help="A folder of pictures without people.")]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same samples.")]
_DEFAULT_MINUTES = 10.0


@contextmanager
def _train_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(f"{error.name} is missing; in the clone, run: pip install '.[train]'") from error


def synthesize(
    frames: Annotated[int, Option(min=1, max=1_000_000, help="How many frames to render.")],
    output: Annotated[Path, Option(help="A folder for the images and annotations.json.")],
    seed: Seed = 0,
    mocap: Mocap = None,
    backgrounds: Backgrounds = None,
    width: Annotated[int, Option(min=128, max=4096, help="Image width in pixels.")] = 1024,
    mount: Annotated[Literal["ceiling", "wall", "robot"] | None, Option(help="Default: a mix.")] = None,
    people: Annotated[int | None, Option(min=1, max=100, help="Per scene. Default: 2 to 10.")] = None,
    held_out: Annotated[
        bool, Option("--held-out", help="Bodies and mocap subjects that training never sees.")
    ] = False,
    sequence: Annotated[
        bool, Option("--sequence", help="One scene over time, with ids and velocities.")
    ] = False,
    fps: Annotated[float, Option(min=0.1, max=240, help="A sequence's frame rate.")] = 15.0,
    camera_speed: Annotated[float, Option(min=0, max=10, help="In a sequence, metres a second.")] = 0.0,
    camera_turn: Annotated[float, Option(min=-6, max=6, help="In a sequence, radians a second.")] = 0.0,
) -> None:
    """Render labelled multi-person fisheye scenes."""
    with _train_extra():
        from fisheye_pose3d.training.render import synthesize as render
        from fisheye_pose3d.training.render.sequences import Drive

        rate = fps if sequence or camera_speed or camera_turn else None
        drive = Drive(camera_speed, camera_turn)
        recipe = render.Recipe(frames, seed, width, mount, people, mocap, backgrounds, held_out, rate, drive)
        print(render.synthesize(recipe, output))


def train(
    output: Annotated[Path, Option(help="A folder for weights and checkpoints. A run in it is resumed.")],
    data: Annotated[
        list[Path] | None, Option(help="Annotations in which everyone is labelled. Repeatable.")
    ] = None,
    pose_data: Annotated[
        list[Path] | None, Option(help="Annotations that leave out bystanders, as LSP does.")
    ] = None,
    validation: Annotated[list[Path] | None, Option(help="Annotations to validate on. Repeatable.")] = None,
    backgrounds: Backgrounds = None,
    mocap: Mocap = None,
    stage: Annotated[
        list[str] | None, Option(help="detector, pose, lifter, scene or root. Default: each in turn.")
    ] = None,
    start: Annotated[
        str, Option(help="shipped, pretrained (backbones only), random, or a weights folder.")
    ] = "shipped",
    minutes: Annotated[
        float | None, Option(min=0.001, help="For each stage. Default: 10, without --max-steps.")
    ] = None,
    max_steps: Annotated[int | None, Option(min=1, help="For each stage.")] = None,
    batch_size: Annotated[int | None, Option(min=2, help="Default: the stage's own.")] = None,
    rate_factor: Annotated[float, Option(min=0, help="Multiplies the learning rates.")] = 1.0,
    workers: Annotated[int, Option(min=0, help="Processes that prepare batches.")] = 0,
    seed: Seed = 0,
) -> None:
    """Train the networks on photographs and rendered frames."""
    with _train_extra():
        from fisheye_pose3d.training import train as training
        from fisheye_pose3d.training.corpus import Corpus
        from fisheye_pose3d.training.loop import Schedule

        if unknown := set(stage or []) - set(training.STAGES):
            raise InputError(f"--stage must be one of {', '.join(training.STAGES)}, not {unknown.pop()!r}")
        minutes = minutes or (None if max_steps else _DEFAULT_MINUTES)
        schedule = Schedule(max_steps, minutes, batch_size, rate_factor, seed, workers)
        corpus = Corpus.load(data or [], pose_data or [], validation or [], backgrounds, mocap)
        for name in stage or training.STAGES:
            training.train(name, corpus, schedule, start, output)
    print(output)
