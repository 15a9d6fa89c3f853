"""What the pipeline must know of the networks. Unlike their definitions, this loads no PyTorch."""

import json
import pkgutil
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from safetensors import SafetensorError, safe_open

from fisheye_pose3d.geometry.views import even_directions
from fisheye_pose3d.io.files import reading

if TYPE_CHECKING:
    from fisheye_pose3d.networks.layers import Network

SHIPPED = Path(__file__).parents[1] / "weights"
DETECTOR_STRIDE_PX = 8
DETECTOR_MULTIPLE_PX = 32
SCENE_SIDE_PX = 128
UP_DIRECTIONS = even_directions(512)
"""Up is a choice among these, since a room can look as much like a wall as like a floor."""
CROP_SIZES = {"hposenet": (126, 168), "student": (96, 128)}


@dataclass(frozen=True)
class Spec:
    """A network's name, which is also its weights file's, and where its class is."""

    name: str
    home: str

    @staticmethod
    def of(kind: type["Network"]) -> "Spec":
        return Spec(kind.name, f"{kind.__module__}:{kind.__name__}")

    def kind(self) -> type["Network"]:
        return pkgutil.resolve_name(self.home)


SPECS = {
    name: Spec(name, f"{__package__}.{home}")
    for name, home in {
        "detector": "detector:Detector",
        "hposenet": "hposenet:HPoseNet",
        "student": "student:Student",
        "lifter": "lifter:Lifter",
        "hrootnet_scene": "hrootnet:SceneBranch",
        "hrootnet_root": "hrootnet:RootHead",
        "paper": "paper:PaperNet",
    }.items()
}


def weights_path(folder: Path, name: str) -> Path:
    return folder / f"{name}.safetensors"


def describe(path: Path) -> tuple[str | None, dict[str, Any]]:
    """The network that a weights file is for, and its configuration."""
    with reading(path, SafetensorError), safe_open(path, "np") as file:
        metadata = file.metadata() or {}
        return metadata.get("network"), json.loads(metadata.get("config", "{}"))
