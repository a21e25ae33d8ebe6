"""A line's outline, baseline and words, from its rectangle and from where the network saw its characters."""

import math
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike
from rapidfuzz.distance import Indel

from glyphsmith.document.page import Outline, Region
from glyphsmith.media.loading import Pixels
from glyphsmith.media.rectangles import Rectangle, cut_level
from glyphsmith.text.alphabet import normalise
from glyphsmith.text.direction import Direction, of_lines, to_visual

_PROFILE_HEIGHT = 32
# In text heights, past the first and the last word.
_SPARE = 0.2


class Span(NamedTuple):
    """From 0 at the left edge of the recogniser's crop to 1 at its right."""

    text: str
    confidence: float
    start: float
    end: float


def line_of(region: Region, place: Rectangle, margin: float, image: Pixels, direction: Direction) -> Region:
    """With an outline, a baseline and words. Its crop reached `margin` heights past each end of `place`."""
    seen, spans, words = place.widened(margin, 0).length, spans_of(region, direction), []
    for span in spans:
        word = place.between((span.start - 0.5) * seen, (span.end - 0.5) * seen)
        top, bottom = word.path(-word.height / 2), word.path(word.height / 2)
        words.append(Region(span.text, span.confidence, within([top[0], top[-1], bottom[-1], bottom[0]], image)))
    if spans:
        # A detection may run on over blank paper.
        start, end = min(span.start for span in spans) - 0.5, max(span.end for span in spans) - 0.5
        spare = _SPARE * place.height
        place = place.between(max(-seen / 2, start * seen - spare), min(seen / 2, end * seen + spare))
    outline = np.concatenate([place.path(-place.height / 2), place.path(place.height / 2)[::-1]])
    baseline = place.path(_baseline_of(place, image))
    return replace(region, points=within(outline, image), baseline=within(baseline, image), children=tuple(words))


def within(points: ArrayLike, image: Pixels) -> Outline:
    return tuple((x, y) for x, y in np.clip(np.reshape(points, (-1, 2)), 0, image.shape[1::-1]).round(1).tolist())


def _baseline_of(line: Rectangle, image: Pixels) -> float:
    """In pixels below the middle: where the band ends that most strokes cross."""
    cut = cut_level(image, line, _PROFILE_HEIGHT)
    if cut.shape[1] < 2:
        return line.height / 2
    strokes = cv2.absdiff(cut[:, 1:], cut[:, :-1]).reshape(len(cut), -1).mean(axis=1)
    strokes -= strokes.min()
    # The neighbouring lines show at the top and the bottom.
    peak = int(np.argmax(strokes * np.hanning(len(strokes))))
    below = np.flatnonzero(strokes[peak:] < 0.45 * strokes[peak])
    row = peak + below[0] if len(below) else len(strokes)
    return float((row / len(strokes) - 0.5) * line.height)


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
