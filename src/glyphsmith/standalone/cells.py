"""From the detector's cells to straight rectangles, as in `pipeline/detection/cells.py`."""

import math
from typing import NamedTuple, Self

from glyphsmith.modelfile.detector import CELL, LEAST_HEIGHT, MOST_HEIGHT, REACH, USUAL_HEIGHT, Channel
from glyphsmith.pipeline.detection.cells import LEAST_PEAK, LEAST_VOTER, MOST_FINDS, MOST_MOVES
from glyphsmith.standalone.geometry import Rectangles, atan2, direction, sigmoid, turned
from glyphsmith.standalone.values import (
    FLOAT,
    INT,
    Value,
    branch,
    count_to,
    join,
    loop,
    op,
    stack,
    vector,
    where,
    zeros,
)

# A table of finds has a row for each: its rectangle's five numbers, and these two.
SCORE, UPRIGHT = 5, 6


def no_finds() -> Value:
    return zeros(0, 7)


def find_of(rectangle: Rectangles, score: Value, upright: Value) -> Value:
    """With a negative `upright`, it is turned over."""
    return stack(*rectangle.upside_down(upright < 0), score, abs(upright))


class _Pieces(NamedTuple):
    cells: Value
    centres: Value
    half_lengths: Value
    heights: Value
    axes: Value
    scores: Value
    values: Value

    @classmethod
    def at(cls, maps: Value, places: Value) -> Self:
        """`places` count the cells row by row."""
        values = maps.reshape(len(Channel), -1).take(places)
        limits = math.log(LEAST_HEIGHT / 2 / USUAL_HEIGHT), math.log(2 * MOST_HEIGHT / USUAL_HEIGHT)
        heights = USUAL_HEIGHT * op("Exp", values[Channel.LOG_HEIGHT].clip(*limits))
        cells = (stack(places % maps.size(2), places / maps.size(2)).to(FLOAT) + 0.5) * CELL
        centres = cells + stack(values[Channel.ACROSS] * heights, values[Channel.DOWN] * heights)
        axes = direction(atan2(values[Channel.AXIS_SIN], values[Channel.AXIS_COS]) / 2)
        half_lengths = values[Channel.HALF_LENGTH].clip(0.1, REACH) * heights
        return cls(cells, centres, half_lengths, heights, axes, values[Channel.SCORE], values)


def finds_in(maps: Value) -> Value:
    scores = maps[Channel.SCORE]
    highest = op("MaxPool", scores[None, None], kernel_shape=[3, 3], pads=[1, 1, 1, 1]).reshape(-1)
    scores = scores.reshape(-1)
    peaks = ((scores > LEAST_PEAK) & (scores >= highest)).places()

    def from_peaks() -> list[Value]:
        _, order = scores[peaks].largest(op("Min", peaks.size(), 10 * MOST_FINDS))
        return [_finds_from(maps, _Pieces.at(maps, peaks[order]), (scores > LEAST_VOTER).places())]

    return branch(peaks.size() > 0, from_peaks, lambda: [no_finds()])[0]


def _finds_from(maps: Value, peaks: _Pieces, voter_places: Value) -> Value:
    ends, voters, total = _follow(maps, peaks), _Pieces.at(maps, voter_places), peaks.scores.size()

    def take_next(_: Value, finds: Value, is_open: Value) -> list[Value]:
        peak = is_open.to(FLOAT).argmax()
        first, last = ends[peak], ends[peak + total]
        x, y = ((first + last) / 2).parts(2)
        run, rise = (last - first).parts(2)
        rough = Rectangles(x, y, op("Sqrt", run * run + rise * rise), peaks.heights[peak], atan2(rise, run))
        on_line, is_open = _on_line(voters, rough).places(), is_open & ~count_to(total).equals(peak)

        def with_find() -> list[Value]:
            find = _voted(_Pieces.at(maps, voter_places[on_line]), rough)
            found = Rectangles.of(find)
            along, across = abs(found.local(peaks.centres)).parts(2)
            return [join(finds, find[None]), is_open & ((along > found.length / 2) | (across > 0.4 * found.height))]

        return branch(on_line.size() > 0, with_find, lambda: [finds, is_open])

    is_open = peaks.scores > LEAST_PEAK
    return loop(MOST_FINDS, take_next, no_finds(), is_open, as_long_as=lambda _, is_open: is_open.any())[0]


def _follow(maps: Value, peaks: _Pieces) -> Value:
    """One end of each peak's line, and then the other end of each."""
    halves, heights = join(peaks.half_lengths, peaks.half_lengths), join(peaks.heights, peaks.heights)
    limits = vector(maps.size(2), maps.size(1)) - 1

    def move(_: Value, ends: Value, headings: Value, is_going: Value) -> list[Value]:
        places = ends - headings * op("Min", heights, halves).column()
        column, row = op("Floor", places / CELL).to(INT).clip(0, limits).parts(2)
        piece = _Pieces.at(maps, row * maps.size(2) + column)
        agreement = (piece.axes * headings).sum()
        heading = piece.axes * where(agreement < 0, -1, 1).column()
        end = piece.centres + heading * piece.half_lengths.column()
        run, rise = (piece.centres - places).parts(2)
        goes_on = is_going & (abs(agreement) > 0.9) & (abs(op("Log", piece.heights / heights)) < 0.5)
        goes_on &= piece.scores > LEAST_VOTER
        goes_on &= abs(run * heading.take(1) - rise * heading.take(0)) < 0.35 * piece.heights
        has_gained = ((end - ends) * heading).sum() > 0.5 * piece.heights
        return [where(goes_on.column(), end, ends), where(goes_on.column(), heading, headings), goes_on & has_gained]

    headings = join(-peaks.axes, peaks.axes)
    ends = join(peaks.centres, peaks.centres) + headings * halves.column()
    return loop(MOST_MOVES, move, ends, headings, heights > 0, as_long_as=lambda *state: state[-1].any())[0]


def _on_line(pieces: _Pieces, rough: Rectangles) -> Value:
    corners, cells = op("Floor", op("Max", rough.corners() / CELL, 0)), op("Floor", pieces.cells / CELL)
    is_outside = ((cells < corners.min(0)) | (cells > corners.max(0))).any()
    along, across = abs(rough.local(pieces.centres)).parts(2)
    is_alike = abs(op("Log", pieces.heights / rough.height)) < 0.5
    return ~is_outside & (along <= rough.length / 2 + 1) & (across < 0.4 * rough.height) & is_alike


def _voted(pieces: _Pieces, rough: Rectangles) -> Value:
    weights = sigmoid(pieces.scores)
    weights = weights / weights.sum()

    def mean(values: Value) -> Value:
        return (values * weights).sum()

    along, across = rough.local(pieces.centres).parts(2)
    means, height = mean(pieces.values), op("Exp", mean(op("Log", pieces.heights)))
    said = atan2(means[Channel.AXIS_SIN], means[Channel.AXIS_COS]) / 2 - rough.angle
    said -= math.pi * op("Round", said / math.pi)
    middle, level, firmness = mean(along), mean(across), 1.5**2 * height * height
    offsets = along - middle
    slope = (mean(offsets * (across - level)) + firmness * said) / (mean(offsets * offsets) + firmness)

    places, ends = rough.local(pieces.cells).take(0), []
    for side in (-1, 1):
        distances = (places - side * rough.length / 2) / (1.5 * height)
        squares = distances * distances
        near = weights * op("Exp", squares.min() - squares)
        ends.append(((along + side * pieces.half_lengths) * near).sum() / near.sum())
    centre = (ends[0] + ends[1]) / 2
    x, y = (rough.centre + turned(vector(centre, level + slope * (centre - middle)), rough.angle)).parts(2)
    found = Rectangles(x, y, op("Max", 0.2 * height, ends[1] - ends[0]), height, rough.angle + op("Atan", slope))
    upright = (means[Channel.COS : Channel.SIN + 1] * direction(found.angle)).sum()
    best, _ = pieces.scores.largest(op("Min", pieces.scores.size(), 3))
    return find_of(found, best.sum() / best.size().to(FLOAT), upright.clip(-1, 1))
