"""Where a text lies in CTC frames: summed over all its alignments, or in the likeliest one."""

from collections.abc import Sequence

import numpy as np

from glyphsmith.reading.graph import Floats
from glyphsmith.reading.guides import Ids


def probabilities_of(log_probs: Floats, sequences: Sequence[Ids]) -> list[float]:
    """Each sequence's probability, summed over all its alignments: CTC's forward algorithm, for a whole batch."""
    lengths = np.array([len(ids) for ids in sequences])
    # Two leading states that emit nothing part each row from the one before, so that all can shift as one flat array.
    states = np.zeros((len(sequences), 2 * lengths.max() + 3), dtype=np.intp)
    for row, ids in zip(states, sequences, strict=True):
        row[3 : 2 * len(ids) + 2 : 2] = ids
    crops = np.arange(len(log_probs))[:, None]
    # One crop's frames may serve all the sequences.
    emissions = np.exp(log_probs.swapaxes(0, 1)[:, crops, states], dtype=np.float64, order="C")
    emissions[:, :, :2] = 0
    # A NaN would spread to the next row.
    emissions[np.isnan(emissions)] = 0
    reached = np.zeros(states.shape)
    reached[:, 2] = 1
    flat = reached.reshape(-1)
    same, previous, skipped = flat[2:], flat[1:-1], flat[:-2]
    may_skip = (states.reshape(-1)[2:] != states.reshape(-1)[:-2]).astype(float)
    for frame in emissions.reshape(-1, flat.size)[:, 2:]:
        np.multiply(frame, same + previous + may_skip * skipped, same)
    rows = np.arange(len(sequences))
    totals: list[float] = np.minimum(1, reached[rows, 2 * lengths + 2] + reached[rows, 2 * lengths + 1]).tolist()
    return totals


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
