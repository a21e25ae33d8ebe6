"""A model as one graph: an image goes in, and its texts, confidences and corners come out."""

import numpy as np
import onnx

from glyphsmith._version import __version__
from glyphsmith.core.errors import RefusedError
from glyphsmith.modelfile.graph import INPUT_NAME, OUTPUT_NAME, STANDALONE_INPUT, STANDALONE_OUTPUTS
from glyphsmith.modelfile.metadata import DETECTOR, STANDALONE_MARK
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.standalone.decoding import calibrated, code_points, decoded, most_confidence
from glyphsmith.standalone.networks import Network
from glyphsmith.standalone.preprocessing import network_input
from glyphsmith.standalone.shapes import doubt_for
from glyphsmith.standalone.values import BYTE, FLOAT, Value, join, new_scope, op, vector
from glyphsmith.standalone.whole import WholeGraph

_SHAPES: tuple[list[str | int], ...] = (["regions", "length"], ["regions"], ["regions", 4, 2])


def standalone_graph(model: ModelFile, whole: bool) -> bytes:
    if model.spec.output == "steps":
        raise RefusedError(
            "A standalone graph holds a CTC model or a classifier, and this model has an attention decoder. "
            "Use it through `glyphsmith serve`, or train one without that --recipe."
        )
    original = onnx.load_model_from_string(model.content)
    if any(node.domain for node in original.graph.node):
        raise RefusedError(f"{model.path} has operators that are not standard. Export from the run's model.onnx.")
    with new_scope() as scope:
        image, reader = Value(STANDALONE_INPUT, BYTE, 3), Network(model.content)
        if whole:
            results = WholeGraph(
                model.spec, model.detector, reader, Network(model.graph_content(DETECTOR)), image
            ).regions()
        else:
            results = _of_crop(model, reader, image)
        outputs = []
        for result, name, shape in zip(results, STANDALONE_OUTPUTS, _SHAPES, strict=True):
            scope.nodes.append(onnx.helper.make_node("Identity", [result.name], [name]))
            outputs.append(Value(name, result.kind, result.rank).described(shape))
        graph = scope.graph([image.described(["height", "width", 3])], outputs)
    built = onnx.helper.make_model(
        graph,
        opset_imports=[entry for entry in original.opset_import if not entry.domain],
        ir_version=original.ir_version,
        producer_name=STANDALONE_MARK,
        producer_version=__version__,
    )
    return bytes(built.SerializeToString())


def with_preprocessing(model: ModelFile) -> bytes:
    """The model's network, taking a batch of one RGB image of any size."""
    original = onnx.load_model_from_string(model.content)
    with new_scope() as scope:
        images = Value(INPUT_NAME, BYTE, 4)
        log_probs = Network(model.content)(network_input(images[0], model.spec.preprocessing))
        scope.nodes.append(onnx.helper.make_node("Identity", [log_probs.name], [OUTPUT_NAME]))
        graph = scope.graph([images.described()], [Value(OUTPUT_NAME, FLOAT, log_probs.rank).described()])
    built = onnx.helper.make_model(graph, opset_imports=original.opset_import, ir_version=original.ir_version)
    return bytes(built.SerializeToString())


def _of_crop(model: ModelFile, reader: Network, image: Value) -> list[Value]:
    spec = model.spec
    crops = network_input(image, spec.preprocessing)
    symbols, probability = decoded(reader(crops), spec)
    corners = np.roll([(0, 0), (1, 0), (1, 1), (0, 1)], spec.preprocessing.turn // 90, axis=0)
    points = vector(image.size(1), image.size(0)).to(FLOAT) * corners
    confidence = op("Min", calibrated(probability, spec.calibration), most_confidence(join(symbols, [0]), spec))
    confidence *= doubt_for(image, crops[0], symbols.size().to(FLOAT), spec)
    return [code_points(symbols, spec)[None], confidence[None], points[None]]
