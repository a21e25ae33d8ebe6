"""What a failing camera does to an image, from barely visible to beyond reading. The scorer is fitted on such copies.

Each way takes an image, the place of one text in it, a severity from 0 to 1, and the source of all its randomness.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from glyphsmith.media import filters
from glyphsmith.media.augmentation import compressed, with_noise
from glyphsmith.media.loading import Pixels
from glyphsmith.media.rectangles import Rectangle

Random = np.random.Generator
_LEAST_SIDE = 4


class Spoilt(NamedTuple):
    """A point of the original lies at `scale` times its place, plus `shift`."""

    pixels: Pixels
    scale: float = 1
    shift: tuple[float, float] = (0, 0)

    def place_of(self, x: float, y: float) -> tuple[float, float]:
        return self.scale * x + self.shift[0], self.scale * y + self.shift[1]


Spoiling = Callable[[Pixels, Rectangle, float, Random], Spoilt]


def _between(mild: float, severe: float, severity: float) -> float:
    return float(mild * (severe / mild) ** severity)


def _like(image: Pixels, changed: np.ndarray) -> Pixels:
    return np.asarray(changed, np.uint8).reshape(*changed.shape[:2], image.shape[2])


def _usual_colour(image: Pixels) -> list[float]:
    return list(cv2.mean(image))


def _blended(image: Pixels, other: np.ndarray, share: np.ndarray) -> Pixels:
    """With a share of the other for each pixel."""
    return _like(image, cv2.blendLinear(image, np.ascontiguousarray(other), 1 - share, share))


def darkened(image: Pixels, text: Rectangle, severity: float, rng: Random) -> Spoilt:
    dark = filters.amplified(image, _between(0.4, 0.015, severity), 0)
    return Spoilt(compressed(with_noise(dark, rng.uniform(0.3, 2), rng), int(rng.integers(80, 98))))


def washed_out(image: Pixels, text: Rectangle, severity: float, rng: Random) -> Spoilt:
    """By fog, or by too long an exposure."""
    if rng.random() < 0.5:
        return Spoilt(filters.amplified(image, _between(1.5, 8, severity), 60 * severity))
    gain = _between(0.5, 0.02, severity)
    return Spoilt(
        compressed(with_noise(filters.amplified(image, gain, rng.uniform(120, 230) * (1 - gain)), 1, rng), 90)
    )


def noisy(image: Pixels, text: Rectangle, severity: float, rng: Random) -> Spoilt:
    if rng.random() < 0.3:
        return Spoilt(compressed(image, round(_between(30, 2, severity))))
    return Spoilt(with_noise(image, _between(10, 110, severity), rng))


def shrunk(image: Pixels, text: Rectangle, severity: float, rng: Random) -> Spoilt:
    """As by a camera with fewer pixels."""
    height, width, _ = image.shape
    scale = max(_between(0.8, min(0.4, 5 / text.height), severity), _LEAST_SIDE / min(height, width))
    return Spoilt(filters.averaged(image, round(width * scale), round(height * scale)), scale)


def distant(image: Pixels, text: Rectangle, severity: float, rng: Random) -> Spoilt:
    small, scale, _ = shrunk(image, text, 0.7 * severity, rng)
    rows, columns = (max(0, room) for room in np.subtract(image.shape[:2], small.shape[:2]).tolist())
    top, left = round(rows * rng.uniform(0.3, 0.7)), round(columns * rng.uniform(0.3, 0.7))
    border = cv2.BORDER_CONSTANT if rng.random() < 0.5 else cv2.BORDER_REPLICATE
    padded = cv2.copyMakeBorder(small, top, rows - top, left, columns - left, border, value=_usual_colour(image))
    return Spoilt(_like(image, padded), scale, (left, top))


def blurred(image: Pixels, text: Rectangle, severity: float, rng: Random) -> Spoilt:
    side = 2 * round(2.5 * text.height * _between(0.04, 0.22, severity)) + 1
    return Spoilt(_like(image, cv2.stackBlur(image, (min(side, 2 * min(image.shape[:2]) - 1),) * 2)))


def shaken(image: Pixels, text: Rectangle, severity: float, rng: Random) -> Spoilt:
    reach = text.height * _between(0.2, 1, severity)
    angle = text.angle + (rng.normal(0, 0.15) if rng.random() < 0.5 else rng.uniform(0, math.pi))
    run, rise = (round(reach / 2 * own) for own in (math.cos(angle), math.sin(angle)))
    trail = np.zeros((2 * abs(rise) + 1, 2 * abs(run) + 1), np.float32)
    cv2.line(trail, (abs(run) - run, abs(rise) - rise), (abs(run) + run, abs(rise) + rise), (1,))
    return Spoilt(_like(image, cv2.filter2D(image, -1, trail / trail.sum())))


def _stretch_of(text: Rectangle, severity: float, rng: Random) -> Rectangle:
    """From half a character to a third of the text, most often at one of its ends."""
    length = max(0.3 * text.height, text.length * _between(0.08, 0.35, severity))
    start = (text.length - length) * np.clip(rng.uniform(-1, 2), 0, 1) - text.length / 2
    return text.between(start, start + length)


def _mask(image: Pixels, place: Rectangle, softness: float) -> np.ndarray:
    mask = cv2.fillConvexPoly(np.zeros(image.shape[:2], np.float32), place.corners().round().astype(np.int32), (1,))
    return cv2.blur(mask, (1 + round(softness * place.height),) * 2)


def covered(image: Pixels, text: Rectangle, severity: float, rng: Random) -> Spoilt:
    """By dirt, glare or a thing in front."""
    patch = _stretch_of(text, severity, rng).widened(0.03, rng.uniform(0, 0.5))
    colour = (
        _usual_colour(image)[: image.shape[2]] if rng.random() < 0.4 else rng.choice((0, 255, int(rng.integers(256))))
    )
    cover = with_noise(np.full_like(image, colour), rng.uniform(0, 6), rng)
    return Spoilt(_blended(image, cover, _mask(image, patch, rng.choice((0, 0.2)))))


def out_of_frame(image: Pixels, text: Rectangle, severity: float, rng: Random) -> Spoilt:
    """Most often one of its ends."""
    corners, axis = text.corners(), int((rng.random() < 0.25) != (abs(math.sin(text.angle)) > 0.7))
    low, high, side = corners[:, axis].min(), corners[:, axis].max(), image.shape[1 - axis]
    lost = (high - low) * (_between(0.06, 0.35, severity) if high - low > 1.5 * text.height else 0.2 + 0.35 * severity)
    start, end = (round(low + lost), side) if rng.random() < 0.5 else (0, round(high - lost))
    start, end = max(0, min(start, side - _LEAST_SIDE)), max(end, _LEAST_SIDE)
    kept = image[start:end] if axis else image[:, start:end]
    return Spoilt(np.ascontiguousarray(kept), 1, (0, -start) if axis else (-start, 0))


def mirrored(image: Pixels, text: Rectangle, severity: float, rng: Random) -> Spoilt:
    """The text alone. It stands for a script that the model has never seen."""
    way = text.axes()[int(rng.integers(2))]
    mirror = np.eye(2) - 2 * np.outer(way, way)
    matrix = np.column_stack([mirror, (text.x, text.y) - mirror @ (text.x, text.y)])
    seen = filters.warped(image, matrix, (image.shape[1], image.shape[0]), False)
    return Spoilt(_blended(image, seen, _mask(image, text, 0)))


FAMILIES: dict[str, tuple[Spoiling, ...]] = {
    "light": (darkened, washed_out),
    "noise": (noisy,),
    "distance": (shrunk, distant),
    "blur": (blurred, shaken),
    "cover": (covered, covered),
    "frame": (out_of_frame, out_of_frame),
    "script": (mirrored,),
}
