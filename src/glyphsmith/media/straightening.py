"""Making a line of text level and upright, and cutting off the empty space above and below it.

A small network then meets every hand at one size and one slant. The line is found by the sides of its strokes,
so light text does as well as dark, and ruled lines do not count.
"""

from dataclasses import dataclass
from functools import cache
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from glyphsmith.media.loading import Canvas, Pixels

# A line is straightened at this many times the input's height, so that its band still has enough detail.
DETAIL = 2
# OpenCV warps at most 32,766 columns.
FEWEST_COLUMNS, MOST_COLUMNS = 4, 30_000
SOBEL_SIDE = 5
# Strokes further from the middle than about this share of the height count less, being mostly other lines'.
REACH = 0.25
# The band's height, over the strokes' mean distance from the middle.
BAND_FOR_SPREAD = 8.4
# Flatter strokes than this, in columns for each row, are joins and bars, which say nothing of the slant.
FLATTEST = 1.5
# Round strokes pull the measure towards upright.
SLANT_FACTOR, MOST_SLANT = 1.3, 1.0
# Gives an empty stretch a middle.
LEAST_INK = 0.01
# A mark's sides are at least this share as strong as those of the line's strokes.
MARK = 0.5
# What belongs to a mark, or is joined to it, lies within this many columns for each of the line's rows.
MARK_ROOM = 0.125


@cache
def smoothing_kernel(rows: int) -> Canvas:
    """Along the line: wide enough to pass over single letters."""
    return np.asarray(cv2.getGaussianKernel(6 * rows + 1, rows), np.float32).ravel()


@dataclass(frozen=True)
class Course:
    """Where a line runs: its middle row in each column, the rows that it fills, and its lean to the right."""

    middles: Canvas
    band: int
    slant: float
    is_stroke: NDArray[np.bool_]

    @classmethod
    def of(cls, line: Pixels) -> Self:
        grey = line.mean(axis=2, dtype=np.float32)
        across, down = (
            np.asarray(cv2.Sobel(grey, -1, *order, ksize=SOBEL_SIDE, borderType=cv2.BORDER_REPLICATE), np.float32)
            for order in ((1, 0), (0, 1))
        )
        sides, rows = np.abs(across), np.arange(len(line), dtype=np.float32)[:, None]
        # Weak edges are the paper's grain.
        ink = np.maximum(sides - sides.mean(), 0) + np.float32(LEAST_INK)
        distances = (rows - _middles(ink, rows)) / (REACH * len(line))
        ink *= np.exp(-0.5 * distances * distances)
        middles = _middles(ink, rows)
        spread = float((ink * np.abs(rows - middles)).sum() / ink.sum())
        band = np.clip(round(BAND_FOR_SPREAD * spread), len(line) // DETAIL, len(line))
        stems = across * (np.abs(down) < FLATTEST * sides)
        slant = SLANT_FACTOR * float((stems * down).sum() / ((stems * across).sum() + 1))
        is_stroke = sides > MARK * float(np.vdot(ink, sides) / ink.sum())
        return cls(middles, int(band), float(np.clip(slant, -MOST_SLANT, MOST_SLANT)), is_stroke)


def _middles(ink: Canvas, rows: Canvas) -> Canvas:
    sums, kernel = np.stack([(ink * rows).sum(axis=0), ink.sum(axis=0)]), smoothing_kernel(len(ink))
    moments, weights = cv2.sepFilter2D(sums, -1, kernel, np.ones(1, np.float32), borderType=cv2.BORDER_CONSTANT)
    return np.asarray(moments / weights, np.float32)


def _with_marks_in_band(line: Pixels, course: Course, paper: list[int]) -> Pixels:
    """A mark that the band would miss, such as a high accent or a low dot, is moved to just inside its edge.

    What runs out of the image is another line's, and what runs into the band is only the tip of a letter.
    """
    rows, half = np.arange(len(line), dtype=np.float32)[:, None], course.band / 2
    room = np.ones((1, 2 * round(MARK_ROOM * len(line)) + 1), np.uint8)
    for sign, edge in ((-1, 0), (1, -1)):
        beyond = sign * (rows - course.middles) - half
        is_joined = course.is_stroke[edge] | (course.is_stroke & (np.abs(beyond + 1) < 1)).any(axis=0)
        is_free = cv2.dilate(is_joined[None].astype(np.uint8), room) == 0
        reach = np.ceil((beyond * (course.is_stroke & is_free)).max(axis=0, keepdims=True))
        shifts = cv2.dilate(reach, room)[0].astype(np.intp)
        if (columns := np.flatnonzero(shifts > 0)).size:
            line, sources = line.copy(), (rows.astype(np.intp) + sign * shifts[columns]).clip(0, len(line) - 1)
            is_moved = beyond[sources, columns] > 0
            there, here = line[sources, columns], line[:, columns]
            stands_out = np.abs(there - np.array(paper)).sum(axis=2) > np.abs(here - np.array(paper)).sum(axis=2)
            line[:, columns] = np.where((is_moved & stands_out)[:, :, None], there, here)
    return line


def straightened(line: Pixels, keep_marks: bool = False) -> Pixels:
    """Only as high as its band."""
    course, (_, width, channels) = Course.of(line), line.shape
    offsets = np.arange(course.band, dtype=np.float32)[:, None] - np.float32((course.band - 1) / 2)
    # Setting the strokes upright must not push a last full stop out of the picture.
    margin = round(abs(course.slant) * course.band / 2)
    x = np.arange(-margin, width + margin, dtype=np.float32) - np.float32(course.slant) * offsets
    y = np.pad(course.middles, margin, mode="edge") + offsets
    sample = np.sort(line[::4, ::4].reshape(-1, channels), axis=0)
    paper = sample[len(sample) // 2].tolist()
    if keep_marks:
        line = _with_marks_in_band(line, course, paper)
    band = cv2.remap(line, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_CONSTANT, borderValue=paper)
    return np.asarray(band, np.uint8).reshape(course.band, -1, channels)
