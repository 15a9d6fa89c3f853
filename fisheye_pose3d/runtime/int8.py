"""Rewrites a graph so that OpenVINO runs in int8 each layer whose input ranges are stored."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto

from fisheye_pose3d.geometry.arrays import Array
from fisheye_pose3d.networks.graphs import fill
from fisheye_pose3d.networks.stored import ACROSS, DOWN, StoredWeights
from fisheye_pose3d.runtime.quantisation import Grid, gains_from_int8, round_weights

_OPENVINO = "org.openvinotoolkit"
_GELU_PARTS = ("Add", "Div", "Erf", "Mul")


def fill_in_int8(graph: onnx.ModelProto, weights: StoredWeights) -> onnx.ModelProto:
    """Like `fill`. Only OpenVINO can read the result."""
    nodes = [part for node in graph.graph.node for part in _in_factors(node, weights)]
    weights = replace(weights, state=weights.state | weights.factors)
    rewriter = _Rewriter(nodes, graph.graph, weights)
    for node in nodes:
        rewriter.visit(node)
    del graph.graph.node[:]
    graph.graph.node.extend(rewriter.nodes)
    graph.opset_import.append(onnx.helper.make_opsetid(_OPENVINO, 1))
    return fill(graph, weights.state | rewriter.constants)


def _in_factors(node: NodeProto, weights: StoredWeights) -> Iterator[NodeProto]:
    """A convolution that is stored as two becomes those two. Any other node stays as it is."""
    layer = node.input[1].removesuffix(".weight") if node.op_type == "Conv" else ""
    if layer + ACROSS not in weights.factors:
        yield node
        return
    given = {one.name: one.ints for one in node.attribute}
    (pad, *_), (stride, _), between = given["pads"], given["strides"], f"{node.output[0]}:across"
    convolution = partial(onnx.helper.make_node, "Conv")
    yield convolution([node.input[0], layer + ACROSS], [between], pads=[0, pad] * 2, strides=[1, stride])
    yield convolution([between, layer + DOWN], node.output, pads=[pad, 0] * 2, strides=[stride, 1])


class _Rewriter:
    """Copies a graph's nodes in order, and puts an int8 convolution in place of each layer.

    A transformer's linear layers become 1x1 convolutions over a picture one token high, since without
    VNNI, OpenVINO's int8 matrix product is no quicker than its float one.
    """

    def __init__(self, nodes: list[NodeProto], graph: onnx.GraphProto, weights: StoredWeights) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: dict[str, Array] = {}
        self._weights = weights
        self._scalars = {tensor.name for tensor in graph.initializer if not tensor.dims}
        self._layers: dict[str, str] = {}  # These dicts' keys are the names of the graph's tensors.
        self._readers: dict[str, list[Array]] = {}
        self._bytes: dict[str, tuple[str, Grid]] = {}
        self._pictures: dict[str, str] = {}
        names = {f"{layer}.weight": layer for layer in weights.input_ranges}
        names = {name: layer for name, layer in names.items() if gains_from_int8(weights.state[name])}
        for node in nodes:
            if node.op_type == "Transpose" and node.input[0] in names:
                names[node.output[0]] = names[node.input[0]]
            elif node.op_type in ("Conv", "MatMul") and (layer := names.get(node.input[1])):
                self._layers[node.output[0]] = layer
                self._readers.setdefault(node.input[0], []).append(weights.state[f"{layer}.weight"])
        self._replaced = {name for name, layer in names.items() if layer in self._layers.values()}

    def visit(self, node: NodeProto) -> None:
        output = node.output[0]
        if output in self._replaced:
            return
        if output in self._layers:
            (self._convolution if node.op_type == "Conv" else self._linear)(node, self._layers[output])
        elif node.op_type == "Add" and node.input[0] in self._layers and node.input[0] in self._pictures:
            self._as_tokens(self._pictures[node.input[0]], output)  # The convolution has added this bias.
        elif node.op_type in _GELU_PARTS and {*node.input} <= self._pictures.keys() | self._scalars:
            # Left as a picture, GELU and the next layer's rounding are fused into the convolution.
            inputs = (self._pictures.get(name, name) for name in node.input)
            self._as_tokens(self._add(node.op_type, *inputs), output)
        else:
            self.nodes.append(node)

    def _convolution(self, node: NodeProto, layer: str) -> None:
        source = node.input[0]
        attributes = {one.name: onnx.helper.get_attribute_value(one) for one in node.attribute}
        if self._weights.input_ranges[layer].min() < 0 and any(pads := attributes.pop("pads", ())):
            # The convolution would pad with the byte 0, which stands for a negative value here.
            picture = self._add("Pad", source, np.array([0, 0, *pads[:2], 0, 0, *pads[2:]]))
        else:
            picture = source
        self._int8(picture, source, layer, output=node.output[0], **attributes)

    def _linear(self, node: NodeProto, layer: str) -> None:
        source = node.input[0]
        picture = self._pictures.get(source) or self._add(
            "Transpose", self._add("Unsqueeze", source, np.array([1])), perm=[0, 3, 1, 2]
        )
        self._pictures[node.output[0]] = self._int8(picture, source, layer)

    def _as_tokens(self, picture: str, output: str) -> None:
        self._pictures[output] = picture
        self._add("Transpose", self._add("Squeeze", picture, np.array([2])), perm=[0, 2, 1], output=output)

    def _int8(self, picture: str, source: str, layer: str, **options: Any) -> str:
        """The layer as a convolution of `picture`, which is the graph's `source` made ready for one."""
        if picture not in self._bytes:
            grid = Grid.fit(self._weights.input_ranges[layer], self._readers[source])
            ends = (
                *(grid.value(byte).reshape(1, -1, 1, 1) for byte in (0, 255)),
                np.zeros(1),
                np.full(1, 255.0),
            )
            self._bytes[picture] = (
                self._add("FakeQuantize", picture, *ends, levels=256, domain=_OPENVINO),
                grid,
            )
        (rounded, grid), state = self._bytes[picture], self._weights.state
        integers, scale, offset = round_weights(state[f"{layer}.weight"], grid)
        kernels = integers if integers.ndim == 4 else integers[..., None, None]
        as_float = self._add("Cast", kernels, to=onnx.TensorProto.FLOAT)
        weight = self._add("Mul", as_float, scale.reshape(-1, 1, 1, 1))
        return self._add("Conv", rounded, weight, state.get(f"{layer}.bias", 0) + offset, **options)

    def _add(self, operator: str, *inputs: str | Array, output: str = "", **attributes: Any) -> str:
        """Append a node, and return the name of its output."""
        output, names = output or f"int8:{len(self.nodes)}", []
        for index, value in enumerate(inputs):
            names.append(value if isinstance(value, str) else f"{output}:{index}")
            if not isinstance(value, str):
                self.constants[names[-1]] = value.astype(np.float32) if value.dtype.kind == "f" else value
        self.nodes.append(onnx.helper.make_node(operator, names, [output], **attributes))
        return output
