"""A character n-gram model of a run's labels, small enough to travel in the model file."""

import base64
import zlib
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from glyphsmith.text.alphabet import Alphabet

ORDER = 6

# Stands before a line and after it. No label has one.
_EDGE = "\t"
_DISCOUNT = 0.8
_MOST_GRAMS = 200_000
_MOST_COUNT = 9
_MOST_UNPACKED = 16 << 20
# Each takes eight bytes for each character of the alphabet.
_CACHED_NUMBERS = 4_000_000


def pack_grams(lines: Iterable[str]) -> str:
    """Each n-gram as its history backwards, then its last character and a digit for its count.

    Sorted so, the n-grams that share the end of a history lie together.
    """
    padded = (_EDGE * (ORDER - 1) + line + _EDGE for line in lines)
    counts = Counter(line[start : start + ORDER] for line in padded for start in range(len(line) - ORDER + 1))
    rows = sorted(
        f"{gram[-2::-1]}{gram[-1]}{min(count, _MOST_COUNT)}" for gram, count in counts.most_common(_MOST_GRAMS)
    )
    return base64.b64encode(zlib.compress("".join(rows).encode(), 9)).decode()


class CharacterModel:
    """Interpolated absolute discounting. Shorter histories count distinct n-grams, much as Kneser-Ney's do."""

    start = _EDGE * (ORDER - 1)

    def __init__(self, packed: str, alphabet: Sequence[str]) -> None:
        """Raises `ValueError` if `packed` is damaged."""
        try:
            text = zlib.decompressobj().decompress(base64.b64decode(packed), _MOST_UNPACKED).decode()
        except zlib.error as error:
            raise ValueError(error) from error
        ids, size = Alphabet(alphabet).ids, ORDER + 1
        self._histories = [text[start : start + ORDER - 1] for start in range(0, len(text), size)]
        self._symbols = np.array([ids.get(char, 0) for char in text[ORDER - 1 :: size]], dtype=np.intp)
        self._counts = np.array(list(map(int, text[ORDER::size])))
        self._size = len(alphabet) + 1
        self.following = lru_cache(max(64, _CACHED_NUMBERS // self._size))(self._following)

    @staticmethod
    def after(history: str, char: str) -> str:
        return char + history[:-1]

    def _following(self, history: str) -> NDArray[np.float64]:
        """The probability of each symbol, where 0 is the end of the line. `history` runs backwards."""
        shorter = self.following(history[:-1]) if history else np.full(self._size, 1 / self._size)
        first, last = bisect_left(self._histories, history), bisect_left(self._histories, history + "\U0010ffff")
        if first == last:
            return shorter
        weights = self._counts[first:last] if len(history) == ORDER - 1 else None
        counts = np.bincount(self._symbols[first:last], weights, self._size)
        spared = _DISCOUNT * np.count_nonzero(counts)
        return np.asarray(((counts - _DISCOUNT).clip(min=0) + spared * shorter) / counts.sum())
