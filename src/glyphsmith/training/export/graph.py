"""A network as one ONNX file, with its weights unfolded and under their torch names."""

import io
import warnings
from collections.abc import Collection, Mapping
from functools import partial

import onnx
import torch
from onnx import TensorProto, helper
from torch import Tensor, nn

from glyphsmith.modelfile.graph import (
    DETECTOR_INPUT,
    DETECTOR_OUTPUT,
    INPUT_NAME,
    OPSET,
    OUTPUT_NAME,
    STEP_INPUTS,
    STEP_OUTPUTS,
)
from glyphsmith.modelfile.metadata import DETECTOR, RECOGNISER, assemble
from glyphsmith.modelfile.spec import SIDE_STEP
from glyphsmith.training.nets.network import DetectorNetwork, Network, begin, take_step

# For each input or output, the names of its free axes.
Axes = Mapping[str, Mapping[int, str]]
_MEMORY, _STATE, _ATTENTION = STEP_OUTPUTS
_OUTPUT_AXES = {
    OUTPUT_NAME: ["batch", "symbols"],
    _MEMORY: ["encoded", "positions", "memory_size"],
    _STATE: ["states", "new_rows", "state_size"],
    _ATTENTION: ["batch", "map_rows", "map_columns"],
}


def to_onnx(network: Network, half: bool = False) -> bytes:
    """With `half`, matrices and kernels are stored in float16. The arithmetic stays float32."""
    shape = network.spec.preprocessing
    crops = torch.zeros((2, shape.height, shape.width or 64, shape.channels), dtype=torch.uint8)
    inputs = {INPUT_NAME: {0: "batch"} if shape.width else {0: "batch", 2: "width"}}
    if network.spec.output == "steps":
        model = _steps_model(network.eval(), crops)
    else:
        output_axes = {0: "batch", 1: "frames"} if network.spec.output == "ctc" else {0: "batch"}
        model = _trace(network, (crops,), inputs, {OUTPUT_NAME: output_axes})
    if network.spec.text_rows < network.encoder.traits.text_rows:
        _add_unused_weights(model.graph, network)
    if half:
        _store_in_half(model.graph)
    graphs = {RECOGNISER: model.SerializeToString()}
    if network.detector:
        graphs[DETECTOR] = detector_to_onnx(network.detector)
    return assemble(network.spec, graphs)


def detector_to_onnx(detector: DetectorNetwork) -> bytes:
    """Always with its kernels in float16, which moves no corner by a tenth of a pixel."""
    images = torch.zeros((2, 2 * SIDE_STEP, 3 * SIDE_STEP, 3), dtype=torch.uint8)
    inputs, outputs = {0: "batch", 1: "height", 2: "width"}, {0: "batch", 2: "rows", 3: "columns"}
    model = _trace(detector, (images,), {DETECTOR_INPUT: inputs}, {DETECTOR_OUTPUT: outputs})
    _store_in_half(model.graph)
    return bytes(model.SerializeToString())


def _add_unused_weights(graph: onnx.GraphProto, network: Network) -> None:
    """Those for a second row of text. Training from this file needs them."""
    stored = {tensor.name for tensor in graph.initializer}
    for name, weight in network.recogniser_weights().items():
        if name not in stored:
            graph.initializer.append(onnx.numpy_helper.from_array(weight.numpy(), name))


def _store_in_half(graph: onnx.GraphProto) -> None:
    matrices = {tensor.name: tensor for tensor in graph.initializer if len(tensor.dims) > 1}
    for node in graph.node:
        node.input[:] = [f"{name}.float32" if name in matrices else name for name in node.input]
    for name, tensor in matrices.items():
        tensor.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor).astype("float16"), name))
        graph.node.insert(0, onnx.helper.make_node("Cast", [name], [f"{name}.float32"], to=onnx.TensorProto.FLOAT))


def _trace(module: nn.Module, example: tuple[Tensor, ...], inputs: Axes, outputs: Axes) -> onnx.ModelProto:
    """torch's default exporter takes 10 to 30 s for these networks, and the TorchScript-based one under a second.

    That one is deprecated, so pyproject.toml caps torch at releases known to have it.
    """
    buffer = io.BytesIO()
    # The warnings are about the deprecation and about traced shapes. The parity check tests the result instead.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module.eval(),
            example,
            buffer,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=OPSET,
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes={**inputs, **outputs},
            # Without these two, batch norm is folded away and equal tensors are merged under one name.
            do_constant_folding=False,
            keep_initializers_as_inputs=True,
        )
    model = onnx.load_model_from_string(buffer.getvalue())
    # Weights that are also inputs could be overridden, which would stop ONNX Runtime from folding them.
    del model.graph.input[len(inputs) :]
    return model


class _Branch(torch.nn.Module):
    """Holds the network's parts under their own names, which the traced weights then have too."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.encoder, self.head = network.encoder, network.head
        self._begin, self._step = partial(begin, network), partial(take_step, network)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return self._begin(self.encoder(*inputs)) if len(inputs) == 1 else self._step(*inputs)


def _steps_model(network: Network, crops: Tensor) -> onnx.ModelProto:
    branch, symbols = _Branch(network), torch.zeros(len(crops), dtype=torch.int64)
    with torch.no_grad():
        memory, state = branch(crops)
        # A cache starts with no rows, which is no shape to trace by.
        example = memory, branch(memory, state, symbols)[1], symbols
    free = {name: dict(enumerate(axes)) for name, axes in _OUTPUT_AXES.items()}
    step_axes = dict(zip(STEP_INPUTS, ({0: "batch"}, {0: "batch", 1: "rows"}, {0: "batch"}), strict=True))
    model = _trace(branch, (crops,), {INPUT_NAME: {0: "crops"}}, {name: free[name] for name in (_MEMORY, _STATE)})
    encoding = model.graph
    stepping = _trace(branch, example, step_axes, {name: free[name] for name in free if name != _MEMORY}).graph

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
