"""A character n-gram model that is small enough to travel in the model file, and gives away no rare text."""

import base64
import re
import statistics
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from glyphsmith.text.alphabet import Alphabet

ORDER = 6
# Nothing is stored that stands in fewer different labels.
_FEWEST_LABELS = 3

# Stands before a line and after it. No label has one.
_EDGE = "\t"
# Fills up a history that reaches back to the start of its word, and no further.
_UNKNOWN = "\0"
# Each word, up to a length, with the space or edge on either side.
_WORDS = re.compile(f"(?=([ {_EDGE}][^ {_EDGE}]{{0,30}}[ {_EDGE}]?))")
# Shorter labels are words or codes, of which a model would only learn the training set's own.
_LEAST_LINE_LENGTH = 12
_DISCOUNT = 0.8
_MOST_GRAMS = 200_000
_MOST_COUNT = 9
_MOST_UNPACKED = 16 << 20
# Each takes eight bytes for each character of the alphabet.
_CACHED_NUMBERS = 4_000_000


def is_running_text(labels: Sequence[str]) -> bool:
    has_words = 2 * sum(" " in label for label in labels) > len(labels)
    return has_words and statistics.median(map(len, labels)) >= _LEAST_LINE_LENGTH


def pack_shared_beginnings(labels: Iterable[str]) -> str:
    """The beginnings of words, up to whole words, that several labels have in common.

    N-grams from anywhere in a line would overlap, so that common ones could be chained into a rare text, and
    their counts would show which belong together. A word supports only its own beginnings. So of a rare word
    the model has nothing beyond the part that it shares, and of a line nothing on the order of its words.
    """
    # Labels that differ only in case, spaces and signs are one text.
    copies = defaultdict(set)
    for label in labels:
        copies["".join(filter(str.isalnum, label.casefold()))].update(_WORDS.findall(_EDGE + label + _EDGE))
    counts: Counter[str] = Counter()
    for words in copies.values():
        counts.update({word[:end] for word in words for end in range(2, len(word) + 1)})
    shared = sorted((-count, beginning) for beginning, count in counts.items() if count >= _FEWEST_LABELS)
    # A row counts as often as it stands there: once more for each doubling of its labels.
    rows = [_row(beginning[-ORDER:], 1) for count, beginning in shared for _ in range(count.bit_length() - 1)]
    return _packed(rows[:_MOST_GRAMS])


def is_of_shared_beginnings(packed: str) -> bool:
    """Only those have a row for a word's first character whose history is one character long."""
    return _UNKNOWN * (ORDER - 2) in _unpacked(packed)


def pack_grams(lines: Iterable[str]) -> str:
    """Every n-gram, from which the lines can be put together again. This is for texts that are public."""
    padded = (_EDGE * (ORDER - 1) + line + _EDGE for line in lines)
    counts = Counter(line[start : start + ORDER] for line in padded for start in range(len(line) - ORDER + 1))
    return _packed(_row(gram, count) for gram, count in counts.most_common(_MOST_GRAMS))


def _row(gram: str, count: int) -> str:
    """Its history backwards, then its last character and a digit for its count."""
    return f"{gram[-2::-1].ljust(ORDER - 1, _UNKNOWN)}{gram[-1]}{min(count, _MOST_COUNT)}"


def _packed(rows: Iterable[str]) -> str:
    """Sorted, so that the n-grams that share the end of a history lie together."""
    return base64.b64encode(zlib.compress("".join(sorted(rows)).encode(), 9)).decode()


def _unpacked(packed: str) -> str:
    try:
        return zlib.decompressobj().decompress(base64.b64decode(packed), _MOST_UNPACKED).decode()
    except zlib.error as error:
        raise ValueError(error) from error


class CharacterModel:
    """Interpolated absolute discounting. Shorter histories count rows, much as Kneser-Ney's do."""

    start = _EDGE * (ORDER - 1)

    def __init__(self, packed: str, alphabet: Sequence[str]) -> None:
        """Raises `ValueError` if `packed` is damaged."""
        rows = np.frombuffer(_unpacked(packed).encode("utf-32-le"), "<u4").reshape(-1, ORDER + 1)
        self._histories = rows[:, : ORDER - 1].copy().view(f"<U{ORDER - 1}").ravel()
        codes, places = np.unique(rows[:, ORDER - 1], return_inverse=True)
        ids = Alphabet(alphabet).ids
        self._symbols = np.array([ids.get(chr(code), 0) for code in codes], dtype=np.intp)[places]
        self._counts = rows[:, ORDER] - ord("0")
        if np.any(self._counts > _MOST_COUNT):
            raise ValueError("a count is not a digit")
        self._size, self._knows_only_words = len(alphabet) + 1, not rows[:, ORDER - 2].all()
        self.following = lru_cache(max(64, _CACHED_NUMBERS // self._size))(self._following)

    def after(self, history: str, char: str) -> str:
        # What cannot matter is forgotten, so that far fewer histories have to be worked out.
        return char if char == " " and self._knows_only_words else char + history[: ORDER - 2]

    def _following(self, history: str) -> NDArray[np.float64]:
        """The probability of each symbol, where 0 is the end of the line. `history` runs backwards."""
        shorter = self.following(history[:-1]) if history else np.full(self._size, 1 / self._size)
        # Bounds that are longer than the histories would make numpy copy those.
        first = self._histories.searchsorted(history)
        last = self._histories.searchsorted(history.ljust(ORDER - 1, "\U0010ffff"), side="right")
        if first == last:
            return shorter
        weights = self._counts[first:last] if len(history) == ORDER - 1 else None
        counts = np.bincount(self._symbols[first:last], weights, self._size)
        spared = _DISCOUNT * np.count_nonzero(counts)
        return np.asarray(((counts - _DISCOUNT).clip(min=0) + spared * shorter) / counts.sum())
