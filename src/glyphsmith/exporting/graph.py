"""A network as one ONNX file, with its weights unfolded and under their torch names.

torch's default exporter takes 10 to 30 s for these networks, and the TorchScript-based one under a
second. That one is deprecated, so pyproject.toml caps torch at releases known to have it.
"""

import io
import warnings

import onnx
import torch

from glyphsmith.nets.network import Network
from glyphsmith.reading.spec import INPUT_NAME, OUTPUT_NAME

OPSET = 17


def to_onnx(network: Network, half: bool = False) -> bytes:
    """With `half`, matrices and kernels are stored in float16. The arithmetic stays float32."""
    preprocessing = network.spec.preprocessing
    example = torch.zeros((2, preprocessing.height, 64, preprocessing.channels), dtype=torch.uint8)
    buffer = io.BytesIO()
    # The warnings are about the deprecation and about traced shapes. The parity check tests the result instead.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(),
            (example,),
            buffer,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=OPSET,
            input_names=[INPUT_NAME],
            output_names=[OUTPUT_NAME],
            dynamic_axes={INPUT_NAME: {0: "batch", 2: "width"}, OUTPUT_NAME: {0: "batch", 1: "frames"}},
            # Without these two, batch norm is folded away and equal tensors are merged under one name.
            do_constant_folding=False,
            keep_initializers_as_inputs=True,
        )
    model = onnx.load_model_from_string(buffer.getvalue())
    # Weights that are also inputs could be overridden, which would stop ONNX Runtime from folding them.
    del model.graph.input[1:]
    if half:
        _store_in_half(model.graph)
    onnx.helper.set_model_props(model, network.spec.to_metadata())
    return bytes(model.SerializeToString())


def _store_in_half(graph: onnx.GraphProto) -> None:
    matrices = {tensor.name: tensor for tensor in graph.initializer if len(tensor.dims) > 1}
    for node in graph.node:
        node.input[:] = [f"{name}.float32" if name in matrices else name for name in node.input]
    for name, tensor in matrices.items():
        tensor.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor).astype("float16"), name))
        graph.node.insert(0, onnx.helper.make_node("Cast", [name], [f"{name}.float32"], to=onnx.TensorProto.FLOAT))
