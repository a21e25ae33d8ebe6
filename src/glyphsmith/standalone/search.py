"""Searching an image for texts, as in `pipeline/detection/search.py`, but without tiles."""

import math

from glyphsmith.modelfile.detector import CELL, SIDE_STEP, USUAL_HEIGHT, DetectorSpec
from glyphsmith.pipeline.detection.cells import MOST_FINDS
from glyphsmith.pipeline.detection.search import (
    LINES_OF_A_PAGE,
    LONGEST_ON_A_PAGE,
    LONGEST_STRIP,
    MOST_COVERED,
    MOST_SCALE,
    SCALE_STEP,
    SMALL_SIZE,
    STRIP_HEIGHT,
    STRIP_TEXT_HEIGHT,
)
from glyphsmith.standalone.cells import SCORE, UPRIGHT, find_of, finds_in, no_finds
from glyphsmith.standalone.geometry import Rectangles, turned
from glyphsmith.standalone.networks import Network
from glyphsmith.standalone.pixels import resized, view
from glyphsmith.standalone.values import (
    BYTE,
    FLOAT,
    INT,
    Value,
    branch,
    constant,
    count_to,
    join,
    loop,
    op,
    stack,
    vector,
    where,
    zeros,
)


def scales_for(spec: DetectorSpec, image: Value) -> Value:
    size = op("Sqrt", (image.size(0) * image.size(1)).to(FLOAT))
    most = MOST_SCALE if spec.trained_size else (SMALL_SIZE / size).clip(1, MOST_SCALE)
    scales = op("Min", constant(spec.sizes) / size, most)
    return scales[(join(scales[1:], [math.inf]) >= 1.5 * scales).places()]


def further_scales(spec: DetectorSpec, tried: Value) -> Value:
    if not spec.trained_size:
        return zeros(0)
    span = op("Log", spec.sizes[-1] / spec.trained_size / tried[-1])
    steps = op("Round", abs(span) / math.log(SCALE_STEP))
    return tried[-1] * op("Exp", span * (count_to(steps) + 1) / op("Max", steps, 1))


def search(detector: Network, image: Value, scales: Value) -> Value:
    """A table of finds, the likeliest first."""

    def look(number: Value, finds: Value, ranks: Value) -> list[Value]:
        found = finds_in(_maps_of(detector, resized(image, scales[number])))
        x, y, length, height, angle, score, upright = found.parts(7)
        misfit = op("Max", abs(op("Log", height / (USUAL_HEIGHT * 1.2))) / math.log(2) - 0.8, 0)
        rank = op("Min", score, 10) / 2 - 3 * misfit + op("Log", 1 + length / height)
        moved = stack(*(side / scales[number] for side in (x, y, length, height)), angle, score, upright)
        return [join(finds, moved), join(ranks, rank)]

    def refined() -> list[Value]:
        _, order = ranks.largest(op("Min", ranks.size(), MOST_FINDS))
        first = _without_overlaps(finds[order], where(scales.size() > 1, MOST_COVERED, math.inf))
        return [_without_overlaps(_looked_at_again(detector, image, first), constant(math.inf))]

    finds, ranks = loop(scales.size(), look, no_finds(), zeros(0))
    return branch(ranks.size() > 0, refined, lambda: [finds])[0]


def _maps_of(detector: Network, image: Value) -> Value:
    height, width = image.size(0), image.size(1)
    rows, columns = (op("Min", count_to(side + -side % SIDE_STEP), side - 1) for side in (height, width))
    maps = detector(image.to(BYTE).take(columns, 1)[rows][None])
    return maps[0, :, : (height + CELL - 1) / CELL, : (width + CELL - 1) / CELL]


def _without_overlaps(finds: Value, most_covered: Value) -> Value:
    """Of one or more."""

    def consider(number: Value, kept: Value) -> list[Value]:
        find = finds[number + 1]
        own, others = Rectangles.of(find), Rectangles.of(kept)
        shared = own.shared_area(others)
        is_covered = (shared >= MOST_COVERED * op("Min", own.area, others.area)).any()
        is_covered |= shared.sum() > most_covered * own.area
        return [join(kept, find[None][: (~is_covered).to(INT)])]

    return loop(finds.size() - 1, consider, finds[:1])[0]


def _looked_at_again(detector: Network, image: Value, finds: Value) -> Value:
    aspects = Rectangles.of(finds).length / Rectangles.of(finds).height
    lines = ((finds.take(SCORE) > 0) & (aspects > LONGEST_ON_A_PAGE)).to(FLOAT).sum()
    is_short = aspects <= where(lines >= LINES_OF_A_PAGE, LONGEST_ON_A_PAGE, LONGEST_STRIP)

    def look(number: Value, done: Value) -> list[Value]:
        find = finds[number]
        (again,) = branch(is_short[number], lambda: [_second_look(detector, image, find)], lambda: [find])
        return [join(done, again[None])]

    return loop(finds.size(), look, no_finds())[0]


def _second_look(detector: Network, image: Value, find: Value) -> Value:
    first = Rectangles.of(find)
    scale = STRIP_TEXT_HEIGHT / first.height
    width = SIDE_STEP * op("Ceil", (first.length * scale + 3 * STRIP_TEXT_HEIGHT) / SIDE_STEP)
    size = vector(width, STRIP_HEIGHT)
    seen = Rectangles(width / 2, size[1] / 2, first.length * scale, first.height * scale, 0 * scale)
    # With one that overlaps nothing, so that there is always a best.
    finds = join(finds_in(_maps_of(detector, view(image, first, scale, size.to(INT)))), [[-1e3, -1e3, 1, 1, 0, 0, 0]])
    shared = seen.shared_area(Rectangles.of(finds))
    overlaps = shared / op("Max", seen.area + Rectangles.of(finds).area - shared, 1e-9)
    best = finds[overlaps.argmax()]
    second = Rectangles.of(best)
    x, y = (first.centre + turned(second.centre - size / 2, first.angle) / scale).parts(2)
    moved = Rectangles(x, y, second.length / scale, second.height / scale, second.angle + first.angle)
    upright = (best[UPRIGHT] + where(op("Cos", second.angle) > 0, find[UPRIGHT], -find[UPRIGHT])) / 2
    confirmed = find_of(moved, (find[SCORE] + best[SCORE]) / 2, upright)
    return where(overlaps.max() < 0.25, find_of(first, (find[SCORE] - 4) / 2, find[UPRIGHT]), confirmed)
