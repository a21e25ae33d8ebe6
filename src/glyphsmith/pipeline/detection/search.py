"""Searching an image for texts: once at each of the detector's sizes, and then a second look at each detection.

Last, a detection is parted where it has run across a narrow gutter, which the lines above and below it leave clear.
The standalone export traces this code, but takes no tiles.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from glyphsmith.core.tracing import (
    Array,
    arange,
    choose,
    clamp,
    cos,
    each,
    flat_map,
    length,
    log,
    loop,
    picked,
    sqrt,
    traceable,
    when,
)
from glyphsmith.media import filters
from glyphsmith.media.loading import Pixels
from glyphsmith.media.rectangles import Points, cut_level, inverted, looking_at, resized, view
from glyphsmith.modelfile.graph import Floats
from glyphsmith.modelfile.spec import CELL, SIDE_STEP, USUAL_HEIGHT, Channel, DetectorGraph, DetectorSpec
from glyphsmith.pipeline.detection.cells import MOST_DETECTIONS, Detection, detections_in, no_detections

STRIP_HEIGHT, STRIP_TEXT_HEIGHT = 64, 22
# In text heights. A longer line's height and angle are averages over many cells already.
_LONGEST_STRIP, _LONGEST_ON_A_PAGE = 10, 4
# Of a line's angle, the cosine. The detector sees the ends of a line less well if it lies sideways or upside down.
_LEVEL_ENOUGH = 0.8
LINES_OF_A_PAGE = 12
# A larger image is searched in tiles, which bounds memory. Each sees so much of its neighbours.
_TILE, _CONTEXT = 768, 64
# The embedded detector enlarges only an image below this size, and no detector enlarges more than that many times.
_SMALL_SIZE, _MOST_SCALE = 400, 4
# A text can be found at two sizes that are this far apart.
_SCALE_STEP = 2.5
_MOST_COVERED = 0.6
# For gutters, all in text heights.
_LEAST_LINE, _WIDEST_GUTTER, _LEAST_CLEAR = 4, 3, 0.3
_NEIGHBOURHOOD, _NEXT_ROW, _SAME_PLACE = 6, 1.6, 0.8
_SAME_ROW, _LEAST_PART, _HEADING, _INSET, _OFF_PLACE = 0.7, 1.5, 1.3, 0.2, 0.3
_FEWEST_ROWS, _MOST_ROUNDS = 3, 5
_GUTTER_ROWS = 16
# A column of pixels is clear if it has under this share of the contrast that the ink has.
_CLEAR_SHARE, _INK_QUANTILE = 0.3, 0.9


def scales_for(spec: DetectorSpec, width: int, height: int) -> list[float]:
    size = sqrt(width * height)
    scales = np.minimum(
        np.array(spec.sizes) / size, _MOST_SCALE if spec.trained_size else clamp(_SMALL_SIZE / size, 1, _MOST_SCALE)
    )
    # Of two that are close, the larger one will do.
    distinct: list[float] = scales[np.concatenate([scales[1:], [math.inf]]) >= 1.5 * scales].tolist()
    return distinct


def further_scales(spec: DetectorSpec, width: int, height: int) -> list[float]:
    """For an image of another size than the training images, whose texts may yet have as many pixels as theirs."""
    if not spec.trained_size:
        return []
    tried = scales_for(spec, width, height)[-1]
    ratio = spec.sizes[-1] / spec.trained_size / tried
    steps = round(abs(log(ratio) / math.log(_SCALE_STEP)))
    scales: list[float] = (tried * ratio ** (arange(1, steps + 1) / clamp(steps, 1))).tolist()
    return scales


def search(graph: DetectorGraph, image: Pixels, scales: Sequence[float]) -> list[Detection]:
    """The likeliest first, in the image's own pixels."""
    detections = first_look(graph, image, scales)
    lines = each(lambda own: (own.score > 0) & (_aspect_of(own) > _LONGEST_ON_A_PAGE), detections).sum()
    longest = choose(lines >= LINES_OF_A_PAGE, _LONGEST_ON_A_PAGE, _LONGEST_STRIP)

    def refined(own: Detection) -> list[Detection]:
        is_rough = (_aspect_of(own) <= longest) | (cos(own.rectangle.angle) < _LEVEL_ENOUGH)
        return [when(is_rough, lambda: second_look(graph, image, own), own)]

    return _without_overlaps(flat_map(refined, detections))


def first_look(graph: DetectorGraph, image: Pixels, scales: Sequence[float]) -> list[Detection]:
    def look(at: int, state: tuple[list[Detection], Array]) -> tuple[list[Detection], Array]:
        seen, back = detections_in(maps_of(graph, resized(image, scales[at]))), np.eye(2, 3) / scales[at]
        moved = flat_map(lambda own: [own._replace(rectangle=own.rectangle.moved(back))], seen)
        return state[0] + moved, np.concatenate([state[1], each(_rank, seen)])

    detections, ranks = loop(length(scales), look, (no_detections(), np.zeros(0)))
    # At too small a size, two close lines look like one text, which lies on neither by more than half.
    most_covered = choose(length(scales) > 1, _MOST_COVERED, math.inf)
    return _without_overlaps(picked(detections, np.argsort(-ranks, kind="stable")[:MOST_DETECTIONS]), most_covered)


def second_look(graph: DetectorGraph, image: Pixels, detection: Detection) -> Detection:
    """Level, and from the full-size image, the detector sees the box's edges better."""
    first, score, upright = detection
    scale = STRIP_TEXT_HEIGHT / first.height
    size = SIDE_STEP * math.ceil((first.length * scale + 3 * STRIP_TEXT_HEIGHT) / SIDE_STEP), STRIP_HEIGHT
    matrix = looking_at(first.x, first.y, first.angle, scale, size)
    expected, seen = first.moved(matrix), detections_in(maps_of(graph, view(image, matrix, size)))
    overlaps = each(lambda other: expected.overlap(other.rectangle), seen)

    def confirmed() -> Detection:
        second = seen[overlaps.argmax()]
        rectangle = second.rectangle.moved(inverted(matrix))
        as_before = choose(cos(rectangle.angle - first.angle) > 0, upright, -upright)
        return Detection.facing(rectangle, (score + second.score) / 2, (second.upright + as_before) / 2)

    return when((overlaps >= 0.25).any(), confirmed, Detection(first, (score - 4) / 2, upright))


def _aspect_of(detection: Detection) -> float:
    return detection.rectangle.length / detection.rectangle.height


def _rank(detection: Detection) -> Array:
    """Of two detections of one text, the one at the more suitable size has the better box."""
    misfit = clamp(abs(log(detection.rectangle.height / USUAL_HEIGHT / 1.2)) / math.log(2) - 0.8, 0)
    return clamp(detection.score, high=10) / 2 - 3 * misfit + log(1 + _aspect_of(detection))


def _without_overlaps(detections: list[Detection], most_covered: float = math.inf) -> list[Detection]:
    """Those that do not lie mostly on an earlier one, or hold most of it.

    All the earlier ones together may cover the share `most_covered` of a detection.
    """

    def kept() -> list[Detection]:
        corners = each(lambda own: own.rectangle.corners(), detections)
        areas = each(lambda own: own.rectangle.area, detections)
        (left, top), (right, bottom) = corners.min(axis=1).T, corners.max(axis=1).T

        def is_free(at: int, near: Array) -> Array:
            shared = each(lambda other: detections[at].rectangle.shared_area(other.rectangle), picked(detections, near))
            is_on_one = (shared >= _MOST_COVERED * np.minimum(areas[at], areas[near])).any()
            return ~is_on_one & (shared.sum() / most_covered <= areas[at])

        def consider(at: int, is_kept: Array) -> Array:
            is_near = (left < right[at]) & (right > left[at]) & (top < bottom[at]) & (bottom > top[at])
            near = np.flatnonzero(is_kept & is_near)
            is_kept[at] = when(near.size > 0, lambda: is_free(at, near), True)
            return is_kept

        return picked(detections, np.flatnonzero(loop(areas.size, consider, np.zeros_like(areas, bool))))

    return when(length(detections) > 1, kept, detections)


def maps_of(graph: DetectorGraph, image: Pixels) -> Floats:
    height, width, channels = image.shape
    rgb = filters.converted(image, 3) if channels == 1 else image
    maps = in_tiles(graph, filters.extended(rgb, -height % SIDE_STEP, -width % SIDE_STEP))
    return maps[:, : math.ceil(height / CELL), : math.ceil(width / CELL)]


@traceable
def in_tiles(graph: DetectorGraph, image: Pixels) -> Floats:
    maps = np.empty((len(Channel), len(image) // CELL, image.shape[1] // CELL), np.float32)
    for seen_rows, rows, own_rows in _tiles(len(image)):
        for seen_columns, columns, own_columns in _tiles(image.shape[1]):
            tile = np.ascontiguousarray(image[None, seen_rows, seen_columns], np.uint8)
            maps[:, rows, columns] = graph.maps(tile)[0][:, own_rows, own_columns]
    return maps if np.isfinite(maps.sum()) else np.nan_to_num(maps, nan=-20)


def _tiles(side: int) -> Iterator[tuple[slice, slice, slice]]:
    """The pixels that each tile sees, the cells that it answers for, and where those lie among its own."""
    step = SIDE_STEP * math.ceil(side / math.ceil(side / _TILE) / SIDE_STEP)
    for start in range(0, side, step):
        first, end = max(0, start - _CONTEXT), min(side, start + step)
        cells = slice(start // CELL, end // CELL)
        yield slice(first, end + _CONTEXT), cells, slice((start - first) // CELL, (end - first) // CELL)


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
    strip = cut_level(image, window, _GUTTER_ROWS).mean(axis=2).astype(np.float32)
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
