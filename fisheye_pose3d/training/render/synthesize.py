"""Renders a dataset to a folder."""

import multiprocessing
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Literal

import numpy as np

from fisheye_pose3d.datasets.annotations import LabelledImage, write_dataset
from fisheye_pose3d.errors import InputError
from fisheye_pose3d.images import list_images, write_image
from fisheye_pose3d.training.render.installations import Film, install
from fisheye_pose3d.training.render.look import Look
from fisheye_pose3d.training.render.outfit import Tailor
from fisheye_pose3d.training.render.rig import random_rig
from fisheye_pose3d.training.render.sequences import Drive, sequence_scenes
from fisheye_pose3d.training.render.stills import still_scene
from fisheye_pose3d.training.render.studio import Scene, Studio
from fisheye_pose3d.training.render.surveillance import SurveillanceLook
from fisheye_pose3d.training.render.workplaces import (
    passage_rig,
    passage_scene,
    workplace_rig,
    workplace_scene,
)
from fisheye_pose3d.training.render.workwear import WorkTailor
from fisheye_pose3d.viz.progress import progress_bar

_FRAMES_PER_STOCK = 40
# No scene has more people, so each cast of `takes` has ids of its own.
_IDS_PER_FRAME = 100
# For each kind of still: who dresses its people, what mounts its camera, what fills its room, and its light.
_STILLS = {
    "room": (Tailor, random_rig, still_scene, Look),
    "workplace": (WorkTailor, workplace_rig, workplace_scene, SurveillanceLook),
    "passage": (WorkTailor, passage_rig, passage_scene, SurveillanceLook),
}


@dataclass(frozen=True)
class Recipe:
    frames: int
    seed: int = 0
    width: int = 1024
    mount: str | None = None
    people: int | None = None
    mocap: Path | None = None
    backgrounds: Path | None = None
    held_out: bool = False
    fps: float | None = None
    """If set, the frames are one sequence at this rate."""
    drive: Drive = Drive()  # noqa: RUF009
    scene: Literal["room", "workplace", "passage"] = "room"
    cameras: int = 1
    """Several film one sequence."""
    takes: int = 1
    """So many stills in a row share their camera, light and people."""

    @property
    def sequence_mount(self) -> str | None:
        return self.mount or ("robot" if self.drive != Drive() else None)


def synthesize(recipe: Recipe, output: Path, shard: str = "1/1", workers: int = 1) -> Path:
    """Write the images and `annotations.json`; after Ctrl-C it lists the frames that were finished.

    A still depends only on the seed and its number, however the work is shared out. Several cameras
    are written as videos and `labels.json`.
    """
    annotations = output / "annotations.json"
    if annotations.exists() or any((output / "images").glob("*")) or any(output.glob("c[0-9]*.mp4")):
        raise InputError(f"{output} already holds a dataset; choose another --output")
    if recipe.backgrounds and not list_images(recipe.backgrounds):
        raise InputError(f"{recipe.backgrounds}: there are no images in it")
    share, shares = map(int, found.groups()) if (found := re.fullmatch(r"(\d+)/(\d+)", shard)) else (0, 0)
    if not 1 <= share <= shares:
        raise InputError(f"--shard must be like 2/8, from 1/N to N/N, not {shard!r}")
    if recipe.fps and max(shares, workers) > 1:
        raise InputError("a sequence can't be shared out; give each process a --seed of its own")
    if recipe.fps and recipe.scene != "room":
        raise InputError(f"--scene {recipe.scene} renders stills only, not a sequence")
    if recipe.fps and recipe.takes > 1:
        raise InputError("--takes renders stills only, not a sequence")
    if recipe.cameras > 1:
        return _film(recipe, output)
    numbers = range(recipe.frames * (share - 1) // shares, recipe.frames * share // shares)
    output.mkdir(parents=True, exist_ok=True)
    images: list[LabelledImage] = []
    with progress_bar() as bar:
        task = bar.add_task("loading the body model (a minute, the first time)", total=len(numbers))
        frames = (
            _frames(recipe, output, numbers) if workers == 1 else _shared(recipe, output, numbers, workers)
        )
        try:
            for image in frames:
                images.append(image)
                bar.update(task, advance=1, description="rendering")
        finally:
            if images:
                write_dataset(images, annotations)
    return annotations


def _film(recipe: Recipe, output: Path) -> Path:
    mount, rng = recipe.sequence_mount or "ceiling", _rng(recipe, 1, 0)
    if not recipe.fps or (mount != "robot" and recipe.drive != Drive()):
        raise InputError("several cameras film a sequence, and move only with --mount robot")
    output.mkdir(parents=True, exist_ok=True)
    with progress_bar() as bar:
        studio = _studio(recipe)
        studio.restock(_rng(recipe, 0, 0))
        middle, cameras = install(rng, recipe.width // 2 * 2, mount, recipe.cameras)
        story = partial(
            sequence_scenes, studio, middle, recipe.drive, recipe.people, recipe.fps, recipe.frames
        )
        scenes = zip(*(story(deepcopy(rng), eye=camera.position) for camera in cameras), strict=True)
        counted = bar.track(scenes, recipe.frames, description="rendering")
        Film(output, middle, cameras, recipe.fps).shoot(studio, counted, _rng(recipe, 2, 0))
    return output / "labels.json"


def _shared(recipe: Recipe, output: Path, numbers: range, workers: int) -> Iterator[LabelledImage]:
    size = min(_FRAMES_PER_STOCK, -(len(numbers) // -workers))
    parts = [numbers[start : start + size] for start in range(0, len(numbers), size)]
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        for images in pool.map(partial(_part, recipe, output), parts):
            yield from images


def _part(recipe: Recipe, output: Path, numbers: range) -> list[LabelledImage]:
    return list(_frames(recipe, output, numbers, _worker_studio))


def _studio(recipe: Recipe) -> Studio:
    return Studio(
        recipe.mocap, list_images(recipe.backgrounds) if recipe.backgrounds else [], held_out=recipe.held_out
    )


_worker_studio = cache(_studio)


def _frames(
    recipe: Recipe, output: Path, numbers: range, studio_for: Callable[[Recipe], Studio] = _studio
) -> Iterator[LabelledImage]:
    studio = studio_for(recipe)
    for number, scene in zip(numbers, _scenes(studio, recipe, numbers), strict=True):
        picture, labels = studio.shoot(scene, _rng(recipe, 2, number))
        path, rig = output / "images" / f"{number:06d}.jpg", scene.rig
        write_image(path, picture)
        mount, size = (
            "ceiling" if rig.mount == "ceiling" else "forward",
            (rig.camera.width, rig.camera.height),
        )
        image = LabelledImage(path, *size, labels, rig.camera, rig.up, float(rig.position[2]), mount)
        yield replace(image, stamp_s=number / recipe.fps, camera_pose=rig.pose) if recipe.fps else image


def _rng(recipe: Recipe, purpose: int, number: int) -> np.random.Generator:
    return np.random.default_rng([recipe.seed, recipe.held_out, purpose, number])


def _scenes(studio: Studio, recipe: Recipe, numbers: range) -> Iterator[Scene]:
    if recipe.fps:
        studio.restock(_rng(recipe, 0, 0))
        rng = _rng(recipe, 1, 0)
        rig = random_rig(rng, recipe.width, recipe.sequence_mount)
        yield from sequence_scenes(studio, rig, recipe.drive, recipe.people, recipe.fps, recipe.frames, rng)
        return
    (tailor, make_rig, make_scene, light), stocked = _STILLS[recipe.scene], None
    for number in numbers:
        first = number - number % recipe.takes
        if stocked != (stock := first - first % _FRAMES_PER_STOCK):
            studio.restock(_rng(recipe, 0, stock), tailor)
            stocked = stock
        rng = _rng(recipe, 1, number)
        if recipe.takes == 1:
            yield make_scene(studio, make_rig(rng, recipe.width, recipe.mount), recipe.people, rng)
            continue
        studio.casting = shared = _rng(recipe, 3, first)
        rig, look = make_rig(shared, recipe.width, recipe.mount), light.random(shared)
        scene = make_scene(studio, rig, recipe.people, rng)
        actors = [replace(one, person_id=one.person_id + _IDS_PER_FRAME * first) for one in scene.actors]
        yield replace(scene, look=look, actors=actors)
