"""The networks and the stages of one frame, for a camera whose lens and mount are settled."""

from dataclasses import dataclass
from pathlib import Path

from fisheye_pose3d.arrays import Array
from fisheye_pose3d.calibration.scene import Calibration
from fisheye_pose3d.detection import Detection, PersonFinder
from fisheye_pose3d.errors import InputError
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.sampling import Sampler
from fisheye_pose3d.lifting import Body, lift, place
from fisheye_pose3d.networks.specs import CROP_SIZES, SHIPPED, SPECS, describe, weights_path
from fisheye_pose3d.posing import Poser, Sighting, distinct_sightings
from fisheye_pose3d.raw_posing import RawPoser
from fisheye_pose3d.runtime.backend import Backend, Runner
from fisheye_pose3d.settings import MAX_PEOPLE, Preset, Thresholds

_SECOND_LOOK_SHARE = 0.4


@dataclass(frozen=True)
class Networks:
    detector: Runner
    poser: Poser
    lifter: Runner
    scene: Runner
    root: Runner
    paper: RawPoser | None

    @staticmethod
    def load(backend: Backend, preset: Preset, weights: Path | None) -> "Networks":
        """`weights` is one network's file or a folder of them; the shipped ones fill in the rest."""
        own = {} if weights is None else own_weights(weights)
        # Someone who trained only one of the two crop networks wants that one, whatever the preset.
        poser = next((name for name in (preset.poser, *CROP_SIZES) if name in own), preset.poser)

        def load(name: str) -> Runner:
            return backend.load(SPECS[name], own.get(name) or weights_path(SHIPPED, name))

        paper = None
        if "paper" in own:
            network, config = load("paper"), describe(own["paper"])[1]
            paper = RawPoser(network, config["side_px"], config["reprojection"])
        return Networks(
            load("detector"),
            Poser(load(poser), CROP_SIZES[poser]),
            load("lifter"),
            load("hrootnet_scene"),
            load("hrootnet_root"),
            paper,
        )


def own_weights(weights: Path) -> dict[str, Path]:
    """The file of each network that a user's file or folder holds."""
    if not weights.exists():
        raise InputError(f"{weights}: no such weights file or folder")
    if weights.is_dir():
        own = {name: path for name in SPECS if (path := weights_path(weights, name)).exists()}
    else:
        own = {name: weights for name in SPECS if name == describe(weights)[0]}
    if not own:
        names = ", ".join(weights_path(weights, name).name for name in SPECS)
        raise InputError(f"{weights}: it holds none of {names}")
    return own


class Pipeline:
    def __init__(self, backend: Backend, preset: Preset, weights: Path | None) -> None:
        self.networks = Networks.load(backend, preset, weights)
        self.finder = PersonFinder(self.networks.detector, preset.px_per_rad)
        self.sampler = backend.sampler
        self._preset = preset

    def sight(self, sampler: Sampler, camera: Camera, up: Array, thresholds: Thresholds) -> list[Sighting]:
        """Everyone in the whole picture."""
        found = self.finder.find(sampler, camera, up, thresholds.min_detection)
        return self.confirm(sampler, camera, up, found[: 2 * MAX_PEOPLE], thresholds.min_score)

    def confirm(
        self,
        sampler: Sampler,
        camera: Camera,
        up: Array,
        candidates: list[Detection],
        min_score: float,
        framed: int = 0,
    ) -> list[Sighting]:
        """The candidates who are people, each once. The first `framed` come from tracks, and fit well."""
        if self._preset.second_look:
            first = self.networks.poser.look(sampler, camera, up, candidates[framed:])
            likely = distinct_sightings(first, min_score * _SECOND_LOOK_SHARE)
            candidates = candidates[:framed] + [Detection(one.region, one.detection_score) for one in likely]
        return distinct_sightings(self.examine(sampler, camera, up, candidates), min_score)

    def examine(
        self, sampler: Sampler, camera: Camera, up: Array, candidates: list[Detection]
    ) -> list[Sighting]:
        """One sighting for each candidate."""
        return self.networks.poser.look(sampler, camera, up, candidates, mirror=self._preset.second_look)

    def bodies(self, sampler: Sampler, sightings: list[Sighting], calibration: Calibration) -> list[Body]:
        if not sightings:
            return []
        if self.networks.paper:
            return self.networks.paper.bodies(sampler.image, sightings, calibration.camera)
        return place(
            self.networks.root, lift(self.networks.lifter, sightings, calibration.up), sightings, calibration
        )
