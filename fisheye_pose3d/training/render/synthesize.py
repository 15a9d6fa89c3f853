"""Renders a dataset to a folder."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fisheye_pose3d.errors import InputError
from fisheye_pose3d.io.dataset import LabelledImage, write_dataset
from fisheye_pose3d.io.images import list_images, write_image
from fisheye_pose3d.progress import progress_bar
from fisheye_pose3d.training.render.rig import random_rig
from fisheye_pose3d.training.render.sequences import Drive, sequence_scenes
from fisheye_pose3d.training.render.stills import still_scene
from fisheye_pose3d.training.render.studio import Scene, Studio

_FRAMES_PER_STOCK = 40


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


def synthesize(recipe: Recipe, output: Path) -> Path:
    """Write the images and `annotations.json`; after Ctrl-C it lists the frames that were finished."""
    annotations = output / "annotations.json"
    if annotations.exists() or any((output / "images").glob("*")):
        raise InputError(f"{output} already holds a dataset; choose another --output")
    backgrounds = list_images(recipe.backgrounds) if recipe.backgrounds else []
    if recipe.backgrounds and not backgrounds:
        raise InputError(f"{recipe.backgrounds}: there are no images in it")
    output.mkdir(parents=True, exist_ok=True)
    images = []
    with progress_bar() as bar:
        task = bar.add_task("loading the body model (a minute, the first time)", total=recipe.frames)
        studio = Studio(recipe.mocap, backgrounds, held_out=recipe.held_out)
        try:
            for number, scene in enumerate(_scenes(studio, recipe)):
                picture, labels = studio.shoot(scene, _rng(recipe, 2, number))
                path, rig = output / "images" / f"{number:06d}.jpg", scene.rig
                write_image(path, picture)
                mount = "ceiling" if rig.mount == "ceiling" else "forward"
                size = rig.camera.width, rig.camera.height
                image = LabelledImage(path, *size, labels, rig.camera, rig.up, float(rig.position[2]), mount)
                images.append(
                    replace(image, stamp_s=number / recipe.fps, camera_pose=rig.pose) if recipe.fps else image
                )
                bar.update(task, advance=1, description="rendering")
        finally:
            write_dataset(images, annotations)
    return annotations


def _rng(recipe: Recipe, purpose: int, number: int) -> np.random.Generator:
    return np.random.default_rng([recipe.seed, recipe.held_out, purpose, number])


def _scenes(studio: Studio, recipe: Recipe) -> Iterator[Scene]:
    if recipe.fps:
        studio.restock(_rng(recipe, 0, 0))
        rng = _rng(recipe, 1, 0)
        rig = random_rig(rng, recipe.width, recipe.mount or ("robot" if recipe.drive != Drive() else None))
        yield from sequence_scenes(studio, rig, recipe.drive, recipe.people, recipe.fps, recipe.frames, rng)
        return
    for number in range(recipe.frames):
        if number % _FRAMES_PER_STOCK == 0:
            studio.restock(_rng(recipe, 0, number))
        rng = _rng(recipe, 1, number)
        yield still_scene(studio, random_rig(rng, recipe.width, recipe.mount), recipe.people, rng)
