"""New texts in the shape of a user's labels, from their own alphabet."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from random import Random

from glyphsmith.synth.texts import LONGEST, tidy

# The chance that a character, or in a line a word, is swapped for another.
_SWAPPED = 0.7
# A label with this many words is running text, whose words are worth keeping whole.
_LINE_WORDS = 4


def _kind(char: str) -> str:
    """Letters of one script and case are interchangeable, and so are digits. A sign stands only for itself."""
    category = unicodedata.category(char)
    return f"{category} {unicodedata.name(char, '').partition(' ')[0]}" if category[0] in "LN" else char


class Lookalikes:
    """Characters and words are drawn evenly, so rare ones come up far more often than in the labels."""

    def __init__(self, labels: Sequence[str]) -> None:
        self._labels = [label for label in map(tidy, labels) if 0 < len(label) <= LONGEST // 2]
        self._characters: dict[str, list[str]] = defaultdict(list)
        for char in sorted({char for label in self._labels for char in label}):
            self._characters[_kind(char)].append(char)
        self._words: dict[int, list[str]] = defaultdict(list)
        for word in sorted({word for label in self._labels for word in label.split()}):
            self._words[len(word)].append(word)

    def __bool__(self) -> bool:
        return bool(self._labels)

    def __call__(self, rng: Random) -> str:
        label = rng.choice(self._labels)
        if len(words := label.split()) >= _LINE_WORDS:
            return " ".join(rng.choice(self._words[len(word)]) if rng.random() < _SWAPPED else word for word in words)
        swapped = (rng.choice(self._characters[_kind(char)]) if rng.random() < _SWAPPED else char for char in label)
        return tidy("".join(swapped))
