"""Pseudo-labels: the surest of what a teacher reads in images that have no labels, whether crops or whole images.

For `shrink`, it also labels new texts in real glyphs: crops that are cut into characters and put together otherwise.
"""

import math
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from random import Random

import numpy as np

from glyphsmith.annotate.alignment import points_within
from glyphsmith.core.messages import ImageError
from glyphsmith.data.checking import digest_of
from glyphsmith.document.given import page_of
from glyphsmith.document.page import Page, Region
from glyphsmith.document.reading import ReadOptions
from glyphsmith.formats.image_paths import ImageFile
from glyphsmith.media.image_formats import as_png
from glyphsmith.media.loading import Pixels
from glyphsmith.media.preprocessing import turned
from glyphsmith.media.rectangles import cut_level
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.pipeline.pipeline import Pipeline

# For each character. Below the first a reading is a guess, however the others rank. A page of text has so many lines
# that only those above the second keep their text.
_LEAST_SURENESS, _SURE_ON_A_PAGE = 0.7, 0.93
# A detection that is neither clearly wanted nor clearly not is learned as neither.
_SURELY_WANTED, _SURELY_NOT = 0.85, 0.1
_ASPECT_MARGIN = 1.3
# For a finished teacher, whose confidence is calibrated.
_LEAST_CONFIDENCE = 0.5
_MOST_CUT_UP, _MADE_FROM_EACH, _AT_ONCE = 2000, 4, 192

# Each character of a crop, with its columns.
_Characters = list[tuple[Pixels, str]]


class LabelledCopyError(ImageError):
    """An unlabelled image is a copy of a labelled one, which may be held out for validation."""


def read_unlabelled(teacher: Pipeline, files: Iterable[str], labelled: Container[int]) -> Iterator[Page]:
    """A page for each file. One whose digest is among the `labelled` is not read, and has an error."""

    def opened(file: str) -> Page:
        try:
            content = ImageFile(file).read()
        except ImageError as error:
            return Page(file, error=error)
        return Page(file, error=LabelledCopyError()) if digest_of(content) in labelled else page_of(content, name=file)

    return (replace(page, image=ImageFile(page.name)) for page in teacher.run(map(opened, files)))


def sure_crops(read: Page, spec: ModelSpec) -> list[Page]:
    """What a finished teacher is sure of, cut as its recogniser gets it."""
    sure = [region for region in read.regions if region.confidence >= _LEAST_CONFIDENCE]
    if not (sure and spec.detector):
        return [replace(read, regions=[Region(region.text)]) for region in sure]
    pixels, height, margins = read.load(), spec.preprocessing.height, spec.detector.margins
    cuts = [(cut_level(pixels, one.rectangle.widened(*margins), height), one.text) for one in sure]
    return [page_of(as_png(cut), regions=[Region(text)]) for cut, text in cuts]


def pseudo_labelled(
    read: Page, spec: ModelSpec, can_learn: Callable[[str, float], bool], is_text_page: bool
) -> Page | None:
    """What a teacher that is still in training has read, as labels, if most of it is like the true labels.

    `can_learn` is asked of a text and its aspect ratio. The result's `confidence` is that of an average character.
    """
    size = (read.height, read.width) if spec.preprocessing.turn % 180 else (read.width, read.height)
    candidates = [one for one in read.candidates or read.regions if one.evidence.wanted > _SURELY_NOT]
    labels, surenesses = [], []
    for region in candidates:
        text, points, aspect = region.evidence.text, region.points, size[0] / size[1]
        sureness = math.pow(region.evidence.confidence, 1 / max(1, spec.count_symbols(text)))
        if spec.detector:
            crop = region.rectangle.widened(*spec.detector.margins)
            points, aspect = points_within(region, size), crop.length / crop.height
        is_plausible = sureness >= _LEAST_SURENESS and _is_plausible(text, aspect, spec) and can_learn(text, aspect)
        if region.evidence.wanted < _SURELY_WANTED or not is_plausible:
            labels.append(Region(points=points, ignored=True))
        elif is_text_page and sureness < _SURE_ON_A_PAGE:
            labels.append(Region(points=points))
        else:
            labels.append(Region(text.strip(" ") if points else text, points=points))
            surenesses.append(sureness)
    if 2 * len(surenesses) <= sum(region.evidence.is_wanted for region in candidates) or not surenesses:
        return None
    confidence = math.fsum(surenesses) / len(surenesses)
    return Page(read.name, read.image, labels, "--unlabelled", width=size[0], height=size[1], confidence=confidence)


def _is_plausible(text: str, aspect: float, spec: ModelSpec) -> bool:
    """A network can be sure of nonsense in an image of another kind, but seldom with characters as wide."""
    assert spec.shapes
    if text == spec.blank_label or not text.strip():
        return False
    least, most = spec.shapes.character_aspects
    return least / _ASPECT_MARGIN <= aspect / spec.count_symbols(text) <= most * _ASPECT_MARGIN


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
