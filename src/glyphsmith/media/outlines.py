"""A drawn outline: its four corners, clockwise from the text's top left, and the line of text that it cuts out."""

import math
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from glyphsmith.core.messages import ImageError
from glyphsmith.media.loading import Pixels

Point = tuple[float, float]
Quad = tuple[Point, Point, Point, Point]
Direction = tuple[Point, Point]

# A box that is tilted by fewer degrees is taken to lie along the image's axes.
LEVEL = 5
# The share of a box that must lie in the image, for it to be cut to the image and not left out.
_LEAST_INSIDE = 0.5
_FARTHEST = 1e7
# A turn that moves a line's far end by less than this many pixels is not worth resampling for.
_LEAST_RISE = 2


def quad_of(
    outline: Sequence[Point], direction: Direction | None, size: Point, repaired: Callable[[str], None] = lambda _: None
) -> Quad:
    """Within an image of this `size`. `repaired` is told each change. Raises `ValueError` with the cause."""
    points = list(dict.fromkeys(outline))
    if not all(abs(number) < _FARTHEST for point in (*points, *(direction or ())) for number in point):
        raise ValueError("it has a number that is not finite, or far too large")
    if (area := _area(points)) < 1:
        raise ValueError("it has no area")
    within = _clipped(points, size)
    if _area(within) < _LEAST_INSIDE * area:
        raise ValueError(f"it lies outside the {size[0]}x{size[1]} image, wholly or mostly")
    changes = ["cut to the image, whose edge they passed"] if max(map(math.dist, points, within)) > 1 else []
    if direction and direction[0] == direction[1]:
        direction = None
    if len(points) == 4 and len(hull := _hull(points)) == 4:
        is_ordered = direction is not None and set(direction) <= set(points)
        if abs(hull.index(points[0]) - hull.index(points[2])) != 2:
            changes.append("put in order, since their corners crossed")
            direction = None if is_ordered else direction
        elif is_ordered and clockwise(points) != points:
            changes.append("put in clockwise order")
        corners = _from_top_left(hull, direction)
        if direction is None and corners[0] != points[0]:
            changes.append("taken to be upright, though their outlines start at another corner than the top left")
    else:
        corners = _from_top_left(_smallest_rectangle(within, direction), direction)
    quad = _clipped(corners, size)
    if len(_hull(quad)) < 4:
        quad = _from_top_left(_clipped(_smallest_rectangle(quad, ((0, 0), (1, 0))), size), (corners[0], corners[1]))
    first, second, third, fourth = quad
    if min(sides_of((first, second, third, fourth))) < 1:
        raise ValueError("it has no area")
    for change in changes:
        repaired(change)
    return first, second, third, fourth


def cut_out(page: Pixels, outline: Sequence[Point], along: Direction | None) -> Pixels:
    """The outline's box, turned so that the line from `along[0]` to `along[1]` runs from left to right.

    Around the outline, which was drawn to keep the neighbouring lines out, the page is painted over.
    """
    points = np.array(outline, dtype=np.float64).reshape(-1, 2)
    if len(points) < 3 or not np.isfinite(points).all() or not np.isfinite(along or 0).all():
        raise ImageError("its outline is not three or more points. Draw the region again.")
    size = np.array(page.shape[1::-1])
    if (points.max(axis=0) <= 0).any() or (points.min(axis=0) >= size).any():
        raise ImageError(f"its outline lies outside the {size[0]}x{size[1]} image. Check that it is the right image.")
    angle = 0.0
    if along:
        run, rise = along[1][0] - along[0][0], along[1][1] - along[0][1]
        if run <= 0 or abs(rise) >= _LEAST_RISE:
            angle = math.atan2(rise, run)
    turn = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    within = points.clip(0, size) @ turn.T
    corner = within.min(axis=0).round()
    width, height = (within.max(axis=0).round() - corner).astype(int).tolist()
    if min(width, height) < 1:
        raise ImageError("its outline has no area. Draw the region again.")
    # The half pixels turn about pixels' corners, where OpenCV counts from their centres.
    move = np.column_stack([turn, turn.sum(axis=1) / 2 - 0.5 - corner])
    try:
        crop = np.asarray(cv2.warpAffine(page, move, (width, height), borderMode=cv2.BORDER_REPLICATE), dtype=np.uint8)
    except cv2.error as error:
        raise ImageError("the page is too long to cut from. Keep its sides under 32,767 pixels.") from error
    # Not cut to the page, which would bend the sides of an outline that passes its edge.
    corners = (points.clip(-size, 2 * size) @ turn.T - corner).round().astype(np.int32)
    if len(corners) == 4:
        # Four corners that are listed row by row would give a bow tie.
        corners = np.asarray(cv2.convexHull(corners), np.int32)
    inside = cv2.fillPoly(np.zeros((height, width), np.uint8), [corners], (1,))
    if inside.any() and not inside.all():
        crop[inside == 0] = np.median(crop[inside > 0], axis=0)
    return crop


def rectangle(x: float, y: float, width: float, height: float) -> list[Point]:
    return [(x, y), (x + width, y), (x + width, y + height), (x, y + height)]


def clockwise(corners: Sequence[Point]) -> Sequence[Point]:
    """From the same first corner, and as seen on the image, whose y axis points down."""
    if sum(start[0] * end[1] - end[0] * start[1] for start, end in _edges(corners)) >= 0:
        return corners
    return [corners[0], *reversed(corners[1:])]


def sides_of(quad: Sequence[Point]) -> Point:
    """The text's length and its height."""
    top, right, bottom, left = (math.dist(start, end) for start, end in _edges(quad))
    return (top + bottom) / 2, (left + right) / 2


def angle_of(start: Point, end: Point) -> float:
    """In degrees clockwise, from -180 to 180."""
    return math.degrees(math.atan2(end[1] - start[1], end[0] - start[0]))


def _edges(corners: Sequence[Point]) -> list[Direction]:
    return list(zip(corners, [*corners[1:], corners[0]], strict=True))


def _hull(points: Sequence[Point]) -> list[Point]:
    indexes = cv2.convexHull(np.array(points, np.float32), returnPoints=False)
    return list(clockwise([points[int(index)] for index in indexes.ravel()]))


def _area(points: Sequence[Point]) -> float:
    return cv2.contourArea(cv2.convexHull(np.array(points, np.float32))) if len(points) > 2 else 0


def _clipped(points: Sequence[Point], size: Point) -> list[Point]:
    """To a hundredth of a pixel, which a label file then holds exactly."""
    return [(round(float(min(max(0, x), size[0])), 2), round(float(min(max(0, y), size[1])), 2)) for x, y in points]


def _smallest_rectangle(points: Sequence[Point], direction: Direction | None) -> list[Point]:
    angle = math.radians(angle_of(*direction) if direction else cv2.minAreaRect(np.array(points, np.float32))[2])
    turn = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    level = np.array(points) @ turn.T
    corners = np.array(rectangle(*level.min(axis=0), *np.ptp(level, axis=0))) @ turn
    return [(x, y) for x, y in corners.tolist()]


def _from_top_left(corners: Sequence[Point], direction: Direction | None) -> list[Point]:
    """Of clockwise corners. Without a direction, a tilted box's text runs rightwards along its long side."""
    edges, aim = _edges(corners), angle_of(*direction) if direction else 0
    off = [abs((angle_of(*edge) - aim + 180) % 360 - 180) for edge in edges]
    starts = [0, 1, 2, 3]
    if direction is None and min(off) > LEVEL:
        lengths = [math.dist(*edge) for edge in edges]
        starts = [0, 2] if lengths[0] + lengths[2] >= lengths[1] + lengths[3] else [1, 3]
    start = min(starts, key=off.__getitem__)
    return [*corners[start:], *corners[:start]]
