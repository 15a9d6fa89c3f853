"""A pose network's real output for people with 3D labels, from which the later stages learn its mistakes."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np
import torch

from fisheye_pose3d.datasets.annotations import Label
from fisheye_pose3d.errors import InputError
from fisheye_pose3d.geometry.arrays import Array, unit
from fisheye_pose3d.geometry.calibration import Calibration
from fisheye_pose3d.geometry.skeleton import JOINTS, mid_hip
from fisheye_pose3d.networks.hposenet import HPoseNet
from fisheye_pose3d.networks.layers import Network
from fisheye_pose3d.networks.specs import SPECS
from fisheye_pose3d.perception.detection import Detections
from fisheye_pose3d.perception.pose2d import Pose2D, estimate_poses
from fisheye_pose3d.runtime.backend import choose_backend
from fisheye_pose3d.runtime.frame import DeviceFrame
from fisheye_pose3d.runtime.model import Model
from fisheye_pose3d.training.corpus import Shot, Source
from fisheye_pose3d.training.stages.base import Finder
from fisheye_pose3d.viz.progress import progress_bar

_MAX_PEOPLE = 150_000
_MIN_SCORE = 0.3
# The sigmas of a detector's region: of its centre as a share of the person's extent, and of its log size.
_SLIP_SHARE, _SLIP_LOG_SIZE = 0.04, 0.08
# A pose this far from its label, as a share of the body's extent, is of a neighbour.
_MAX_MISS = 0.25


@dataclass(frozen=True)
class Observation:
    shot: Shot
    image: Array
    poses: Pose2D
    labels: list[Label]

    @property
    def true_joints(self) -> Array:
        return _joints(self.labels)


def weights_of(kind: type[Network], find: Finder) -> Path:
    if (path := find(kind)) is None:
        raise InputError(f"this stage needs {kind.name} weights; train that stage first")
    return Path(path)


def trained(kind: type[Network], find: Finder) -> Model:
    """An earlier stage's network, as inference runs it."""
    return choose_backend("auto", torch.get_num_threads()).load(SPECS[kind.name], weights_of(kind, find))


def observe(sources: list[Source], find: Finder, kind: type[Network] = HPoseNet) -> Iterator[Observation]:
    """Each frame's people, through crops that are a little off, as a detector's are."""
    shots = [shot for source in sources for shot in source.shots if not shot.is_photo]
    if not shots:
        return
    rng, network, people = np.random.default_rng(0), trained(kind, find), 0
    with progress_bar() as bar:
        for shot in bar.track(shots, description="collecting poses"):
            labels, image = list(filter(_has_root, shot.image.labels)), shot.pixels()
            regions = shot.slipped(labels, _SLIP_SHARE, _SLIP_LOG_SIZE, rng)
            calibration = Calibration(shot.camera, shot.up)
            poses = estimate_poses(
                network, DeviceFrame(image), calibration, Detections.certain(list(regions))
            )
            if (kept := _reported(poses, _joints(labels))).any():
                yield Observation(shot, image, poses[kept], list(compress(labels, kept)))
            people += kept.sum()
            if people >= _MAX_PEOPLE:
                return


def _has_root(label: Label) -> bool:
    return not (label.ignore or label.joints_cam_m is None or np.isnan(mid_hip(label.joints_cam_m)).any())


def _joints(labels: list[Label]) -> Array:
    return np.array([label.joints_cam_m for label in labels]).reshape(-1, JOINTS, 3)


def _reported(poses: Pose2D, true_joints: Array) -> Array:
    miss = np.nan_to_num(np.linalg.norm(poses.rays - unit(true_joints), axis=-1))
    weights = poses.confidence + 1e-6
    near = (miss * weights).sum(1) < _MAX_MISS * poses.region.extent.max(1) * weights.sum(1)
    return np.asarray(near & (poses.score >= _MIN_SCORE))


def stacked(parts: list[dict[str, Array]]) -> dict[str, Array]:
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]} if parts else {}
