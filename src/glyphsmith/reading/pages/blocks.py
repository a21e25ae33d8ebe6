"""Gathering lines that are in reading order into blocks."""

from collections.abc import Sequence

import numpy as np

from glyphsmith.media.rectangles import Points, Rectangle
from glyphsmith.reading.locating.order import turn_of

# Against the usual distance between rows, and the line before.
_MOST_GAP, _MOST_GROWTH = 1.6, 1.6


def blocks_of(lines: Sequence[Rectangle]) -> list[tuple[range, Points]]:
    """Each block's lines, and its corners. A block ends with its column, at a gap, or where the type changes."""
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
    blocks = []
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=True):
        (left, top), (right, bottom) = lows[start:end].min(axis=0), highs[start:end].max(axis=0)
        frame = np.array([(left, top), (right, top), (right, bottom), (left, bottom)])
        blocks.append((range(start, end), frame @ page.axes()))
    return blocks
