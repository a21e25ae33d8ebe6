"""From ink to a picture: ground, wear, light, lens and tones.

Until `to_grey`, a picture is in units of contrast, where bare ground is 0 and full ink is 1. So every
flaw is in proportion to the text, and cannot drown it. Sizes are in proportion to `row`, the text's height.
"""

import math
from functools import cache
from random import Random

import cv2
import numpy as np

from glyphsmith.media.loading import Canvas, Pixels
from glyphsmith.synth.ink import padded, trimmed


def _canvas(array: np.ndarray) -> Canvas:
    return np.asarray(array, dtype=np.float32)


@cache
def _bank() -> Canvas:
    """Cutting noise from one fixed bank is several times faster than drawing it afresh."""
    return np.random.default_rng(0).standard_normal(1 << 19, dtype=np.float32)


def _white_noise(rng: Random, shape: tuple[int, ...]) -> Canvas:
    """Of unit size. Do not write to it."""
    bank, size = _bank(), shape[0] * shape[1]
    if size >= len(bank):
        return np.resize(bank, shape[:2])
    start = rng.randrange(len(bank) - size)
    return bank[start : start + size].reshape(shape[:2])


def _smooth_noise(rng: Random, shape: tuple[int, ...], cell: float, wide: float = 1) -> Canvas:
    """Of about unit size, changing over `cell` pixels down and `wide` times as many across."""
    height, width = shape[:2]
    coarse = _white_noise(rng, (int(height / cell) + 2, int(width / (cell * wide)) + 2))
    return _canvas(cv2.resize(coarse, (width, height), interpolation=cv2.INTER_LINEAR))


def wobbled(ink: Pixels, rng: Random, reach: float, cell: float) -> Pixels:
    """Bend strokes by about `reach` pixels, differently every `cell` pixels."""
    # The bank of noise stays under 5, so no ink can leave this border.
    border = int(5 * reach) + 1
    room = padded(ink, border, border)
    x = np.arange(room.shape[1], dtype=np.float32) + reach * _smooth_noise(rng, room.shape, cell)
    y = np.arange(room.shape[0], dtype=np.float32)[:, None] + reach * _smooth_noise(rng, room.shape, cell)
    return trimmed(np.asarray(cv2.remap(room, x, y, cv2.INTER_LINEAR), dtype=np.uint8), len(ink) * 2 // 3)


def over(ground: Canvas, ink: Canvas) -> Canvas:
    return ground + ink * (1 - ground)


def faded(ink: Canvas, rng: Random, depth: float, cell: float, wide: float = 1) -> Canvas:
    """Ink that is up to `depth` fainter in patches."""
    return _canvas(ink * (1 - depth * (0.3 + 0.5 * _smooth_noise(rng, ink.shape, cell, wide)).clip(0, 1)))


def mottling(shape: tuple[int, ...], rng: Random, strength: float) -> Canvas:
    """A ground like paper, stone or wood."""
    return _canvas(strength * _smooth_noise(rng, shape, rng.uniform(1.5, 10), math.exp(rng.uniform(-1, 2))))


def roughness(shape: tuple[int, ...], rng: Random, finest: float, wide: float = 1) -> Canvas:
    """Of about unit size, with detail at every size from `finest` pixels up, as natural surfaces have."""
    fall = rng.uniform(0.6, 1.6)
    weights = np.array([fall**octave for octave in range(4)])
    layers = (_smooth_noise(rng, shape, finest * 2.6**octave, wide) for octave in range(4))
    shares = (weights / math.hypot(*weights)).tolist()
    return _canvas(np.asarray(sum(share * layer for share, layer in zip(shares, layers, strict=True))))


def artwork(shape: tuple[int, ...], rng: Random, strength: float) -> Canvas:
    """A ground with sharp-edged shapes, like a picture behind the text."""
    field = _smooth_noise(rng, shape, shape[0] * rng.uniform(0.2, 0.9), rng.uniform(1, 3))
    field += 0.25 * _smooth_noise(rng, shape, 4)
    return _canvas(rng.choice((-1, 1)) * strength * (6 * field - 2).clip(0, 1))


def hatching(shape: tuple[int, ...], rng: Random, strength: float) -> Canvas:
    """Fine wavy lines, as on a cheque or a screen."""
    height, width = shape
    phase = np.arange(width, dtype=np.float32) * rng.uniform(-1.5, 1.5) + 4 * _smooth_noise(rng, shape, height)
    return _canvas(strength * np.sin(phase + np.arange(height, dtype=np.float32)[:, None] * rng.uniform(0.5, 2)))


def shifted(ink: Canvas, rng: Random, reach: float) -> Canvas:
    """For a shadow or a raised edge."""
    move = np.array([[1, 0, rng.uniform(-reach, reach)], [0, 1, rng.uniform(-reach, reach)]])
    return _canvas(cv2.warpAffine(ink, move, ink.shape[::-1]))


def spread(ink: Canvas, reach: float) -> Canvas:
    """For an outline or a glow."""
    return _canvas(cv2.GaussianBlur(ink, (0, 0), max(0.5, reach)))


def thresholded(picture: Canvas, rng: Random, roughness: float) -> Canvas:
    """Black and white with ragged edges, as from a press or a scanner."""
    edges = picture * (1 + roughness * _smooth_noise(rng, picture.shape, rng.uniform(1, 2.5)))
    return _canvas(((edges / max(0.01, float(picture.max())) - rng.uniform(0.22, 0.42)) * 4 + 0.5).clip(0, 1))


def specks(shape: tuple[int, ...], rng: Random) -> Canvas:
    return _canvas(((_smooth_noise(rng, shape, rng.uniform(1.2, 3)) - rng.uniform(1.9, 2.6)) * 4).clip(0, 1))


def unevenly_lit(picture: Canvas, rng: Random, strength: float) -> Canvas:
    return _canvas(picture + strength * _smooth_noise(rng, picture.shape, len(picture), rng.uniform(0.7, 3)))


def glared(picture: Canvas, rng: Random) -> Canvas:
    """A reflection that washes out part of the picture, but never all of its contrast."""
    field = _smooth_noise(rng, picture.shape, len(picture) * rng.uniform(0.5, 1.2), rng.uniform(0.6, 2.5))
    veil = (field * rng.uniform(0.6, 4) - 0.3).clip(0, 1) * rng.uniform(0.3, 0.7)
    return _canvas(picture + veil * (rng.uniform(-2.5, 2) - picture))


def softened(picture: Canvas, rng: Random, row: float, most: float) -> Canvas:
    """Out of focus, shaken or short of pixels. `most` is the widest blur, in rows."""
    blur, kind = row * most * rng.random(), rng.random()
    if blur < 0.35:
        return picture
    if kind < 0.55:
        return _canvas(cv2.GaussianBlur(picture, (0, 0), blur, sigmaY=blur * rng.uniform(0.6, 1.2)))
    if kind < 0.7:
        length = 1 + 2 * round(1.5 * blur)
        return _canvas(cv2.blur(picture, (length, 1) if rng.random() < 0.6 else (1, length)))
    height, width = picture.shape
    shrink = max(1.0, 2 * blur)
    small = cv2.resize(picture, (math.ceil(width / shrink), math.ceil(height / shrink)), interpolation=cv2.INTER_AREA)
    return _canvas(cv2.resize(small, (width, height)))


def grainy(picture: Canvas, rng: Random, most: float) -> Canvas:
    grain = _white_noise(rng, picture.shape) if rng.random() < 0.6 else _smooth_noise(rng, picture.shape, 1.7)
    return _canvas(picture + most * rng.random() ** 2 * grain)


def to_grey(picture: Canvas, rng: Random, *, light_ink: float, faintest: float) -> Pixels:
    """Grey levels. `light_ink` is the chance of light on dark, and `faintest` the least use of the grey scale."""
    low, high = cv2.minMaxLoc(picture)[:2]
    used = 255 * rng.uniform(faintest, 1)
    darkest = (255 - used) * rng.triangular(0.1, 1, 1)
    gain = used / max(high - low, 0.01)
    if rng.random() < light_ink:
        offset = darkest - gain * low
    else:
        gain, offset = -gain, darkest + gain * high
    return np.asarray(cv2.convertScaleAbs(picture, alpha=gain, beta=offset), dtype=np.uint8)


def compressed(pixels: Pixels, rng: Random, qualities: tuple[int, int] = (35, 85)) -> Pixels:
    _, content = cv2.imencode(".jpg", pixels, (cv2.IMWRITE_JPEG_QUALITY, rng.randint(*qualities)))
    return np.asarray(cv2.imdecode(content, cv2.IMREAD_UNCHANGED), dtype=np.uint8)


def coloured(grey: Pixels, ink: Canvas, rng: Random, vividness: float) -> Pixels:
    """RGB with one hue for the ground and another for the ink, and about the brightness of `grey`."""
    channels = [grey]
    # Hue that outweighed brightness would make the text hard on the eye, and unlike most real crops.
    reaches = [vividness * most * rng.random() for most in (60, 35)]
    for _ in range(2):
        ground, text = (128 + reach * rng.uniform(-1, 1) for reach in reaches)
        channels.append(np.asarray(cv2.convertScaleAbs(ink, alpha=text - ground, beta=ground), dtype=np.uint8))
    return np.asarray(cv2.cvtColor(cv2.merge(channels), cv2.COLOR_YCrCb2RGB), dtype=np.uint8)
