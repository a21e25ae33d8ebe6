"""Making a line level and upright, as in `media/straightening.py`."""

import cv2
import numpy as np

from glyphsmith.media import straightening as rules
from glyphsmith.standalone.pixels import linear, rounded, shrunk
from glyphsmith.standalone.values import FLOAT, INT, Value, constant, count_to, op, stack


def straightened(image: Value, height: int, channels: int) -> Value:
    """For an input of this `height`."""
    rows = rules.DETAIL * height
    width = rounded(image.size(1).to(FLOAT) * rows / image.size(0).to(FLOAT))
    size = width.clip(rules.FEWEST_COLUMNS, rules.MOST_COLUMNS), constant(rows, INT)
    line = linear(shrunk(image, *size), *size)
    middles, band, slant = _course(line.sum() / channels, rows)

    offsets = (count_to(band).to(FLOAT) - (band - 1).to(FLOAT) / 2)[:, None]
    margin = rounded(abs(slant) * band.to(FLOAT) / 2)
    columns = count_to(line.size(1) + 2 * margin) - margin
    x, y = columns.to(FLOAT) - slant * offsets, middles[columns.clip(0, line.size(1) - 1)] + offsets
    # GridSample's places run from -1 to 1 across the line, and beyond it lie zeros.
    grid = stack((2 * x + 1) / line.size(1).to(FLOAT) - 1, (2 * y + 1) / rows - 1)
    paper = _medians(line)
    planes = (line - paper).transpose(2, 0, 1)[None]
    return op("Round", op("GridSample", planes, grid[None], mode="bilinear")[0].transpose(1, 2, 0) + paper)


def _course(grey: Value, height: int) -> tuple[Value, Value, Value]:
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
    return middles, band, slant.clip(-rules.MOST_SLANT, rules.MOST_SLANT)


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
