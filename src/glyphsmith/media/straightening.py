"""Making a line of text level and upright, and cutting off the empty space above and below it.

A small network then meets every hand at one size and one slant. The line is found by the sides of its strokes,
so light text does as well as dark, and ruled lines do not count. The standalone export traces this code.
"""

from functools import cache
from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from glyphsmith.core.tracing import Array, arange, clamp, when
from glyphsmith.media import filters
from glyphsmith.media.loading import Canvas, Pixels

# A line is straightened at this many times the input's height, so that its band still has enough detail.
DETAIL = 2
# OpenCV warps at most 32,766 columns.
FEWEST_COLUMNS, MOST_COLUMNS = 4, 30_000
_SOBEL_SIDE = 5
# Strokes further from the middle than about this share of the height count less, being mostly other lines'.
_REACH = 0.25
# The band's height, over the strokes' mean distance from the middle.
_BAND_FOR_SPREAD = 8.4
# Flatter strokes than this, in columns for each row, are joins and bars, which say nothing of the slant.
_FLATTEST = 1.5
# Round strokes pull the measure towards upright.
_SLANT_FACTOR, _MOST_SLANT = 1.3, 1.0
# Gives an empty stretch a middle.
_LEAST_INK = 0.01
# A mark's sides are at least this share as strong as those of the line's strokes.
_MARK = 0.5
# What belongs to a mark, or is joined to it, lies within this many columns for each of the line's rows.
_MARK_ROOM = 0.125


class Midline(NamedTuple):
    """Where a line runs: its middle row in each column, the rows that it fills, and its lean to the right."""

    middles: Canvas
    band: int
    slant: float
    is_stroke: NDArray[np.bool_]

    @classmethod
    def of(cls, line: Pixels) -> Self:
        across, down = filters.gradients(line.mean(axis=2, dtype=np.float32), _SOBEL_SIDE)
        sides, rows = np.abs(across), np.arange(len(line), dtype=np.float32)[:, None]
        # Weak edges are the paper's grain.
        ink = np.maximum(sides - sides.mean(), 0) + np.float32(_LEAST_INK)
        distances = (rows - _middles(ink, rows)) / (_REACH * len(line))
        ink *= np.exp(-0.5 * distances * distances)
        middles, total = _middles(ink, rows), ink.sum()
        spread = ((ink * np.abs(rows - middles)).sum() / total).item()
        band = clamp(round(_BAND_FOR_SPREAD * spread), len(line) // DETAIL, len(line))
        stems = across * (np.abs(down) < _FLATTEST * sides)
        slant = _SLANT_FACTOR * ((stems * down).sum() / ((stems * across).sum() + 1)).item()
        is_stroke = sides > _MARK * (np.vdot(ink, sides) / total).item()
        return cls(middles, band, clamp(slant, -_MOST_SLANT, _MOST_SLANT), is_stroke)


def straightened(line: Pixels, keep_marks: bool = False) -> Pixels:
    """Only as high as its band."""
    midline, (_, width, channels) = Midline.of(line), line.shape
    offsets = arange(midline.band).astype(np.float32)[:, None] - (midline.band - 1) / 2
    # Setting the strokes upright must not push a last full stop out of the picture.
    margin = round(abs(midline.slant) * midline.band / 2)
    columns = arange(-margin, width + margin)
    xs, ys = columns.astype(np.float32) - midline.slant * offsets, midline.middles[columns.clip(0, width - 1)] + offsets
    sample = np.sort(line[::4, ::4].reshape(-1, channels), axis=0)
    paper = sample[sample.shape[0] // 2].astype(np.float32)
    if keep_marks:
        line = _with_marks_in_band(_with_marks_in_band(line, midline, paper, -1), midline, paper, 1)
    return filters.sampled(line, xs, ys, paper)


@cache
def _smoothing_kernel(rows: int) -> Canvas:
    """Along the line: wide enough to pass over single letters."""
    return np.asarray(cv2.getGaussianKernel(6 * rows + 1, rows), np.float32).ravel()


def _middles(ink: Canvas, rows: Canvas) -> Array:
    sums = np.stack([(ink * rows).sum(axis=0), ink.sum(axis=0)])
    smoothed = filters.smoothed_rows(sums, _smoothing_kernel(len(rows)))
    return smoothed[0] / smoothed[1]


def _with_marks_in_band(line: Pixels, midline: Midline, paper: Canvas, side: int) -> Pixels:
    """A mark that the band would miss, above it (-1) or below it (1), is moved to just inside its edge.

    What runs out of the image is another line's, and what runs into the band is only the tip of a letter.
    """
    height, is_stroke = len(midline.is_stroke), midline.is_stroke
    rows, room = np.arange(height)[:, None], 2 * round(_MARK_ROOM * height) + 1
    beyond = side * (rows.astype(np.float32) - midline.middles) - midline.band / 2
    is_joined = is_stroke[0 if side < 0 else -1] | (is_stroke & (np.abs(beyond + 1) < 1)).any(axis=0)
    is_free = filters.dilated(is_joined[None].astype(np.float32), 1, room) == 0
    reach = np.ceil((beyond * (is_stroke & is_free)).max(axis=0, keepdims=True))
    shifts = filters.dilated(reach, 1, room)[0].astype(np.intp)
    columns = np.flatnonzero(shifts > 0)

    def moved() -> Pixels:
        sources, result = (rows + side * shifts[columns]).clip(0, height - 1), line.copy()
        there, here = line[sources, columns], line[:, columns]
        stands_out = np.abs(there - paper).sum(axis=2) > np.abs(here - paper).sum(axis=2)
        result[:, columns] = np.where(((beyond[sources, columns] > 0) & stands_out)[:, :, None], there, here)
        return result

    return when(columns.size > 0, moved, line)
