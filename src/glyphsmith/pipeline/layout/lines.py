"""A line of a layout, from its rectangle and its reading."""

import cv2
import numpy as np

from glyphsmith.core.layout import Line, Outline, Word
from glyphsmith.document.page import Region
from glyphsmith.document.reading import Reading
from glyphsmith.media.loading import Pixels
from glyphsmith.media.rectangles import Points, Rectangle, cut_level
from glyphsmith.pipeline.layout.words import spans_of
from glyphsmith.text.direction import Direction

_PROFILE_HEIGHT = 32
# In text heights, past the first and the last word.
_SPARE = 0.2


def line_of(
    name: str, reading: Reading | Region, place: Rectangle, margin: float, image: Pixels, direction: Direction
) -> Line:
    """The reader's crop reached `margin` heights past each end of `place`."""
    seen, words = place.widened(margin, 0).length, []
    spans = spans_of(Region(reading.text, reading.confidence, characters=reading.characters), direction)
    for span in spans:
        word = place.between((span.start - 0.5) * seen, (span.end - 0.5) * seen)
        top, bottom = word.path(-word.height / 2), word.path(word.height / 2)
        corners = np.array([top[0], top[-1], bottom[-1], bottom[0]])
        words.append(Word(span.text, span.confidence, within(corners, image)))
    if spans:
        # A find may run on over blank paper.
        start, end = min(span.start for span in spans) - 0.5, max(span.end for span in spans) - 0.5
        spare = _SPARE * place.height
        place = place.between(max(-seen / 2, start * seen - spare), min(seen / 2, end * seen + spare))
    outline = np.concatenate([place.path(-place.height / 2), place.path(place.height / 2)[::-1]])
    baseline = place.path(_baseline_of(place, image))
    return Line(name, reading.text, reading.confidence, within(outline, image), within(baseline, image), tuple(words))


def within(points: Points, image: Pixels) -> Outline:
    return tuple((x, y) for x, y in points.clip(0, image.shape[1::-1]).round(1).tolist())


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
