import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from support import LENS

from fisheye_pose3d import InputError, PoseEstimator
from fisheye_pose3d.geometry import lens
from fisheye_pose3d.networks.detector import Detector
from fisheye_pose3d.networks.lifter import Lifter
from fisheye_pose3d.networks.reprojection import reprojection_error
from fisheye_pose3d.networks.specs import SHIPPED, weights_path
from fisheye_pose3d.networks.weights import load_network, save_network


@pytest.fixture
def saved(tmp_path):
    torch.manual_seed(0)
    network = Lifter(width=256, blocks=1).eval()
    save_network(network, {}, tmp_path / "lifter.safetensors")
    return network, tmp_path / "lifter.safetensors"


def test_int8_storage_keeps_the_function_and_the_configuration(saved):
    network, path = saved
    inputs = network.example_inputs()
    torch.testing.assert_close(load_network(Lifter, path)[0](*inputs), network(*inputs), atol=0.005, rtol=0)
    assert path.stat().st_size < 1.5 * sum(weight.numel() for weight in network.parameters())


def test_shipped_weights_are_under_48_mb():
    assert 20e6 < sum(path.stat().st_size for path in SHIPPED.iterdir()) < 48e6


def test_truncated(saved):
    path = saved[1]
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match=r"lifter\.safetensors: "):
        PoseEstimator(weights=path)


def test_a_pickle_is_never_opened(tmp_path):
    torch.save({"a": torch.zeros(1)}, tmp_path / "model.pt")
    with pytest.raises(InputError, match=r"model\.pt: "):
        PoseEstimator(weights=tmp_path / "model.pt")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": "3"}, "newer release"),
        ({"config": '{"width": 64}'}, "don't fit"),
        ({"network": "x"}, "not fisheye"),
    ],
)
def test_wrong_metadata(saved, change, cause):
    path = saved[1]
    with safe_open(path, "pt") as file:
        metadata = file.metadata()
    save_file(load_file(path), path.with_name("changed"), metadata | change)
    with pytest.raises(InputError, match=cause):
        load_network(Lifter, path.with_name("changed"))


@pytest.mark.parametrize("name", ["missing", "."])
def test_a_folder_without_weights(tmp_path, name):
    with pytest.raises(InputError, match=tmp_path.name):
        PoseEstimator(weights=tmp_path / name)


def test_the_detector_takes_any_size():
    logits, sides = load_network(Detector, weights_path(SHIPPED, Detector.name))[0](
        torch.zeros(1, 96, 160, 3)
    )
    assert (logits.shape, sides.shape) == ((1, 12, 20), (1, 12, 20, 4))


def test_reprojection_alone_recovers_the_focal_length():
    points = torch.randn(1, 40, 3, generator=torch.Generator().manual_seed(0)).double()
    true = torch.tensor(LENS.intrinsics)[None]
    pixels, scale = lens.project(points, true[:, None]), torch.tensor(0.7, requires_grad=True)
    optimiser = torch.optim.Rprop([scale])
    for _ in range(60):
        optimiser.zero_grad()
        reprojection_error(points, torch.cat([true[:, :2] * scale, true[:, 2:]], 1), pixels).mean().backward()
        optimiser.step()
    assert scale.item() == pytest.approx(1, abs=1e-3)
