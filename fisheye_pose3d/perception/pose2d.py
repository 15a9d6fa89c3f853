"""Each candidate's 2D joints, from an upright crop."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from fisheye_pose3d.geometry.arrays import Array, unit
from fisheye_pose3d.geometry.batch import Batch
from fisheye_pose3d.geometry.calibration import Calibration
from fisheye_pose3d.geometry.regions import Region, box_outline, upright_boxes
from fisheye_pose3d.geometry.sampling import sampling_maps
from fisheye_pose3d.geometry.skeleton import JOINTS, MIRRORED, ON_BODY, TORSO
from fisheye_pose3d.geometry.views import from_plane
from fisheye_pose3d.networks.specs import CROP_SIZES, SIGNATURE_FEATURES, SUMMARY_FEATURES
from fisheye_pose3d.perception.detection import NO_DETECTIONS, Detections, suppress_repeats
from fisheye_pose3d.runtime.batching import Job, alone
from fisheye_pose3d.runtime.frame import DeviceFrame
from fisheye_pose3d.runtime.model import Model

# Two estimates of one joint agree to about this share of the body's extent. Poses that share half
# of their joints are of one person, since neighbours share only a few.
_SAME_JOINT, _SAME_PERSON = 0.09, 0.5
# Head and shoulders are few joints, and a neighbour's may be right behind, so they must agree better.
_BUST, _SAME_BUST = slice(0, 7), 0.65
# Flesh and clothes reach this share of a body's extent from its skeleton. A child in front of an adult
# scores as well as they do, and someone half hidden shows more of their joints beside the one in front.
_LIMB_SHARE, _CLEARLY_SURER, _COVERED_SHARE = 0.07, 0.1, 0.7
# Scores flicker by about this much, so a rival must beat a tracked pose by more.
_CLEARLY_BETTER = 0.05
# A joint outside the picture is a guess, whatever the network makes of the black there.
_OUTSIDE_CONFIDENCE = 0.2
# The pose networks can doubt a dark figure from above of whom the detector is sure. That alone is never
# enough to report someone, but it lets a stream watch them.
_PERSONNESS_BY_DETECTION = (0.4, 0.7), (0.0, 0.4)
# Head and shoulders are this many joints, and are all that a desk or the view from above may leave.
_CLEAREST_JOINTS = 6
# Clutter can pass for a head and a few limbs, but seldom for a pair of shoulders or hips.
_SCORE_SHARE_BY_TORSO = (0.3, 0.6), (0.5, 1.0)


class Look(IntEnum):
    """Where a pose comes from."""

    SEEN = 0
    UNCHANGED = 1
    """It is an earlier frame's. Too little has changed there to ask a network, or there was no time."""
    MISSED = 2
    """It is an earlier frame's. The networks saw nobody now, but most of the body is as it was."""


def is_fresh(looks: Array) -> Array:
    """Which poses are this frame's, and not remembered."""
    return np.asarray(looks == Look.SEEN)


@dataclass(frozen=True)
class Pose2D(Batch):
    region: Region
    """The body's extent, as the pose network sees it."""
    detection_score: Array
    score: Array
    rays: Array
    """(n, 17, 3): the directions in which the joints were seen."""
    confidence: Array
    depth_m: Array
    """Each joint's rough distance past the root's."""
    features: Array
    signature: Array
    """Of their appearance, in a stream. All zeros says nothing."""
    key: Array
    """That of the region in which it was found."""
    look: Array
    """A `Look`."""
    stirred: Array
    """Whether a fixed camera has seen the body move since the last look."""

    @staticmethod
    def blank(where: Detections) -> "Pose2D":
        """Of nobody, in these regions. The joints lie down each one's middle, where a body would stir."""
        count = len(where)
        plane = np.outer(np.linspace(-0.4, 0.4, JOINTS), (0, 1)) * where.region.extent[:, None]
        return Pose2D(
            region=where.region,
            detection_score=where.score,
            score=np.zeros(count),
            rays=from_plane(plane) @ where.region.rotation.swapaxes(1, 2),
            confidence=np.zeros((count, JOINTS)),
            depth_m=np.zeros((count, JOINTS)),
            features=np.zeros((count, SUMMARY_FEATURES)),
            signature=np.zeros((count, SIGNATURE_FEATURES)),
            key=where.key,
            look=np.full(count, Look.MISSED),
            stirred=np.zeros(count, bool),
        )

    @property
    def fresh(self) -> Array:
        return is_fresh(self.look)

    def distinct(self, min_score: Array | float, besides: "Pose2D | None" = None) -> "Pose2D":
        """Those that reach `min_score`, best first, each person once.

        Someone who is among `besides` is given only if this pose is clearly better.
        """
        ours = self[self.score >= min_score]
        everyone = ours + besides if ours and besides else ours
        if len(everyone) < 2:
            return ours
        rival = np.arange(len(everyone)) >= len(ours)
        order = np.argsort(-(everyone.score + _CLEARLY_BETTER * rival), kind="stable")
        kept = order[suppress_repeats(everyone[order].repeats())]
        return everyone[kept[~rival[kept]]]

    def repeats(self) -> Array:
        """Whether pose i is of the same person as pose j: the body agrees, or the head and shoulders do.

        Two crops of someone behind a desk often differ wholly on the legs.
        """
        joints, weights = self.rays.swapaxes(0, 1), self.confidence.T[..., None] + 1e-6
        cosines = np.maximum(joints @ joints.swapaxes(1, 2), joints @ joints[MIRRORED].swapaxes(1, 2))
        near = weights * np.exp(
            np.maximum((cosines - 1) / (self.region.extent.max(1) * _SAME_JOINT) ** 2, -30)
        )
        whole, bust = (near[part].sum(0) / weights[part].sum(0) for part in (slice(None), _BUST))
        same_region = (self.key[:, None] == self.key) & (self.key > 0)
        return np.asarray(same_region | (whole > _SAME_PERSON) | (bust > _SAME_BUST))

    def covered(self) -> Array:
        """Whether what pose i claims to see lies on the body of j, a larger and surer one.

        Such a pose is an arm or a leg that was taken for a whole person.
        """
        extent = self.region.extent.max(1)
        apart = self.region.direction @ self.region.direction.T < np.cos(extent / 2)
        covered = ~apart & (extent[:, None] < extent) & (self.score[:, None] < self.score - _CLEARLY_SURER)
        small, large = covered.nonzero()
        points = unit(ON_BODY @ self.rays[large]) * (self.confidence[large] @ ON_BODY.T > 0.5)[..., None]
        nearest = (self.rays[small] @ points.swapaxes(1, 2)).max(-1)
        on_body, weights = nearest > np.cos(_LIMB_SHARE * extent[large])[:, None], self.confidence[small] ** 2
        covered[small, large] = (on_body * weights).sum(1) > _COVERED_SHARE * weights.sum(1)
        return covered


NO_POSES = Pose2D.blank(NO_DETECTIONS)


def estimate_poses(
    network: Model, frame: DeviceFrame, calibration: Calibration, candidates: Detections
) -> Pose2D:
    return alone(estimating_poses(network, frame, calibration, candidates))


def estimating_poses(
    network: Model,
    frame: DeviceFrame,
    calibration: Calibration,
    candidates: Detections,
    *,
    mirror: bool = False,
) -> Job[Pose2D]:
    """By HPoseNet or its student. With `mirror`, each crop is averaged with its mirror image."""
    if not candidates:
        return NO_POSES
    camera, size = calibration.camera, CROP_SIZES[network.spec.name]
    views = candidates.region.crop(size)
    seen = yield network, {"crops": frame.sample(sampling_maps(views, camera), mirror=mirror)}
    seen = _merge_mirrored(size, seen) if mirror else seen
    low, high = (seen["box"].reshape(-1, 2, 2).swapaxes(0, 1) + 1) / 2 * size - 0.5
    outlines = views.rays(box_outline(upright_boxes(low, np.maximum(high, low + 8))))
    rays = views.rays(seen["pixels"])
    pixels = camera.project(rays)
    confidence = seen["confidence"] * np.where(camera.contains(pixels), 1, _OUTSIDE_CONFIDENCE)
    # A person must look like one, show some joints, and convince the detector.
    clearest = np.sort(confidence)[:, -_CLEAREST_JOINTS:].mean(1)
    personness = np.maximum(seen["personness"], np.interp(candidates.score, *_PERSONNESS_BY_DETECTION))
    torso = confidence[:, TORSO].reshape(-1, 2, 2).mean(2).max(1)
    personness *= np.interp(torso, *_SCORE_SHARE_BY_TORSO)
    return Pose2D(
        region=Region.around(outlines, calibration.up),
        detection_score=candidates.score,
        score=personness * np.sqrt(clearest * np.minimum(1.0, 2 * candidates.score)),
        rays=rays,
        confidence=confidence,
        depth_m=seen["depth_m"],
        features=seen["features"],
        signature=np.zeros((len(candidates), SIGNATURE_FEATURES)),
        key=candidates.key,
        look=np.full(len(candidates), Look.SEEN),
        stirred=np.zeros(len(candidates), bool),
    )


def _merge_mirrored(size: tuple[int, int], outputs: dict[str, Array]) -> dict[str, Array]:
    both = {name: output.reshape(2, -1, *output.shape[1:]).copy() for name, output in outputs.items()}
    pixels, confidence, boxes = both["pixels"], both["confidence"], both["box"]
    for per_joint in (pixels, confidence, both["depth_m"]):
        per_joint[1] = per_joint[1][:, MIRRORED]
    pixels[1, ..., 0] = size[0] - 1 - pixels[1, ..., 0]
    boxes[1] = boxes[1][:, [2, 1, 0, 3]] * (-1, 1, -1, 1)
    # Where the two disagree, the surer one wins: halfway between is nowhere on the body.
    apart = np.linalg.norm(pixels[0] - pixels[1], axis=-1) > 0.1 * size[1]
    weights = np.where(apart, confidence == confidence.max(0), confidence + 1e-6)[..., None]
    return {name: output.mean(0) for name, output in both.items()} | {
        "pixels": (pixels * weights).sum(0) / weights.sum(0),
        "confidence": confidence.mean(0) * np.where(apart, 0.75, 1),
        "features": both["features"][0],
    }
