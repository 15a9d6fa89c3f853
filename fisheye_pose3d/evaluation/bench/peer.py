"""The peers' costs: MediaPipe's, in an environment of its own, and the paper's architecture's."""

import json
import subprocess
import tempfile
import time
from itertools import islice
from pathlib import Path

import numpy as np

from fisheye_pose3d.datasets.annotations import read_dataset
from fisheye_pose3d.errors import InputError
from fisheye_pose3d.evaluation.bench.cases import SCENE_FRAMES, Case, Figures
from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.regions import Region
from fisheye_pose3d.geometry.sampling import SamplingMap
from fisheye_pose3d.images import read_image

Crops = dict[str, list[Array]]
"""Each person's, in order."""
_CROP_SIZE = (256, 256)
_MAX_PEOPLE = 10
_PAPER_FRAMES = 5
# One instance a person. Only frames on which it keeps the person count, which leaves out its detector.
_SCRIPT = """
import json, sys, time
import mediapipe, numpy
costs = []
for crops in numpy.load(sys.argv[1]).values():
    with mediapipe.solutions.pose.Pose(static_image_mode=False, model_complexity=1) as pose:
        kept = 0
        for crop in crops:
            started = time.process_time()
            kept = kept + 1 if pose.process(crop).pose_landmarks else 0
            costs += [time.process_time() - started] * (kept > 2)
print(json.dumps({"version": mediapipe.__version__, "costs": costs}))
"""


def scene_crops(scene: Path) -> Crops:
    """From the true boxes and lens."""
    crops: Crops = {}
    for truth in read_dataset(scene):
        image, camera, up = read_image(truth.path), truth.assumed_camera(), truth.assumed_up()
        for label in truth.labels[:_MAX_PEOPLE]:
            crops.setdefault(f"p{label.person_id}", []).append(_crop(image, label.box, camera, up))
    return crops


def clip_crops(case: Case) -> Crops:
    """Of the nearest people whom this project finds at the clip's start."""
    from fisheye_pose3d.estimator import PoseEstimator

    crops: Crops = {}
    with PoseEstimator(case.preset, case.weights, case.device).stream() as stream:
        for index, image in enumerate(islice(case.images(), SCENE_FRAMES)):
            frame = stream.step(image, index / case.rate_hz)
            for person in frame.people[:_MAX_PEOPLE]:
                crops.setdefault(f"p{person.id}", []).append(_crop(image, person.box, frame.camera, frame.up))
    return crops


def _crop(image: Array, box: Array, camera: Camera, up: Array) -> Array:
    return SamplingMap.of(Region.of_box(box, camera, up).crop(_CROP_SIZE), camera).picture(image)[..., ::-1]


def time_mediapipe(python: Path, crops: Crops) -> Figures:
    """It is handed upright crops, and their cost is not counted."""
    with tempfile.TemporaryDirectory() as scratch:
        np.savez(path := Path(scratch) / "crops.npz", **crops)  # type: ignore[arg-type]
        done = subprocess.run([python, "-I", "-c", _SCRIPT, path], capture_output=True, text=True)
    if done.returncode:
        raise InputError(f"{python} could not run MediaPipe: {' '.join(done.stderr.splitlines()[-1:])}")
    answer = json.loads(done.stdout.splitlines()[-1])
    if not answer["costs"]:
        raise InputError("MediaPipe kept nobody in this scene")
    return {
        "version": answer["version"],
        "frames_kept": len(answer["costs"]),
        "core_ms_per_person": round(1000 * float(np.mean(answer["costs"])), 2),
    }


def time_paper(scene: Path, threads: int) -> Figures:
    """In eager PyTorch, handed true boxes. Its weights are random, which costs the same."""
    import torch

    from fisheye_pose3d.networks.paper import PaperNet
    from fisheye_pose3d.perception.paper import paper_inputs, squares_round
    from fisheye_pose3d.runtime.eager import as_input

    torch.set_num_threads(threads or 1)
    network, costs_s, people = PaperNet().eval(), [], []
    for truth in read_dataset(scene)[:_PAPER_FRAMES]:
        image = read_image(truth.path)
        squares = squares_round(np.array([label.box for label in truth.labels]))
        started_s = time.process_time()
        with torch.inference_mode():
            network(
                *map(as_input, paper_inputs(image, squares, truth.assumed_camera(), network.side_px).values())
            )
        costs_s.append(time.process_time() - started_s)
        people.append(len(squares))
    return {"people": float(np.mean(people)), "core_ms": round(1000 * float(np.mean(costs_s[1:])), 1)}
