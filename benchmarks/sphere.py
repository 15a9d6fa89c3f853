"""Rendered scenes through each lens of a 360° camera alone, as a dual-fisheye frame, and as a panorama.

python benchmarks/sphere.py FOLDER [SCENES] [SEED]

It writes the datasets `single`, `dual_fisheye` and `equirectangular` into FOLDER, for `evaluate`.
"""

import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from fisheye_pose3d import Camera
from fisheye_pose3d.datasets.annotations import LabelledImage, write_dataset
from fisheye_pose3d.geometry import lens
from fisheye_pose3d.geometry.views import turn
from fisheye_pose3d.images import write_image
from fisheye_pose3d.training.render.rig import random_rig
from fisheye_pose3d.training.render.sphere import joined, seeing_all_round, shoot_lenses, stitched
from fisheye_pose3d.training.render.stills import still_scene
from fisheye_pose3d.training.render.studio import Studio

SIDE_PX, PEOPLE, APART_M = 960, 6, 0.025


def shots(studio, number, rng):
    """Every third camera has its sensors on their sides, and every fourth frame is stacked."""
    rim_rad, k = np.radians(rng.uniform(188, 205) / 2), np.array([rng.normal(-0.01, 0.015), 0, 0, 0])
    focal = SIDE_PX / 2 * rng.uniform(0.96, 1.01) / lens.distort(rim_rad, k)
    camera = Camera(focal, focal, *rng.normal((SIDE_PX - 1) / 2, 3, 2), k, SIDE_PX, SIDE_PX)
    rig = replace(random_rig(rng, SIDE_PX, "robot"), camera=camera, rim_rad=rim_rad)
    rig = replace(rig, position=np.array([0, 0, rng.uniform(0.8, 2.2)]))
    scene = still_scene(studio, seeing_all_round(rig), PEOPLE, rng)
    scene = replace(scene, rig=rig, look=replace(scene.look, clock=False))
    askew = turn("x", rng.normal(0, 0.008)) @ turn("z", rng.normal(0, 0.01))
    upright = shoot_lenses(studio, scene, turn("y", np.pi) @ askew, APART_M, rng)
    lenses = upright
    if number % 3 == 2:
        on_its_side = replace(scene, rig=replace(rig, rotation=rig.rotation @ turn("z", np.pi / 2)))
        lenses = shoot_lenses(studio, on_its_side, turn("xy"[number % 2], np.pi) @ askew, APART_M, rng)
    return [*upright, joined(lenses, stacked=number % 4 == 3), stitched(upright)]


def main(folder, scenes=24, seed=2):
    studio, datasets = Studio(None, [], held_out=True), defaultdict(list)
    studio.restock(np.random.default_rng(int(seed)))
    for number in range(int(scenes)):
        for shot in shots(studio, number, np.random.default_rng([int(seed), number])):
            rig, name = shot.rig, shot.rig.camera.projection
            path = Path(folder) / name / f"{len(datasets[name]):03d}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            write_image(path, shot.image)
            # Someone whom a lens's rim cuts is the other lens's, and would only flatter the comparison.
            labels = [replace(one, ignore=one.ignore or not one.visibility.all()) for one in shot.labels]
            size = rig.camera.width, rig.camera.height
            datasets[name].append(
                LabelledImage(path, *size, labels, rig.camera, rig.up, rig.position[2], "forward")
            )
    for name, images in datasets.items():
        write_dataset(images, Path(folder) / name / "annotations.json")


if __name__ == "__main__":
    main(*sys.argv[1:])
