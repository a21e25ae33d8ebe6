"""The order in which the texts of an image are read."""

import math
from collections.abc import Sequence

import numpy as np

from glyphsmith.media.rectangles import Rectangle

# In text heights. Texts that stand further apart than this, one above the other, are no column.
_LINE_GAP = 1.2
# Blocks of shorter texts, or of fewer, are the fields of a form, which is read by rows.
_LINE_LENGTH, _FEWEST_LINES = 8, 3


def reading_order(texts: Sequence[Rectangle], is_right_to_left: bool = False) -> list[int]:
    """Columns of running text one after the other, and anything else by rows, however the image is turned."""
    if len(texts) < 2:
        return list(range(len(texts)))
    lengths, angles = np.array([(text.length, text.angle) for text in texts]).T
    # The text that most others agree with gives the image's turn. A mean would be swayed by a sideways one.
    turn = angles[np.argmax(np.cos(angles[:, None] - angles).clip(0) ** 64 @ lengths)]
    alike = np.cos(angles - turn) > 0.95
    turn += math.asin(np.average(np.sin(angles[alike] - turn), weights=lengths[alike]))
    # The middle of each, since the boxes of close lines overlap.
    corners = np.array([Rectangle(0, 0, 1, 1, turn).local(text.widened(0, -0.3).corners()) for text in texts])
    if is_right_to_left:
        corners[:, :, 0] *= -1
    page = _Page(corners.min(axis=1), corners.max(axis=1), np.array([text.height for text in texts]))
    order: list[int] = []
    waiting = [np.arange(len(texts))]
    while waiting:
        block = waiting.pop()
        parts = page.parts_of(block)
        if len(parts) > 1:
            waiting += reversed(parts)
        else:
            order += sorted(block.tolist(), key=lambda index: page.starts[index, 0])
    return order


class _Page:
    def __init__(self, starts: np.ndarray, ends: np.ndarray, heights: np.ndarray) -> None:
        self.starts, self._ends, self._heights = starts, ends, heights

    def parts_of(self, block: np.ndarray) -> list[np.ndarray]:
        if len(block) == 1:
            return [block]
        if self._are_columns(columns := self._split(block, 0)):
            return columns
        rows = self._split(block, 1)
        # Rows that share a gutter stay together, so that they are split there next.
        bands = [rows[0]]
        for row in rows[1:]:
            both = np.concatenate([bands[-1], row])
            gap = self.starts[row, 1].min() - self._ends[bands[-1], 1].max()
            is_close = gap < (_LINE_GAP + 0.6) * np.median(self._heights[both])
            if is_close and len(self._split(both, 0)) > 1 and len(self._split(bands[-1], 0)) > 1:
                bands[-1] = both
            else:
                bands.append(row)
        if len(bands) > 1:
            return bands
        if len(rows) > 1:
            return rows
        return columns if len(columns) > 1 else self._top_and_rest(block)

    def _split(self, block: np.ndarray, axis: int) -> list[np.ndarray]:
        """At each gap that no text crosses."""
        block = block[np.argsort(self.starts[block, axis], kind="stable")]
        reached = np.maximum.accumulate(self._ends[block, axis])
        return np.split(block, np.flatnonzero(self.starts[block[1:], axis] > reached[:-1]) + 1)

    def _are_columns(self, parts: list[np.ndarray]) -> bool:
        def is_running_text(part: np.ndarray) -> bool:
            lengths = (self._ends[part, 0] - self.starts[part, 0]) / self._heights[part]
            return len(part) >= _FEWEST_LINES and bool(np.median(lengths) >= _LINE_LENGTH)

        return sum(map(is_running_text, parts)) > 1

    def _top_and_rest(self, block: np.ndarray) -> list[np.ndarray]:
        """Of texts that no gap parts."""
        middles = (self.starts[block, 1] + self._ends[block, 1]) / 2
        is_top = middles < middles.min() + self._heights[block].min() / 2
        return [part for part in (block[is_top], block[~is_top]) if len(part)]
