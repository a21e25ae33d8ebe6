"""Prefix beam search over CTC frames, within what a guide allows."""

import numpy as np

from glyphsmith.modelfile.graph import Floats
from glyphsmith.reading.decoding.guides import Guide, Ids

# A frame whose blank is surer than this starts no symbol, unless a constraint may need one.
_SURE_BLANK = 0.9999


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
