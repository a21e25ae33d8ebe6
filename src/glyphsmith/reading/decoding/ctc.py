"""Decoding CTC frames: by the likeliest class of each, or by a search."""

import math
from functools import partial
from itertools import groupby

import numpy as np

from glyphsmith.core.results import PLAIN, Character, Reading, Wishes
from glyphsmith.media.loading import Pixels
from glyphsmith.modelfile.opening import MINI
from glyphsmith.reading.decoding.alignment import frames_of, probabilities_of
from glyphsmith.reading.decoding.ctc_search import search
from glyphsmith.reading.decoding.decoder import Decoder, Evidence, Found
from glyphsmith.reading.decoding.guides import Ids
from glyphsmith.reading.graph import Floats, Graph


class CtcDecoder(Decoder):
    def read(self, graph: Graph, crops: Pixels, wishes: Wishes = PLAIN) -> list[Reading]:
        return self.decode(graph.log_probs(crops), wishes)

    def decode(self, log_probs: Floats, wishes: Wishes = PLAIN) -> list[Reading]:
        """Take the likeliest class of each frame in (batch, frames, classes), merge repeats and drop blanks."""
        # Frames at the end that are certainly blank change nothing. With one row, they are half of mini's.
        used = log_probs[:, : np.flatnonzero(log_probs[:, :, 0].any(axis=0)).max(initial=0) + 1]
        best = used.argmax(axis=2).tolist()
        texts = [tuple(symbol for symbol, _ in groupby(row) if symbol) for row in best]
        return [
            self._reading(Evidence(ids, probability, partial(self._search, own), partial(self._spell, own)), wishes)
            for own, ids, probability in zip(log_probs, texts, probabilities_of(used, texts), strict=True)
        ]

    def _search(self, log_probs: Floats, width: int) -> Found:
        found = self._guide.texts or search(log_probs, self._guide, width, is_strict=self._spec.constraint is not None)
        found = [ids for ids in found if len(ids) <= len(log_probs)]
        return dict(zip(found, probabilities_of(log_probs[None], found), strict=True)) if found else {}

    def _spell(self, log_probs: Floats, ids: Ids) -> list[Character]:
        # mini's frames cross the crop twice, for an upper and a lower row.
        across = len(log_probs) // (2 if self._spec.architecture.name == MINI else 1)
        return [
            Character(
                self._alphabet.decode([symbol]), math.exp(log_probs[frame, symbol]), (frame % across + 0.5) / across
            )
            for symbol, frame in zip(ids, frames_of(log_probs, ids), strict=True)
        ]
