"""The stages that give a page its layout: blocks of lines, each with its baseline and its words."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike
from rapidfuzz.distance import Indel

from glyphsmith.core.messages import ImageError, count
from glyphsmith.document.page import Character, Evidence, Outline, Region
from glyphsmith.media.loading import Pixels
from glyphsmith.media.outlines import cut_out, quad_of
from glyphsmith.media.rectangles import Rectangle, cut_level
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.pipeline.detection.order import turn_of
from glyphsmith.pipeline.stages import PageBatch, crop_for
from glyphsmith.text.alphabet import normalise
from glyphsmith.text.direction import Direction, of_lines, to_visual

_PROFILE_HEIGHT = 32
# In text heights, past the first and the last word.
_SPARE = 0.2
# Against the usual distance between rows, and the line before.
_MOST_GAP, _MOST_GROWTH = 1.6, 1.6


class _Span(NamedTuple):
    """From 0 at the left edge of the recogniser's crop to 1 at its right."""

    text: str
    confidence: float
    start: float
    end: float


def leave_out_non_text(batch: PageBatch) -> None:
    """A document would pass it off as text, such as the edges of a book's leaves."""
    for state in batch.states:
        page = state.page
        if others := sum("not_text" in line.reasons for line in page.regions):
            page.regions = [line for line in page.regions if "not_text" not in line.reasons]
            page.hints = *page.hints, f"left out {count(others, 'line')} in which there is surely no text."


def lay_out(batch: PageBatch) -> None:
    """Of lines that are in reading order. Those that a PDF holds have their words already."""
    margin, direction = batch.detector_spec.margins[0], batch.spec.direction
    for state in batch.states:
        page, image, lines = state.page, state.pixels, []
        for number, line in enumerate(page.regions, 1):
            own = _clipped(line, image) if line.children else _line_of(line, line.rectangle, margin, image, direction)
            lines.append(replace(own, name=f"line{number}"))
        groups = blocks_of([region.rectangle for region in page.regions])
        page.regions = [
            _block_of(f"block{number}", lines[own.start : own.stop]) for number, own in enumerate(groups, 1)
        ]


def lay_out_crop(batch: PageBatch) -> None:
    """It is one line, if it has any word."""
    for state in batch.states:
        (height, width, _), (region,) = state.pixels.shape, state.page.regions
        place = _turned(Rectangle(width / 2, height / 2, width, height, 0), batch.spec)
        line = replace(_line_of(region, place, 0, state.pixels, batch.spec.direction), name="line1")
        state.page.regions = [_block_of("block1", [line], line.points)] if line.children else []


def cut_known_lines(batch: PageBatch) -> None:
    """Of the blocks that each page came with. A line that cannot be cut is rejected, with the cause as its hint."""
    for state in batch.states:
        lines, crops, rejected = [], [], []
        for line in (line for block in state.given_regions for line in block.children):
            try:
                place, crop = _cut(state.pixels, line, batch.spec)
            except (ValueError, ImageError) as error:
                cause = f"line {line.name} cannot be read: {str(error).rstrip('.')}."
                rejected.append(replace(line, evidence=Evidence(hint=cause, wanted=0)))
            else:
                lines.append(replace(line, evidence=Evidence(rectangle=place)))
                crops.append(crop)
        state.page.regions, state.page.candidates, state.crops = lines, rejected, crops


def lay_out_known_lines(batch: PageBatch) -> None:
    """They keep their blocks, and their outlines and baselines as those were drawn."""
    margin = batch.spec.detector.margins[0] if batch.spec.detector else 0
    for state in batch.states:
        image, read, blocks = state.pixels, {}, []
        for region in state.page.regions:
            line = _line_of(region, region.rectangle, margin, image, batch.spec.direction)
            baseline = _within(region.baseline, image) or line.baseline
            read[region.name] = replace(line, points=_within(region.points, image), baseline=baseline)
        for block in state.given_regions:
            if lines := [read[line.name] for line in block.children if line.name in read]:
                blocks.append(_block_of(block.name, lines, _within(block.points, image)))
        state.page.regions = blocks


def _cut(image: Pixels, line: Region, spec: ModelSpec) -> tuple[Rectangle, Pixels]:
    """As the model's own training cut its lines."""
    place = Rectangle.of(quad_of(line.points, line.listing.direction, (image.shape[1], image.shape[0])))
    if spec.detector:
        return place, crop_for(image, place, spec.detector, spec.preprocessing)
    crop = cut_out(image, line.points, line.listing.direction)
    return _turned(place, spec), spec.preprocessing.apply(np.atleast_3d(crop))


def _turned(place: Rectangle, spec: ModelSpec) -> Rectangle:
    """As the model's preprocessing turns a crop."""
    return Rectangle.of(np.roll(place.corners(), spec.preprocessing.turn // 90, axis=0))


def _clipped(region: Region, image: Pixels) -> Region:
    height, width, _ = image.shape
    return region.moved(lambda x, y: (min(max(x, 0), width), min(max(y, 0), height)))


def _line_of(region: Region, place: Rectangle, margin: float, image: Pixels, direction: Direction) -> Region:
    """With an outline, a baseline and words. Its crop reached `margin` heights past each end of `place`."""
    seen, spans, words = place.widened(margin, 0).length, spans_of(region, direction), []
    for span in spans:
        word = place.between((span.start - 0.5) * seen, (span.end - 0.5) * seen)
        top, bottom = word.path(-word.height / 2), word.path(word.height / 2)
        words.append(Region(span.text, span.confidence, _within([top[0], top[-1], bottom[-1], bottom[0]], image)))
    if spans:
        # A detection may run on over blank paper.
        start, end = min(span.start for span in spans) - 0.5, max(span.end for span in spans) - 0.5
        spare = _SPARE * place.height
        place = place.between(max(-seen / 2, start * seen - spare), min(seen / 2, end * seen + spare))
    outline = np.concatenate([place.path(-place.height / 2), place.path(place.height / 2)[::-1]])
    baseline = place.path(_baseline_of(place, image))
    return replace(region, points=_within(outline, image), baseline=_within(baseline, image), children=tuple(words))


def _within(points: ArrayLike, image: Pixels) -> Outline:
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


def spans_of(line: Region, direction: Direction) -> list[_Span]:
    """In the order of the text. It needs the line's `characters`."""
    words = [word for word in line.text.split(" ") if word]
    places = np.array([character.position for character in line.characters], float)
    seen = _parted(line.characters, _evenly(len(places)) if np.isnan(places).any() else places)
    if len(seen) != len(words):
        # A classifier's name for a class has no characters.
        visual = to_visual(line.text, direction)
        characters = [Character(char, line.confidence ** (1 / len(visual)), None) for char in visual]
        seen = _parted(characters, _evenly(len(visual)))
    if normalise(" ".join(span.text for span in seen)) == " ".join(words):
        return [span._replace(text=word) for span, word in zip(seen, words, strict=True)]
    # Right-to-left words stand in another order, and so do their letters.
    left, spans = seen[::-1] if of_lines(direction) == "rtl" else seen, []
    for word in words:
        nearest = min(left, key=lambda span: Indel.distance(sorted(normalise(span.text)), sorted(word)))
        left.remove(nearest)
        spans.append(nearest._replace(text=word))
    return spans


def _evenly(count: int) -> np.ndarray:
    return (np.arange(count) + 0.5) / max(1, count)


def _parted(characters: Sequence[Character], places: np.ndarray) -> list[_Span]:
    """From left to right. A word reaches a little past its first and last characters, but not into the next."""
    runs = groupby(range(len(characters)), lambda at: characters[at].text == " ")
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
    texts = ("".join(characters[at].text for at in word) for word in words)
    confidences = (math.prod(characters[at].confidence for at in word) for word in words)
    return list(map(_Span, texts, confidences, starts.clip(0, 1).tolist(), ends.clip(0, 1).tolist()))


def blocks_of(lines: Sequence[Rectangle]) -> list[range]:
    """Each block's lines. A block ends with its column, at a gap, or where the type changes."""
    if not lines:
        return []
    page = Rectangle(0, 0, 1, 1, turn_of(lines))
    corners = np.array([page.local(line.unbent().corners()) for line in lines])
    lows, highs, heights = corners.min(axis=1), corners.max(axis=1), np.array([line.height for line in lines])
    drops, usual = np.diff(corners[:, :, 1].mean(axis=1)), float(np.median(heights))
    downwards = drops[drops > usual / 2]
    pitch = min(float(np.median(downwards)), 2 * usual) if len(downwards) else usual
    starts = [0]
    for at in range(1, len(lines)):
        is_beside = abs(drops[at - 1]) <= usual / 2
        is_beneath = 0 < drops[at - 1] < _MOST_GAP * pitch
        is_beneath &= lows[at, 0] < highs[starts[-1] : at, 0].max() and highs[at, 0] > lows[starts[-1] : at, 0].min()
        if not (is_beside or (is_beneath and 1 / _MOST_GROWTH < heights[at] / heights[at - 1] < _MOST_GROWTH)):
            starts.append(at)
    return [range(start, end) for start, end in pairwise([*starts, len(lines)])]


def _block_of(name: str, lines: Sequence[Region], outline: Outline = ()) -> Region:
    text, confidence = "\n".join(line.text for line in lines), math.prod(line.confidence for line in lines)
    return Region(text, confidence, outline or _outline_around(lines), children=tuple(lines), name=name)


def _outline_around(lines: Sequence[Region]) -> Outline:
    """Clockwise. A tilted rectangle would lose a corner of some line where the image ends."""
    points = np.array([point for line in lines for point in line.points])
    hull = cv2.convexHull(points.astype(np.float32), returnPoints=False).ravel().astype(np.intp)
    if len(hull) < 4:
        (left, top), (right, bottom) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
        return (left, top), (right, top), (right, bottom), (left, bottom)
    return tuple((x, y) for x, y in points[hull].tolist())
