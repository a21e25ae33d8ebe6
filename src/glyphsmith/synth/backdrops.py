"""Pictures of nothing in particular: backdrops to put texts on, and blank crops.

Shapes of every size that hide each other have the statistics of photographs. Rows of bars, dots and rings are added,
since fences, windows, grilles and dials are what passes for text. So do rough surfaces and far-off detail.
"""

import math
from random import Random

import cv2
import numpy as np
from numpy.typing import NDArray

from glyphsmith.media.loading import Pixels
from glyphsmith.synth import effects

Rgb = tuple[float, ...]

_PLAIN_SHARE = 0.15


def any_colour(rng: Random) -> Rgb:
    grey, reach = rng.uniform(0, 255), 130 * rng.random() ** 2
    return tuple(min(255, max(0, grey + reach * rng.uniform(-1, 1))) for _ in range(3))


def backdrop(width: int, height: int, rng: Random) -> Pixels:
    palette = [any_colour(rng) for _ in range(rng.randint(3, 12))]
    canvas = np.empty((height, width, 3), np.uint8)
    canvas[:] = palette[0]
    if rng.random() < _PLAIN_SHARE:
        return _textured(canvas, rng) if rng.random() < 0.7 else canvas
    busyness, size = rng.random() ** 1.5, math.sqrt(width * height)

    def colour() -> Rgb:
        shade = rng.gauss(0, 25)
        return tuple(part + shade for part in rng.choice(palette))

    for reach in sorted((size / 3 * 0.03 ** rng.random() ** 0.6 for _ in range(6 + int(160 * busyness))), reverse=True):
        _add_shape(canvas, (rng.uniform(0, width), rng.uniform(0, height)), reach, colour(), rng)
        if rng.random() < 0.01:
            canvas = np.asarray(cv2.blur(canvas, (rng.choice((3, 5, 9)),) * 2), np.uint8)
    for _ in range(int(5 * rng.random() ** 1.5)):
        rng.choice((_add_row, _add_row, _add_dial, _add_foliage))(canvas, colour(), colour(), rng)
    for _ in range(rng.choice((0, 1, 1, 2, 3))):
        _fill_part(canvas, _far_off(canvas, rng) if rng.random() < 0.4 else _surface(canvas, colour(), rng), rng)
    return _textured(_ragged(canvas, rng) if rng.random() < 0.4 else canvas, rng)


def _fill_part(canvas: Pixels, filling: Pixels, rng: Random) -> None:
    """A patch, or a band such as a seam, a kerb or a rim."""
    height, width, _ = canvas.shape
    part, size = np.zeros((height, width), np.uint8), math.sqrt(width * height)
    for _ in range(rng.randint(1, 4)):
        centre = rng.uniform(0, width), rng.uniform(0, height)
        _add_shape(part, centre, size * rng.uniform(0.1, 0.6), (255, 255, 255), rng, most_outline=round(size / 15) + 1)
    cv2.copyTo(filling, part, canvas)


def _far_off(canvas: Pixels, rng: Random) -> Pixels:
    """The picture itself, small and many times over, like a street or a crowd in the distance."""
    height, width, _ = canvas.shape
    size = max(1, round(width / rng.uniform(2, 7))), max(1, round(height / rng.uniform(2, 7)))
    small = cv2.resize(canvas, size, interpolation=cv2.INTER_AREA)
    turn = cv2.getRotationMatrix2D((0, 0), rng.choice((0, rng.gauss(0, 15))), 1)
    return np.asarray(cv2.warpAffine(small, turn, (width, height), borderMode=cv2.BORDER_WRAP), np.uint8)


def _surface(canvas: Pixels, colour: Rgb, rng: Random) -> Pixels:
    """Rust, asphalt, leaves or grained wood."""
    height, width, _ = canvas.shape
    field = effects.roughness((height, width), rng, rng.uniform(1.2, 5), rng.choice((1, 1, 8 ** rng.random())))
    if rng.random() < 0.6:
        field = 0.3 * field + (3 * (field - rng.uniform(-0.3, 1.2))).clip(0, 2)
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), rng.choice((0, 90, rng.uniform(0, 180))), 1)
    field = np.asarray(cv2.warpAffine(field, turn, (width, height), borderMode=cv2.BORDER_REFLECT), np.float32)
    depth = rng.choice((-1, 1)) * rng.uniform(8, 80)
    channels = [cv2.convertScaleAbs(field, alpha=depth * rng.uniform(0.7, 1.2), beta=level) for level in colour]
    return np.asarray(cv2.merge(channels), np.uint8)


def _ragged(canvas: Pixels, rng: Random) -> Pixels:
    """Few real edges are clean."""
    height, width, _ = canvas.shape
    shift = 0.6 * 6 ** rng.random() * effects.roughness((height, width), rng, rng.uniform(2, 6))
    x, y = np.arange(width, dtype=np.float32) + shift, np.arange(height, dtype=np.float32)[:, None] + shift[::-1, ::-1]
    return np.asarray(cv2.remap(canvas, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT), np.uint8)


def _add_shape(
    canvas: Pixels, centre: tuple[float, float], reach: float, colour: Rgb, rng: Random, most_outline: int = 3
) -> None:
    kind, angle = rng.random(), rng.choice((0, 90, rng.gauss(0, 10), rng.uniform(0, 180)))
    box = centre, (2 * reach, max(1, 2 * reach * rng.random() ** 1.5)), angle
    outline = rng.randint(1, most_outline) if rng.random() < 0.15 else 0
    if kind < 0.35:
        cv2.ellipse(canvas, box, colour, outline or cv2.FILLED, cv2.LINE_AA)
        return
    corners = cv2.boxPoints(box)
    if kind > 0.75:
        corners = corners + [(rng.gauss(0, reach / 2), rng.gauss(0, reach / 2)) for _ in range(4)]
    if outline:
        cv2.polylines(canvas, [corners.astype(np.int32)], True, colour, outline, cv2.LINE_AA)
    else:
        cv2.fillPoly(canvas, [corners.astype(np.int32)], colour, cv2.LINE_AA)


def _add_row(canvas: Pixels, colour: Rgb, other: Rgb, rng: Random) -> None:
    """Equal bars, squares or dots, in one row or several."""
    x, y, size = rng.uniform(0, canvas.shape[1]), rng.uniform(0, canvas.shape[0]), 5 * 9 ** rng.random()
    degrees, broad = rng.choice((0, 90, rng.gauss(0, 12), rng.uniform(0, 180))), size * rng.uniform(0.1, 1.2)
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    pitch, spacing, is_round = broad + size * rng.uniform(0.15, 0.8), size * rng.uniform(1.2, 2), rng.random() < 0.25
    thickness, count = rng.choice((cv2.FILLED, cv2.FILLED, 1, 2)), rng.randint(4, 16)
    for row in range(rng.choice((1, 1, 2, 3, 5))):
        for place in range(count):
            along, down = (place - count / 2) * pitch, row * spacing
            box = (x + along * cos - down * sin, y + along * sin + down * cos), (broad, size), degrees
            shade = other if rng.random() < 0.1 else colour
            if is_round:
                cv2.ellipse(canvas, box, shade, thickness, cv2.LINE_AA)
            else:
                cv2.drawContours(canvas, [cv2.boxPoints(box).astype(np.int32)], 0, shade, thickness, cv2.LINE_AA)


def _add_dial(canvas: Pixels, colour: Rgb, other: Rgb, rng: Random) -> None:
    """A wheel, a gauge or a lamp."""
    x, y, radius = rng.randrange(canvas.shape[1]), rng.randrange(canvas.shape[0]), round(8 * 12 ** rng.random())
    cv2.circle(canvas, (x, y), radius, other, cv2.FILLED, cv2.LINE_AA)
    cv2.circle(canvas, (x, y), radius, colour, rng.randint(1, 2 + radius // 8), cv2.LINE_AA)
    spokes, inner = rng.randint(3, 40), rng.uniform(0, 0.85)
    for angle in np.linspace(0, math.tau, spokes, endpoint=False) + rng.random():
        cos, sin = math.cos(angle), math.sin(angle)
        start, end = ((round(x + reach * cos), round(y + reach * sin)) for reach in (inner * radius, radius))
        cv2.line(canvas, start, end, colour, 1 + radius // 40, cv2.LINE_AA)


def _add_foliage(canvas: Pixels, colour: Rgb, other: Rgb, rng: Random) -> None:
    """Leaves, gravel or a crowd."""
    x, y, spread = rng.uniform(0, canvas.shape[1]), rng.uniform(0, canvas.shape[0]), 15 * 6 ** rng.random()
    reach, flatness = 2 * 4 ** rng.random(), rng.uniform(0.2, 1)
    for _ in range(rng.randint(40, 200)):
        share, shade = rng.random(), rng.gauss(0, 30)
        mixed = tuple(share * ours + (1 - share) * theirs + shade for ours, theirs in zip(colour, other, strict=True))
        centre = rng.gauss(x, spread), rng.gauss(y, spread * flatness)
        _add_shape(canvas, centre, reach * rng.uniform(0.5, 1.5), mixed, rng)


def _textured(canvas: Pixels, rng: Random) -> Pixels:
    shape = canvas.shape[:2]
    grain = effects.mottling(shape, rng, 30 * rng.random() ** 2)
    grain = effects.unevenly_lit(grain, rng, 40 * rng.random())
    return np.asarray(cv2.add(canvas, cv2.merge([grain] * 3), dtype=cv2.CV_8U), np.uint8)


def photographed(canvas: Pixels, rng: Random) -> Pixels:
    """With a camera's uneven light, blur and compression."""
    light = effects.unevenly_lit(np.ones(canvas.shape[:2], np.float32), rng, 0.25 * rng.random() ** 2)
    picture = cv2.multiply(canvas, cv2.merge([light] * 3), dtype=cv2.CV_8U)
    if rng.random() < 0.4:
        picture = cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.4, 0.9))
    pixels = np.asarray(picture, np.uint8)
    return effects.compressed(pixels, rng, (40, 90)) if rng.random() < 0.5 else pixels


def blank_crop(height: int, width: int, channels: int, rng: np.random.Generator) -> Pixels:
    """A flat or shaded surface, with more or less noise, edges and patches."""
    canvas = np.full((height, width, channels), rng.uniform(0, 255)) + rng.normal(0, 20, channels)
    shapes = rng.integers(1, 5)
    if rng.random() < 0.4:
        for _ in range(shapes):
            _add_large_shape(canvas, rng)
    for cell in (1, height / 8, height):
        if rng.random() < 0.5:
            noise = rng.standard_normal((round(height / cell) + 1, round(width / cell) + 1))
            canvas += np.exp(rng.uniform(0, 4.2)) * cv2.resize(noise, (width, height))[:, :, None]
    return np.asarray(canvas.clip(0, 255), dtype=np.uint8)


def _add_large_shape(canvas: NDArray[np.float64], rng: np.random.Generator) -> None:
    """Too large to be taken for a character: a line across the whole crop, or a patch wider than the crop is high."""
    height, width, _ = canvas.shape
    shade = (rng.uniform(0, 255),) * 3
    if rng.random() < 0.5:
        left, right = rng.integers(-height // 2, 3 * height // 2, 2).tolist()
        cv2.line(canvas, (0, left), (width, right), shade, int(rng.integers(1, height // 6 + 2)))
    else:
        centre, size = rng.uniform(0, (width, height)), rng.uniform((1.5, 0.8), (4, 2)) * height
        box = (centre.tolist(), size.tolist(), rng.normal(0, 20))
        cv2.fillConvexPoly(canvas, cv2.boxPoints(box).astype(np.int32), shade)
