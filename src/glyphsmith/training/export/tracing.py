"""Tracing a module to ONNX.

torch's default exporter takes 10 to 30 s for these networks, and the TorchScript-based one under a
second. That one is deprecated, so pyproject.toml caps torch at releases known to have it.
"""

import io
import warnings
from collections.abc import Mapping

import onnx
import torch
from torch import Tensor, nn

OPSET = 17

# For each input or output, the names of its free axes.
Axes = Mapping[str, Mapping[int, str]]


def trace(module: nn.Module, example: tuple[Tensor, ...], inputs: Axes, outputs: Axes) -> onnx.ModelProto:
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
