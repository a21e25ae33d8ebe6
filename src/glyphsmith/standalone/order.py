"""Reading order by rows, as `reading/locating/order.py` has it where there are no columns."""

from glyphsmith.reading.locating.order import OVERSHOOT
from glyphsmith.standalone.geometry import Rectangles, turned
from glyphsmith.standalone.values import FLOAT, Value, count_to, loop, op, where


def order_by_rows(texts: Rectangles, is_right_to_left: bool) -> Value:
    """Of one or more."""
    total, turn = texts.x.size(), _turn_of(texts)
    xs, ys = turned(texts.centre, -turn).parts(2)
    if is_right_to_left:
        xs = -xs
    lengths = op("Max", texts.length * abs(op("Cos", texts.angle - turn)), op("Min", texts.length, texts.height))
    usual = texts.height.largest(total)[0][total / 2]
    reach = lengths / 2 - op("Min", OVERSHOOT * usual, lengths / 3)
    _, downwards = (-ys).largest(total)

    def place(number: Value, rows: Value, first: Value) -> list[Value]:
        """A row is known by the place of its first text among all, from the top."""
        own, leader = downwards[number], downwards[first]
        is_below = ys[own] - ys[leader] > 0.5 * op("Max", texts.height[own], texts.height[leader])
        is_overlaid = (rows.equals(first) & (abs(xs - xs[own]) < reach + reach[own])).any()
        first = where(is_below | is_overlaid, number, first)
        return [where(count_to(total).equals(own), first, rows), first]

    rows, _ = loop(total, place, 0 * downwards - 1, 0 * total)
    _, across = (-xs).largest(total)
    return across[(-rows[across].to(FLOAT)).largest(total)[1]]


def _turn_of(texts: Rectangles) -> Value:
    likeness = op("Pow", op("Cos", texts.angle[:, None] - texts.angle).clip(0, 1), 64)
    turn = texts.angle[(likeness * texts.length).sum().argmax()]
    weights = where(op("Cos", texts.angle - turn) > 0.95, texts.length, 0)
    return turn + op("Asin", (op("Sin", texts.angle - turn) * weights).sum() / weights.sum())
