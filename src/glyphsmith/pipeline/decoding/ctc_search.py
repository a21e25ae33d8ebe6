"""Prefix beam search over CTC frames, within what a guide allows."""

from collections import defaultdict
from typing import Any

import numpy as np

from glyphsmith.modelfile.graph import Floats
from glyphsmith.pipeline.decoding.guides import Guide, Ids

# A frame whose blank is surer than this starts no symbol, unless a constraint may need one.
_SURE_BLANK = 0.9999
# The quick search passes over symbols that are less likely, and over prefixes that are this far behind the best.
_LEAST_SYMBOL, _LEAST_PREFIX = 2e-2, 3e-2
_Chain = tuple[()] | tuple[int, Any]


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
