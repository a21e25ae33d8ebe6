"""Decoding CTC frames: by the likeliest class of each, or by a search."""

import math
from functools import cached_property, partial
from itertools import groupby

import numpy as np

from glyphsmith.document.page import Character, Region
from glyphsmith.document.reading import PLAIN, ReadOptions
from glyphsmith.media.loading import Pixels
from glyphsmith.modelfile.graph import Floats, Graph
from glyphsmith.pipeline.decoding.ctc_paths import frames_of, probabilities_of
from glyphsmith.pipeline.decoding.ctc_search import likeliest, search
from glyphsmith.pipeline.decoding.decoder import UNBEATABLE_BY_LANGUAGE, CropOutput, Decoder, Found
from glyphsmith.pipeline.decoding.guides import Ids


class CtcDecoder(Decoder):
    def read(self, graph: Graph, crops: Pixels, options: ReadOptions = PLAIN) -> list[Region]:
        return self.decode(graph.log_probs(crops), options)

    def decode(self, log_probs: Floats, options: ReadOptions = PLAIN) -> list[Region]:
        """Take the likeliest class of each frame in (batch, frames, classes), merge repeats and drop blanks."""
        used = log_probs
        if not log_probs[0, -1, 0]:
            # Frames at the end that are certainly blank change nothing. So are those of a row without text.
            used = log_probs[:, : np.flatnonzero(log_probs[:, :, 0].any(axis=0)).max(initial=0) + 1]
        texts = [tuple([symbol for symbol, _ in groupby(row) if symbol]) for row in used.argmax(axis=2).tolist()]
        if self._has_language_alone:
            width = max(self._spec.beam_width, self._guide.beam_width)
            for row in np.flatnonzero(used.max(axis=2).sum(axis=1) <= math.log(UNBEATABLE_BY_LANGUAGE)):
                texts[row] = likeliest(used[row], self._guide, width)
        return [
            self._region(
                CropOutput(ids, probability, partial(self._search, frames), partial(self._spell, frames), frames),
                options,
            )
            for frames, ids, probability in zip(log_probs, texts, probabilities_of(used, texts), strict=True)
        ]

    @cached_property
    def _has_language_alone(self) -> bool:
        return self._spec.language is not None and self._spec.constraint is None

    def _may_be_beaten(self, greedy_probability: float) -> bool:
        return not self._has_language_alone and super()._may_be_beaten(greedy_probability)

    def _search(self, log_probs: Floats, width: int) -> Found:
        found = self._guide.texts or search(log_probs, self._guide, width, is_strict=self._spec.constraint is not None)
        found = [ids for ids in found if len(ids) <= len(log_probs)]
        return dict(zip(found, probabilities_of(log_probs[None], found), strict=True)) if found else {}

    def _spell(self, log_probs: Floats, ids: Ids) -> list[Character]:
        across = len(log_probs) // self._spec.text_rows
        return [
            Character(
                self._alphabet.decode([symbol]), math.exp(log_probs[frame, symbol]), (frame % across + 0.5) / across
            )
            for symbol, frame in zip(ids, frames_of(log_probs, ids), strict=True)
        ]
