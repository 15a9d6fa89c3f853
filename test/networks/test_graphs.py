import json
import shutil
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from fisheye_pose3d import InputError
from fisheye_pose3d.networks.graphs import fill, find_graph, graph_path
from fisheye_pose3d.networks.lifter import Lifter
from fisheye_pose3d.networks.paper import PaperNet
from fisheye_pose3d.networks.specs import SHIPPED, SPECS, weights_path
from fisheye_pose3d.networks.stored import StoredWeights
from fisheye_pose3d.networks.weights import load_network, save_network
from fisheye_pose3d.runtime.backend import choose_backend

LIFTER = weights_path(SHIPPED, "lifter")


def named_inputs(network, picture, count):
    """Pictures are cut from the sample. The detector's have another size than it was exported with."""
    rng, inputs = np.random.default_rng(0), {}
    for name, example in zip(SPECS[network.name].inputs, network.example_inputs(), strict=True):
        shape = (count, *((96, 160, 3) if SPECS[network.name].usual_size else example.shape[1:]))
        if example.dtype == torch.uint8:
            inputs[name] = np.stack(
                [picture[300 + 50 * i :, 300:][: shape[1], : shape[2]] for i in range(count)]
            )
        else:
            inputs[name] = rng.uniform(0.1, 1, shape).astype(np.float32)
    return inputs


def assert_same(model, network, inputs):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    found = onnxruntime.InferenceSession(model, options).run(SPECS[network.name].outputs, inputs)
    with torch.inference_mode():
        expected = network(**{name: torch.tensor(value) for name, value in inputs.items()})
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-3, atol=1e-3)


def test_exported_networks_give_pytorchs_results_in_onnx_runtime(cli, tmp_path, picture):
    """A failure after a change to a definition means that `make graphs` is due."""
    assert cli("export", "--output", "onnx") == 0
    for name in SPECS.keys() - {"paper"}:
        network = load_network(SPECS[name].kind(), weights_path(SHIPPED, name))[0]
        assert_same(tmp_path / f"onnx/{name}.onnx", network, named_inputs(network, picture, 3))


def test_the_papers_shipped_graph_is_its_definition_with_either_loss(tmp_path, picture):
    network = PaperNet(reprojection=False).eval()
    state = {name: value.numpy() for name, value in network.state_dict().items()}
    graph = find_graph(StoredWeights(tmp_path / "paper.safetensors", "paper", network.config, state, {}))
    assert json.loads(graph.metadata_props[1].value)["reprojection"], "it was exported anew"
    assert_same(fill(graph, state).SerializeToString(), network, named_inputs(network, picture, 1))


def test_another_configuration_needs_pytorch_only_until_its_graph_is_written(cli, tmp_path, monkeypatch):
    network, path = Lifter(width=32, blocks=1).eval(), tmp_path / "lifter.safetensors"
    save_network(network, {}, path)
    shutil.copy(graph_path(SHIPPED, "lifter"), tmp_path)  # Left over from other weights.
    with monkeypatch.context() as bare:
        bare.delitem(sys.modules, "fisheye_pose3d.networks.export", raising=False)
        bare.setitem(sys.modules, "torch", None)
        with pytest.raises(InputError, match=r"lifter\.safetensors has no .* pip install '\.\[train\]'$"):
            choose_backend("cpu", 1).load(SPECS["lifter"], path)
    assert cli("export", "--graphs", "--weights", ".", "--output", ".") == 0
    inputs = named_inputs(network, None, 5)
    expected = network(*map(torch.tensor, inputs.values()))[0].detach()
    monkeypatch.setitem(sys.modules, "fisheye_pose3d.networks.export", None)
    found = choose_backend("cpu", 1).load(SPECS["lifter"], path)(**inputs)
    np.testing.assert_allclose(found["pose_m"], expected, atol=1e-5)


def with_external_data(graph):
    tensor = graph.graph.initializer[0]
    onnx.external_data_helper.set_external_data(tensor, "lifter.safetensors")
    tensor.ClearField("raw_data")
    return graph.SerializeToString()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (with_external_data, "other files"),
        (lambda graph: graph.SerializeToString()[:-100], "parsing"),
        (lambda graph: b"", "ir_version"),
        (lambda graph: graph_path(SHIPPED, "detector").read_bytes(), "not fisheye_pose3d's lifter graph"),
    ],
)
def test_a_bad_graph_is_named(tmp_path, spoil, cause):
    shutil.copy(LIFTER, tmp_path)
    graph_path(tmp_path, "lifter").write_bytes(spoil(onnx.load(graph_path(SHIPPED, "lifter"))))
    with pytest.raises(InputError, match=rf"lifter\.graph\.onnx: .*{cause}"):
        choose_backend("cpu", 1).load(SPECS["lifter"], tmp_path / LIFTER.name)


@pytest.mark.parametrize("device", ["cpu", "eager"])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"out.bias": np.zeros(3, np.float32)}, "don't fit"),
        ({"surplus": np.zeros(3, np.float32)}, "don't fit"),
        ({"out:input_range": np.zeros((2, 3), np.float32)}, "don't fit"),
        ({"out.bias": np.full(51, np.nan, np.float32)}, "not finite"),
    ],
)
def test_bad_weights_are_named(tmp_path, device, change, cause):
    with safe_open(LIFTER, "np") as file:
        save_file(load_file(LIFTER) | change, tmp_path / "mine", file.metadata())
    with pytest.raises(InputError, match=rf"^\S+mine: [^:]*{cause}"):
        choose_backend(device, 0).load(SPECS["lifter"], tmp_path / "mine")
