"""A model as one graph: an image goes in, and its texts, confidences and corners come out."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx

from glyphsmith._version import __version__
from glyphsmith.core.errors import RefusedError
from glyphsmith.core.tracing import Array, array, graph_versions
from glyphsmith.modelfile.graph import INPUT_NAME, OUTPUT_NAME, STANDALONE_INPUT, STANDALONE_OUTPUTS
from glyphsmith.modelfile.metadata import STANDALONE_MARK
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.pipeline.shapes import DOUBT, ImageShape
from glyphsmith.standalone import filters  # noqa: F401 (It registers its versions.)
from glyphsmith.standalone.control import Subgraph
from glyphsmith.standalone.decoding import code_points, decoded
from glyphsmith.standalone.direction import most_confidence
from glyphsmith.standalone.values import BYTE, OPSET, VERSIONS, Scope, Value, narrowed, value_of
from glyphsmith.standalone.whole import WholeGraph

# A name stands for a size that may be any.
Shape = Sequence[int | str | None]
_OUTPUT_SHAPES: list[Shape] = [["regions", "length"], ["regions"], ["regions", 4, 2]]
_IR_VERSION = 8


def traced(
    function: Callable[..., Sequence[Array]],
    inputs: Mapping[str, tuple[Any, Shape]],
    outputs: Mapping[str, Shape | None],
    **about: str,
) -> bytes:
    """An ONNX file that does what `function` does to arrays of those names, types and shapes."""
    token = graph_versions.set(VERSIONS)
    try:
        with Scope().opened() as scope:
            given, taken, results = [], [], []
            for name, (dtype, shape) in inputs.items():
                given.append(Value(narrowed(dtype), [size if isinstance(size, int) else None for size in shape], name))
                taken.append(given[-1].described(shape))
            for result, (name, declared) in zip(map(value_of, function(*given)), outputs.items(), strict=True):
                scope.nodes.append(onnx.helper.make_node("Identity", [result.name], [name]))
                results.append(Value(result.dtype, result.sizes, name).described(declared))
    finally:
        graph_versions.reset(token)
    opsets = [onnx.helper.make_opsetid("", OPSET)]
    model = onnx.helper.make_model(scope.graph(taken, results), opset_imports=opsets, ir_version=_IR_VERSION, **about)
    return bytes(model.SerializeToString())


def standalone_graph(model: ModelFile, whole: bool) -> bytes:
    if model.spec.output == "steps":
        raise RefusedError(
            "A standalone graph holds a CTC model or a classifier, and this model has an attention decoder. "
            "Use it through `glyphsmith serve`, or train one without that --recipe."
        )
    if any(node.domain for node in onnx.load_model_from_string(model.content).graph.node):
        raise RefusedError(f"{model.path} has operators that are not standard. Export from the run's model.onnx.")
    return traced(
        lambda image: WholeGraph(model, image).regions() if whole else _region_of_crop(model, image),
        {STANDALONE_INPUT: (BYTE, ["height", "width", 3])},
        dict(zip(STANDALONE_OUTPUTS, _OUTPUT_SHAPES, strict=True)),
        producer_name=STANDALONE_MARK,
        producer_version=__version__,
    )


def with_preprocessing(model: ModelFile) -> bytes:
    """The model's network, taking a batch of one RGB image of any size."""
    shape = model.spec.preprocessing
    return traced(
        lambda images: [Subgraph(model.content)(shape.fitted(shape.turned(images[0]))[None])],
        {INPUT_NAME: (BYTE, [None, None, None, 3])},
        {OUTPUT_NAME: None},
    )


def _region_of_crop(model: ModelFile, image: Array) -> list[Array]:
    spec, shape = model.spec, model.spec.preprocessing
    crop = shape.fitted(shape.turned(image))
    symbols, probability = decoded(Subgraph(model.content)(crop[None]), spec)
    confidence = spec.calibration.apply(probability) if spec.calibration else probability
    confidence = np.minimum(confidence, most_confidence(np.concatenate([symbols, [0]]), spec))
    doubts = array(ImageShape.of(image, spec.shapes, shape).doubts(spec, crop, symbols.size))
    corners = array(image.shape[1::-1], float) * np.roll([(0, 0), (1, 0), (1, 1), (0, 1)], shape.turn // 90, axis=0)
    return [own[None] for own in (code_points(symbols, spec), confidence * np.where(doubts.any(), DOUBT, 1), corners)]
