"""From a network's output to symbols and code points. Symbols count from 1, and 0 is none.

`pipeline/decoding/` does this for a whole batch and in float64, several times as fast, and can search as well.
"""

import numpy as np

from glyphsmith.core.tracing import Array, arange, array, loop
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.standalone.direction import in_logical_order


def decoded(log_probs: Array, spec: ModelSpec) -> tuple[Array, Array]:
    """The likeliest symbols of a batch of one, and their probability."""
    scores = log_probs[0]
    best = scores.argmax(axis=-1)
    if not spec.reads_text:
        return best[None] + 1, np.exp(scores.max())
    symbols = best[(best > 0) & (best != np.concatenate([[0], best[:-1]]))]
    return symbols, _probability(scores, symbols)


def _probability(log_probs: Array, symbols: Array) -> Array:
    """CTC's forward algorithm. Its states are the symbols between blanks, after one for the start."""
    states = (np.concatenate([[0], symbols])[:, None] * [1, 0]).reshape(-1)
    places = arange(states.size)
    # No frame can stay at the start.
    emissions = np.exp(log_probs[:, states]) * (places > 0)
    sources = np.maximum(places - [[0], [1], [2]], 0)
    allowed = np.stack([places >= 0, places >= 1, (states > 0) & (states != states[sources[2]])]).astype(float)

    def step(frame: int, reached: Array) -> Array:
        return (reached[sources] * allowed).sum(axis=0) * emissions[frame]

    return loop(log_probs.shape[0], step, (places == 0).astype(float))[-2:].sum().clip(0, 1)


def code_points(symbols: Array, spec: ModelSpec) -> Array:
    """Of one text, in the order in which it is typed. There is always a last zero, so that it is never empty."""
    table = np.zeros((len(spec.alphabet) + 1, max(map(len, spec.alphabet))), np.int32)
    for row, symbol in zip(table[1:], spec.alphabet, strict=True):
        row[: len(symbol)] = list(map(ord, symbol))
    symbols = np.concatenate([symbols, [0]])
    if spec.reads_text:
        symbols = in_logical_order(symbols, spec.alphabet, spec.direction)
    return array(table)[symbols].reshape(-1)


def without_outer_spaces(points: Array) -> Array:
    is_ink = (points > 0) & (points != ord(" "))
    return np.where((is_ink.cumsum() > 0) & (is_ink[::-1].cumsum()[::-1] > 0), points, 0)
