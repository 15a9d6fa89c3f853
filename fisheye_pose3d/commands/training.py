"""`synthesize` and `train`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from fisheye_pose3d.commands.options import Backgrounds, Mocap, Seed, train_extra
from fisheye_pose3d.errors import InputError


def synthesize(
    frames: Annotated[int, Option(min=1, max=1_000_000, help="How many frames to render.")],
    output: Annotated[Path, Option(help="A folder for the images and annotations.json.")],
    seed: Seed = 0,
    mocap: Mocap = None,
    backgrounds: Backgrounds = None,
    width: Annotated[int, Option(min=128, max=4096, help="Image width in pixels.")] = 1024,
    scene: Annotated[
        Literal["room", "workplace", "passage"],
        Option(
            help="workplace: stills of crowded tables, dark clothes and clutter, mostly from above. "
            "passage: stills of people who walk right under a low ceiling."
        ),
    ] = "room",
    mount: Annotated[Literal["ceiling", "wall", "robot"] | None, Option(help="Default: a mix.")] = None,
    people: Annotated[
        int | None, Option(min=0, max=100, help="Per scene. Default: up to 10, or 10 to 20 in a workplace.")
    ] = None,
    takes: Annotated[
        int, Option(min=1, max=40, help="So many stills in a row share their camera, light and people.")
    ] = 1,
    held_out: Annotated[
        bool, Option("--held-out", help="Bodies and mocap subjects that training never sees.")
    ] = False,
    sequence: Annotated[
        bool, Option("--sequence", help="One scene over time, with ids and velocities.")
    ] = False,
    cameras: Annotated[
        int, Option(min=1, max=16, help="Several film one sequence, written as videos with labels.json.")
    ] = 1,
    fps: Annotated[float, Option(min=0.1, max=240, help="A sequence's frame rate.")] = 15.0,
    camera_speed: Annotated[float, Option(min=0, max=10, help="In a sequence, metres a second.")] = 0.0,
    camera_turn: Annotated[float, Option(min=-6, max=6, help="In a sequence, radians a second.")] = 0.0,
    bag: Annotated[
        bool, Option("--bag", help="A sequence, also written as a bag with its ground truth.")
    ] = False,
    shard: Annotated[
        str, Option(help="K/N renders the Kth of N shares of the stills, as for one of N machines.")
    ] = "1/1",
    workers: Annotated[int, Option(min=1, max=256, help="Processes that render stills.")] = 1,
) -> None:
    """Render labelled multi-person fisheye scenes."""
    with train_extra():
        from fisheye_pose3d.training.render import synthesize as render
        from fisheye_pose3d.training.render.sequences import Drive

        rate = fps if sequence or bag or camera_speed or camera_turn or cameras > 1 else None
        drive = Drive(camera_speed, camera_turn)
        recipe = render.Recipe(
            frames,
            seed,
            width,
            mount,
            people,
            mocap,
            backgrounds,
            held_out,
            rate,
            drive,
            scene,
            cameras,
            takes,
        )
        if bag and cameras > 1:
            raise InputError("--bag holds one camera; several are written as videos")
        if bag and (output / "bag").exists():
            raise InputError(f"{output} already holds a bag; choose another --output")
        print(annotations := render.synthesize(recipe, output, shard, workers))
    if bag:
        from fisheye_pose3d.datasets.annotations import read_dataset
        from fisheye_pose3d.datasets.ground_truth import write_truth_bag

        write_truth_bag(read_dataset(annotations), output / "bag")
        print(output / "bag")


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
        list[str] | None,
        Option(
            help="detector, pose, pose-personness, student, student-personness, lifter, scene or root. "
            "Default: each in turn. Only when named: appearance, detector-factors, student-factors."
        ),
    ] = None,
    start: Annotated[
        str, Option(help="shipped, pretrained (backbones only), random, or a weights folder.")
    ] = "shipped",
    minutes: Annotated[
        float | None, Option(min=0.001, help="For each stage. Default: 10, or the paper's ten epochs.")
    ] = None,
    max_steps: Annotated[int | None, Option(min=1, help="For each stage.")] = None,
    batch_size: Annotated[int | None, Option(min=2, help="Default: the stage's own.")] = None,
    rate_factor: Annotated[float, Option(min=0, help="Multiplies the learning rates.")] = 1.0,
    workers: Annotated[int, Option(min=0, help="Processes that prepare batches.")] = 0,
    compiled: Annotated[
        bool, Option("--compile", help="pose, student: faster on a GPU, after a wait. Needs a C compiler.")
    ] = False,
    seed: Seed = 0,
    mixed_precision: Annotated[bool, Option(help="Use bfloat16 where the hardware has it.")] = True,
    config: Annotated[
        Literal["default", "paper"], Option(help="paper trains the paper's own architecture.")
    ] = "default",
    mpii: Annotated[Path | None, Option(help="paper: MPII, converted, to pre-train the heatmaps on.")] = None,
    fusion: Annotated[bool, Option(help="paper: fuse the whole image's features with the crop's.")] = True,
    reprojection: Annotated[
        bool, Option(help="paper: the re-projection loss, and with it the camera head.")
    ] = True,
    root: Annotated[
        Literal["linear", "area", "none"],
        Option(help="paper: its own head, RootNet's box area, or no root loss."),
    ] = "linear",
    backbone: Annotated[
        str | None, Option(help="paper: a ResNet of timm's. Default: resnet50.a1_in1k.")
    ] = None,
    side: Annotated[
        int | None, Option(min=32, max=1024, help="paper: the pictures' side. Default: 256.")
    ] = None,
) -> None:
    """Train the networks on photographs and rendered frames. Under torchrun, every process takes part."""
    with train_extra():
        from fisheye_pose3d.training import train as training
        from fisheye_pose3d.training.corpus import Corpus, Source
        from fisheye_pose3d.training.loop import Schedule
        from fisheye_pose3d.training.parallel import start_fabric

        known = training.STAGES | training.NAMED_STAGES
        if unknown := set(stage or []) - set(known):
            raise InputError(f"--stage must be one of {', '.join(known)}, not {unknown.pop()!r}")
        if config == "default" and (
            mpii or backbone or side or not fusion or not reprojection or root != "linear"
        ):
            raise InputError(
                "--mpii, --no-fusion, --no-reprojection, --root, --backbone and --side need --config paper"
            )
        if (config == "paper" and stage) or (side or 32) % 32:
            raise InputError("--config paper takes no --stage, and a --side that is a multiple of 32")
        schedule = Schedule(max_steps, minutes, batch_size, rate_factor, seed, workers, compiled)
        corpus = Corpus.load(data or [], pose_data or [], validation or [], backgrounds, mocap)
        runs, switches = [(name, corpus) for name in stage or training.STAGES], {}
        if config == "paper":
            runs = [("paper-2d", replace(corpus, sources=[Source(mpii)], validation=[]))] if mpii else []
            runs.append(("paper", corpus))
            chosen = {
                "fusion": fusion,
                "reprojection": reprojection,
                "root": root,
                "backbone": backbone,
                "side_px": side,
            }
            switches = {key: value for key, value in chosen.items() if value is not None}
        fabric = start_fabric(mixed_precision=mixed_precision)
        for name, its_corpus in runs:
            training.train(name, its_corpus, schedule, start, output, switches, fabric)
    print(output)


def convert(
    kind: Annotated[
        Literal["panoptic", "shelf", "h36m", "mpii", "cepdof", "coco"], Argument(metavar="FORMAT")
    ],
    inputs: Annotated[list[Path], Argument(help="The dataset's folders or annotation files.")],
    output: Annotated[Path, Option(help="A folder for annotations.json, and for any distorted images.")],
    images: Annotated[Path | None, Option(help="The images' folder, if it is not the usual one.")] = None,
    view: Annotated[
        list[str] | None, Option(help="A camera to take. Repeatable. Default: the paper's.")
    ] = None,
    every: Annotated[int, Option(min=1, help="Take one frame in this many.")] = 1,
    frames: Annotated[tuple[int, int] | None, Option(help="The first and last frame's numbers.")] = None,
    distort: Annotated[
        Literal["panoptic", "shelf"] | None,
        Option(help="Distort the images, with the paper's ranges for that set."),
    ] = None,
    grey: Annotated[bool, Option("--grey", help="With --distort, also take the colour out.")] = False,
    camera: Annotated[Path | None, Option(help="The images' calibration, as from `calibrate`.")] = None,
    seed: Seed = 0,
) -> None:
    """Convert a public dataset, or your own COCO keypoints, to this project's format."""
    from fisheye_pose3d.datasets.converters import convert as converting
    from fisheye_pose3d.datasets.converters.common import Selection

    selection = Selection(tuple(view or ()), every, frames, images)
    print(converting(kind, inputs, selection, output, camera, distort, seed, grey=grey))
