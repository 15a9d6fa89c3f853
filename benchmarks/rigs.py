"""A labelled rig: EPFL's Campus, or what `synthesize --cameras` renders.

python benchmarks/rigs.py FOLDER [GIVEN] [FROM_S] [PRESET]

GIVEN is `poses` (every lens and pose), `first` (every lens, and the first pose) or `height` (only the first
camera's height). Frames before FROM_S seconds are processed, but not scored.
"""

import json
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.transform import Rotation
from scipy.stats import chi2

from fisheye_pose3d import Camera, PoseEstimator
from fisheye_pose3d.evaluation.metrics import best_pairing
from fisheye_pose3d.geometry.floor_frame import FloorFrame, transformed
from fisheye_pose3d.geometry.skeleton import LIMBS, mid_hip
from fisheye_pose3d.io.sources import open_source

MATCH_M = 1.0


def make_rig(estimator, folder, cameras, given):
    """Also the transform from the labels' world to the rig's."""
    poses, first = {name: np.array(about["pose"]) for name, about in cameras.items()}, next(iter(cameras))
    if given == "height":
        up, height_m = poses[first][2, :3], poses[first][2, 3]
        rig = estimator.rig(dict.fromkeys(cameras), heights={first: height_m})
        return rig, FloorFrame().from_camera(up, height_m) @ np.linalg.inv(poses[first])
    lenses = {name: Camera.load(folder / about["calibration"]) for name, about in cameras.items()}
    return estimator.rig(lenses, poses if given == "poses" else {first: poses[first]}), np.eye(4)


def score(labels, frames, to_rig, from_s):
    together, errors, counts = Counter(), [], Counter()
    for index, frame in enumerate(frames):
        true, found = labels["frames"].get(str(index), []), frame.people
        if index < from_s * labels["fps"] or not true:
            continue
        joints = transformed(to_rig, np.array([label["keypoints_3d"] for label in true])[..., :3])
        counts.update(labels=len(true), found=len(found))
        roots = np.reshape([person.root for person in found], (-1, 3))
        gaps_m = np.minimum(np.linalg.norm(mid_hip(joints)[:, None] - roots, axis=-1), MATCH_M)
        for row, column in zip(*linear_sum_assignment(gaps_m), strict=True):
            if gaps_m[row, column] < MATCH_M:
                person, off = found[column], found[column].joints - joints[row]
                together["together", true[row]["person_id"], person.id] += 1
                sigmas2 = mid_hip(off) @ np.linalg.solve(person.root_covariance, mid_hip(off))
                shared = len(true[row].get("seen_by", labels["cameras"])) > 1
                absolute_m = np.linalg.norm(off[LIMBS], axis=-1).mean()
                errors.append((absolute_m, gaps_m[row, column], sigmas2 < chi2.ppf(0.95, 3), shared))
    same, errors = sum(together[key] for key in best_pairing(together)), np.reshape(errors, (-1, 4))
    absolute_m, root_m, covered, shared = errors.T
    print(f"recall {len(errors) / counts['labels']:.3f}, id recall {same / counts['labels']:.3f}", end=", ")
    print(f"IDF1 {2 * same / counts.total():.3f}, of {counts['labels']} labels")
    print(
        f"absolute joint error {1000 * absolute_m.mean():.0f} mm, MRPE {1000 * root_m.mean():.0f} mm", end=""
    )
    if shared.any():
        print(f" ({1000 * root_m[shared > 0].mean():.0f} mm in the shared view)", end="")
    print(f", 95% coverage {covered.mean():.3f}")
    for name, pose in frames[min(round(from_s * labels["fps"]), len(frames) - 1)].poses.items():
        if pose is None:
            print(f"{name} is not placed")
            continue
        off = np.linalg.inv(to_rig @ labels["cameras"][name]["pose"]) @ pose
        turn_deg = np.degrees(Rotation.from_matrix(off[:3, :3]).magnitude())
        print(f"{name} is off by {100 * np.linalg.norm(off[:3, 3]):.1f} cm and {turn_deg:.2f} degrees")


def main(folder, given="poses", from_s=0, preset="fast"):
    folder = Path(folder)
    labels = json.loads((folder / "labels.json").read_text())
    rig, to_rig = make_rig(PoseEstimator(preset, threads=1), folder, labels["cameras"], given)
    videos = [open_source(folder / about["video"], labels["fps"]) for about in labels["cameras"].values()]
    frames, core_s = [], 0
    for items in zip(*videos, strict=True):
        images, started = (
            dict(zip(rig.cameras, (item.image for item in items), strict=True)),
            time.process_time(),
        )
        frames.append(rig.step(images, items[0].stamp_s, labels.get("rig_poses", {}).get(str(len(frames)))))
        core_s += time.process_time() - started
    score(labels, frames, to_rig, float(from_s))
    print(f"{1000 * core_s / len(frames):.0f} core-ms a step")


if __name__ == "__main__":
    main(*sys.argv[1:])
