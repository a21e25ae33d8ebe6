"""Quantising a model's convolutions to 8 bits, with ranges taken from real crops."""

import logging
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx

from glyphsmith.core.messages import RefusedError
from glyphsmith.media.loading import Pixels
from glyphsmith.media.rectangles import resized
from glyphsmith.modelfile.graph import DETECTOR_INPUT, INPUT_NAME
from glyphsmith.modelfile.metadata import DETECTOR
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.modelfile.spec import SIDE_STEP, ModelSpec
from glyphsmith.pipeline.detection.search import scales_for

_MOST_SIDE = 768


class _Inputs:
    def __init__(self, name: str, images: Iterable[Pixels]) -> None:
        self._inputs = ({name: image[None]} for image in images)

    def get_next(self) -> dict[str, Pixels] | None:
        return next(self._inputs, None)


def quantised(content: bytes, spec: ModelSpec, crops: Sequence[Pixels]) -> bytes:
    if spec.output == "steps":
        raise RefusedError("An attention model cannot be quantised. `glyphsmith shrink` makes a faster model from it.")
    return _quantised(content, _Inputs(INPUT_NAME, crops))


def quantised_detector(model: ModelFile, images: Iterable[Pixels]) -> bytes:
    """Its last layer stays in floats, since that gives the corners."""

    def as_searched(image: Pixels) -> Pixels:
        small = resized(image, scales_for(model.detector, image.shape[1], image.shape[0])[-1])[:_MOST_SIDE, :_MOST_SIDE]
        return np.pad(small, [(0, -len(small) % SIDE_STEP), (0, -small.shape[1] % SIDE_STEP), (0, 0)], "edge")

    return _quantised(
        model.graph_content(DETECTOR), _Inputs(DETECTOR_INPUT, map(as_searched, images)), spares_last=True
    )


def _quantised(content: bytes, inputs: _Inputs, spares_last: bool = False) -> bytes:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime
    from onnxruntime import quantization

    with tempfile.TemporaryDirectory() as scratch, _without_advice():
        folded, result = Path(scratch, "folded.onnx"), Path(scratch, "int8.onnx")
        # Batch norm must be folded into the convolutions first.
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.log_severity_level = 3  # It would warn of the weights that only training uses.
        options.optimized_model_filepath = str(folded)
        onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        graph = onnx.load(folded).graph
        last = [node.name for node in graph.node if node.op_type == "Conv"][-1:] if spares_last else []
        quantization.quantize_static(
            folded,
            result,
            inputs,
            op_types_to_quantize=["Conv", "Relu", "Add", "MaxPool"],
            nodes_to_exclude=_on_pixels(graph) + _outside_convolutions(graph) + last,
            per_channel=True,
            # Without VNNI, x86 sums products of full-range bytes in 16 bits, which can overflow.
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
        )
        return result.read_bytes()


def _on_pixels(graph: onnx.GraphProto) -> list[str]:
    """The first convolution and its activation. With so few input channels, floats are several times as fast."""
    first = next(node for node in graph.node if node.op_type == "Conv")
    return [first.name, *(node.name for node in graph.node if node.op_type == "Relu" and node.input == first.output)]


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
