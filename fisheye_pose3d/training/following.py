"""Follows regions as a stream does, and says which of the poses that come of it are really of someone.

A crop that has slipped off a person can settle on the chair beside them, and borrow their arm to look alive.
Such a ghost is what a stream's false people mostly are, and no crop of empty clutter is like it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.geometry.calibration import Calibration
from fisheye_pose3d.geometry.regions import Region, overlaps
from fisheye_pose3d.geometry.skeleton import MIRRORED, TORSO
from fisheye_pose3d.perception.detection import Detections
from fisheye_pose3d.perception.pose2d import Pose2D, estimate_poses
from fisheye_pose3d.runtime.frame import DeviceFrame
from fisheye_pose3d.runtime.model import Model
from fisheye_pose3d.training.corpus import Shot

# The sigmas of a slipped region: of its centre as a share of the person's extent, and of its log size.
_SLIP_SHARE, _SLIP_LOG_SIZE = 0.5, 0.25
# A torso is someone's if its joints are this close to theirs, as a share of their extent, and nobody's if
# they are further than the second figure from everyone's.
_ON_SHARE, _OFF_SHARE = 0.15, 0.28
# Someone who is labelled with a box alone may be what a region shows, if they overlap by more than this.
_UNPOSED_IOU = 0.15
# In a photograph, what scores this much is more often someone whom the labels leave out.
_UNLABELLED_SCORE = 0.65


class Looks(NamedTuple):
    """Regions that were looked at, and what came of it. Some are neither `true` nor `false`."""

    where: Region
    poses: Pose2D
    true: Array
    false: Array


def slipped(shot: Shot, count: int, rng: Generator) -> Detections:
    """Regions near up to `count` of the shot's people."""
    people = shot.boxed
    people = [people[row] for row in rng.permutation(len(people))[:count]]
    return Detections.certain(list(shot.slipped(people, _SLIP_SHARE, _SLIP_LOG_SIZE, rng)))


def followed(shot: Shot, network: Model, starts: Detections) -> list[Looks]:
    """A look at each of `starts`, and another at the region that the first gave."""
    frame, calibration, looks = DeviceFrame(shot.pixels()), Calibration(shot.camera, shot.up), []
    for _ in range(2 if starts else 0):
        poses = estimate_poses(network, frame, calibration, starts)
        looks.append(Looks(starts.region, poses, *judged(shot, poses)))
        starts = replace(starts, region=poses.region)
    return looks


def judged(shot: Shot, poses: Pose2D) -> tuple[Array, Array]:
    """Which poses are of someone, and which are of nobody."""
    true, regions = np.zeros(len(poses), bool), shot.boxed_regions
    false = poses.score < (_UNLABELLED_SCORE if shot.is_photo else np.inf)
    shared = overlaps(regions, poses.region)
    for label, extent, overlap in zip(shot.boxed, regions.extent.max(1), shared, strict=True):
        joints = [joint for joint in TORSO if label.visibility[joint]]
        if len(joints) < 2:
            false &= overlap < _UNPOSED_IOU
            continue
        gaps = np.array([poses.rays, poses.rays[:, MIRRORED]]) - shot.camera.unproject(label.pixels)
        miss = np.linalg.norm(gaps[:, :, joints], axis=-1).mean(-1).min(0) / extent
        true |= (miss < _ON_SHARE) & (not label.ignore)
        false &= miss > _OFF_SHARE
    return true, false
