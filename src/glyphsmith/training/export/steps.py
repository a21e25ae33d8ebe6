"""One graph for an encoder and its step-by-step decoder: an `If` that encodes when given crops, and else steps."""

from collections.abc import Collection
from functools import partial

import onnx
import torch
from onnx import TensorProto, helper
from torch import Tensor

from glyphsmith.modelfile.graph import INPUT_NAME, OUTPUT_NAME, STEP_INPUTS, STEP_OUTPUTS
from glyphsmith.training.export.tracing import trace
from glyphsmith.training.nets.network import Network, begin, take_step

_MEMORY, _STATE, _ATTENTION = STEP_OUTPUTS
_OUTPUT_AXES = {
    OUTPUT_NAME: ["batch", "symbols"],
    _MEMORY: ["encoded", "positions", "memory_size"],
    _STATE: ["states", "new_rows", "state_size"],
    _ATTENTION: ["batch", "map_rows", "map_columns"],
}


class _Branch(torch.nn.Module):
    """Holds the network's parts under their own names, which the traced weights then have too."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.encoder, self.head = network.encoder, network.head
        self._begin, self._step = partial(begin, network), partial(take_step, network)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return self._begin(self.encoder(*inputs)) if len(inputs) == 1 else self._step(*inputs)


def steps_model(network: Network, crops: Tensor) -> onnx.ModelProto:
    branch, symbols = _Branch(network), torch.zeros(len(crops), dtype=torch.int64)
    with torch.no_grad():
        memory, state = branch(crops)
        # A cache starts with no rows, which is no shape to trace by.
        example = memory, branch(memory, state, symbols)[1], symbols
    free = {name: dict(enumerate(axes)) for name, axes in _OUTPUT_AXES.items()}
    step_axes = dict(zip(STEP_INPUTS, ({0: "batch"}, {0: "batch", 1: "rows"}, {0: "batch"}), strict=True))
    model = trace(branch, (crops,), {INPUT_NAME: {0: "crops"}}, {name: free[name] for name in (_MEMORY, _STATE)})
    encoding = model.graph
    stepping = trace(branch, example, step_axes, {name: free[name] for name in free if name != _MEMORY}).graph

    weights = {tensor.name: tensor for graph in (encoding, stepping) for tensor in graph.initializer}
    shared = {*weights, INPUT_NAME, *STEP_INPUTS, ""}
    nodes = [
        helper.make_node("Size", [INPUT_NAME], ["pixel_count"]),
        helper.make_node("Cast", ["pixel_count"], ["has_crops"], to=TensorProto.BOOL),
        helper.make_node(
            "If",
            ["has_crops"],
            list(_OUTPUT_AXES),
            then_branch=_as_branch(encoding, "encode/", shared),
            else_branch=_as_branch(stepping, "step/", shared),
        ),
    ]
    outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, axes) for name, axes in _OUTPUT_AXES.items()]
    inputs = [*encoding.input, *stepping.input]
    graph = helper.make_graph(nodes, "steps", inputs, outputs, list(weights.values()))
    return helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)


def _as_branch(graph: onnx.GraphProto, prefix: str, shared: Collection[str]) -> onnx.GraphProto:
    """With names of its own, and an empty tensor for each output that only the other branch gives."""
    nodes, outputs, given = list(graph.node), [], {entry.name for entry in graph.output}
    for node in nodes:
        node.name = prefix + node.name
        for names in (node.input, node.output):
            names[:] = [name if name in shared else prefix + name for name in names]
    for name, axes in _OUTPUT_AXES.items():
        outputs.append(helper.make_tensor_value_info(prefix + name, TensorProto.FLOAT, [None] * len(axes)))
        if name not in given:
            empty = helper.make_tensor(prefix + name, TensorProto.FLOAT, [0] * len(axes), [])
            nodes.append(helper.make_node("Constant", [], [prefix + name], value=empty))
    return helper.make_graph(nodes, prefix.rstrip("/"), [], outputs)
