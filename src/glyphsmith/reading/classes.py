"""Decoding a classifier's output."""

from functools import partial

import numpy as np

from glyphsmith.images.loading import Pixels
from glyphsmith.reading.decoder import Decoder, Found, Ids, Reading
from glyphsmith.reading.graph import Floats, Graph


def _likeliest(probabilities: Floats, count: int) -> Found:
    return {(index,): float(probabilities[index]) for index in np.argsort(-probabilities, kind="stable")[:count]}


class ClassDecoder(Decoder):
    def read(self, graph: Graph, crops: Pixels, top: int = 1) -> list[Reading]:
        return [
            self._reading(_likeliest(row, 1), partial(_likeliest, row), top)
            for row in np.nan_to_num(np.exp(graph.log_probs(crops))).clip(0, 1)
        ]

    def _text(self, ids: Ids) -> str:
        return self._spec.alphabet[ids[0]]
