"""A character n-gram model of a run's labels, small enough to travel in the model file."""

import base64
import zlib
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
        rows = np.frombuffer(text.encode("utf-32-le"), "<u4").reshape(-1, ORDER + 1)
        self._histories = rows[:, : ORDER - 1].copy().view(f"<U{ORDER - 1}").ravel()
        codes, places = np.unique(rows[:, ORDER - 1], return_inverse=True)
        ids = Alphabet(alphabet).ids
        self._symbols = np.array([ids.get(chr(code), 0) for code in codes], dtype=np.intp)[places]
        self._counts = rows[:, ORDER] - ord("0")
        if np.any(self._counts > _MOST_COUNT):
            raise ValueError("a count is not a digit")
        self._size = len(alphabet) + 1
        self.following = lru_cache(max(64, _CACHED_NUMBERS // self._size))(self._following)

    @staticmethod
    def after(history: str, char: str) -> str:
        return char + history[:-1]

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
