"""A network as one ONNX file, with its weights unfolded and under their torch names."""

import onnx
import torch

from glyphsmith.modelfile.detector import SIDE_STEP
from glyphsmith.modelfile.graph import DETECTOR_INPUT, DETECTOR_OUTPUT, INPUT_NAME, OUTPUT_NAME
from glyphsmith.modelfile.metadata import DETECTOR, RECOGNISER, assemble
from glyphsmith.training.export.steps import steps_model
from glyphsmith.training.export.tracing import trace
from glyphsmith.training.nets.detector import DetectorNetwork
from glyphsmith.training.nets.network import Network


def to_onnx(network: Network, half: bool = False) -> bytes:
    """With `half`, matrices and kernels are stored in float16. The arithmetic stays float32."""
    shape = network.spec.preprocessing
    crops = torch.zeros((2, shape.height, shape.width or 64, shape.channels), dtype=torch.uint8)
    inputs = {INPUT_NAME: {0: "batch"} if shape.width else {0: "batch", 2: "width"}}
    if network.spec.output == "steps":
        model = steps_model(network.eval(), crops)
    else:
        output_axes = {0: "batch", 1: "frames"} if network.spec.output == "ctc" else {0: "batch"}
        model = trace(network, (crops,), inputs, {OUTPUT_NAME: output_axes})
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
    model = trace(detector, (images,), {DETECTOR_INPUT: inputs}, {DETECTOR_OUTPUT: outputs})
    _store_in_half(model.graph)
    return bytes(model.SerializeToString())


def _add_unused_weights(graph: onnx.GraphProto, network: Network) -> None:
    """Those for a second row of text. Training from this file needs them."""
    stored = {tensor.name for tensor in graph.initializer}
    for name, weight in network.reader_weights().items():
        if name not in stored:
            graph.initializer.append(onnx.numpy_helper.from_array(weight.numpy(), name))


def _store_in_half(graph: onnx.GraphProto) -> None:
    matrices = {tensor.name: tensor for tensor in graph.initializer if len(tensor.dims) > 1}
    for node in graph.node:
        node.input[:] = [f"{name}.float32" if name in matrices else name for name in node.input]
    for name, tensor in matrices.items():
        tensor.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor).astype("float16"), name))
        graph.node.insert(0, onnx.helper.make_node("Cast", [name], [f"{name}.float32"], to=onnx.TensorProto.FLOAT))
