"""What the crops say: entries of a word list, running text, matches of a pattern, or look-alikes of labels."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random

from glyphsmith.core.files import read_text
from glyphsmith.core.messages import RefusedError
from glyphsmith.text.alphabet import characters_of, normalise
from glyphsmith.text.patterns import random_matches

# Gives a label: never empty, in NFC, with single spaces and none at its ends.
Texts = Callable[[Random], str]

# About the longest line of a printed page. It also keeps a crop within the widths that OpenCV can warp.
LONGEST = 200
_LINE_LENGTHS = (8, 50)
_PATTERN_TRIES = 200
# The chance that a look-alike has another character, or in a line another word, than its label.
_SWAPPED = 0.7
_UNSEEN_IN_A_WORD = 0.3
# A label with this many words is running text, whose words are worth keeping whole.
_LINE_WORDS = 4


def tidy(text: str) -> str:
    """As a picture would show it: spaces at the ends, or several in a row, cannot be seen or counted."""
    return normalise(" ".join(text.split()))


def _is_visible(text: str) -> bool:
    return any(unicodedata.category(char)[0] not in "CZ" for char in text)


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
    if not _is_visible(text := read_text(path)):
        raise RefusedError(f"The text file {path} is empty. Give one with some text to cut lines from.")
    return lines_from(text)


def lines_from(running: str) -> Texts:
    """They start and end at spaces, except where the script has none."""
    longest = _LINE_LENGTHS[1]
    words = [word for word in tidy(running).split() if _is_visible(word)]
    words = [word[start : start + longest] for word in words for start in range(0, len(word), longest)]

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
    matches = random_matches(pattern)

    def match(rng: Random) -> str:
        for _ in range(_PATTERN_TRIES):
            text = matches(rng)
            if len(text) <= LONGEST and text == tidy(text) and _is_visible(text):
                return text
        raise RefusedError(
            f"The pattern `{pattern}` gives no text that a crop can show. Its matches must have 1 to {LONGEST} "
            "characters, with no space at either end and no two in a row."
        )

    match(Random(0))
    return match


def _kind(char: str) -> str:
    """Letters of one script and case are interchangeable, and so are digits. A sign stands only for itself."""
    category = unicodedata.category(char)
    return f"{category} {unicodedata.name(char, '').partition(' ')[0]}" if category[0] in "LN" else char


class Lookalikes:
    """Texts in the shape of the labels. Characters and words are chosen evenly, so rare ones come up more often.

    Characters of the `alphabet` that no label has stand in for others of their kind.
    """

    def __init__(self, labels: Sequence[str], alphabet: Sequence[str] = ()) -> None:
        self._labels = [label for label in map(tidy, labels) if 0 < len(label) <= LONGEST // 2]
        if not self._labels:
            raise RefusedError("The labels are too long or empty to render others like them. Set `synth_share` to 0.")
        self._characters: dict[str, list[str]] = defaultdict(list)
        self._unseen: dict[str, list[str]] = defaultdict(list)
        seen = set(characters_of(self._labels))
        for char in characters_of([*seen, *alphabet]):
            self._characters[_kind(char)].append(char)
            if char not in seen:
                self._unseen[_kind(char)].append(char)
        self._words: dict[int, list[str]] = defaultdict(list)
        for word in sorted({word for label in self._labels for word in label.split()}):
            self._words[len(word)].append(word)

    def __call__(self, rng: Random) -> str:
        label = rng.choice(self._labels)
        if len(words := label.split()) >= _LINE_WORDS:
            words = [rng.choice(self._words[len(word)]) if rng.random() < _SWAPPED else word for word in words]
            return " ".join(self._with_unseen(word, rng) for word in words)
        swapped = (rng.choice(self._characters[_kind(char)]) if rng.random() < _SWAPPED else char for char in label)
        return tidy("".join(swapped))

    def _with_unseen(self, word: str, rng: Random) -> str:
        """At its start, where capitals stand."""
        unseen = self._unseen.get(_kind(word[0]))
        if unseen and rng.random() < _UNSEEN_IN_A_WORD:
            return rng.choice(unseen) + word[1:]
        return word
