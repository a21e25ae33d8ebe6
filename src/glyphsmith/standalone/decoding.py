"""From a network's output to symbols and code points. Symbols count from 1, and 0 is none.

`pipeline/decoding/` does this for a whole batch and in float64, several times as fast, and can search as well.
"""

from collections.abc import Callable, Sequence
from unicodedata import bidirectional, category

import numpy as np

from glyphsmith.core.tracing import Array, arange, array, loop
from glyphsmith.modelfile.scorer import Rarities, Scorer
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.pipeline.confidence.measures import TextFacts, form_table
from glyphsmith.pipeline.decoding import EITHER_ORDER
from glyphsmith.text.direction import Direction

_RIGHT_TO_LEFT, _DIGITS = ("R", "AL"), ("EN", "AN")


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
        symbols = _in_logical_order(symbols, spec.alphabet, spec.direction)
    return array(table)[symbols].reshape(-1)


def text_facts(points: Array, probability: Array, spec: ModelSpec, scorer: Scorer) -> TextFacts:
    """Of a text's code points, as `ReadingScorer.facts_of` gives them."""
    if not spec.reads_text:
        return TextFacts(1, probability, 0.0, 0.0)
    points = without_outer_spaces(points)
    points, known = points[points > 0], form_table(spec.alphabet)
    changes = [(point, ord(form) - point) for point, form in known.items()] or [(0, 0)]
    own, shifts = np.array(changes, np.float32).T
    form = points + ((points[:, None] == own) * shifts).sum(axis=1)
    lengths = _rarity(array([points.size]), scorer.lengths, lambda length: [int(length)])
    return TextFacts(points.size, probability, lengths, _rarity(form, scorer.forms, lambda key: list(map(ord, key))))


def count_rarity(count: Array, scorer: Scorer) -> Array:
    return _rarity(array([count]), scorer.counts, lambda key: [int(key)])


def _rarity(numbers: Array, rarities: Rarities, numbers_of: Callable[[str], list[int]]) -> Array:
    if not rarities.common:
        return rarities.other
    # With a zero after each, so that none matches a longer one.
    width = 1 + max(len(numbers_of(key)) for key in rarities.common)
    table = np.array([(numbers_of(key) + [0] * width)[:width] for key in rarities.common], np.float32)
    is_same = ~(np.concatenate([numbers, np.zeros(width)])[:width] != table).any(axis=1)
    return rarities.other + (is_same * (np.array(list(rarities.common.values())) - rarities.other)).sum()


def without_outer_spaces(points: Array) -> Array:
    is_ink = (points > 0) & (points != ord(" "))
    return np.where((is_ink.cumsum() > 0) & (is_ink[::-1].cumsum()[::-1] > 0), points, 0)


def _in_logical_order(symbols: Array, alphabet: Sequence[str], direction: Direction) -> Array:
    """`symbols` end with a zero. No graph can call python-bidi, so rules give what `to_logical` usually finds."""
    classes = ["", *(bidirectional(symbol[0]) for symbol in alphabet)]
    if direction == "visual" or not set(classes) & set(_RIGHT_TO_LEFT):
        return symbols
    last = symbols.size - 1
    places = arange(last + 1)

    def has_class(*names: str, at: Array = places) -> Array:
        """The places before the start and after the end both hold the zero."""
        return array([name in names for name in classes])[symbols[at]]

    def nearest(is_wanted: Array) -> tuple[Array, Array]:
        """To the left and to the right, a place's own included."""
        left = np.where(is_wanted & (places <= places[:, None]), places, -1).max(axis=1)
        return left, np.where(is_wanted & (places >= places[:, None]), places, last).min(axis=1)

    def mirrored(is_in_run: Array) -> Array:
        """The places, with each run turned round."""
        return np.where(is_in_run, sum(nearest(~is_in_run), -places), places)

    left_letter, right_letter = nearest(has_class("L", *_RIGHT_TO_LEFT))
    left_other, right_other = nearest(~has_class("ET"))
    following = (places + 1).clip(0, last)
    # After Arabic letters, a sum or a share is not kept together as it is after Hebrew ones.
    is_european = ~has_class("AL", at=right_letter)
    in_number = has_class(*_DIGITS) | (
        has_class(*_DIGITS, at=places - 1)
        & has_class(*_DIGITS, at=following)
        & (has_class("CS") | (has_class("ES") & is_european & has_class("EN", at=following)))
    )
    in_number |= has_class("ET") & is_european & (has_class("EN", at=left_other) | has_class("EN", at=right_other))

    if direction != "ltr":
        _, next_sign = nearest(has_class("L", *_RIGHT_TO_LEFT) | in_number)
        in_phrase = has_class("L", at=left_letter) & (has_class("L", at=next_sign) | in_number[next_sign])
        turned, turned_back = places < last, in_number | in_phrase
    else:
        turned = has_class(*_RIGHT_TO_LEFT, at=left_letter) & has_class(*_RIGHT_TO_LEFT, at=right_letter)
        turned_back = turned & in_number
    order = np.where(has_class(*_RIGHT_TO_LEFT).any(), mirrored(turned_back)[mirrored(turned)], places)
    return symbols[order]


def most_confidence(symbols: Array, spec: ModelSpec) -> Array:
    """For each row. `read` searches for a second order that looks alike. This doubts any mix that may have one."""

    def has(is_meant: Callable[[str], bool]) -> Array:
        return array([False, *(is_meant(symbol[0]) for symbol in spec.alphabet)])[symbols].any(axis=-1)

    if spec.direction == "visual" or not spec.reads_text:
        return 1.0
    is_mixed = has(lambda char: bidirectional(char) in _RIGHT_TO_LEFT)
    is_mixed &= has(lambda char: bidirectional(char) in _DIGITS or category(char) in ("Ps", "Pe"))
    if spec.direction != "ltr":
        is_mixed &= has(lambda char: bidirectional(char) == "L")
    return np.where(is_mixed, EITHER_ORDER, 1)
