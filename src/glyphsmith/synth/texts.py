"""What the crops say: entries of a word list, stretches of running text, or matches of a pattern."""

from collections.abc import Callable
from pathlib import Path
from random import Random
from unicodedata import category

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.files import read_text
from glyphsmith.text.alphabet import normalise
from glyphsmith.text.patterns import RandomMatches

# Gives a label: never empty, in NFC, with single spaces and none at its ends.
Texts = Callable[[Random], str]

# About the longest line of a printed page. It also keeps a crop within the widths that OpenCV can warp.
LONGEST = 200
_LINE_LENGTHS = (8, 50)
_PATTERN_TRIES = 200


def tidy(text: str) -> str:
    """As a picture would show it: spaces at the ends, or several in a row, cannot be seen or counted."""
    return normalise(" ".join(text.split()))


def _is_visible(text: str) -> bool:
    return any(category(char)[0] not in "CZ" for char in text)


def from_word_list(path: Path) -> Texts:
    entries = []
    for number, entry in enumerate(map(tidy, read_text(path).splitlines()), 1):
        if len(entry) > LONGEST:
            raise RefusedError(
                f"{path}, line {number}: an entry of {len(entry):,} characters is too long for a crop. "
                f"Keep to {LONGEST}, or give running text with --text."
            )
        if _is_visible(entry):
            entries.append(entry)
    if not entries:
        raise RefusedError(f"The word list {path} is empty. Write a word or a phrase on each line.")
    return lambda rng: rng.choice(entries)


def from_running_text(path: Path) -> Texts:
    """Lines start and end at spaces, except where the script has none."""
    longest = _LINE_LENGTHS[1]
    words = [word for word in tidy(read_text(path)).split() if _is_visible(word)]
    words = [word[start : start + longest] for word in words for start in range(0, len(word), longest)]
    if not words:
        raise RefusedError(f"The text file {path} is empty. Give one with some text to cut lines from.")

    def line(rng: Random) -> str:
        start, length = rng.randrange(len(words)), rng.randint(*_LINE_LENGTHS)
        text = words[start]
        for word in words[start + 1 : start + length]:
            if len(text) + len(word) >= length:
                break
            text += " " + word
        return text

    return line


def from_pattern(pattern: str) -> Texts:
    matches = RandomMatches(pattern)

    def match(rng: Random) -> str:
        for _ in range(_PATTERN_TRIES):
            text = matches.sample(rng)
            if len(text) <= LONGEST and text == tidy(text) and _is_visible(text):
                return text
        raise RefusedError(
            f"The pattern `{pattern}` gives no text that a crop can show. Its matches must have 1 to {LONGEST} "
            "characters, with no space at either end and no two in a row."
        )

    match(Random(0))
    return match
