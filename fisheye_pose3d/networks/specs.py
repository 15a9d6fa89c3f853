"""What the pipeline must know of the networks. Unlike their definitions, this loads no PyTorch."""

import json
import pkgutil
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from safetensors import SafetensorError, safe_open

from fisheye_pose3d.files import Field, reading
from fisheye_pose3d.geometry.views import even_directions

if TYPE_CHECKING:
    from fisheye_pose3d.networks.layers import Network

SHIPPED = Path(__file__).parents[1] / "weights"
DETECTOR_STRIDE_PX = 8
DETECTOR_MULTIPLE_PX = 32
WINDOW_PX = (128, 160)
"""The size of most of the detector's pictures in a stream."""
SCENE_SIDE_PX = 128
UP_DIRECTIONS = even_directions(512)
"""Up is a choice among these, since a room can look as much like a wall as like a floor."""
SUMMARY_FEATURES = 256
BODY_TILES, TILE_PX, SIGNATURE_FEATURES = 11, 8, 48
CROP_SIZES = {"hposenet": (126, 168), "student": (96, 128)}


@dataclass(frozen=True)
class Spec:
    """A network's name, which is also its weights file's; where its class is; and what goes in and out."""

    name: str
    home: str
    inputs: tuple[str, ...]
    """The arguments of its `forward`."""
    outputs: tuple[str, ...]
    usual_size: tuple[int, int] | None
    """Of its pictures, if it takes any size."""

    def kind(self) -> type["Network"]:
        return pkgutil.resolve_name(f"{__package__}.{self.home}")


_POSE_2D = "pixels confidence depth_m personness box features"
_USUAL_SIZES = {"detector": WINDOW_PX}
SPECS = {
    name: Spec(name, home, tuple(inputs.split()), tuple(outputs.split()), _USUAL_SIZES.get(name))
    for name, home, inputs, outputs in (
        ("detector", "detector:Detector", "images", "centre_logits sides_px"),
        ("hposenet", "hposenet:HPoseNet", "crops", _POSE_2D),
        ("student", "student:Student", "crops", _POSE_2D),
        ("appearance", "appearance:AppearanceNet", "tiles confidence", "signature"),
        ("lifter", "lifter:Lifter", "plane confidence depth_m up_view", "pose_m"),
        ("hrootnet_scene", "hrootnet:SceneBranch", "squares", "intrinsics up_logits features"),
        (
            "hrootnet_root",
            "hrootnet:RootHead",
            "scene crop pose_m root_m rays confidence up",
            "scale range_sigma lateral_sigma_m",
        ),
        ("paper", "paper:PaperNet", "crops wholes boxes pinholes", "joints_m confidence intrinsics"),
    )
}


def weights_path(folder: Path, name: str) -> Path:
    return folder / f"{name}.safetensors"


def describe(path: Path) -> tuple[str | None, dict[str, Any]]:
    """The network that a weights file is for, and its configuration."""
    with reading(path, SafetensorError), safe_open(path, "np") as file:
        metadata = file.metadata() or {}
        config = Field(json.loads(metadata.get("config", "{}")), "config").entries()
        return metadata.get("network"), {key: one.value for key, one in config.items()}
