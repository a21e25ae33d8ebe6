"""Making a line level and upright, as in `media/straightening.py`."""

import cv2
import numpy as np

from glyphsmith.media import straightening as rules
from glyphsmith.standalone.pixels import linear, rounded, shrunk
from glyphsmith.standalone.values import FLOAT, INT, Value, constant, count_to, node, op, stack, where


def straightened(image: Value, height: int, channels: int, keep_marks: bool) -> Value:
    """For an input of this `height`."""
    rows = rules.DETAIL * height
    width = rounded(image.size(1).to(FLOAT) * rows / image.size(0).to(FLOAT))
    size = width.clip(rules.FEWEST_COLUMNS, rules.MOST_COLUMNS), constant(rows, INT)
    line = linear(shrunk(image, *size), *size)
    middles, band, slant, is_stroke = _course(line.sum() / channels, rows)

    offsets = (count_to(band).to(FLOAT) - (band - 1).to(FLOAT) / 2)[:, None]
    margin = rounded(abs(slant) * band.to(FLOAT) / 2)
    columns = count_to(line.size(1) + 2 * margin) - margin
    x, y = columns.to(FLOAT) - slant * offsets, middles[columns.clip(0, line.size(1) - 1)] + offsets
    # GridSample's places run from -1 to 1 across the line, and beyond it lie zeros.
    grid = stack((2 * x + 1) / line.size(1).to(FLOAT) - 1, (2 * y + 1) / rows - 1)
    paper = _medians(line)
    ink = _with_marks_in_band(line - paper, rows, middles, band, is_stroke) if keep_marks else line - paper
    planes = ink.transpose(2, 0, 1)[None]
    return op("Round", op("GridSample", planes, grid[None], mode="bilinear")[0].transpose(1, 2, 0) + paper)


def _with_marks_in_band(ink: Value, height: int, middles: Value, band: Value, is_stroke: Value) -> Value:
    rows, room = constant(np.arange(height)[:, None]), round(rules.MARK_ROOM * height)

    def widened(row: Value) -> Value:
        return op("MaxPool", row.to(FLOAT)[None, None], kernel_shape=[2 * room + 1], pads=[room] * 2)[0, 0]

    for sign, edge in ((-1, 0), (1, height - 1)):
        beyond = sign * (rows - middles) - band.to(FLOAT) / 2
        is_joined = is_stroke[edge] | (is_stroke & (abs(beyond + 1) < 1)).any(0)
        reach = op("Ceil", (beyond * (is_stroke & (widened(is_joined) < 1)).to(FLOAT)).max(0))
        sources = (rows + sign * widened(reach)).clip(0, height - 1).to(INT)
        is_moved = node("GatherElements", [beyond, sources], [beyond], axis=0)[0] > 0
        there = node("GatherElements", [ink, sources.column() + 0 * count_to(ink.size(2))], [ink], axis=0)[0]
        ink = where((is_moved & (abs(there).sum() > abs(ink).sum())).column(), there, ink)
    return ink


def _course(grey: Value, height: int) -> tuple[Value, Value, Value, Value]:
    across, down = _gradients(grey)
    sides, rows = abs(across), constant(np.arange(height)[:, None])
    ink = op("Max", sides - _total(sides) / (height * grey.size(1)).to(FLOAT), 0) + rules.LEAST_INK
    distances = (rows - _middles(ink, rows, height)) / (rules.REACH * height)
    ink = ink * op("Exp", -0.5 * distances * distances)
    middles = _middles(ink, rows, height)
    spread = _total(ink * abs(rows - middles)) / _total(ink)
    band = rounded(rules.BAND_FOR_SPREAD * spread).clip(height // rules.DETAIL, height)
    stems = across * (abs(down) < rules.FLATTEST * sides).to(FLOAT)
    slant = rules.SLANT_FACTOR * _total(stems * down) / (_total(stems * across) + 1)
    is_stroke = sides > rules.MARK * _total(ink * sides) / _total(ink)
    return middles, band, slant.clip(-rules.MOST_SLANT, rules.MOST_SLANT), is_stroke


def _total(plane: Value) -> Value:
    return plane.sum().sum()


def _gradients(grey: Value) -> tuple[Value, Value]:
    kernel = np.outer(*cv2.getDerivKernels(0, 1, rules.SOBEL_SIDE))
    for axis in (0, 1):
        places = count_to(grey.size(axis) + rules.SOBEL_SIDE - 1) - rules.SOBEL_SIDE // 2
        grey = grey.take(places.clip(0, grey.size(axis) - 1), axis)
    both = op("Conv", grey[None, None], np.stack([kernel, kernel.T])[:, None])[0]
    return both[0], both[1]


def _middles(ink: Value, rows: Value, height: int) -> Value:
    kernel = rules.smoothing_kernel(height)
    sums = stack((ink * rows).sum(0), ink.sum(0)).transpose(1, 0)
    smoothed = op("Conv", sums[:, None], kernel[None, None], pads=[len(kernel) // 2] * 2)
    return smoothed[0, 0] / smoothed[1, 0]


def _medians(line: Value) -> Value:
    for axis in (0, 1):
        line = line.take(4 * count_to((line.size(axis) + 3) / 4), axis)
    sample = line.reshape(-1, line.size(2)).transpose(1, 0)
    upper_half = sample.largest((sample.size(1) + 1) / 2)[0]
    return upper_half.min()
