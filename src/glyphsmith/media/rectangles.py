"""Turned rectangles round texts, and views of an image through them.

Pixels' edges lie at whole numbers, and the y axis points down, so a positive angle turns clockwise.
The standalone export traces what detection uses of this, for rectangles without a bend.
"""

import math
from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from glyphsmith.core.tracing import Array, array, atan2, clamp, cos, hypot, loop, remainder, sin, sqrt, traceable
from glyphsmith.media import filters
from glyphsmith.media.loading import Pixels

Points = NDArray[np.float64]
# Two rows of three, which take a point of one image to another.
Affine = NDArray[np.float64]

# OpenCV warps nothing wider.
_MOST_COLUMNS = 32_000
_MOST_HALVINGS = 32


class Rectangle(NamedTuple):
    """Its centre, its `length` along the text, and the `angle` in radians at which the text runs.

    A curved line has a `bend`: places along it from its centre, each with how far the text lies below its axis there.
    """

    x: float
    y: float
    length: float
    height: float
    angle: float
    bend: tuple[tuple[float, float], ...] = ()

    @classmethod
    def of(cls, corners: ArrayLike) -> Self:
        """From four corners, clockwise from the text's top left. A slanted box keeps its middle line."""
        top_left, top_right, bottom_right, bottom_left = points = array(corners, np.float64)
        run, rise = ((top_right + bottom_right - top_left - bottom_left) / 2).tolist()
        across, down = (bottom_left + bottom_right - top_left - top_right) / 2
        length = clamp(hypot(run, rise), 1e-6)
        x, y = (points.sum(axis=0) / 4).tolist()
        return cls(x, y, length, abs(run * down - rise * across) / length, atan2(rise, run))

    def corners(self) -> Points:
        x, y, length, height, angle, _ = self
        half_cos, half_sin = cos(angle) / 2, sin(angle) / 2
        run, rise, back, down = half_cos * length, half_sin * length, half_sin * height, half_cos * height
        corners: Points = array(
            [
                (x - run + back, y - rise - down),
                (x + run + back, y + rise - down),
                (x + run - back, y + rise + down),
                (x - run - back, y - rise + down),
            ]
        )
        return corners

    def axes(self) -> Points:
        """Unit vectors along the text, and from its top to its bottom."""
        run, rise = cos(self.angle), sin(self.angle)
        axes: Points = array([(run, rise), (-rise, run)])
        return axes

    def local(self, points: Points) -> Points:
        """How far each point lies along the text and below it, from its centre."""
        return (points - (self.x, self.y)) @ self.axes().T

    def around(self, points: Points) -> "Rectangle":
        """The smallest at the same angle that holds the points."""
        local = self.local(points)
        low, high = local.min(axis=0), local.max(axis=0)
        x, y = (self.x, self.y) + (low + high) / 2 @ self.axes()
        return Rectangle(float(x), float(y), float(high[0] - low[0]), float(high[1] - low[1]), self.angle)

    def moved(self, matrix: Affine) -> Self:
        moved = self.of(transformed(self.corners(), matrix))
        scale = moved.length / self.length
        return moved._replace(bend=tuple((scale * along, scale * below) for along, below in self.bend))

    def sag_at(self, along: ArrayLike) -> NDArray[np.float64]:
        if not self.bend:
            return np.zeros_like(along, np.float64)
        places, sags = np.array(self.bend).T
        return np.asarray(np.interp(np.asarray(along), places, sags))

    def path(self, below: float) -> Points:
        """From end to end, so many pixels below the text's middle, and following its bend."""
        half = self.length / 2
        along = np.array([-half, *(place for place, _ in self.bend if abs(place) < half - 1), half])
        return np.asarray((self.x, self.y) + np.stack([along, self.sag_at(along) + below], axis=1) @ self.axes())

    def unbent(self) -> Self:
        """The straight one that holds all of it."""
        if not self.bend:
            return self
        sags = self.local(self.path(0))[:, 1]
        x, y = (self.x, self.y) + self.axes()[1] * (sags.min() + sags.max()) / 2
        return self._replace(x=float(x), y=float(y), height=self.height + float(np.ptp(sags)), bend=())

    def widened(self, along: float, across: float) -> Self:
        """By so many of its heights on each side."""
        return self._replace(length=self.length + 2 * along * self.height, height=self.height * (1 + 2 * across))

    def between(self, start: float, end: float) -> Self:
        """The part that lies so many pixels along the text from its centre."""
        x, y = ((self.x, self.y) + self.axes()[0] * (start + end) / 2).tolist()
        bend = tuple((along - (start + end) / 2, below) for along, below in self.bend)
        return self._replace(x=x, y=y, length=end - start, bend=bend)

    def upside_down(self) -> Self:
        bend = tuple((-along, -below) for along, below in reversed(self.bend))
        return self._replace(angle=remainder(self.angle + math.pi, math.tau), bend=bend)

    @traceable
    def shared_area(self, other: "Rectangle") -> float:
        reach = (self.length + self.height + other.length + other.height) / 2
        if math.hypot(self.x - other.x, self.y - other.y) > reach:
            return 0.0
        # OpenCV's intersection fails on sides that coincide exactly.
        nudged = other.widened(1e-4, 1e-4).corners().astype(np.float32)
        return float(cv2.intersectConvexConvex(self.corners().astype(np.float32), nudged)[0])

    @property
    def area(self) -> float:
        return self.length * self.height

    def overlap(self, other: "Rectangle") -> float:
        """Their intersection over their union."""
        shared = self.shared_area(other)
        union: float = clamp(self.area + other.area - shared, 1e-9)
        return shared / union


def covered_share(text: Rectangle, others: Points, most_ratio: float = 2.5) -> float:
    """How much of its length lies on others that run its way, and whose heights are within that ratio of its own.

    Each row of `others` has the first five fields of a rectangle.
    """
    if not len(others):
        return 0.0
    xs, ys, lengths, heights, angles = others.T
    along, below = text.local(np.stack([xs, ys], axis=1)).T
    higher, lower = np.maximum(heights, text.height), np.minimum(heights, text.height)
    # Where the other passes this one's middle, since the two may be tilted against each other.
    below -= along.clip(-lengths / 2, lengths / 2) * np.tan(angles - text.angle)
    is_on = (np.abs(below) < higher / 2) & (higher < most_ratio * lower) & (np.cos(angles - text.angle) > 0.7)
    shared = np.minimum(along + lengths / 2, text.length / 2) - np.maximum(along - lengths / 2, -text.length / 2)
    return float(shared.clip(0)[is_on].sum() / text.length)


def transformed(points: Points, matrix: Affine) -> Points:
    return points @ matrix[:, :2].T + matrix[:, 2]


@traceable
def inverted(matrix: Affine) -> Affine:
    return np.asarray(cv2.invertAffineTransform(matrix))


def looking_at(x: float, y: float, angle: float, scale: float, size: tuple[int, int]) -> Affine:
    """Brings that point to the middle of a view of this width and height, and that angle level."""
    turn = scale * Rectangle(x, y, 1, 1, angle).axes()
    return np.column_stack([turn, array(size) / 2 - turn @ (x, y)])


def view(image: Pixels, matrix: Affine, size: tuple[int, int], is_cubic: bool = False) -> Pixels:
    """The part of `image` that `matrix` brings into this width and height. Beyond its edges, they are drawn out."""
    width, height = size
    seen = transformed(array([(0, 0), (width, 0), (width, height), (0, height)], float), inverted(matrix))
    scale = sqrt(abs(matrix[0, 0] * matrix[1, 1] - matrix[0, 1] * matrix[1, 0]))
    limits = array(image.shape[1::-1])
    start = (seen.min(axis=0) - 2 - 2 / scale).clip(0, limits - 1).astype(int)
    end = (seen.max(axis=0) + 3 + 2 / scale).clip(start + 1, limits).astype(int)
    (left, top), (right, bottom) = start.tolist(), end.tolist()
    part, step = _halved_for(image[top:bottom, left:right], scale)
    turn = matrix[:, :2] * step
    # OpenCV counts from pixels' centres.
    shift = matrix[:, :2] @ start + matrix[:, 2] + turn.sum(axis=1) / 2 - 0.5
    return filters.warped(part, np.column_stack([turn, shift]), size, is_cubic)


def resized(image: Pixels, scale: float) -> Pixels:
    """With the same sharpness as a `view` at that scale, and faster."""
    part, step = _halved_for(image, scale)
    return filters.scaled(part, clamp(scale * step, 1 / clamp(part.shape[0], high=part.shape[1])))


def _halved_for(image: Pixels, scale: float) -> tuple[Pixels, int]:
    """Averaged until sampling it at `scale` skips no pixels; and how many of the first pixels one of its own spans."""

    def is_too_fine(state: tuple[Pixels, int]) -> Array:
        (height, width, _), step = state[0].shape, state[1]
        return (scale * step < 0.5) & (height > 1) & (width > 1)

    return loop(_MOST_HALVINGS, lambda _, state: (filters.halved(state[0]), 2 * state[1]), (image, 1), is_too_fine)


def cut_level(image: Pixels, rectangle: Rectangle, least_height: float) -> Pixels:
    """What the rectangle holds, with its text level and straight, from this height to twice that.

    A small text is enlarged in the same step that turns it, since each resampling blurs it.
    """
    height = clamp(rectangle.height, least_height, 2 * least_height)
    scale = clamp(height / rectangle.height, high=_MOST_COLUMNS / rectangle.length)
    size = clamp(round(rectangle.length * scale), 1), clamp(round(rectangle.height * scale), 1)
    room = math.ceil(scale * max(abs(below) for _, below in rectangle.bend)) if rectangle.bend else 0
    seen = size[0], size[1] + 2 * room
    # What will be shrunk anyway gains nothing from the slower kernel.
    is_cubic = height <= 1.3 * least_height
    cut = view(image, looking_at(rectangle.x, rectangle.y, rectangle.angle, scale, seen), seen, is_cubic)
    if not room:
        return cut
    # By whole pixels, which blurs nothing.
    columns = np.arange(size[0])
    shifts = np.rint(scale * rectangle.sag_at((columns + 0.5 - size[0] / 2) / scale)).astype(np.intp)
    return np.asarray(cut[np.arange(size[1])[:, None] + room + shifts, columns])
