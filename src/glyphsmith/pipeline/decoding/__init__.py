"""From a network's output to text. Written once, in numpy, whether ONNX Runtime or torch runs the network."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from glyphsmith.media.loading import Pixels
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.pipeline.decoding.classes import ClassDecoder
from glyphsmith.pipeline.decoding.ctc import CtcDecoder
from glyphsmith.pipeline.decoding.decoder import Decoder
from glyphsmith.pipeline.decoding.steps import StepsDecoder

# The most columns in one batch. It bounds memory whatever the crops' widths.
BATCH_COLUMNS = 2048
# A small network gains from fewer calls. A large one loses, since its maps no longer fit the cache.
BATCH_COLUMNS_IF_SMALL = 4608

_DECODERS: dict[str, type[Decoder]] = {"ctc": CtcDecoder, "class": ClassDecoder, "steps": StepsDecoder}


def decoder_for(spec: ModelSpec) -> Decoder:
    return _DECODERS[spec.output](spec)


def batches_of_equal_shape(crops: Sequence[Pixels], columns: int = BATCH_COLUMNS) -> Iterator[tuple[list[int], Pixels]]:
    """Yield positions in `crops` with those crops, stacked to (batch, height, width, channels)."""
    by_width: dict[int, list[int]] = defaultdict(list)
    for position, crop in enumerate(crops):
        by_width[crop.shape[1]].append(position)
    for width, positions in by_width.items():
        size = max(1, columns // width)
        for start in range(0, len(positions), size):
            chosen = positions[start : start + size]
            yield chosen, np.array([crops[position] for position in chosen])
