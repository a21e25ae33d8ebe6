"""Prefix beam search over CTC frames, within what a guide allows."""

from collections import defaultdict

import numpy as np

from glyphsmith.modelfile.graph import Floats
from glyphsmith.reading.decoding.guides import Guide, Ids

# A frame whose blank is surer than this starts no symbol, unless a constraint may need one.
_SURE_BLANK = 0.9999
# The quick search passes over symbols that are less likely, and over prefixes that are this far behind the best.
_LEAST_SYMBOL, _LEAST_PREFIX = 5e-3, 3e-3
_NOTHING = (0.0, 0.0)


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
    """The best text alone, for a guide that forbids nothing.

    In a line of text, few frames leave any doubt. So this follows a handful of prefixes, at a tenth of the cost.
    """
    tree, states = _Prefixes(), {0: guide.start}
    beam = {0: (1.0, 0.0)}
    for choices in _likely_symbols(log_probs):
        grown: dict[int, tuple[float, float]] = {}
        for prefix, (in_blank, in_symbol) in beam.items():
            for symbol, probability in choices:
                if not symbol:
                    grown[prefix] = (in_blank + in_symbol) * probability, grown.get(prefix, _NOTHING)[1]
                    continue
                reaching = in_blank + in_symbol
                if symbol == tree.lasts[prefix]:
                    blank, repeated = grown.get(prefix, _NOTHING)
                    grown[prefix], reaching = (blank, repeated + in_symbol * probability), in_blank
                if reaching * probability > _LEAST_PREFIX:
                    longer = tree.after(prefix, symbol)
                    if longer not in states:
                        states[longer] = guide.after(states[prefix], symbol)
                    blank, fresh = grown.get(longer, _NOTHING)
                    grown[longer] = blank, fresh + reaching * probability * guide.factors(states[prefix]).item(symbol)
        ranked = sorted(((blank + last, prefix, blank, last) for prefix, (blank, last) in grown.items()), reverse=True)
        best = ranked[0][0]
        beam = {
            prefix: (blank / best, last / best)
            for total, prefix, blank, last in ranked[:width]
            if total > _LEAST_PREFIX * best
        }
    return tree.ids(max(beam, key=lambda prefix: sum(beam[prefix]) * guide.factors(states[prefix])[0]))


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
