"""The characters that a model can read, and their output ids."""

import unicodedata
from collections.abc import Iterable

# The name of a classifier's class for images that belong to no other.
NO_CLASS = "none of these"
_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\u200b\u2060\ufeff"


def normalise(text: str) -> str:
    """NFC, so that a composed and a decomposed accent are one label."""
    return unicodedata.normalize("NFC", text)


def trimmed(text: str) -> str:
    """Without spaces of any kind at its ends, those of no width included."""
    return text.strip(_SPACES)


def characters_of(labels: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set("".join(labels))))


class Alphabet:
    """Characters take the ids from 1 up, in order. Id 0 is left to the head: under CTC it is the blank."""

    def __init__(self, characters: Iterable[str]) -> None:
        self.characters = tuple(characters)
        self.ids = {char: index for index, char in enumerate(self.characters, 1)}

    def __len__(self) -> int:
        return len(self.characters)

    def missing(self, text: str) -> list[str]:
        return sorted(set(text) - self.ids.keys())

    def encode(self, text: str) -> list[int]:
        return [self.ids[char] for char in text]

    def decode(self, ids: Iterable[int]) -> str:
        return "".join(self.characters[index - 1] for index in ids)
