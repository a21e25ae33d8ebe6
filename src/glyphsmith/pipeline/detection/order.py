"""The order in which the texts of an image are read.

A page is cut at its best gutter, and each part again. Headings that cross the gutter part it into bands, each of
which has its columns in turn. A part without a gutter is read by rows.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from glyphsmith.media.rectangles import Rectangle
from glyphsmith.modelfile.detector import OrderRules

Indexes = NDArray[np.intp]

# Running text has lines of so many characters, or heights, and most of them fill their column.
LINE_CHARACTERS, LINE_LENGTH, FULL_SHARE, FULL_LINE = 16, 14, 0.58, 0.8
FEWEST_LINES, WORD_CHARACTERS = 3, 6
# In text heights. A box may overshoot its text by this much, into a gutter or even across it.
OVERSHOOT = 0.7
# In text heights too: a drop capital, the offset of two texts that are level, and the gap to a running title.
INITIAL_HEIGHT, LEVEL, APART = 1.4, 0.6, 1.5
# Notes are fewer than the lines that they stand beside. The prices of a receipt are not.
MOST_NOTES_FOR_A_LINE = 0.7
MOST_GUTTERS_TRIED, PAGE_NUMBER_CHARACTERS = 24, 5
_USUAL = OrderRules()


def turn_of(rectangles: Sequence[Rectangle]) -> float:
    """The angle of the text that most others agree with. A mean would be swayed by a sideways one."""
    lengths, angles = np.array([(text.length, text.angle) for text in rectangles]).T
    # A PDF's table can have thousands of cells, and memory would grow with their square.
    tried = angles[:: 1 + len(angles) // 500]
    turn = tried[np.argmax(np.cos(tried[:, None] - angles).clip(0) ** 64 @ lengths)]
    alike = np.cos(angles - turn) > 0.95
    return float(turn + math.asin(np.average(np.sin(angles[alike] - turn), weights=lengths[alike])))


def reading_order(
    rectangles: Sequence[Rectangle],
    texts: Sequence[str],
    is_right_to_left: bool = False,
    rules: OrderRules = _USUAL,
) -> list[int]:
    """Columns of running text one after the other, and anything else by rows, however the image is turned."""
    if len(rectangles) < 2:
        return list(range(len(rectangles)))
    page, order = _Page(rectangles, texts, is_right_to_left, rules), []
    waiting = page.head_body_and_foot()[::-1]
    while waiting:
        part = waiting.pop()
        if parts := page.cut_at_gutter(part):
            waiting += reversed(parts)
        else:
            order += [index for row in page.rows(part) for index in row]
    return order


class _Page:
    """Level, and mirrored if it is read from the right."""

    def __init__(
        self, rectangles: Sequence[Rectangle], texts: Sequence[str], is_right_to_left: bool, rules: OrderRules
    ) -> None:
        self._rules, turn = rules, turn_of(rectangles)
        xs, ys, lengths, self._heights, angles = np.array([rectangle[:5] for rectangle in rectangles]).T
        xs, self._ys = Rectangle(0, 0, 1, 1, turn).local(np.stack([xs, ys], axis=1)).T
        self._xs = -xs if is_right_to_left else xs
        self._lengths = np.maximum(lengths * np.abs(np.cos(angles - turn)), np.minimum(lengths, self._heights))
        self._characters = np.array([len(text) for text in texts])
        self._usual = float(np.median(np.repeat(self._heights, self._characters + 1)))
        inset = np.minimum(OVERSHOOT * self._usual, self._lengths / 3)
        self._starts, self._ends = self._xs - self._lengths / 2 + inset, self._xs + self._lengths / 2 - inset
        # A drop capital belongs to the first of the lines that it stands beside.
        self._is_initial = (self._characters == 1) & (self._heights > INITIAL_HEIGHT * self._usual)
        self._ys = self._ys - self._is_initial * (self._heights - self._usual) / 2
        self._heights = np.where(self._is_initial, self._usual, self._heights)

    def head_body_and_foot(self) -> list[Indexes]:
        """A row that stands apart at the top or the bottom, such as a running title, belongs to no column."""
        body, head, foot, numbers = self.rows(np.arange(len(self._xs))), [], [], []
        if len(body) > FEWEST_LINES:
            if self._stands_apart(body[0], body[1], body[2]):
                head = body.pop(0)
            if self._stands_apart(body[-1], body[-2], body[-3]):
                foot = body.pop()
        if self._rules.page_numbers == "last" and len(body) > 1:
            numbers = [index for index in head + body[0] if self._characters[index] <= PAGE_NUMBER_CHARACTERS]
        parts = (head, [index for row in body for index in row], foot)
        return [np.setdiff1d(part, numbers).astype(np.intp) for part in parts] + [np.array(numbers, np.intp)]

    def _stands_apart(self, row: list[int], next_row: list[int], third_row: list[int]) -> bool:
        gap, pitch = np.abs(np.diff([self._ys[some].mean() for some in (row, next_row, third_row)]))
        return bool(gap > APART * max(pitch, self._usual))

    def rows(self, part: Indexes) -> list[list[int]]:
        rows: list[list[int]] = []
        for index in part[np.argsort(self._ys[part], kind="stable")].tolist():
            if rows and self._is_beside(index, rows[-1]):
                rows[-1].append(index)
            else:
                rows.append([index])
        return [sorted(row, key=self._xs.__getitem__) for row in rows]

    def _is_beside(self, index: int, row: list[int]) -> bool:
        if self._ys[index] - self._ys[row[0]] > 0.5 * max(self._heights[index], self._heights[row[0]]):
            return False
        return not ((self._starts[row] < self._ends[index]) & (self._ends[row] > self._starts[index])).any()

    def cut_at_gutter(self, part: Indexes) -> list[Indexes]:
        """Empty if it has none."""
        if self._rules.flow == "rows" or len(part) <= FEWEST_LINES:
            return []
        cuts = [self._cut(part, x) for x in self._gaps(part)]
        strength, parts = max(cuts, key=lambda cut: cut[0], default=(0, []))
        return [some for some in parts if len(some)] if strength else []

    def _gaps(self, part: Indexes) -> list[float]:
        """Where one text has ended and another is about to start, those with the most on both sides first."""
        starts, ends = np.sort(self._starts[part]), np.sort(self._ends[part])
        before = np.searchsorted(ends, starts)
        ended, first = np.unique(before, return_index=True)
        begun, ended = first[ended > 0], ended[ended > 0]
        merits = 2 * np.minimum(ended, len(part) - begun) - (begun - ended)
        gaps = (ends[ended - 1] + starts[begun]) / 2
        return list(gaps[np.argsort(-merits, kind="stable")[:MOST_GUTTERS_TRIED]])

    def _cut(self, part: Indexes, x: float) -> tuple[float, list[Indexes]]:
        """How much speaks for a gutter at `x`, and the parts that it gives."""
        crossing = (self._starts[part] < x) & (self._ends[part] > x)
        sides, headings = part[~crossing], part[crossing]
        # What crosses beside another text is a line of a column, with too long a box.
        level = np.abs(self._ys[headings, None] - self._ys[sides]) < LEVEL * self._usual
        across = (self._xs[headings, None] - x) * (self._xs[sides] - x) < 0
        overlaid = (self._starts[sides] < self._ends[headings, None]) & (
            self._ends[sides] > self._starts[headings, None]
        )
        overshoots = (level & across & overlaid).any(axis=1)
        sides, headings = np.concatenate([sides, headings[overshoots]]), headings[~overshoots]
        headings = headings[np.argsort(self._ys[headings], kind="stable")]
        bands = np.searchsorted(self._ys[headings], self._ys[sides])
        total, parts, plain = 0.0, list[Indexes](), list[int]()
        for band in range(len(headings) + 1):
            inside = sides[bands == band]
            strength, both = self._columns(inside[self._xs[inside] < x], inside[self._xs[inside] >= x])
            if strength:
                total, parts, plain = total + strength, [*parts, np.array(plain, np.intp), *both], []
            else:
                plain += inside.tolist()
            plain += headings[band : band + 1].tolist()
        if total:
            # Of two gutters, the one that fewer texts cross.
            total /= 1 + len(headings) + int(overshoots.sum())
        return total, [*parts, np.array(plain, np.intp)]

    def _columns(self, first: Indexes, second: Indexes) -> tuple[float, list[Indexes]]:
        """How much speaks for reading one side after the other, and the two in their order."""
        if not (len(first) and len(second)) or max(len(first), len(second)) < FEWEST_LINES:
            return 0, []
        are_running = self._is_running(first), self._is_running(second)
        fewer = min(len(first), len(second))
        if all(are_running) or (self._rules.flow == "columns" and fewer >= FEWEST_LINES):
            return fewer, [first, second]
        text, notes = (first, second) if are_running[0] else (second, first)
        if not any(are_running) or self._rules.notes == "beside" or not self._are_notes(notes, text):
            return 0, []
        # Columns are parted before their notes.
        return fewer / (len(first) + len(second)) / 10, [text, notes] if self._rules.notes == "after" else [notes, text]

    def _is_running(self, side: Indexes) -> bool:
        lengths, characters = self._lengths[side], self._characters[side]
        full, most = np.sort(lengths)[len(side) * 4 // 5], np.sort(characters)[len(side) * 4 // 5]
        if most < LINE_CHARACTERS and full < LINE_LENGTH * self._usual:
            return False
        # A ragged line falls short by up to a word, which in a narrow column is much.
        least = full * min(FULL_LINE, 1 - WORD_CHARACTERS / max(most, LINE_CHARACTERS))
        return bool(np.mean(lengths >= least) >= FULL_SHARE)

    def _are_notes(self, notes: Indexes, text: Indexes) -> bool:
        ys = self._ys[text]
        is_beside = (self._ys[notes] > ys.min() - self._usual / 2) & (self._ys[notes] < ys.max() + self._usual / 2)
        is_few = len(text) >= FEWEST_LINES and len(notes) <= MOST_NOTES_FOR_A_LINE * len(text)
        return is_few and bool(is_beside.any()) and not self._is_initial[notes].any()
