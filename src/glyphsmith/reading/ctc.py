"""Decoding CTC frames: by the likeliest class of each, or by a beam search."""

import heapq
from collections import defaultdict
from functools import partial

import numpy as np

from glyphsmith.images.loading import Pixels
from glyphsmith.reading.decoder import Decoder, Found, Ids, Reading
from glyphsmith.reading.graph import Floats, Graph

# The search follows no class of a frame that is less likely than this.
_LEAST_PROBABILITY = 1e-6


class CtcDecoder(Decoder):
    def read(self, graph: Graph, crops: Pixels, top: int = 1) -> list[Reading]:
        return self.decode(graph.log_probs(crops), top)

    def decode(self, log_probs: Floats, top: int = 1) -> list[Reading]:
        """Take the likeliest class of each frame in (batch, frames, classes), merge repeats and drop blanks."""
        best = log_probs.argmax(axis=2)
        starts = (best != 0) & (np.diff(best, axis=1, prepend=0) != 0)
        sequences = [tuple(row[keep].tolist()) for row, keep in zip(best, starts, strict=True)]
        return [
            self._reading({ids: probability}, partial(_scored_search, frames), top)
            for frames, ids, probability in zip(log_probs, sequences, _probabilities(log_probs, sequences), strict=True)
        ]


def _scored_search(log_probs: Floats, width: int) -> Found:
    found = _search(log_probs, width)
    return dict(zip(found, _probabilities(log_probs[None], found), strict=True))


def _search(log_probs: Floats, width: int) -> list[Ids]:
    """Prefix beam search. A prefix has two probabilities: of ending in a blank, and in its last character."""
    beam: dict[Ids, list[float]] = {(): [1.0, 0.0]}
    for frame in np.exp(np.nan_to_num(log_probs), dtype=np.float64):
        likely = np.flatnonzero(frame[1:] > _LEAST_PROBABILITY) + 1
        symbols = likely[np.argsort(-frame[likely])[:width]].tolist()
        grown: dict[Ids, list[float]] = defaultdict(lambda: [0.0, 0.0])
        for prefix, (after_blank, after_character) in beam.items():
            grown[prefix][0] += (after_blank + after_character) * frame[0]
            if prefix:
                grown[prefix][1] += after_character * frame[prefix[-1]]
            for symbol in symbols:
                before = after_blank if prefix[-1:] == (symbol,) else after_blank + after_character
                grown[(*prefix, symbol)][1] += before * frame[symbol]
        kept = heapq.nlargest(width, grown.items(), key=lambda entry: sum(entry[1]))
        # Scaled, so that a long line cannot underflow.
        scale = sum(kept[0][1]) or 1.0
        beam = {prefix: [part / scale for part in parts] for prefix, parts in kept if any(parts)} or beam
    return list(beam)


def _probabilities(log_probs: Floats, sequences: list[Ids]) -> list[float]:
    """Each sequence's probability, summed over all its alignments: CTC's forward algorithm, for a whole batch."""
    lengths = np.array([len(ids) for ids in sequences])
    states = np.zeros((len(sequences), 2 * lengths.max() + 1), dtype=np.intp)
    for row, ids in zip(states, sequences, strict=True):
        row[1 : 2 * len(ids) : 2] = ids
    may_skip_blank = np.ones(states.shape)
    may_skip_blank[:, 2:] = states[:, 2:] != states[:, :-2]
    emissions = np.exp(np.take_along_axis(log_probs, states[:, None, :], axis=2), dtype=np.float64)
    # Two leading columns stand for "before the first state", so that no shift needs a bounds check.
    reached = np.zeros((len(sequences), states.shape[1] + 2))
    reached[:, 2] = 1
    for frame in emissions.swapaxes(0, 1):
        reached[:, 2:] = frame * (reached[:, 2:] + reached[:, 1:-1] + may_skip_blank * reached[:, :-2])
    rows = np.arange(len(sequences))
    total = reached[rows, 2 * lengths + 2] + reached[rows, 2 * lengths + 1]
    return [float(value) for value in np.nan_to_num(total).clip(0, 1)]
