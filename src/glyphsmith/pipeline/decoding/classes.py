"""Decoding a classifier's output."""

import math
from functools import partial

import numpy as np
from numpy.typing import NDArray

from glyphsmith.document.page import Region
from glyphsmith.document.reading import PLAIN, ReadOptions
from glyphsmith.media.loading import Pixels
from glyphsmith.modelfile.graph import Graph
from glyphsmith.pipeline.decoding.constraints import allowed_classes
from glyphsmith.pipeline.decoding.decoder import CropOutput, Decoder, Found
from glyphsmith.pipeline.decoding.guides import Guide, Ids


class ClassDecoder(Decoder):
    def _new_guide(self) -> Guide:
        self._is_allowed = np.array(allowed_classes(self._spec))
        return Guide(self._alphabet)

    def read(self, graph: Graph, crops: Pixels, options: ReadOptions = PLAIN) -> list[Region]:
        return [
            self._region(
                CropOutput((int(row.argmax()),), float(row.max()), partial(self._search, row), lambda _: []), options
            )
            for row in np.nan_to_num(np.exp(graph.log_probs(crops), dtype=np.float64)).clip(0, 1)
        ]

    def _search(self, probabilities: NDArray[np.float64], width: int) -> Found:
        likeliest = np.argsort(-probabilities * self._is_allowed, kind="stable")[:width]
        return {(index,): float(probabilities[index]) for index in likeliest.tolist()}

    def _text(self, ids: Ids) -> str:
        return self._spec.alphabet[ids[0]]

    def _log_weight(self, ids: Ids) -> float:
        return 0.0 if self._is_allowed[ids[0]] else -math.inf
