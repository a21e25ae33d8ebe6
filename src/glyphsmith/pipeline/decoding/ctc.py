"""Algorithms over CTC frames: a text's probability, where its symbols lie, and prefix beam search within a guide."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glyphsmith.modelfile.graph import Floats
from glyphsmith.pipeline.decoding.constraints import Guide, Ids

# Only so many of a text's states are followed at a time, around its likeliest one, so that a long line costs no more
# for each frame than a short one. That is exact for texts of up to 78 characters. A longer one loses only the
# alignments that stray some 30 characters from the best.
_BAND = 160
# A frame moves on by at most two states, so the band has to move only this often.
_FRAMES_AT_ONCE = 16
# The emissions of so many frames and states are held at a time.
_MOST_NUMBERS = 1 << 16
_OVER_HALF, _FEW_NUMBERS = np.log(0.51), 1 << 15
# A frame whose blank is surer than this starts no symbol, unless a constraint may need one.
_SURE_BLANK = 0.9999
# The quick search passes over symbols that are less likely, and over prefixes that are this far behind the best.
_LEAST_SYMBOL, _LEAST_PREFIX = 2e-2, 3e-2
_Chain = tuple[()] | tuple[int, Any]


def _states_of(sequences: Sequence[Ids]) -> NDArray[np.intp]:
    """Symbols between blanks, after two states that emit nothing."""
    states = np.zeros((len(sequences), 2 * max(map(len, sequences)) + 3), dtype=np.intp)
    for row, ids in zip(states, sequences, strict=True):
        row[3 : 2 * len(ids) + 2 : 2] = ids
    return states


def greedy_texts(log_probs: Floats) -> list[Ids]:
    """The likeliest class of each frame in (batch, frames, classes), with repeats merged and blanks dropped."""
    if log_probs.size < _FEW_NUMBERS:
        best = log_probs.argmax(axis=2)
    else:
        # Most frames are blank, and one whose blank holds over half of the probability needs no further look.
        is_open = log_probs[:, :, 0] < _OVER_HALF
        best = np.zeros_like(is_open, np.intp)
        best[is_open] = log_probs[is_open].argmax(axis=1)
    return [tuple([symbol for symbol, _ in groupby(row) if symbol]) for row in best.tolist()]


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
    # In place, since new arrays would take a quarter of the time.
    (arriving, skipping), add, multiply = np.empty((2, len(same))), np.add, np.multiply
    for frame in emissions.reshape(-1, flat.size)[:, 2:]:
        add(add(same, previous, arriving), multiply(may_skip, skipped, skipping), arriving)
        multiply(frame, arriving, same)


def frames_of(log_probs: Floats, ids: Ids) -> list[int]:
    """For each symbol, the frame that gives it most surely in the likeliest alignment: Viterbi's algorithm."""
    # Most often the text is that of each frame's likeliest class, and those are then its alignment.
    best, sureness = log_probs.argmax(axis=1).tolist(), log_probs.max(axis=1).tolist()
    runs = [(symbol, list(run)) for symbol, run in groupby(range(len(best)), best.__getitem__) if symbol]
    if tuple(symbol for symbol, _ in runs) == ids:
        return [max(run, key=sureness.__getitem__) for _, run in runs]
    states = _states_of([ids])[0, 2:]
    skips = np.where(states != np.pad(states, (2, 0))[:-2], 0, -np.inf)
    reached, choices = np.full(len(states) + 2, -np.inf), []
    reached[2] = leader = 0
    for frame in np.nan_to_num(log_probs):
        # Far from the likeliest state, as in `probabilities_of`, nothing is followed.
        first = min(max(0, leader - _BAND // 2), max(0, len(states) - _BAND))
        last = min(first + _BAND, len(states))
        near = reached[first : last + 2]
        ways = np.stack([near[2:], near[1:-1], near[:-2] + skips[first:last]])
        choices.append((first, ways.argmax(axis=0).astype(np.int8)))
        near[2:] = ways.max(axis=0) + frame[states[first:last]]
        near[:2] = -np.inf
        leader = max(leader, first + int(near[2:].argmax()))
    state, frames = len(states) - 1 - int(reached[-2] > reached[-1]), [-1] * len(ids)
    for number in reversed(range(len(choices))):
        place, symbol = state // 2, states[state]
        if symbol and (frames[place] < 0 or log_probs[number, symbol] > log_probs[frames[place], symbol]):
            frames[place] = number
        first, steps_back = choices[number]
        state -= int(steps_back[min(max(state - first, 0), len(steps_back) - 1)])
    return frames


class _Prefixes:
    """Each prefix is a number, so that handling one takes the same time however long it is. The empty one is 0."""

    def __init__(self) -> None:
        self.parents, self.lasts = [-1], [0]
        self._numbers: dict[tuple[int, int], int] = {}

    def after(self, prefix: int, symbol: int) -> int:
        number = self._numbers.setdefault((prefix, symbol), len(self.parents))
        if number == len(self.parents):
            self.parents.append(prefix)
            self.lasts.append(symbol)
        return number

    def ids(self, prefix: int) -> Ids:
        backwards = []
        while prefix:
            backwards.append(self.lasts[prefix])
            prefix = self.parents[prefix]
        return tuple(reversed(backwards))


def search(log_probs: Floats, guide: Guide, width: int, is_strict: bool) -> list[Ids]:
    """Whole texts. Each prefix has two scores: for ending in a blank, and for ending in its last symbol."""
    tree, prefixes, states = _Prefixes(), [0], [guide.start]
    in_blank, in_symbol = np.ones(1), np.zeros(1)
    frames = np.exp(np.nan_to_num(log_probs), dtype=np.float64).clip(1e-100, 1)
    for number, frame in enumerate(frames):
        total = in_blank + in_symbol
        if frame[0] > _SURE_BLANK and (not is_strict or not guide.remaining(states[0])):
            in_blank, in_symbol = total, np.zeros_like(total)
            continue
        rows, lasts = np.arange(len(prefixes)), np.array([tree.lasts[prefix] for prefix in prefixes])
        grown = np.outer(total, frame)
        # The same symbol again is a new one only after a blank.
        grown[rows, lasts] = in_blank * frame[lasts]
        grown *= np.array([guide.factors(state) for state in states])
        in_blank, in_symbol = total * frame[0], in_symbol * frame[lasts]
        places = {prefix: row for row, prefix in enumerate(prefixes)}
        for row, prefix in enumerate(prefixes):
            if (parent := places.get(tree.parents[prefix])) is not None:
                in_symbol[row] += grown[parent, tree.lasts[prefix]]
                grown[parent, tree.lasts[prefix]] = 0
        # Column 0 is for the prefix as it stands, if there are frames enough left to complete it.
        grown[:, 0] = in_blank + in_symbol
        if is_strict:
            grown[:, 0] *= [guide.remaining(state) < len(frames) - number for state in states]
        scores = grown.ravel()
        kept = np.argpartition(-scores, min(width, len(scores)) - 1)[:width]
        kept = kept[np.argsort(-scores[kept])][: np.count_nonzero(scores[kept])]
        if not len(kept):
            break
        parents, symbols = np.divmod(kept, len(frame))
        # Scaled, so that a long line cannot underflow.
        in_blank = np.where(symbols, 0, in_blank[parents]) / scores[kept[0]]
        in_symbol = np.where(symbols, scores[kept], in_symbol[parents]) / scores[kept[0]]
        moves = list(zip(parents.tolist(), symbols.tolist(), strict=True))
        prefixes = [tree.after(prefixes[parent], symbol) if symbol else prefixes[parent] for parent, symbol in moves]
        states = [guide.after(states[parent], symbol) if symbol else states[parent] for parent, symbol in moves]
    texts = (tree.ids(prefix) + guide.completion(state) for prefix, state in zip(prefixes, states, strict=True))
    return list(dict.fromkeys(texts))


def likeliest(log_probs: Floats, guide: Guide, width: int) -> Ids:
    """The best text alone, for a language model, whose state holds the last few symbols.

    In a line of text, few frames leave any doubt. Prefixes that reach the same state have the same future, so
    only the likelier is followed, and there are seldom more than a few.
    """
    # For each state and class of the last frame: a score, and the text as a chain of its symbols, from the last one.
    beam: dict[tuple[Any, int], tuple[float, _Chain]] = {(guide.start, 0): (1.0, ())}
    for choices in _likely_symbols(log_probs):
        grown: dict[tuple[Any, int], tuple[float, _Chain]] = {}
        best = 0.0
        for (state, last), (before, text) in beam.items():
            for symbol, odds in choices:
                key, score, chain = (state, symbol), before * odds, text
                if score < _LEAST_PREFIX:
                    continue
                if symbol and symbol != last:
                    key, chain = (guide.after(state, symbol), symbol), (symbol, text)
                    score *= guide.factors(state).item(symbol)
                if rival := grown.get(key):
                    score, chain = score + rival[0], chain if score > rival[0] else rival[1]
                grown[key] = score, chain
                if score > best:
                    best = score
        kept = grown.items() if len(grown) <= width else sorted(grown.items(), key=lambda item: -item[1][0])[:width]
        beam = {key: (score / best, chain) for key, (score, chain) in kept}
    _, chain = beam[max(beam, key=lambda key: beam[key][0] * guide.factors(key[0])[0])]
    backwards = []
    while chain:
        backwards.append(chain[0])
        chain = chain[1]
    return tuple(reversed(backwards))


def _likely_symbols(log_probs: Floats) -> list[list[tuple[int, float]]]:
    """For each frame, with their odds against its likeliest. Of a run of frames that are surely blank, one will do."""
    frames = np.exp(np.nan_to_num(log_probs), dtype=np.float64).clip(1e-100, 1)
    frames /= frames.max(axis=1, keepdims=True)
    is_likely = frames >= _LEAST_SYMBOL
    is_blank = is_likely[:, 1:].sum(axis=1) == 0
    is_likely[1:][is_blank[1:] & is_blank[:-1]] = False
    numbers, symbols = np.nonzero(is_likely)
    choices = defaultdict(list)
    for number, symbol, probability in zip(numbers.tolist(), symbols.tolist(), frames[is_likely].tolist(), strict=True):
        choices[number].append((symbol, probability))
    return list(choices.values())
