import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import nn

from fisheye_pose3d import InputError
from fisheye_pose3d.networks.detector import Detector
from fisheye_pose3d.networks.factored import Factored, set_ranks
from fisheye_pose3d.networks.specs import SPECS
from fisheye_pose3d.networks.stored import ACROSS, StoredWeights
from fisheye_pose3d.networks.weights import build_network, load_network, save_network
from fisheye_pose3d.runtime.backend import choose_backend
from fisheye_pose3d.training.factoring import factor

RANKS = {"trunk.layer1.0.conv1": 16, "trunk.layer2.0.conv1": 24}


@pytest.mark.parametrize("stride", [1, 2])
def test_a_layer_of_low_rank_loses_nothing(stride):
    torch.manual_seed(0)
    dense = nn.Conv2d(32, 48, 3, stride, 1, bias=False)
    low, network, pictures = Factored(dense, 8), nn.Sequential(dense), torch.randn(4, 32, 12, 10)
    dense.weight.data = torch.einsum("ory,rix->oiyx", low.down.weight[..., 0], low.across.weight[:, :, 0])
    wanted = network(pictures).detach()
    factor(network, ((network(pictures) * torch.randn_like(wanted)).sum() for _ in range(3)), 0.4)
    assert isinstance(network[0], Factored)
    torch.testing.assert_close(network(pictures), wanted, atol=1e-4, rtol=0)


def test_what_the_inputs_never_hold_is_given_up_first():
    torch.manual_seed(0)
    network, pictures = nn.Sequential(nn.Conv2d(32, 32, 3, 1, 1, bias=False)), torch.randn(4, 32, 12, 10)
    pictures[:, 2:] = 0
    wanted = network(pictures).detach()
    factor(network, ((network(pictures) * torch.randn_like(wanted)).sum() for _ in range(3)), 0.3)
    assert network[0].across.out_channels == 8
    assert (network(pictures) - wanted).norm() < 0.01 * wanted.norm()


@pytest.fixture
def stored(tmp_path):
    torch.manual_seed(0)
    network = Detector().eval()
    set_ranks(network, RANKS)
    save_network(network, {}, tmp_path / "detector.safetensors")
    return tmp_path / "detector.safetensors"


def test_factors_give_the_same_whether_kept_multiplied_out_or_run_by_openvino(stored):
    pictures = np.random.default_rng(0).integers(256, size=(1, 64, 96, 3), dtype=np.uint8)
    weights = StoredWeights.read("detector", stored)
    kept, dense = (
        network(torch.from_numpy(pictures))[0].detach()
        for network in (load_network(Detector, stored)[0], build_network(Detector, weights))
    )
    quick = choose_backend("cpu", 1).load(SPECS["detector"], stored)(images=pictures)["centre_logits"]
    assert weights.ranks == RANKS
    for other in (dense, quick):
        np.testing.assert_allclose(other, kept, atol=0.01 * kept.std())


def test_only_factors_need_the_newer_format(stored):
    save_network(Detector(), {}, plain := stored.with_name("plain"))
    assert [safe_open(path, "np").metadata()["format_version"] for path in (plain, stored)] == ["1", "2"]


@pytest.mark.parametrize("fault", ["missing", "another rank"])
def test_factors_that_do_not_fit_are_named(stored, fault):
    tensors, name = load_file(stored), "trunk.layer1.0.conv1" + ACROSS
    across = tensors.pop(name)
    tensors |= {} if fault == "missing" else {name: across[:8]}
    save_file(tensors, broken := stored.with_name("broken"), safe_open(stored, "np").metadata())
    with pytest.raises(InputError, match=r"factors of trunk\.layer1\.0\.conv1"):
        StoredWeights.read("detector", broken)
