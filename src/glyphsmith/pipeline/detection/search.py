"""Searching an image for texts: once at each of the detector's sizes, and then a second look at each find."""

import math
from collections.abc import Iterable, Iterator, Sequence

import cv2
import numpy as np

from glyphsmith.media.loading import Pixels
from glyphsmith.media.rectangles import inverted, looking_at, resized, view
from glyphsmith.modelfile.detector import CELL, SIDE_STEP, USUAL_HEIGHT, Channel, DetectorGraph, DetectorSpec
from glyphsmith.modelfile.graph import Floats
from glyphsmith.pipeline.detection.cells import MOST_FINDS, Find, finds_in

STRIP_HEIGHT, STRIP_TEXT_HEIGHT = 64, 22
# In text heights. A longer line's height and angle are averages over many cells already.
LONGEST_STRIP, LONGEST_ON_A_PAGE = 10, 4
LINES_OF_A_PAGE = 12
# A larger image is searched in tiles, which bounds memory. Each sees so much of its neighbours.
_TILE, _CONTEXT = 768, 64
# The embedded detector enlarges only an image below this size, and no detector enlarges more than that many times.
SMALL_SIZE, MOST_SCALE = 400, 4
# A text can be found at two sizes that are this far apart.
SCALE_STEP = 2.5
MOST_COVERED = 0.6


def scales_for(spec: DetectorSpec, width: int, height: int) -> list[float]:
    size = math.sqrt(width * height)
    most = MOST_SCALE if spec.trained_size else min(MOST_SCALE, max(1.0, SMALL_SIZE / size))
    scales: list[float] = []
    for scale in (min(most, wanted / size) for wanted in spec.sizes):
        if scales and scale < 1.5 * scales[-1]:
            scales.pop()
        scales.append(scale)
    return scales


def further_scales(spec: DetectorSpec, width: int, height: int) -> list[float]:
    """For an image of another size than the training images, whose texts may yet have as many pixels as theirs."""
    if not spec.trained_size:
        return []
    tried, as_trained = scales_for(spec, width, height)[-1], spec.sizes[-1] / spec.trained_size
    steps = round(abs(math.log(as_trained / tried, SCALE_STEP)))
    return [tried * math.pow(as_trained / tried, step / steps) for step in range(1, steps + 1)]


def search(graph: DetectorGraph, image: Pixels, scales: Sequence[float]) -> list[Find]:
    """The likeliest first, in the image's own pixels."""
    finds = first_look(graph, image, scales)
    lines = sum(find.score > 0 and find.rectangle.length > LONGEST_ON_A_PAGE * find.rectangle.height for find in finds)
    longest = LONGEST_ON_A_PAGE if lines >= LINES_OF_A_PAGE else LONGEST_STRIP
    return list(
        _without_overlaps(
            second_look(graph, image, find) if find.rectangle.length <= longest * find.rectangle.height else find
            for find in finds
        )
    )


def first_look(graph: DetectorGraph, image: Pixels, scales: Sequence[float]) -> list[Find]:
    ranked = []
    for scale in scales:
        for find in finds_in(maps_of(graph, resized(image, scale))):
            # Of two finds of one text, the one at the more suitable size has the better box.
            misfit = max(0.0, abs(math.log2(find.rectangle.height / USUAL_HEIGHT / 1.2)) - 0.8)
            rank = min(find.score, 10) / 2 - 3 * misfit + math.log1p(find.rectangle.length / find.rectangle.height)
            ranked.append((rank, find._replace(rectangle=find.rectangle.moved(np.eye(2, 3) / scale))))
    ranked.sort(key=lambda pair: -pair[0])
    # At too small a size, two close lines look like one text, which lies on neither by more than half.
    most_covered = MOST_COVERED if len(scales) > 1 else math.inf
    return list(_without_overlaps((find for _, find in ranked[:MOST_FINDS]), most_covered))


def maps_of(graph: DetectorGraph, image: Pixels) -> Floats:
    height, width, channels = image.shape
    if channels == 1:
        image = np.repeat(image, 3, axis=2)
    padded = cv2.copyMakeBorder(image, 0, -height % SIDE_STEP, 0, -width % SIDE_STEP, cv2.BORDER_REPLICATE)
    maps = np.empty((len(Channel), len(padded) // CELL, padded.shape[1] // CELL), np.float32)
    for seen_rows, rows, own_rows in _tiles(len(padded)):
        for seen_columns, columns, own_columns in _tiles(padded.shape[1]):
            tile = np.ascontiguousarray(padded[None, seen_rows, seen_columns], np.uint8)
            maps[:, rows, columns] = graph.maps(tile)[0][:, own_rows, own_columns]
    return maps[:, : math.ceil(height / CELL), : math.ceil(width / CELL)]


def _tiles(side: int) -> Iterator[tuple[slice, slice, slice]]:
    """The pixels that each tile sees, the cells that it answers for, and where those lie among its own."""
    step = SIDE_STEP * math.ceil(side / math.ceil(side / _TILE) / SIDE_STEP)
    for start in range(0, side, step):
        first, end = max(0, start - _CONTEXT), min(side, start + step)
        cells = slice(start // CELL, end // CELL)
        yield slice(first, end + _CONTEXT), cells, slice((start - first) // CELL, (end - first) // CELL)


def _without_overlaps(finds: Iterable[Find], most_covered: float = math.inf) -> Iterator[Find]:
    """Those that do not lie mostly on an earlier one, or hold most of it.

    All the earlier ones together may cover the share `most_covered` of a find.
    """
    kept: list[Find] = []
    bounds = np.empty((MOST_FINDS, 4))
    for find in finds:
        corners = find.rectangle.corners()
        bounds[len(kept)] = ours = np.concatenate([corners.min(axis=0), corners.max(axis=0)])
        theirs = bounds[: len(kept)]
        near = np.flatnonzero(((theirs[:, :2] < ours[2:]) & (theirs[:, 2:] > ours[:2])).all(axis=1))
        rectangle, others = find.rectangle, [kept[index].rectangle for index in near]
        shared = [rectangle.shared_area(other) for other in others]
        if sum(shared) > most_covered * rectangle.area:
            continue
        if all(
            area < MOST_COVERED * min(rectangle.area, other.area) for area, other in zip(shared, others, strict=True)
        ):
            kept.append(find)
            yield find


def second_look(graph: DetectorGraph, image: Pixels, find: Find) -> Find:
    """Level, and from the full-size image, the detector sees the box's edges better."""
    first = find.rectangle
    scale = STRIP_TEXT_HEIGHT / first.height
    size = SIDE_STEP * math.ceil((first.length * scale + 3 * STRIP_TEXT_HEIGHT) / SIDE_STEP), STRIP_HEIGHT
    matrix = looking_at(first.x, first.y, first.angle, scale, size)
    seen = first.moved(matrix)
    finds = finds_in(maps_of(graph, view(image, matrix, size)))
    second = max(finds, key=lambda other: seen.overlap(other.rectangle), default=None)
    if second is None or seen.overlap(second.rectangle) < 0.25:
        return find._replace(score=(find.score - 4) / 2)
    rectangle = second.rectangle.moved(inverted(matrix))
    agrees = math.cos(rectangle.angle - first.angle) > 0
    upright = (second.upright + (find.upright if agrees else -find.upright)) / 2
    return Find(rectangle if upright >= 0 else rectangle.upside_down(), (find.score + second.score) / 2, abs(upright))
