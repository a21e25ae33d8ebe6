"""The order in which the texts of an image are read.

A page is cut at its best gutter, and each part again. Headings and rules that cross the gutter part it into bands,
each of which has its columns in turn. A part without a gutter is read by rows.
The standalone export traces this code. A graph cannot recurse, so each text carries the number of its part.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from glyphsmith.core.tracing import Array, arange, array, asin, choose, clamp, each, loop, when
from glyphsmith.media.loading import Pixels
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.modelfile.spec import OrderRules
from glyphsmith.pipeline.detection.ruling import rules_across

# Running text has lines of so many characters, or heights, and most of them fill their column.
_LINE_CHARACTERS, _LINE_LENGTH, _FULL_SHARE, _FULL_LINE = 16, 14, 0.58, 0.8
_FEWEST_LINES, _WORD_CHARACTERS = 3, 6
# In text heights. A box may overshoot its text by this much, into a gutter or even across it.
_OVERSHOOT = 0.7
# In text heights too: a drop capital, the offset of two texts that are level, and the gap to a running title.
_INITIAL_HEIGHT, _LEVEL, _APART = 1.4, 0.6, 1.5
# Notes are fewer than the lines that they stand beside. The prices of a receipt are not.
_MOST_NOTES_FOR_A_LINE = 0.7
_MOST_GUTTERS_TRIED, _PAGE_NUMBER_CHARACTERS = 24, 5
# In text heights. Across so wide a gutter, lines of any length are columns, as on facing pages.
_WIDE_GUTTER = 7
# In text heights: the width in which a rule must show, and how near to a text's middle it is one that is written on.
_RULE_LENGTH, _WRITTEN_ON = 1.5, 0.45
# With so many of those, the paper is lined, and is no table.
_LINED_SHARE = 0.4
_USUAL = OrderRules()

# For a part and a place along its lines, how far down each rule lies that crosses there.
_RulesAt = Callable[["_Texts", float], Array]


def turn_of(rectangles: Sequence[Rectangle]) -> float:
    """The angle of the text that most others agree with. A mean would be swayed by a sideways one."""
    lengths, heights, angles = each(lambda text: text[2:5], rectangles).T
    # The box of a lone character may slant any way.
    weights = lengths * (lengths / (heights + 1e-6) - 1).clip(0.02, 2)
    # A PDF's table can have thousands of cells, and memory would grow with their square.
    tried = angles[:: 1 + angles.size // 500]
    turn: float = tried[(np.maximum(np.cos(tried[:, None] - angles), 0) ** 64 @ weights).argmax()].item()
    alike = np.cos(angles - turn) > 0.95
    return turn + asin((np.sin(angles[alike] - turn) * weights[alike]).sum() / weights[alike].sum())


def reading_order(
    rectangles: Sequence[Rectangle],
    texts: Sequence[str],
    is_right_to_left: bool = False,
    rules: OrderRules = _USUAL,
    image: Pixels | None = None,
) -> list[int]:
    """Columns of running text one after the other, and anything else by rows, however the image is turned."""
    if len(rectangles) < 2:
        return list(range(len(rectangles)))
    characters = np.array(list(map(len, texts)))
    order: list[int] = order_by_lengths(rectangles, characters, is_right_to_left, rules, image).tolist()
    return order


def order_by_lengths(
    rectangles: Sequence[Rectangle],
    characters: Array,
    is_right_to_left: bool,
    rules: OrderRules,
    image: Pixels | None = None,
) -> Array:
    """The same, for one or more texts of so many characters."""
    turn = turn_of(rectangles)
    texts = _Texts.of(rectangles, characters, turn, is_right_to_left)
    parts = _head_body_and_foot(texts, rules)
    if rules.flow != "rows":
        has_tables = image is not None and rules.flow == "text"
        rules_at = partial(_rules_at, image, turn, -1 if is_right_to_left else 1) if has_tables else None
        parts = _cut_at_gutters(texts, parts, rules, rules_at)
    return np.lexsort((texts.ys, texts.xs, _rows(texts, parts)))


class _Texts(NamedTuple):
    """Level, and mirrored if they are read from the right. All but the `usual` height have a number for each."""

    xs: Array
    ys: Array
    lengths: Array
    heights: Array
    characters: Array
    starts: Array
    ends: Array
    are_initials: Array
    usual: float

    @classmethod
    def of(cls, rectangles: Sequence[Rectangle], characters: Array, turn: float, is_right_to_left: bool) -> Self:
        table = each(lambda own: own[:5], rectangles)
        (xs, ys), (lengths, heights, angles) = Rectangle(0, 0, 1, 1, turn).local(table[:, :2]).T, table[:, 2:].T
        xs = -xs if is_right_to_left else xs
        lengths = np.maximum(lengths * np.abs(np.cos(angles - turn)), np.minimum(lengths, heights))
        usual = _weighted_median(heights, characters + 1)
        inset = np.minimum(_OVERSHOOT * usual, lengths / 3)
        # A drop capital belongs to the first of the lines that it stands beside.
        are_initials = (characters == 1) & (heights > _INITIAL_HEIGHT * usual)
        ys, heights = ys - are_initials * (heights - usual) / 2, np.where(are_initials, usual, heights)
        starts, ends = xs - lengths / 2 + inset, xs + lengths / 2 - inset
        return cls(xs, ys, lengths, heights, characters, starts, ends, are_initials, usual)

    def only(self, places: Array) -> Self:
        return type(self)._make([*(column[places] for column in self[:-1]), self.usual])


def _weighted_median(values: Array, counts: Array) -> Array:
    order, total = np.argsort(values), counts.sum()
    middle = np.searchsorted(counts[order].cumsum(), array([(total + 1) // 2, total // 2 + 1]))
    return values[order[middle]].mean().item()


def _head_body_and_foot(texts: _Texts, rules: OrderRules) -> Array:
    """A row that stands apart at the top or the bottom, such as a running title, belongs to no column."""
    rows = _rows(texts, np.zeros_like(texts.characters))
    last = rows.max()

    def stands_apart(*three: int) -> Array:
        own, second, third = (texts.ys[rows == row].mean() for row in three)
        return abs(own - second) > _APART * clamp(abs(second - third), texts.usual)

    def apart() -> tuple[int, int]:
        return choose(stands_apart(0, 1, 2), 1, 0), choose(stands_apart(last, last - 1, last - 2), 1, 0)

    heads, feet = when(last >= _FEWEST_LINES, apart, (0, 0))
    parts = np.where(rows < heads, 0, np.where(rows > last - feet, 2, 1))
    if rules.page_numbers == "first":
        return parts
    return np.where((rows <= heads) & (texts.characters <= _PAGE_NUMBER_CHARACTERS) & (last > heads + feet), 3, parts)


def _rows(texts: _Texts, parts: Array) -> Array:
    """The number of each text's row, counted through all the parts."""
    downwards = np.lexsort((texts.ys, parts))
    parts, ys, heights = (own[downwards].tolist() for own in (parts, texts.ys, texts.heights))
    starts, ends = texts.starts[downwards], texts.ends[downwards]

    def place(before: int, state: tuple[Array, int, int]) -> tuple[Array, int, int]:
        (rows, row, first), at = state, before + 1
        is_level = (parts[at] == parts[first]) & (ys[at] - ys[first] <= 0.5 * clamp(heights[at], heights[first]))
        is_new = when(is_level, lambda: ((starts[first:at] < ends[at]) & (ends[first:at] > starts[at])).any(), True)
        row, first = choose(is_new, (row + 1, at), (row, first))
        rows[downwards[at]] = row
        return rows, row, first

    return loop(downwards.size - 1, place, (np.zeros_like(downwards), 0, 0))[0]


def _rules_at(image: Array, turn: float, way: int, part: _Texts, x: float) -> Array:
    top, bottom = part.ys.min().item(), part.ys.max().item()
    centre = (array([way * x, (top + bottom) / 2]) @ Rectangle(0, 0, 1, 1, turn).axes()).tolist()
    gutter = Rectangle(centre[0], centre[1], bottom - top + 1, _RULE_LENGTH * part.usual + 1, turn + math.pi / 2)
    ys = (top + bottom) / 2 + rules_across(image, gutter)
    are_written_on = (np.abs(ys[:, None] - part.ys) < _WRITTEN_ON * part.heights).sum(axis=1) > 0
    return ys[~are_written_on & (are_written_on.sum() <= _LINED_SHARE * ys.size)]


def _cut_at_gutters(texts: _Texts, parts: Array, rules: OrderRules, rules_at: _RulesAt | None) -> Array:
    """The parts anew, once none has a gutter left."""

    def cut(_: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
        parts, is_waiting = state
        own = parts[is_waiting.argmax()]
        members = np.flatnonzero(parts == own)
        uncut = np.zeros_like(members)
        pieces = when(
            members.size > _FEWEST_LINES, lambda: _at_best_gutter(texts.only(members), rules, rules_at), uncut
        )
        parts = np.where(parts > own, parts + pieces.max(), parts)
        parts[members], is_waiting[members] = own + pieces, pieces.max() > 0
        return parts, is_waiting

    return loop(2 * parts.size, cut, (parts, parts >= 0), lambda state: state[1].any())[0]


def _at_best_gutter(part: _Texts, rules: OrderRules, rules_at: _RulesAt | None) -> Array:
    """The number of each text's piece. All are 0 if there is no gutter."""
    # A gap lies where one text has ended and another is about to start. Those with the most on both sides come first.
    starts, ends = np.sort(part.starts), np.sort(part.ends)
    ended, begun = np.searchsorted(ends, starts), arange(starts.size)
    is_gap = ended > np.concatenate([[0], ended[:-1]])
    merits = 2 * np.minimum(ended, starts.size - begun) - (begun - ended)
    gaps = ((ends[ended - 1] + starts) / 2)[np.lexsort((np.where(is_gap, -merits, np.inf),))]

    def attempt(at: int, best: tuple[float, Array, float]) -> tuple[float, Array, float]:
        cut = *_cut(part, gaps[at], rules), gaps[at].item()
        return choose(cut[0] > best[0], cut, best)

    merit, pieces, x = loop(clamp(is_gap.sum(), high=_MOST_GUTTERS_TRIED), attempt, (0.0, np.zeros_like(begun), 0.0))
    # Only now, since looking at the image takes longer.
    return when(merit > 0, lambda: _cut(part, x, rules, rules_at(part, x))[1], pieces) if rules_at else pieces


def _cut(part: _Texts, x: float, rules: OrderRules, ruled: Array = None) -> tuple[float, Array]:
    """How much speaks for a gutter at `x`, and the number of each text's piece. Rules cross it at `ruled`."""
    crosses, is_first = (part.starts < x) & (part.ends > x), part.xs < x

    def between_headings() -> tuple[Array, Array]:
        # What crosses beside another text is a line of a column, with too long a box.
        xs, ys, starts, ends = (own[crosses, None] for own in (part.xs, part.ys, part.starts, part.ends))
        is_beside = (np.abs(ys - part.ys) < _LEVEL * part.usual) & ((xs - x) * (part.xs - x) < 0) & ~crosses
        are_headings = ~(is_beside & (part.starts < ends) & (part.ends > starts)).any(axis=1)
        in_column = ~crosses
        in_column[crosses] = ~are_headings
        return (are_headings[:, None] & (ys < part.ys)).sum(axis=0), in_column

    uncut = np.zeros_like(part.characters)
    bands, in_column = when(crosses.any(), between_headings, (uncut, ~crosses))
    if ruled is not None:
        bands = bands + (ruled[:, None] < part.ys).sum(axis=0)
    inside = (bands == arange(bands.max() + 1)[:, None]) & in_column
    firsts, seconds = inside & is_first, inside & ~is_first
    left, right = firsts.sum(axis=1), seconds.sum(axis=1)
    two_sided = np.flatnonzero((np.minimum(left, right) > 0) & (np.maximum(left, right) >= _FEWEST_LINES))

    def cut_band(at: int, state: tuple[float, Array]) -> tuple[float, Array]:
        (total, pieces), band = state, two_sided[at]
        strength, second_leads = _columns(part, firsts[band], seconds[band], rules)
        # Its two sides come between all that is above it and all that is below.
        places = np.where(inside[band], np.where(is_first == second_leads, 2, 1), 3 * (bands >= band))
        return choose(strength > 0, (total + strength, pieces + places), state)

    total, pieces = loop(two_sided.size, cut_band, (0.0, uncut))
    # Of two gutters, the one that fewer texts cross.
    return total / (1 + crosses.sum()), pieces


def _columns(part: _Texts, first: Array, second: Array, rules: OrderRules) -> tuple[float, Array]:
    """How much speaks for reading one side after the other, and whether the second comes first."""
    first_runs, second_runs = _is_running(part, first), _is_running(part, second)
    left, right = first.sum(), second.sum()
    fewer, are_columns = clamp(left, high=right), first_runs & second_runs
    is_wide = part.starts[second].min() - part.ends[first].max() >= _WIDE_GUTTER * part.usual
    stand_apart = rules.flow == "columns" or when(
        is_wide, lambda: _has_lines(part, first) & _has_lines(part, second), False
    )
    are_columns |= stand_apart & (fewer >= _FEWEST_LINES)

    def with_notes() -> tuple[float, Array]:
        text, notes = choose(first_runs, (first, second), (second, first))
        # Columns are parted before their notes.
        strength = choose(_are_notes(part, notes, text), fewer / (left + right) / 10, 0.0)
        return strength, second_runs if rules.notes == "after" else first_runs

    may_have_notes = rules.notes != "beside" and (first_runs | second_runs) & ~are_columns
    return when(may_have_notes, with_notes, (choose(are_columns, fewer, 0.0), False))


def _has_lines(part: _Texts, side: Array) -> Array:
    return np.median(part.characters[side].astype(float)) >= _LINE_CHARACTERS


def _is_running(part: _Texts, side: Array) -> Array:
    lengths, characters = part.lengths[side], part.characters[side]
    full, most = np.sort(lengths)[lengths.size * 4 // 5], np.sort(characters)[lengths.size * 4 // 5]
    # A ragged line falls short by up to a word, which in a narrow column is much.
    least = full * clamp(1 - _WORD_CHARACTERS / clamp(most, _LINE_CHARACTERS), high=_FULL_LINE)
    is_long = (most >= _LINE_CHARACTERS) | (full >= _LINE_LENGTH * part.usual)
    return is_long & ((lengths >= least).sum() / lengths.size >= _FULL_SHARE)


def _are_notes(part: _Texts, notes: Array, text: Array) -> Array:
    lines, beside = part.ys[text], part.ys[notes]
    is_beside = (beside > lines.min() - part.usual / 2) & (beside < lines.max() + part.usual / 2)
    is_few = (lines.size >= _FEWEST_LINES) & (beside.size <= _MOST_NOTES_FOR_A_LINE * lines.size)
    return is_few & is_beside.any() & ~part.are_initials[notes].any()
