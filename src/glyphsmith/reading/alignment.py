"""Where a text lies in CTC frames: summed over all its alignments, or in the likeliest one."""

from collections.abc import Sequence

import numpy as np

from glyphsmith.reading.graph import Floats
from glyphsmith.reading.guides import Ids


def probabilities_of(log_probs: Floats, sequences: Sequence[Ids]) -> list[float]:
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


def frames_of(log_probs: Floats, ids: Ids) -> list[int]:
    """For each symbol, the frame that gives it most surely in the likeliest alignment: Viterbi's algorithm."""
    states = np.zeros(2 * len(ids) + 1, dtype=np.intp)
    states[1::2] = ids
    skips = np.where(states != np.pad(states, (2, 0))[:-2], 0, -np.inf)
    reached, choices = np.full(len(states) + 2, -np.inf), []
    reached[2] = 0
    for frame in np.nan_to_num(log_probs[:, states]):
        ways = np.stack([reached[2:], reached[1:-1], reached[:-2] + skips])
        choices.append(ways.argmax(axis=0))
        reached[2:] = ways.max(axis=0) + frame
    state, frames = len(states) - 1 - int(reached[-2] > reached[-1]), [-1] * len(ids)
    for number in reversed(range(len(choices))):
        place, symbol = state // 2, states[state]
        if symbol and (frames[place] < 0 or log_probs[number, symbol] > log_probs[frames[place], symbol]):
            frames[place] = number
        state -= choices[number][state]
    return frames
