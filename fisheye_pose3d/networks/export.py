"""Turns a network's PyTorch definition into its graph."""

import json
import logging
import warnings

import onnx
import onnxscript.optimizer
import torch

from fisheye_pose3d.networks.layers import Network
from fisheye_pose3d.networks.specs import DETECTOR_MULTIPLE_PX, SPECS

# The oldest that PyTorch writes without converting.
_OPSET, _IR_VERSION = 18, 8


def export_graph(network: Network) -> onnx.ModelProto:
    """The state dict's tensors become inputs, after the spec's own. Batches may have any size."""
    spec, example = SPECS[network.name], network.example_inputs()
    free = {0: torch.export.Dim("batch")}
    if spec.usual_size:
        free |= {1: DETECTOR_MULTIPLE_PX * torch.export.Dim("rows")}
        free |= {2: DETECTOR_MULTIPLE_PX * torch.export.Dim("columns")}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    # Training publishes under mixed precision, which must not get into the graph.
    with warnings.catch_warnings(), torch.autocast("cpu", enabled=False):
        warnings.simplefilter("ignore")
        # Optimising at this point would fold the weights into each other, under new names.
        program = torch.onnx.export(
            network.eval(),
            example,
            input_names=spec.inputs,
            output_names=spec.outputs,
            dynamic_shapes=[free] * len(example),
            opset_version=_OPSET,
            dynamo=True,
            optimize=False,
            verbose=False,
        )
    assert program is not None
    model, state = program.model_proto, network.state_dict()
    constants = [tensor for tensor in model.graph.initializer if tensor.name not in state]
    del model.graph.initializer[:]
    model.graph.initializer.extend(constants)
    for name, value in state.items():
        kind = onnx.helper.np_dtype_to_tensor_dtype(value.numpy().dtype)
        model.graph.input.append(onnx.helper.make_tensor_value_info(name, kind, value.shape))
    model = onnxscript.optimizer.optimize(model)
    # The exporter's notes are most of the file, and hold the paths of the exporting machine's source files.
    graph = model.graph
    del graph.value_info[:]
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]
    model.ir_version = _IR_VERSION
    onnx.helper.set_model_props(model, {"network": network.name, "config": json.dumps(network.config)})
    return model
