"""The networks and the stages of one frame, for a camera whose lens and mount are settled."""

from dataclasses import dataclass
from pathlib import Path

from fisheye_pose3d.arrays import Array
from fisheye_pose3d.calibration.scene import Calibration
from fisheye_pose3d.detection import Detection, PersonFinder, supported
from fisheye_pose3d.errors import InputError
from fisheye_pose3d.geometry.camera import Camera
from fisheye_pose3d.geometry.sampling import Pyramid
from fisheye_pose3d.lifting import Body, lift, place
from fisheye_pose3d.networks.detector import Detector
from fisheye_pose3d.networks.hposenet import HPoseNet
from fisheye_pose3d.networks.hrootnet import RootHead, SceneBranch
from fisheye_pose3d.networks.lifter import Lifter
from fisheye_pose3d.networks.weights import SHIPPED, network_name, weights_path
from fisheye_pose3d.posing import Sighting, distinct_sightings, look
from fisheye_pose3d.runtime.backend import Backend, Runner
from fisheye_pose3d.settings import MAX_PEOPLE, Preset, Thresholds

_KINDS = (Detector, HPoseNet, Lifter, SceneBranch, RootHead)
_SECOND_LOOK_SHARE = 0.4


@dataclass(frozen=True)
class Networks:
    detector: Runner
    hposenet: Runner
    lifter: Runner
    scene: Runner
    root: Runner

    @staticmethod
    def load(backend: Backend, weights: Path | None) -> "Networks":
        """`weights` is one network's file or a folder of them; the shipped ones fill in the rest."""
        paths = {kind: weights_path(SHIPPED, kind) for kind in _KINDS}
        if weights is not None:
            if not weights.exists():
                raise InputError(f"{weights}: no such weights file or folder")
            if weights.is_dir():
                own = {kind: path for kind in _KINDS if (path := weights_path(weights, kind)).exists()}
            else:
                own = {kind: weights for kind in _KINDS if kind.name == network_name(weights)}
            if not own:
                names = ", ".join(path.name for path in paths.values())
                raise InputError(f"{weights}: it holds none of {names}")
            paths |= own
        return Networks(*(backend.load(kind, path) for kind, path in paths.items()))


class Pipeline:
    def __init__(self, networks: Networks, preset: Preset) -> None:
        self.networks = networks
        self._preset = preset
        self._finder = PersonFinder(networks.detector, preset.px_per_rad)

    def sight(
        self,
        pyramid: Pyramid,
        camera: Camera,
        up: Array,
        thresholds: Thresholds,
        expected: list[Detection] | None = None,
        *,
        sweep: bool = True,
    ) -> list[Sighting]:
        """Look where tracks `expected` someone and, with `sweep`, at whatever the detector finds."""
        candidates = expected or []
        if sweep:
            found = self._finder.find(pyramid, camera, up, thresholds.min_detection)
            candidates = supported(candidates, found[: 2 * MAX_PEOPLE], thresholds.min_detection)
        if self._preset.second_look:
            first = look(self.networks.hposenet, pyramid, camera, up, candidates)
            likely = distinct_sightings(first, thresholds.min_score * _SECOND_LOOK_SHARE)
            candidates = [Detection(sighting.region, sighting.detection_score) for sighting in likely]
        return distinct_sightings(self.examine(pyramid, camera, up, candidates), thresholds.min_score)

    def examine(
        self, pyramid: Pyramid, camera: Camera, up: Array, candidates: list[Detection]
    ) -> list[Sighting]:
        """One sighting for each candidate."""
        return look(self.networks.hposenet, pyramid, camera, up, candidates, mirror=self._preset.second_look)

    def bodies(
        self, sightings: list[Sighting], calibration: Calibration, height_m: float | None
    ) -> list[Body]:
        if not sightings:
            return []
        lifted = lift(self.networks.lifter, sightings, calibration.up)
        return place(self.networks.root, lifted, sightings, calibration.features, calibration.up, height_m)
