"""Exact match, character and word error rates, each with a 95% confidence interval."""

import math
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from glyphsmith.text.alphabet import normalise

_Z = 1.96

Interval = tuple[float, float]


@dataclass(frozen=True)
class Scores:
    """The exact match (`accuracy`) and the character and word error rates, each with its 95% confidence interval.

    They are shares from 0 to 1. An error rate passes 1 when readings are much longer than their labels.
    """

    samples: int
    accuracy: float
    accuracy_interval: Interval
    cer: float
    cer_interval: Interval
    wer: float
    wer_interval: Interval


@dataclass(frozen=True)
class ScoringProtocol:
    """What is compared. Strict unless an option is set: case, spaces and punctuation all count.

    With `are_classes`, a label is the name of a class: one symbol, which is right or wrong.
    """

    ignore_case: bool = False
    alnum: bool = False
    are_classes: bool = False

    @property
    def name(self) -> str:
        options = {"case ignored": self.ignore_case, "letters and digits only": self.alnum}
        return ", ".join(option for option, is_set in options.items() if is_set) or "strict"

    def apply(self, text: str) -> str:
        text = normalise(text.casefold() if self.ignore_case else text)
        if self.alnum:
            # Marks stay: in Indic scripts they are the vowels.
            return "".join(char for char in text if unicodedata.category(char)[0] in "LNM")
        return text

    def words(self, text: str) -> list[str]:
        return [word for word in map(self.apply, text.split()) if word]

    def agree(self, label: str, text: str) -> bool:
        return label == text or self.apply(label) == self.apply(text)


STRICT = ScoringProtocol()


class Edits(NamedTuple):
    """Between a label and its reading."""

    right: bool
    character_errors: int
    characters: int
    word_errors: int
    words: int


def compare(label: str, text: str | None, protocol: ScoringProtocol = STRICT) -> Edits:
    """`text` is None for a sample that could not be read, which is wrong whatever its label."""
    # Reading needs this module, but not this library, and should start quickly.
    from rapidfuzz.distance import Levenshtein

    truth, reading = protocol.apply(label), protocol.apply(text or "")
    right = text is not None and truth == reading
    if protocol.are_classes:
        return Edits(right, int(not right), 1, int(not right), 1)
    true_words = protocol.words(label)
    word_errors = 0 if text == label else Levenshtein.distance(true_words, protocol.words(text or ""))
    return Edits(right, Levenshtein.distance(truth, reading), len(truth), word_errors, len(true_words))


def score(pairs: Iterable[tuple[str, str | None]], protocol: ScoringProtocol = STRICT) -> Scores:
    """Score (label, reading) pairs."""
    rows = [compare(label, text, protocol) for label, text in pairs]
    if not rows:
        return Scores(0, 0.0, (0.0, 1.0), 0.0, (0.0, 1.0), 0.0, (0.0, 1.0))
    right = sum(row.right for row in rows)
    cer, cer_interval = _error_rate([(row.character_errors, row.characters) for row in rows])
    wer, wer_interval = _error_rate([(row.word_errors, row.words) for row in rows])
    return Scores(len(rows), right / len(rows), _wilson(right, len(rows)), cer, cer_interval, wer, wer_interval)


def share_interval(groups: Sequence[tuple[int, int]]) -> Interval:
    """From how many are right, and how many there are, in each image. Wilson's, widened as far as images differ."""
    groups = [group for group in groups if group[1]]
    right, total = sum(own for own, _ in groups), sum(size for _, size in groups)
    if not total:
        return 0.0, 1.0
    share = right / total
    # At most, and where nothing shows otherwise, an image's texts are all right or all wrong.
    effect = sum(size**2 for _, size in groups) / total
    if len(groups) > 1 and 0 < right < total:
        spread = sum((own - share * size) ** 2 for own, size in groups) * len(groups) / (len(groups) - 1)
        effect = min(effect, max(1, spread / (right * (1 - share))))
    return _wilson(right / effect, total / effect)


def _wilson(right: float, total: float) -> Interval:
    centre = right + _Z**2 / 2
    reach = _Z * math.sqrt(right * (total - right) / total + _Z**2 / 4)
    return max(0.0, (centre - reach) / (total + _Z**2)), min(1.0, (centre + reach) / (total + _Z**2))


def _error_rate(rows: Sequence[tuple[int, int]]) -> tuple[float, Interval]:
    """Errors over length, with a Poisson score interval, widened as far as errors cluster in samples.

    Unlike a bootstrap, it keeps a width when no error was seen.
    """
    errors = sum(wrong for wrong, _ in rows)
    length = max(1, sum(size for _, size in rows))
    rate = errors / length
    dispersion = max(1.0, sum((wrong - rate * size) ** 2 for wrong, size in rows) / max(1, errors))
    centre = errors + dispersion * _Z**2 / 2
    reach = _Z * math.sqrt(dispersion * errors + (dispersion * _Z) ** 2 / 4)
    # Only insertions take a rate past 1, so its interval stops there unless they have.
    ceiling = 1.0 if rate <= 1 else math.inf
    return rate, (max(0.0, (centre - reach) / length), min(ceiling, (centre + reach) / length))
