"""Where each word of a line lies, from where the network saw its characters."""

import math
from itertools import groupby
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Indel

from glyphsmith.document.page import Region
from glyphsmith.text.alphabet import normalise
from glyphsmith.text.direction import Direction, of_lines, to_visual


class Span(NamedTuple):
    """From 0 at the left edge of the recogniser's crop to 1 at its right."""

    text: str
    confidence: float
    start: float
    end: float


def spans_of(line: Region, direction: Direction) -> list[Span]:
    """In the order of the text. It needs the line's `characters`."""
    words = [word for word in line.text.split(" ") if word]
    seen = _seen(line)
    if len(seen) != len(words):
        # A classifier's name for a class has no characters.
        visual = to_visual(line.text, direction)
        seen = _parted(list(visual), [line.confidence ** (1 / len(visual))] * len(visual), _evenly(len(visual)))
    if normalise(" ".join(span.text for span in seen)) == " ".join(words):
        return [span._replace(text=word) for span, word in zip(seen, words, strict=True)]
    # Right-to-left words stand in another order, and so do their letters.
    left, spans = seen[::-1] if of_lines(direction) == "rtl" else seen, []
    for word in words:
        nearest = min(left, key=lambda span: Indel.distance(sorted(normalise(span.text)), sorted(word)))
        left.remove(nearest)
        spans.append(nearest._replace(text=word))
    return spans


def _seen(line: Region) -> list[Span]:
    characters = line.characters
    places = np.array([character.position for character in characters], float)
    if np.isnan(places).any():
        places = _evenly(len(characters))
    return _parted([own.text for own in characters], [own.confidence for own in characters], places)


def _evenly(count: int) -> np.ndarray:
    return (np.arange(count) + 0.5) / max(1, count)


def _parted(characters: list[str], confidences: list[float], places: np.ndarray) -> list[Span]:
    """From left to right. A word reaches a little past its first and last characters, but not into the next."""
    runs = groupby(range(len(characters)), lambda at: characters[at] == " ")
    words = [list(run) for is_space, run in runs if not is_space]
    if not words:
        return []
    steps = np.abs(np.diff(places))
    reach = 0.7 * float(np.median(steps)) if len(steps) else 0.5
    firsts, lasts = (np.array([end(places[word]) for word in words]) for end in (min, max))
    starts, ends = firsts - reach, lasts + reach
    # In a text of two rows, a word may also start further left than the one before.
    follows, halfway = firsts[1:] > lasts[:-1], (firsts[1:] + lasts[:-1]) / 2
    starts[1:][follows] = np.maximum(starts[1:], halfway + (firsts[1:] - halfway) / 4)[follows]
    ends[:-1][follows] = np.minimum(ends[:-1], halfway + (lasts[:-1] - halfway) / 4)[follows]
    return [
        Span("".join(characters[at] for at in word), math.prod(confidences[at] for at in word), start, end)
        for word, start, end in zip(words, starts.clip(0, 1).tolist(), ends.clip(0, 1).tolist(), strict=True)
    ]
