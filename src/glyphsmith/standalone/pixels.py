"""Resizing and cutting, with OpenCV's results. Images are (height, width, channels), with whole values in float32."""

from glyphsmith.media.rectangles import MOST_COLUMNS
from glyphsmith.standalone.geometry import Rectangles, turned
from glyphsmith.standalone.values import (
    FLOAT,
    INT,
    INT32,
    Value,
    branch,
    constant,
    count_to,
    loop,
    op,
    stack,
    vector,
    zeros,
)

# OpenCV's weights for linear interpolation are whole multiples of one over this.
_FIXED_POINT = 2048
_MOST_HALVINGS = 16


def rounded(number: Value) -> Value:
    return op("Round", number).to(INT)


def _taps(old: Value, new: Value, step: Value) -> tuple[Value, Value, Value]:
    """For each new pixel, the old ones on either side, and the weight of the second."""
    places = (count_to(new).to(FLOAT) + 0.5) * step - 0.5
    before = op("Floor", places)
    first, second = ((before.to(INT) + offset).clip(0, old - 1) for offset in (0, 1))
    return first, second, op("Round", (places - before) * _FIXED_POINT)


def linear(image: Value, width: Value, height: Value, step: Value | None = None) -> Value:
    """A new pixel spans `step` old ones, by default as many as make the sizes fit."""
    sides = [(image.size(0), height), (image.size(1), width)]
    (upper, lower, down), (left, right, across) = (
        _taps(old, new, old.to(FLOAT) / new.to(FLOAT) if step is None else step) for old, new in sides
    )
    # Each row is one axis, since a last axis of three makes every operator slow.
    across = (across[:, None] + zeros(image.size(2))).reshape(-1)
    lefts, rights = (image.take(columns, 1).reshape(0, -1) for columns in (left, right))
    # In fixed point, with OpenCV's own truncations.
    rows = ((lefts * (_FIXED_POINT - across) + rights * across) / 16).to(INT32)
    down = down.to(INT32)[:, None]
    blended = rows[upper] * (_FIXED_POINT - down) / 65536 + rows[lower] * down / 65536
    return ((blended + 2) / 4).to(FLOAT).reshape(height, width, -1)


def _averaged_rows(image: Value, new: Value) -> Value:
    """By differences of running sums, which costs no more for a long line's pixel than for a short one's."""
    old, rows = image.size(0), image.reshape(0, -1)
    edges = count_to(new + 1) * old
    whole = op("Min", edges / new, old - 1)
    share = ((edges - whole * new).to(FLOAT) / new.to(FLOAT))[:, None]
    before, part = op("CumSum", rows, constant(0, INT), exclusive=1)[whole], rows[whole] * share
    sums = (before[1:] - before[:-1]) + (part[1:] - part[:-1])
    return (sums / (old.to(FLOAT) / new.to(FLOAT))).reshape(new, image.size(1), -1)


def shrunk(image: Value, width: Value, height: Value) -> Value:
    """Each side that is longer than this is averaged down to it."""
    columns = _averaged_rows(image.transpose(1, 0, 2), op("Min", width, image.size(1)))
    return op("Round", _averaged_rows(columns.transpose(1, 0, 2), op("Min", height, image.size(0))))


def _halved_for(image: Value, scale: Value) -> list[Value]:
    """The image, averaged until sampling it at `scale` skips no pixels; and how many first pixels one of its spans."""

    def halve(_: Value, image: Value, step: Value) -> list[Value]:
        height, width = image.size(0) / 2, image.size(1) / 2
        rows = image[: 2 * height, : 2 * width].reshape(height, 2, -1)
        pairs = (rows[:, 0] + rows[:, 1]).reshape(-1, 6) @ ([[0.25, 0, 0], [0, 0.25, 0], [0, 0, 0.25]] * 2)
        return [op("Floor", pairs + 0.5).reshape(height, width, 3), 2 * step]

    def is_too_fine(image: Value, step: Value) -> Value:
        return (scale * step < 0.5) & (op("Min", image.size(0), image.size(1)) > 1)

    return loop(_MOST_HALVINGS, halve, image.to(FLOAT), constant(1), as_long_as=is_too_fine)


def resized(image: Value, scale: Value) -> Value:
    """Of RGB."""
    part, step = _halved_for(image, scale)
    height, width = part.size(0).to(FLOAT), part.size(1).to(FLOAT)
    scale = op("Max", scale * step, 1 / op("Min", height, width))
    return linear(part, rounded(width * scale), rounded(height * scale), 1 / scale)


def view(image: Value, at: Rectangles, scale: Value, size: Value, is_cubic: Value | None = None) -> Value:
    """A level view of RGB, of this width and height, about the rectangle's centre."""
    width, height = size.parts(2)
    corners = at._replace(length=width.to(FLOAT) / scale, height=height.to(FLOAT) / scale).corners()
    limits = vector(image.size(1), image.size(0)).to(FLOAT)
    start = op("Floor", (corners.min(0) - 2 - 2 / scale).clip(0, limits - 1))
    end = op("Floor", (corners.max(0) + 3 + 2 / scale).clip(start + 1, limits))
    (left, top), (right, bottom) = start.to(INT).parts(2), end.to(INT).parts(2)
    part, step = _halved_for(image[top:bottom, left:right], scale)

    # GridSample's places run from -1 to 1 across the part.
    unit = 2 / (step * vector(part.size(1), part.size(0)).to(FLOAT))
    along, down = ((count_to(side).to(FLOAT) + 0.5 - side.to(FLOAT) / 2) / scale for side in (width, height))
    columns = (turned(stack(along, 0 * along), at.angle) + (at.centre - start)) * unit - 1
    grid = columns[None] + (turned(stack(0 * down, down), at.angle) * unit)[:, None]
    planes = part.transpose(2, 0, 1)[None]

    def sampled(mode: str) -> list[Value]:
        return [op("GridSample", planes, grid[None], mode=mode, padding_mode="border")]

    if is_cubic is None:
        (samples,) = sampled("bilinear")
    else:
        (samples,) = branch(is_cubic, lambda: sampled("bicubic"), lambda: sampled("bilinear"))
    return op("Round", samples[0].clip(0, 255)).transpose(1, 2, 0)


def cut_level(image: Value, rectangle: Rectangles, least_height: int) -> Value:
    height = rectangle.height.clip(least_height, 2 * least_height)
    scale = op("Min", height / rectangle.height, MOST_COLUMNS / rectangle.length)
    size = op("Max", rounded(vector(rectangle.length, rectangle.height) * scale), 1)
    return view(image, rectangle, scale, size, height <= 1.3 * least_height)
