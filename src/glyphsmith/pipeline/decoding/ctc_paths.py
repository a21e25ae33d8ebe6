"""Where a text lies in CTC frames: summed over all its alignments, or in the likeliest one."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from glyphsmith.modelfile.graph import Floats
from glyphsmith.pipeline.decoding.guides import Ids

# Only so many of a text's states are followed at a time, around its likeliest one, so that a long line costs no more
# for each frame than a short one. That is exact for texts of up to 78 characters. A longer one loses only the
# alignments that stray some 30 characters from the best.
_BAND = 160
# A frame moves on by at most two states, so the band has to move only this often.
_FRAMES_AT_ONCE = 16
# The emissions of so many frames and states are held at a time.
_MOST_NUMBERS = 1 << 16


def _states_of(sequences: Sequence[Ids]) -> NDArray[np.intp]:
    """Symbols between blanks, after two states that emit nothing."""
    states = np.zeros((len(sequences), 2 * max(map(len, sequences)) + 3), dtype=np.intp)
    for row, ids in zip(states, sequences, strict=True):
        row[3 : 2 * len(ids) + 2 : 2] = ids
    return states


def probabilities_of(log_probs: Floats, sequences: Sequence[Ids]) -> list[float]:
    """Each sequence's probability, summed over all its alignments: CTC's forward algorithm, for a whole batch."""
    states = _states_of(sequences)
    # One crop's frames may serve all the sequences.
    crops, ends = np.arange(len(log_probs))[:, None], [2 * len(ids) + 2 for ids in sequences]
    reached = np.zeros((len(sequences), min(_BAND, states.shape[1])))
    reached[:, 2] = 1
    if states.shape[1] <= _BAND:
        at_once = max(_FRAMES_AT_ONCE, _MOST_NUMBERS // states.size)
        for first in range(0, log_probs.shape[1], at_once):
            _advance(reached, states, log_probs[:, first : first + at_once], crops)
    else:
        rows, band, lasts = np.arange(len(sequences))[:, None], np.arange(_BAND), np.array(ends)[:, None]
        starts = np.zeros_like(lasts)
        for first in range(0, log_probs.shape[1], _FRAMES_AT_ONCE):
            # The states past a text's end only carry on what has reached it.
            reached[starts + band > lasts] = 0
            moves = (reached.argmax(axis=1)[:, None] - _BAND // 2 + _FRAMES_AT_ONCE).clip(0)
            moves = np.minimum(moves, (lasts + 1 - _BAND).clip(0) - starts)
            starts += moves
            reached = np.pad(reached, ((0, 0), (0, _BAND)))[rows, band + moves]
            _advance(reached, states[rows, starts + band], log_probs[:, first : first + _FRAMES_AT_ONCE], crops)
        ends = (lasts - starts).ravel().tolist()
    # A text ends in its last symbol, or in the blank after that.
    return [min(sum(row[end - 1 : end + 1], 0.0), 1.0) for row, end in zip(reached.tolist(), ends, strict=True)]


def _advance(
    reached: NDArray[np.float64], states: NDArray[np.intp], log_probs: Floats, crops: NDArray[np.intp]
) -> None:
    emissions = np.exp(log_probs.swapaxes(0, 1)[:, crops, states], dtype=np.float64, order="C")
    # The first two states of each row part it from the one before, so that all can shift as one flat array.
    emissions[:, :, :2] = 0
    # A NaN would spread to the next row.
    emissions[np.isnan(emissions)] = 0
    flat, symbols = reached.reshape(-1), states.reshape(-1)
    same, previous, skipped = flat[2:], flat[1:-1], flat[:-2]
    flat[:2] = 0
    may_skip = (symbols[2:] != symbols[:-2]).astype(float)
    for frame in emissions.reshape(-1, flat.size)[:, 2:]:
        np.multiply(frame, same + previous + may_skip * skipped, same)


def frames_of(log_probs: Floats, ids: Ids) -> list[int]:
    """For each symbol, the frame that gives it most surely in the likeliest alignment: Viterbi's algorithm."""
    # Most often the text is that of each frame's likeliest class, and those are then its alignment.
    best, sureness = log_probs.argmax(axis=1).tolist(), log_probs.max(axis=1).tolist()
    runs = [(symbol, list(run)) for symbol, run in groupby(range(len(best)), best.__getitem__) if symbol]
    if tuple(symbol for symbol, _ in runs) == ids:
        return [max(run, key=sureness.__getitem__) for _, run in runs]
    states = np.zeros(2 * len(ids) + 1, dtype=np.intp)
    states[1::2] = ids
    skips = np.where(states != np.pad(states, (2, 0))[:-2], 0, -np.inf)
    reached, choices = np.full(len(states) + 2, -np.inf), []
    reached[2] = likeliest = 0
    for frame in np.nan_to_num(log_probs):
        # Far from the likeliest state, as in `probabilities_of`, nothing is followed.
        first = min(max(0, likeliest - _BAND // 2), max(0, len(states) - _BAND))
        last = min(first + _BAND, len(states))
        near = reached[first : last + 2]
        ways = np.stack([near[2:], near[1:-1], near[:-2] + skips[first:last]])
        choices.append((first, ways.argmax(axis=0).astype(np.int8)))
        near[2:] = ways.max(axis=0) + frame[states[first:last]]
        near[:2] = -np.inf
        likeliest = max(likeliest, first + int(near[2:].argmax()))
    state, frames = len(states) - 1 - int(reached[-2] > reached[-1]), [-1] * len(ids)
    for number in reversed(range(len(choices))):
        place, symbol = state // 2, states[state]
        if symbol and (frames[place] < 0 or log_probs[number, symbol] > log_probs[frames[place], symbol]):
            frames[place] = number
        first, steps_back = choices[number]
        state -= int(steps_back[min(max(state - first, 0), len(steps_back) - 1)])
    return frames
