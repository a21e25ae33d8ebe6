"""Quantising a model's convolutions to 8 bits, with ranges taken from real crops."""

import logging
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import onnx

from glyphsmith.core.errors import RefusedError
from glyphsmith.media.loading import Pixels
from glyphsmith.modelfile.graph import INPUT_NAME
from glyphsmith.modelfile.metadata import with_spec
from glyphsmith.modelfile.spec import ModelSpec


class _Crops:
    def __init__(self, crops: Sequence[Pixels]) -> None:
        self._crops = iter(crops)

    def get_next(self) -> dict[str, Pixels] | None:
        return next(({INPUT_NAME: crop[None]} for crop in self._crops), None)


def quantised(content: bytes, spec: ModelSpec, crops: Sequence[Pixels]) -> bytes:
    if spec.output == "steps":
        raise RefusedError("An attention model cannot be quantised. `glyphsmith shrink` makes a faster model from it.")
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime
    from onnxruntime import quantization

    with tempfile.TemporaryDirectory() as scratch, _without_advice():
        folded, result = Path(scratch, "folded.onnx"), Path(scratch, "int8.onnx")
        # Batch norm must be folded into the convolutions first.
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(folded)
        onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        quantization.quantize_static(
            folded,
            result,
            _Crops(crops),
            op_types_to_quantize=["Conv", "Relu", "Add", "MaxPool"],
            nodes_to_exclude=_outside_convolutions(onnx.load(folded).graph),
            per_channel=True,
            # Without VNNI, x86 sums products of full-range bytes in 16 bits, which can overflow.
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
        )
        return with_spec(result.read_bytes(), spec)


def _outside_convolutions(graph: onnx.GraphProto) -> list[str]:
    """Sums and the like stay in floats, unless they lie between convolutions."""
    inside: set[str] = set()
    for node in graph.node:
        if node.op_type == "Conv" or (node.op_type in ("Relu", "Add", "MaxPool") and inside.issuperset(node.input)):
            inside.update(node.output)
    return [node.name for node in graph.node if inside.isdisjoint(node.output)]


@contextmanager
def _without_advice() -> Iterator[None]:
    """The quantiser logs advice to the root logger, and would give that a handler if it had none."""
    root, handler = logging.getLogger(), logging.NullHandler()
    root.addHandler(handler)
    try:
        yield
    finally:
        root.removeHandler(handler)
