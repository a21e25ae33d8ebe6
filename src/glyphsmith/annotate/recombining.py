"""New texts in real glyphs, for `shrink`: labelled crops that are cut into characters and put together otherwise."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from random import Random

import numpy as np

from glyphsmith.document.given import page_of
from glyphsmith.document.page import Page, Region
from glyphsmith.document.reading import ReadOptions
from glyphsmith.media.image_formats import as_png
from glyphsmith.media.loading import Pixels
from glyphsmith.media.preprocessing import turned
from glyphsmith.pipeline.pipeline import Pipeline

_MOST_CUT_UP, _MADE_FROM_EACH, _AT_ONCE = 2000, 4, 192

# Each character of a crop, with its columns.
_Characters = list[tuple[Pixels, str]]


def recombined(teacher: Pipeline, crops: Sequence[Page], rng: Random) -> Iterator[list[Page]]:
    """A batch at a time. One counts only if the teacher reads in it what its pieces should say."""
    crops, cut_up = rng.sample(crops, min(_MOST_CUT_UP, len(crops))), list[_Characters]()
    for start in [*range(0, len(crops), _AT_ONCE)] * _MADE_FROM_EACH:
        if len(cut_up) < len(crops):
            cut_up += _cut_up(teacher, crops[start : start + _AT_ONCE])
        made = [_shuffled(pieces, rng) for pieces in cut_up[start : start + _AT_ONCE] if len(pieces) > 3]
        # Back to how the images lie, since the teacher and the student turn them.
        made = [(turned(pixels, -teacher.model.spec.preprocessing.turn), text) for pixels, text in made]
        pairs = zip(made, teacher.run(page_of(pixels) for pixels, _ in made), strict=True)
        yield [page_of(as_png(pixels), regions=[Region(text)]) for (pixels, text), read in pairs if read.text == text]


def _cut_up(teacher: Pipeline, crops: Sequence[Page]) -> Iterator[_Characters]:
    """A crop gives none if the teacher misreads it, or does not see it as one row."""
    for crop, read in zip(crops, teacher.run(crops, ReadOptions(characters=True)), strict=True):
        characters = [char for region in read.regions for char in region.characters]
        places = [char.position for char in characters if char.position is not None]
        in_order = "".join(char.text for char in characters) == crop.text and places == sorted(places)
        if not (in_order and len(places) == len(crop.text) > 0):
            yield []
            continue
        pixels = teacher.model.spec.preprocessing.turned(crop.load())
        cuts = [round((left + right) / 2 * pixels.shape[1]) for left, right in pairwise(places)]
        yield list(zip(np.hsplit(pixels, cuts), crop.text, strict=True))


def _shuffled(pieces: _Characters, rng: Random) -> tuple[Pixels, str]:
    """The first and last pieces hold the margins, so they stay. So do signs and spaces, which give the shape."""
    first, *inner, last = pieces
    movable = [piece for piece in inner if piece[1].isalnum()]
    order = [first, *(rng.choice(movable) if piece[1].isalnum() else piece for piece in inner), last]
    return np.hstack([pixels for pixels, _ in order]), "".join(char for _, char in order)
