"""Crops without a person, for the crop networks' personness scores."""

import numpy as np
from numpy.random import Generator

from fisheye_pose3d.geometry.regions import Region, overlaps
from fisheye_pose3d.geometry.sampling import SamplingMap
from fisheye_pose3d.geometry.tiling import Tile
from fisheye_pose3d.geometry.views import View, look_at, to_plane, turn
from fisheye_pose3d.networks.detector import Detector
from fisheye_pose3d.networks.layers import Network
from fisheye_pose3d.networks.specs import DETECTOR_MULTIPLE_PX
from fisheye_pose3d.perception.detection import Detections, PersonDetector, Sector
from fisheye_pose3d.perception.settings import PRESETS
from fisheye_pose3d.runtime.frame import DeviceFrame
from fisheye_pose3d.training.chance import log_uniform
from fisheye_pose3d.training.corpus import Corpus, Shot
from fisheye_pose3d.training.following import followed, slipped
from fisheye_pose3d.training.observations import trained
from fisheye_pose3d.training.stages.base import Finder, pick
from fisheye_pose3d.viz.progress import progress_bar

_MINED_PHOTOS, _MINED_FISHEYES = 3000, 800
_PHOTO_SIDE_PX = 512
_MIN_SCORE = 0.2
_ALARMS_PER_SHOT, _SLIPS_PER_SHOT, _KEPT = 3, 12, 10000
# Training shakes a crop, which would bring anyone who overlaps it by more back into its middle.
_BESIDE_IOU = 0.25


def negatives(corpus: Corpus, kind: type[Network], find: Finder) -> list[tuple[Shot, Region]]:
    """Random empty regions and, once it has been trained, many more that a `kind` takes for people."""
    complete = [source for source in corpus.shares() if not source.partial]
    shots = [shot for source in complete for shot in source.shots if shot.fully_labelled] + corpus.backgrounds
    hard = _mistaken(shots, kind, find) if find(Detector) and find(kind) else []
    rng = np.random.default_rng(0)
    wanted = min(len(hard) // 4 or _KEPT, 10 * len(shots))
    return hard + [found for _ in range(wanted) if (found := _anywhere(pick(rng, shots), rng))]


def _anywhere(shot: Shot, rng: Generator) -> tuple[Shot, Region] | None:
    camera = shot.camera
    ray = camera.unproject(rng.uniform(0.15, 0.85, 2) * (camera.width, camera.height))
    tall = log_uniform(rng, 0.08, 0.6) * min(camera.height / camera.fy, 1.5)
    region = Region(look_at(ray, shot.up), np.array([0.6, 1]) * tall)
    return (shot, region) if np.isfinite(ray).all() and _is_empty(shot, region) else None


def _mistaken(shots: list[Shot], kind: type[Network], find: Finder) -> list[tuple[Shot, Region]]:
    """The detector's false alarms and the ghosts in a fixed sample of `shots`: those most believed."""
    finder, network, rng = trained_finder(find), trained(kind, find), np.random.default_rng(0)
    photos, others = ([shot for shot in shots if shot.is_photo == wanted] for wanted in (True, False))
    chosen = photos[:: 1 + len(photos) // _MINED_PHOTOS] + others[:: 1 + len(others) // _MINED_FISHEYES]
    mistakes = []
    with progress_bar() as bar:
        for shot in bar.track(chosen, description="collecting false alarms"):
            starts = false_alarms(shot, detected(finder, shot)) + slipped(shot, _SLIPS_PER_SHOT, rng)
            for where, poses, _, false in followed(shot, network, starts):
                kept = false & (overlaps(shot.boxed_regions, where).max(0, initial=0) < _BESIDE_IOU)
                mistakes += [(poses.score[row], shot, where[row]) for row in np.flatnonzero(kept)]
    mistakes.sort(key=lambda mistake: -mistake[0])
    return [(shot, region) for _, shot, region in mistakes[:_KEPT]]


def trained_finder(find: Finder) -> PersonDetector:
    return PersonDetector(trained(Detector, find), PRESETS["fast"].px_per_rad)


def detected(finder: PersonDetector, shot: Shot, roll_rad: float = 0, zoom: float = 1) -> Detections:
    """The detector's candidates. A photograph can be turned and scaled first, to find other ones."""
    frame, camera = DeviceFrame(shot.pixels()), shot.camera
    if not shot.is_photo:
        return finder.detect(frame, camera, shot.up, _MIN_SCORE)
    longer = max(camera.width, camera.height)
    zoom, rotation = min(zoom, _PHOTO_SIDE_PX / longer), turn("z", roll_rad)
    side = max(2, int(longer * zoom // DETECTOR_MULTIPLE_PX)) * DETECTOR_MULTIPLE_PX
    view = View(rotation, np.full(2, camera.fx * zoom), (side, side))
    whole = Sector(Tile(view, -np.pi, np.pi), SamplingMap.of(view, camera))
    return finder.search(frame, whole, rotation @ shot.up, _MIN_SCORE)


def false_alarms(shot: Shot, candidates: Detections) -> Detections:
    return candidates[np.flatnonzero([_is_empty(shot, one) for one in candidates.region])[:_ALARMS_PER_SHOT]]


def _is_empty(shot: Shot, region: Region) -> bool:
    """Whether no labelled person holds the region's centre, or fills much of it."""
    for label in shot.image.labels:
        outline = to_plane(shot.outline(label) @ region.rotation) / region.extent
        low, high = outline.min(0, initial=np.inf), outline.max(0, initial=-np.inf)
        shared = np.clip(np.minimum(high, 0.5) - np.maximum(low, -0.5), 0, None).prod()
        if shared > 0.2 or ((low < 0) & (high > 0)).all():
            return False
    return True
