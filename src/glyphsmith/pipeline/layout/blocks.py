"""Gathering lines that are in reading order into blocks."""

import math
from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from glyphsmith.document.page import Outline, Region
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.pipeline.detection.order import turn_of

# Against the usual distance between rows, and the line before.
_MOST_GAP, _MOST_GROWTH = 1.6, 1.6


def blocks_of(lines: Sequence[Rectangle]) -> list[range]:
    """Each block's lines. A block ends with its column, at a gap, or where the type changes."""
    if not lines:
        return []
    page = Rectangle(0, 0, 1, 1, turn_of(lines))
    corners = np.array([page.local(line.unbent().corners()) for line in lines])
    lows, highs, heights = corners.min(axis=1), corners.max(axis=1), np.array([line.height for line in lines])
    drops, usual = np.diff(corners[:, :, 1].mean(axis=1)), float(np.median(heights))
    downwards = drops[drops > usual / 2]
    pitch = min(float(np.median(downwards)), 2 * usual) if len(downwards) else usual
    starts = [0]
    for at in range(1, len(lines)):
        is_beside = abs(drops[at - 1]) <= usual / 2
        is_beneath = 0 < drops[at - 1] < _MOST_GAP * pitch
        is_beneath &= lows[at, 0] < highs[starts[-1] : at, 0].max() and highs[at, 0] > lows[starts[-1] : at, 0].min()
        if not (is_beside or (is_beneath and 1 / _MOST_GROWTH < heights[at] / heights[at - 1] < _MOST_GROWTH)):
            starts.append(at)
    return [range(start, end) for start, end in pairwise([*starts, len(lines)])]


def block_of(name: str, lines: Sequence[Region], outline: Outline = ()) -> Region:
    text, confidence = "\n".join(line.text for line in lines), math.prod(line.confidence for line in lines)
    outline = outline or outline_around([line.points for line in lines])
    return Region(text, confidence, outline, children=tuple(lines), name=name)


def outline_around(lines: Sequence[Outline]) -> Outline:
    """Clockwise. A tilted rectangle would lose a corner of some line where the image ends."""
    points = np.array([point for line in lines for point in line])
    hull = cv2.convexHull(points.astype(np.float32), returnPoints=False).ravel().astype(np.intp)
    if len(hull) < 4:
        (left, top), (right, bottom) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
        return (left, top), (right, top), (right, bottom), (left, bottom)
    return tuple((x, y) for x, y in points[hull].tolist())
