"""HPoseNet's look at each candidate, through an upright crop."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fisheye_pose3d.arrays import Array
from fisheye_pose3d.detection import Detection
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.regions import Region, box_outline
from fisheye_pose3d.geometry.sampling import Pyramid, SamplingMap
from fisheye_pose3d.geometry.skeleton import MIRRORED
from fisheye_pose3d.networks.hposenet import CROP_SIZE
from fisheye_pose3d.runtime.backend import Runner
from fisheye_pose3d.tracking.appearance import body_colours

# Two sightings whose joints agree to this share of the body's extent are one person.
_SAME_JOINT = 0.09
_SAME_PERSON = 0.5


@dataclass(frozen=True)
class Sighting:
    """One person in 2D: the rays (17, 3) along which their joints were seen."""

    region: Region
    detection_score: float
    personness: float
    rays: Array
    confidence: Array
    depth_m: Array
    features: Array
    colours: Array

    @cached_property
    def score(self) -> float:
        """A person must convince the detector, look like a person, and show some joints."""
        clearest = np.sort(self.confidence)[-6:].mean()
        return float(self.personness * np.sqrt(clearest * min(1.0, 2 * self.detection_score)))


def look(
    hposenet: Runner,
    pyramid: Pyramid,
    camera: Camera,
    up: Array,
    candidates: list[Detection],
    *,
    mirror: bool = False,
) -> list[Sighting]:
    """All candidates in one batch; with `mirror`, each is averaged with its mirror image."""
    if not candidates:
        return []
    views = [candidate.region.crop(CROP_SIZE) for candidate in candidates]
    crops = np.stack([pyramid.sample(SamplingMap.of(view, camera)) for view in views])
    outputs = hposenet(np.concatenate([crops, crops[:, :, ::-1]]) if mirror else crops)
    pixels, confidence, depth_m, personness, boxes, features = (
        _merge_mirrored(*outputs) if mirror else outputs
    )
    sightings = []
    for index, (candidate, view) in enumerate(zip(candidates, views, strict=True)):
        low, high = (boxes[index].reshape(2, 2) + 1) / 2 * CROP_SIZE - 0.5
        outline = view.rays(box_outline(np.array([*(low + high) / 2, *np.maximum(high - low, 8), 0])))
        rays = view.rays(pixels[index])
        sure = confidence[index] * np.where(camera.contains(camera.project(rays)), 1, 0.2)
        sightings.append(
            Sighting(
                region=Region.around(outline, up),
                detection_score=candidate.score,
                personness=float(personness[index]),
                rays=rays,
                confidence=sure,
                depth_m=depth_m[index],
                features=features[index],
                colours=body_colours(crops[index], pixels[index], sure),
            )
        )
    return sightings


def _merge_mirrored(*outputs: Array) -> tuple[Array, ...]:
    pixels, confidence, depth_m, personness, boxes, features = (
        output.reshape(2, -1, *output.shape[1:]).copy() for output in outputs
    )
    for per_joint in (pixels, confidence, depth_m):
        per_joint[1] = per_joint[1][:, MIRRORED]
    pixels[1, ..., 0] = CROP_SIZE[0] - 1 - pixels[1, ..., 0]
    boxes[1] = boxes[1][:, [2, 1, 0, 3]] * (-1, 1, -1, 1)
    # Where the two disagree, the surer one wins: halfway between is nowhere on the body.
    apart = np.linalg.norm(pixels[0] - pixels[1], axis=-1) > 0.1 * CROP_SIZE[1]
    weights = np.where(apart, confidence == confidence.max(0), confidence + 1e-6)[..., None]
    merged = (pixels * weights).sum(0) / weights.sum(0)
    return (
        merged,
        confidence.mean(0) * np.where(apart, 0.75, 1),
        depth_m.mean(0),
        personness.mean(0),
        boxes.mean(0),
        features[0],
    )


def distinct_sightings(sightings: list[Sighting], min_score: float) -> list[Sighting]:
    """Those that reach `min_score`, best first, each person once."""
    kept: list[Sighting] = []
    for sighting in sorted(sightings, key=lambda sighting: -sighting.score):
        if sighting.score >= min_score and not (kept and _agreement(sighting, kept).max() > _SAME_PERSON):
            kept.append(sighting)
    return kept


def _agreement(sighting: Sighting, others: list[Sighting]) -> Array:
    """The share of a sighting's confident joints that lie on each other's, left and right aside."""
    rays = np.array([other.rays for other in others])
    extents = np.array([[other.region.extent.max()] for other in others])
    apart = np.minimum(
        *(np.linalg.norm(order - sighting.rays, axis=-1) for order in (rays, rays[:, MIRRORED]))
    )
    weights = sighting.confidence + 1e-6
    return np.asarray(np.exp(-((apart / extents / _SAME_JOINT) ** 2) / 2) @ weights / weights.sum())
