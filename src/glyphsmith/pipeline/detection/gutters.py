"""Parting a detection that has run across a narrow gutter, which the lines above and below it leave clear.

The standalone export traces this code.
"""

import numpy as np

from glyphsmith.core.tracing import Array, clamp, each, flat_map, length, loop, when
from glyphsmith.media import filters
from glyphsmith.media.loading import Pixels
from glyphsmith.media.rectangles import Points, cut_level
from glyphsmith.pipeline.detection.cells import Detection

# All in text heights.
_LEAST_LINE, _WIDEST_GUTTER, _LEAST_CLEAR = 4, 3, 0.3
_NEIGHBOURHOOD, _NEXT_ROW, _SAME_PLACE = 6, 1.6, 0.8
_SAME_ROW, _LEAST_PART, _HEADING, _INSET, _OFF_PLACE = 0.7, 1.5, 1.3, 0.2, 0.3
_FEWEST_ROWS, _MOST_ROUNDS = 3, 5
_STRIP_HEIGHT = 16
# A column of pixels is clear if it has under this share of the contrast that the ink has.
_CLEAR_SHARE, _INK_QUANTILE = 0.3, 0.9


def parted_at_gutters(detections: list[Detection], image: Pixels) -> list[Detection]:
    """Again and again, as long as a round leaves more than there were."""

    def part(_: int, state: tuple[list[Detection], int]) -> tuple[list[Detection], int]:
        texts = each(lambda own: own.rectangle[:5], before := state[0])
        lines = texts[texts[:, 2] > _LEAST_LINE * texts[:, 3]]
        parted = when(lines.shape[0] >= 2 * _FEWEST_ROWS, lambda: _parted(before, lines, image), before)
        return parted, length(before)

    return loop(_MOST_ROUNDS, part, (detections, 2 * _FEWEST_ROWS - 1), lambda state: length(state[0]) > state[1])[0]


def _parted(detections: list[Detection], lines: Array, image: Pixels) -> list[Detection]:
    """`lines` has a row for each, of a rectangle's first five fields."""
    centres, lengths, heights, angles = lines[:, :2], lines[:, 2:3], lines[:, 3:4], lines[:, 4]
    axes = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    normals = axes[:, ::-1] * [-1, 1]
    starts, ends = centres - axes * lengths / 2, centres + axes * lengths / 2
    # For each line, how far the start of each other lies beyond its end, and below it.
    beyond, below = ((way @ starts.T - (way * ends).sum(axis=1, keepdims=True)) / heights for way in (axes, normals))
    is_next = (beyond > -1) & (beyond < _WIDEST_GUTTER) & (np.abs(below) < _SAME_ROW)
    gaps, have_gap = (ends + starts[is_next.argmax(axis=1)]) / 2, np.flatnonzero(is_next.any(axis=1))

    def at_gaps() -> list[Detection]:
        middles, beside = gaps[have_gap], heights[have_gap, 0]
        return flat_map(lambda own: _parts(own, middles, beside, image), detections)

    return when(have_gap.size >= _FEWEST_ROWS, at_gaps, detections)


def _parts(detection: Detection, gaps: Points, heights: Array, image: Pixels) -> list[Detection]:
    """Given the middle of each gap between two lines that stand side by side, and the height of those.

    A heading stays whole: it is larger than the columns' lines, or stands apart, or has ink in the gutter.
    """
    line = detection.rectangle
    along, across = (line.local(gaps) / line.height).T
    near = (np.abs(across) < _NEIGHBOURHOOD) & (np.abs(along) < line.length / line.height / 2 - _LEAST_PART)
    places = along[near & (np.abs(across) < _NEXT_ROW) & (line.height < _HEADING * heights)]

    def attempt(at: int, whole: list[Detection]) -> list[Detection]:
        in_line = along[near & (np.abs(along - places[at]) < _SAME_PLACE)]
        return when(in_line.size >= _FEWEST_ROWS, lambda: _parted_near(detection, np.median(in_line), image), whole)

    return loop(places.size, attempt, [detection], lambda parts: length(parts) == 1)


def _parted_near(detection: Detection, place: float, image: Pixels) -> list[Detection]:
    """At the longest stretch without ink near that place, which is in text heights from its centre."""
    line = detection.rectangle
    window = line.between((place - 2) * line.height, (place + 2) * line.height).widened(0, -_INSET)
    strip = cut_level(image, window, _STRIP_HEIGHT).mean(axis=2).astype(np.float32)
    # Strokes that come and go within a letter's width, and not shadows.
    contrast = (filters.dilated(strip, 1, 3) + filters.dilated(-strip, 1, 3)).max(axis=0)
    is_clear = contrast < _CLEAR_SHARE * np.quantile(contrast, _INK_QUANTILE)
    # With a last stretch beyond the strip, so that there is always one.
    is_clear = np.concatenate([[False], is_clear, [False, True, False]])
    starts, ends = (np.flatnonzero(is_clear[1:] != is_clear[:-1]) * 4 / contrast.size - 2).reshape(-1, 2).T
    widths = np.where((starts < _OFF_PLACE) & (ends > -_OFF_PLACE), ends - starts, 0)

    def halves() -> list[Detection]:
        half, reach = line.length / 2, line.length / 2 - line.height / 2
        start, end = ((place + side[widths.argmax()]) * line.height for side in (starts, ends))
        parts = line.between(-half, clamp(start, -reach)), line.between(clamp(end, high=reach), half)
        return [detection._replace(rectangle=part) for part in parts]

    return when(widths.max() >= _LEAST_CLEAR, halves, [detection])
