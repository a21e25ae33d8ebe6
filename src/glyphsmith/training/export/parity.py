"""A model file, once it has given the same answers as the torch network on real crops."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from glyphsmith.core.messages import GlyphsmithError
from glyphsmith.media.loading import Pixels
from glyphsmith.media.rectangles import resized
from glyphsmith.modelfile.graph import Floats, Graph
from glyphsmith.modelfile.metadata import DETECTOR
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.pipeline.decoding import batches_of_equal_shape
from glyphsmith.training.export.graph import to_onnx
from glyphsmith.training.nets.network import DetectorNetwork, Network, TorchGraph

# In probability, for any class of any frame. Rounding gives about a hundredth of this.
_MOST_DIFFERENCE = 2e-3
# Its kernels are stored in float16.
_MOST_DETECTOR_DIFFERENCE = 0.03
_STEPS = 6


def checked_model(network: Network, probes: Sequence[Pixels], path: Path) -> ModelFile:
    """It is yet to be written to `path`."""
    model = ModelFile(path, content=to_onnx(network))
    check_parity(network, model, probes)
    if network.detector:
        _check_detector(network.detector, model, probes)
    return model


def _outputs(spec: ModelSpec, graph: Graph, crops: Pixels) -> Floats:
    if spec.output != "steps":
        return graph.log_probs(crops)
    # Both sides are fed the same symbols, so that a tie cannot send them different ways.
    (memory, state), steps = graph.encode(crops), []
    for place in range(min(_STEPS, spec.max_length + 1)):
        previous = (np.arange(len(crops), dtype=np.int64) + place) % len(spec.alphabet) + 1
        log_probs, state, _ = graph.step(memory, state, previous if place else np.zeros_like(previous))
        steps.append(log_probs)
    return np.stack(steps)


def check_parity(network: Network, model: ModelFile, probes: Sequence[Pixels]) -> None:
    """Compares probabilities, which is stricter than comparing text, and is not upset by an exact tie."""
    graphs: list[Graph] = [TorchGraph(network), model.graph()]
    for _, batch in batches_of_equal_shape(probes):
        expected, exported = (np.exp(_outputs(network.spec, graph, batch)) for graph in graphs)
        difference = np.abs(expected - exported).max() if expected.shape == exported.shape else np.inf
        if not difference <= _MOST_DIFFERENCE:
            raise _disagreement(model, f"a probability differs by {difference:.2g}")


def _check_detector(detector: DetectorNetwork, model: ModelFile, probes: Sequence[Pixels]) -> None:
    """On noise with the crops laid over it, in a size that the export has not seen."""
    image = np.random.default_rng(0).integers(96, 160, (160, 224, 3), np.uint8)
    for place, probe in enumerate(probes[:4]):
        part = resized(probe, 24 / len(probe))[:24, :200]
        image[8 + 38 * place :, 12:][: len(part), : part.shape[1]] = part
    # Compared within a cell's units, on the scale from -1 to 1 where differences matter.
    expected, exported = (np.tanh(graph.maps(image[None]) / 3) for graph in (detector, model.graph(DETECTOR)))
    difference = np.abs(expected - exported).max() if expected.shape == exported.shape else np.inf
    if not difference <= _MOST_DETECTOR_DIFFERENCE:
        raise _disagreement(model, f"the detector's output differs by {difference:.2g}")


def _disagreement(model: ModelFile, detail: str) -> GlyphsmithError:
    return GlyphsmithError(
        f"The exported model disagrees with the trained one ({detail}), so {model.path} was not written. The weights "
        "are safe in the run's checkpoint: try `glyphsmith export` with other versions of torch and onnxruntime."
    )
