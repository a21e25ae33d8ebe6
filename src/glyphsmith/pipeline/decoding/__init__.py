"""From a network's output to text. Written once, in numpy, for validation and `Reader` alike."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from glyphsmith.document.reading import Reading, ReadOptions
from glyphsmith.media.loading import Pixels
from glyphsmith.modelfile.graph import Graph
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


def read_crops(
    decoder: Decoder, graph: Graph, crops: Sequence[Pixels], options: ReadOptions, columns: int = BATCH_COLUMNS
) -> list[Reading]:
    readings: dict[int, Reading] = {}
    for positions, batch in batches_of_equal_shape(crops, columns):
        for at, one in zip(positions, decoder.read(graph, batch, options), strict=True):
            readings[at] = Reading(
                one.text, one.confidence, None, one.alternatives, one.characters, one.constraint, one.evidence.hint
            )
    return [readings[position] for position in range(len(crops))]


def batches_of_equal_shape(crops: Sequence[Pixels], columns: int = BATCH_COLUMNS) -> Iterator[tuple[list[int], Pixels]]:
    """Yield positions in `crops` with those crops, stacked to (batch, height, width, channels)."""
    by_width: dict[int, list[int]] = defaultdict(list)
    for position, crop in enumerate(crops):
        by_width[crop.shape[1]].append(position)
    for width, positions in by_width.items():
        size = max(1, columns // width)
        for start in range(0, len(positions), size):
            chosen = positions[start : start + size]
            yield chosen, np.stack([crops[position] for position in chosen])
