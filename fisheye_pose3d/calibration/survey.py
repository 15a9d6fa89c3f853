"""Calibrates from one frame: whatever the caller did not give."""

from dataclasses import dataclass

from fisheye_pose3d.arrays import Array
from fisheye_pose3d.calibration.mount import likeliest_up, people_evidence, room_evidence, ups_to_try
from fisheye_pose3d.calibration.scene import Calibration, SceneReading, read_scene
from fisheye_pose3d.geometry.sampling import Pyramid
from fisheye_pose3d.hints import Hints
from fisheye_pose3d.lifting import lift
from fisheye_pose3d.pipeline import Pipeline
from fisheye_pose3d.posing import Sighting, distinct_sightings
from fisheye_pose3d.settings import Thresholds

# Only clear people say where up is, and looking at only those keeps the search cheap.
WITNESSES = Thresholds(min_score=0.55, min_detection=0.25)


@dataclass(frozen=True)
class Survey:
    calibration: Calibration
    scene: SceneReading
    witnesses: list[Sighting]
    up_evidence: Array


def survey(pipeline: Pipeline, image: Array, pyramid: Pyramid, hints: Hints) -> Survey:
    given = hints.camera_for(image)
    scene = read_scene(pipeline.networks.scene, image)
    camera, evidence = given or scene.camera, room_evidence(scene.up_chances)
    witnesses: list[Sighting] = []
    for up in ups_to_try(evidence) if hints.up is None else ():
        seen = pipeline.sight(pyramid, camera, up, WITNESSES)
        witnesses = distinct_sightings(witnesses + seen, 0)
    if witnesses:
        evidence = evidence + people_evidence(lift(pipeline.networks.lifter, witnesses, None)).sum(0)
    up = likeliest_up(evidence) if hints.up is None else hints.up
    return Survey(Calibration(camera, up, scene.features), scene, witnesses, evidence)
