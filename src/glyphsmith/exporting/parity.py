"""Writing a model file only once it has given the same answers as the torch network on real crops."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from glyphsmith.errors import GlyphsmithError
from glyphsmith.exporting.graph import to_onnx
from glyphsmith.files import write_whole
from glyphsmith.images.loading import Pixels
from glyphsmith.nets.network import Network
from glyphsmith.reading.decoding import batches_of_equal_shape
from glyphsmith.reading.runtime import open_session
from glyphsmith.reading.spec import INPUT_NAME, OUTPUT_NAME

# In probability, for any class of any frame. Rounding gives about a hundredth of this.
_MOST_DIFFERENCE = 2e-3


def write_model(network: Network, probes: Sequence[Pixels], path: Path) -> None:
    model = to_onnx(network)
    check_parity(network, model, probes, path)
    write_whole(path, model)


@torch.no_grad()
def check_parity(network: Network, model: bytes, probes: Sequence[Pixels], path: Path) -> None:
    """Compares probabilities, which is stricter than comparing text, and is not upset by an exact tie."""
    session = open_session(model, path)
    for _, batch in batches_of_equal_shape(probes):
        expected = network(torch.from_numpy(batch)).exp().numpy()
        exported = np.exp(session.run([OUTPUT_NAME], {INPUT_NAME: batch})[0])
        difference = np.abs(expected - exported).max() if expected.shape == exported.shape else np.inf
        if not difference <= _MOST_DIFFERENCE:
            raise GlyphsmithError(
                f"The exported model disagrees with the trained one (a probability differs by {difference:.2g}), "
                f"so {path} was not written. The weights are safe in the run's checkpoint: "
                "try `glyphsmith export` with other versions of torch and onnxruntime."
            )
