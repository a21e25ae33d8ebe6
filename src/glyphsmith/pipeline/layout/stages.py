"""The stages that give a page its layout: blocks of lines, each with its baseline and its words."""

from dataclasses import replace

import cv2
import numpy as np

from glyphsmith.document.page import Outline, Region
from glyphsmith.media.loading import Pixels
from glyphsmith.media.rectangles import Points, Rectangle, cut_level
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.pipeline.batch import PageBatch
from glyphsmith.pipeline.layout.blocks import block_of, blocks_of
from glyphsmith.pipeline.layout.words import spans_of
from glyphsmith.text.direction import Direction

_PROFILE_HEIGHT = 32
# In text heights, past the first and the last word.
_SPARE = 0.2


def lay_out(batch: PageBatch) -> None:
    """Of lines that are in reading order."""
    margin, direction = batch.detector_spec.margins[0], batch.spec.direction
    for state in batch.states:
        page, image, lines = state.page, state.pixels, []
        embedded = {line.rectangle: line for line in state.embedded_lines}
        for number, region in enumerate(page.regions, 1):
            if own := embedded.get(region.rectangle):
                line = own.as_line(image, page.is_right_to_left)
            else:
                line = line_of(region, region.rectangle, margin, image, direction)
            lines.append(replace(line, name=f"line{number}"))
        groups = blocks_of([region.rectangle for region in page.regions])
        page.regions = [block_of(f"block{number}", lines[own.start : own.stop]) for number, own in enumerate(groups, 1)]


def lay_out_crop(batch: PageBatch) -> None:
    """It is one line, if it has any word."""
    for state in batch.states:
        (height, width, _), (region,) = state.pixels.shape, state.page.regions
        place = turned(Rectangle(width / 2, height / 2, width, height, 0), batch.spec)
        line = replace(line_of(region, place, 0, state.pixels, batch.spec.direction), name="line1")
        state.page.regions = [block_of("block1", [line], line.points)] if line.children else []


def turned(place: Rectangle, spec: ModelSpec) -> Rectangle:
    """As the model's preprocessing turns a crop."""
    return Rectangle.of(np.roll(place.corners(), spec.preprocessing.turn // 90, axis=0))


def line_of(region: Region, place: Rectangle, margin: float, image: Pixels, direction: Direction) -> Region:
    """With an outline, a baseline and words. Its crop reached `margin` heights past each end of `place`."""
    seen, spans, words = place.widened(margin, 0).length, spans_of(region, direction), []
    for span in spans:
        word = place.between((span.start - 0.5) * seen, (span.end - 0.5) * seen)
        top, bottom = word.path(-word.height / 2), word.path(word.height / 2)
        corners = np.array([top[0], top[-1], bottom[-1], bottom[0]])
        words.append(Region(span.text, span.confidence, within(corners, image)))
    if spans:
        # A detection may run on over blank paper.
        start, end = min(span.start for span in spans) - 0.5, max(span.end for span in spans) - 0.5
        spare = _SPARE * place.height
        place = place.between(max(-seen / 2, start * seen - spare), min(seen / 2, end * seen + spare))
    outline = np.concatenate([place.path(-place.height / 2), place.path(place.height / 2)[::-1]])
    baseline = place.path(_baseline_of(place, image))
    return replace(region, points=within(outline, image), baseline=within(baseline, image), children=tuple(words))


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
