"""Reading order, as in `pipeline/detection/order.py`.

A graph cannot recurse, so each text carries the number of its part, and the parts are cut until none has a gutter.
"""

import math
from typing import NamedTuple

from glyphsmith.modelfile.detector import OrderRules
from glyphsmith.pipeline.detection import order as original
from glyphsmith.pipeline.detection.order import FEWEST_LINES
from glyphsmith.standalone.geometry import Rectangles, turned
from glyphsmith.standalone.sorting import median, nth, running_sum, sorted_by
from glyphsmith.standalone.values import FLOAT, INT, Value, branch, constant, count_to, join, loop, op, where


class _Page(NamedTuple):
    """Level, and mirrored if it is read from the right. All but the `usual` height have a number for each text."""

    xs: Value
    ys: Value
    lengths: Value
    heights: Value
    characters: Value
    starts: Value
    ends: Value
    initials: Value
    usual: Value

    @classmethod
    def of(cls, texts: Rectangles, characters: Value, is_right_to_left: bool) -> "_Page":
        turn = _turn_of(texts)
        xs, ys = turned(texts.centre, -turn).parts(2)
        xs = -xs if is_right_to_left else xs
        lengths = op("Max", texts.length * abs(op("Cos", texts.angle - turn)), op("Min", texts.length, texts.height))
        usual = median(texts.height, characters + 1)
        reach = lengths / 2 - op("Min", original.OVERSHOOT * usual, lengths / 3)
        is_initial = characters.equals(1) & (texts.height > original.INITIAL_HEIGHT * usual)
        heights = where(is_initial, usual, texts.height)
        ys -= (texts.height - heights) / 2
        return cls(xs, ys, lengths, heights, characters, xs - reach, xs + reach, is_initial.to(FLOAT), usual)

    def only(self, places: Value) -> "_Page":
        return _Page._make([*(column[places] for column in self[:-1]), self.usual])

    def overlaid(self, places: Value) -> Value:
        return (self.starts < self.ends[places].column()) & (self.ends > self.starts[places].column())


def reading_order(texts: Rectangles, characters: Value, is_right_to_left: bool, rules: OrderRules) -> Value:
    """Of one or more."""
    page = _Page.of(texts, characters, is_right_to_left)
    parts = _head_body_and_foot(page, rules)

    def cut(_: Value, parts: Value, is_waiting: Value) -> list[Value]:
        own = parts[is_waiting.to(FLOAT).argmax()]
        is_member = parts.equals(own)
        pieces = _cut_at_gutter(page.only(is_member.places()), rules)
        of_each = pieces[op("Max", running_sum(is_member.to(INT)) - 1, 0)]
        parts += where(is_member, of_each, where(parts > own, pieces.max(), 0))
        return [parts, is_waiting & (~is_member | (pieces.max() > 0))]

    if rules.flow != "rows":
        parts, _ = loop(2 * parts.size(), cut, parts, parts >= 0, as_long_as=lambda _, is_waiting: is_waiting.any())
    return sorted_by(_rows(page, parts), page.xs)


def _head_body_and_foot(page: _Page, rules: OrderRules) -> Value:
    rows = _rows(page, 0 * page.characters)
    last = rows.max()

    def stands_apart(*three: Value | int) -> Value:
        members = [rows.equals(row).to(FLOAT) for row in three]
        own, second, third = ((some * page.ys).sum() / op("Max", some.sum(), 1) for some in members)
        is_far = abs(own - second) > original.APART * op("Max", abs(second - third), page.usual)
        return ((last >= FEWEST_LINES) & is_far).to(FLOAT)

    heads, feet = stands_apart(0, 1, 2), stands_apart(last, last - 1, last - 2)
    parts = where(rows < heads, 0, where(rows > last - feet, 2, 1))
    if rules.page_numbers == "first":
        return parts
    is_number = (rows <= heads) & (page.characters <= original.PAGE_NUMBER_CHARACTERS) & (last - heads - feet > 0)
    return where(is_number, 3, parts)


def _rows(page: _Page, parts: Value) -> Value:
    """The number of each text's row, counted through all the parts."""
    downwards = sorted_by(parts, page.ys)

    def place(number: Value, rows: Value, leader: Value) -> list[Value]:
        own = downwards[number]
        is_below = page.ys[own] - page.ys[leader] > 0.5 * op("Max", page.heights[own], page.heights[leader])
        is_overlaid = (rows.equals(rows[leader]) & page.overlaid(own)).any()
        is_new = number.equals(0) | is_below | is_overlaid | ~parts[own].equals(parts[leader])
        rows = where(count_to(parts.size()).equals(own), rows[leader] + is_new.to(FLOAT), rows)
        return [rows, where(is_new, own, leader)]

    return loop(parts.size(), place, 0 * parts - 1, downwards[0])[0]


def _cut_at_gutter(part: _Page, rules: OrderRules) -> Value:
    """The number of each text's piece. All are 0 if there is no gutter."""
    total, uncut = part.xs.size(), 0 * part.characters

    def at_best_gap() -> list[Value]:
        starts, ends = part.starts[sorted_by(part.starts)], part.ends[sorted_by(part.ends)]
        ended, begun = (ends < starts.column()).to(INT).sum(), count_to(total)
        is_gap = ended > join([0], ended[:-1])
        merits = (2 * op("Min", ended, total - begun) - (begun - ended)).to(FLOAT)
        gaps = ((ends[ended - 1] + starts) / 2)[sorted_by(where(is_gap, -merits, math.inf))]

        def attempt(number: Value, best: Value, pieces: Value) -> list[Value]:
            strength, own = _cut(part, gaps[number], rules)
            return [op("Max", strength, best), where(strength > best, own, pieces)]

        tried = op("Min", is_gap.to(INT).sum(), original.MOST_GUTTERS_TRIED)
        return branch(tried > 0, lambda: loop(tried, attempt, constant(0), uncut)[1:], lambda: [uncut])

    return branch(total > FEWEST_LINES, at_best_gap, lambda: [uncut])[0]


def _cut(part: _Page, x: Value, rules: OrderRules) -> tuple[Value, Value]:
    crosses = (part.starts < x) & (part.ends > x)
    is_level = abs(part.ys.column() - part.ys) < original.LEVEL * part.usual
    is_across = (part.xs.column() - x) * (part.xs - x) < 0
    is_heading = crosses & ~(is_level & is_across & part.overlaid(count_to(crosses.size())) & ~crosses).any()
    bands = (is_heading & (part.ys < part.ys.column())).to(INT).sum()
    inside = bands.equals(count_to(bands.max() + 1).column()) & ~is_heading
    is_first = part.xs < x
    strengths, are_swapped = _columns(part, (inside & is_first).to(FLOAT), (inside & ~is_first).to(FLOAT), rules)
    # Each band that is cut gives three pieces: what came before it, and its two sides.
    are_cut = (strengths > 0).to(FLOAT)
    sides = where(is_first.equals(are_swapped[bands]), 1, 2) * (~is_heading).to(FLOAT)
    pieces = 3 * running_sum(are_cut)[bands] - are_cut[bands] * sides
    return strengths.sum() / (1 + crosses.to(FLOAT).sum()), pieces


def _columns(part: _Page, first: Value, second: Value, rules: OrderRules) -> tuple[Value, Value]:
    """The sides have a row of zeros and ones for each band. Gives its strength, and whether its second side leads."""
    fewer, more = (op(extreme, first.sum(), second.sum()) for extreme in ("Min", "Max"))
    first_runs, second_runs = _is_running(part, first), _is_running(part, second)
    are_columns = first_runs & second_runs
    if rules.flow == "columns":
        are_columns |= fewer >= FEWEST_LINES
    text = where(first_runs.column(), first, second)
    has_notes = (first_runs | second_runs) & _are_notes(part, first + second - text, text)
    for_notes = 0 if rules.notes == "beside" else where(has_notes, fewer / op("Max", fewer + more, 1) / 10, 0)
    strengths = where(more >= FEWEST_LINES, where(are_columns, fewer, for_notes), 0)
    return strengths, ~are_columns & (~first_runs if rules.notes == "after" else first_runs)


def _is_running(part: _Page, side: Value) -> Value:
    full, most = (nth(values, side, side.sum() * 4 / 5) for values in (part.lengths, part.characters))
    is_long = (most >= original.LINE_CHARACTERS) | (full >= original.LINE_LENGTH * part.usual)
    share = op("Min", original.FULL_LINE, 1 - original.WORD_CHARACTERS / op("Max", most, original.LINE_CHARACTERS))
    filling = (side * (part.lengths >= (full * share).column()).to(FLOAT)).sum()
    return is_long & (filling >= original.FULL_SHARE * side.sum())


def _are_notes(part: _Page, notes: Value, text: Value) -> Value:
    top, bottom = where(text > 0, part.ys, math.inf).min().column(), where(text > 0, part.ys, -math.inf).max().column()
    is_beside = (notes > 0) & (part.ys > top - part.usual / 2) & (part.ys < bottom + part.usual / 2)
    is_few = (text.sum() >= FEWEST_LINES) & (notes.sum() <= original.MOST_NOTES_FOR_A_LINE * text.sum())
    return is_few & is_beside.any() & ~(notes * part.initials).any()


def _turn_of(texts: Rectangles) -> Value:
    likeness = op("Pow", op("Cos", texts.angle[:, None] - texts.angle).clip(0, 1), 64)
    turn = texts.angle[(likeness * texts.length).sum().argmax()]
    weights = where(op("Cos", texts.angle - turn) > 0.95, texts.length, 0)
    return turn + op("Asin", (op("Sin", texts.angle - turn) * weights).sum() / weights.sum())
