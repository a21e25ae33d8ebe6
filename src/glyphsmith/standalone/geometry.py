"""Turned rectangles, as in `media/rectangles.py`. Each field holds one number, or one for each of many rectangles."""

import math
from typing import NamedTuple, Self

from glyphsmith.standalone.values import Operand, Value, op, stack, where


def atan2(y: Value, x: Value) -> Value:
    angle = op("Atan", y / where(x.equals(0), 1e-20, x))
    return angle + where(x < 0, where(y < 0, -math.pi, math.pi), 0)


def sigmoid(log_odds: Value) -> Value:
    """ONNX Runtime's own is an approximation, which loses the tails."""
    return 1 / (1 + op("Exp", -log_odds.clip(-80, 80)))


def direction(angle: Value) -> Value:
    return stack(op("Cos", angle), op("Sin", angle))


def turned(vectors: Value, angle: Value) -> Value:
    """Clockwise."""
    (x, y), cos, sin = vectors.parts(2), op("Cos", angle), op("Sin", angle)
    return stack(x * cos - y * sin, x * sin + y * cos)


class Rectangles(NamedTuple):
    x: Value
    y: Value
    length: Value
    height: Value
    angle: Value

    @classmethod
    def of(cls, table: Value) -> Self:
        """From the first five columns."""
        return cls(*table.parts(5))

    @property
    def centre(self) -> Value:
        return stack(self.x, self.y)

    @property
    def area(self) -> Value:
        return self.length * self.height

    def corners(self) -> Value:
        """(..., 4, 2), clockwise from the text's top left."""
        x, y, length, height, angle = (field.column() for field in self)
        offsets = stack(length * [-0.5, 0.5, 0.5, -0.5], height * [-0.5, -0.5, 0.5, 0.5])
        return stack(x, y) + turned(offsets, angle)

    def local(self, points: Value) -> Value:
        return turned(points - self.centre, -self.angle)

    def widened(self, along: float, across: float) -> Self:
        return self._replace(length=self.length + 2 * along * self.height, height=self.height * (1 + 2 * across))

    def upside_down(self, is_so: Value | None = None) -> Self:
        half_turn: Operand = math.pi if is_so is None else where(is_so, math.pi, 0)
        return self._replace(angle=self.angle + half_turn)

    def shared_area(self, many: "Rectangles") -> Value:
        """Of this one with each of many. The shared outline is made of each one's sides, cut to the other."""
        # About this one's centre, since float32 is too coarse for products of coordinates.
        own = self._replace(x=0 * self.x, y=0 * self.y)
        others = many._replace(x=many.x - self.x, y=many.y - self.y).widened(1e-4, 1e-4)
        return own._outline_within(others) + others._outline_within(own)

    def _outline_within(self, other: "Rectangles") -> Value:
        starts = self.corners()
        ends = starts.take([1, 2, 3, 0], axis=-2)
        frame = Rectangles(*(field.column() for field in other))
        first, half = frame.local(starts), stack(frame.length, frame.height) / 2
        way = frame.local(ends) - first
        way = where(abs(way) < 1e-9, 1e-9, way)
        low, high = (-half - first) / way, (half - first) / way
        inside = (op("Max", low, high).min().clip(0, 1) - op("Min", low, high).max().clip(0, 1)).clip(0, 1)
        return (inside * (starts.take(0) * ends.take(1) - starts.take(1) * ends.take(0))).sum() / 2
