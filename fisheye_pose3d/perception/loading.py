"""Loads the networks of a preset, and puts a perceiver together from them."""

from pathlib import Path

from fisheye_pose3d.errors import InputError
from fisheye_pose3d.networks.specs import CROP_SIZES, SHIPPED, SPECS, describe, weights_path
from fisheye_pose3d.perception.detection import PersonDetector
from fisheye_pose3d.perception.paper import PaperPerceiver
from fisheye_pose3d.perception.perceiver import Perceiver
from fisheye_pose3d.perception.settings import Preset
from fisheye_pose3d.perception.verifier import MirrorVerifier, StudentVerifier, Verifier
from fisheye_pose3d.runtime.backend import Backend
from fisheye_pose3d.runtime.model import Model


class Networks:
    """`weights` is one network's file or a folder of them; the shipped ones fill in the rest."""

    def __init__(self, backend: Backend, weights: Path | None) -> None:
        self._backend, self._own = backend, {} if weights is None else own_weights(weights)

    def load(self, name: str) -> Model:
        return self._backend.load(SPECS[name], self._own.get(name) or weights_path(SHIPPED, name))

    def perceiver(self, preset: Preset) -> Perceiver:
        detector = PersonDetector(self.load("detector"), preset.px_per_rad)
        lifter, root_head, appearance = map(self.load, ("lifter", "hrootnet_root", "appearance"))
        parts = detector, self._verifier(preset), lifter, root_head, appearance
        if "paper" not in self._own:
            return Perceiver(*parts)
        config = describe(self._own["paper"])[1]
        return PaperPerceiver(*parts, self.load("paper"), config["side_px"], config["reprojection"])

    def _verifier(self, preset: Preset) -> Verifier:
        # Someone who trained only one of the two pose networks wants that one, whatever the preset.
        trained = [name for name in CROP_SIZES if name in self._own]
        network = self.load(trained[0] if len(trained) == 1 else "hposenet")
        if preset.mirror:
            return MirrorVerifier(network)
        return Verifier(network) if len(trained) == 1 else StudentVerifier(network, self.load("student"))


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
