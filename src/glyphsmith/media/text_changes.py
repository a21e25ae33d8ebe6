"""Random changes that keep a crop's text and vary its looks. All randomness comes from the caller's generator."""

import cv2
import numpy as np
from numpy.typing import NDArray

from glyphsmith.media.loading import Pixels

Canvas = NDArray[np.float32]


def change_text(crop: Pixels, width: int, strength: float, rng: np.random.Generator) -> Pixels:
    height, _, channels = crop.shape
    canvas = _warp(crop, width, strength, rng)
    for change, chance in _CHANGES:
        if rng.random() < chance * min(1.0, strength):
            canvas = change(canvas, strength, rng).reshape(height, width, channels)
    return canvas.clip(0, 255).round().astype(np.uint8)


def _smooth_noise(rng: np.random.Generator, height: int, width: int, cell: float) -> Canvas:
    """Noise of about unit size that changes over `cell` pixels."""
    coarse = rng.standard_normal((round(height / cell) + 1, round(width / cell) + 1), dtype=np.float32)
    return np.asarray(cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC), dtype=np.float32)


def _warp(crop: Pixels, width: int, strength: float, rng: np.random.Generator) -> Canvas:
    """Move each edge, slant and bend, in one resampling.

    Moves are measured in heights, so a long line loses no more at its ends than a word does.
    Edges move outwards further than inwards, since cutting into a character would make the label false.
    """
    height, source_width, channels = crop.shape
    across = np.linspace(0, 1, width, dtype=np.float32)[None, :]
    down = np.linspace(0, 1, height, dtype=np.float32)[:, None]
    unit = strength * min(height, source_width)
    left, right = (unit * rng.uniform(-0.04, 0.2, 2)).tolist()
    top_left, top_right, bottom_left, bottom_right = (strength * height * rng.uniform(-0.06, 0.12, 4)).tolist()
    slant = unit * rng.uniform(-0.2, 0.2)
    x = across * (source_width - 1 + left + right) - left + slant * (down - 0.5)
    top = top_left + across * (top_right - top_left)
    bottom = bottom_left + across * (bottom_right - bottom_left)
    y = down * (height - 1 + top + bottom) - top
    if rng.random() < 0.5:
        bend = strength * height * rng.uniform(0.01, 0.035)
        x = x + bend * _smooth_noise(rng, height, width, height / 2)
        y = y + bend * _smooth_noise(rng, height, width, height / 2)
    x, y = x.astype(np.float32), y.astype(np.float32)
    # remap takes at most 32,766 columns, far above the widest input that preprocessing allows.
    warped = cv2.remap(crop, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    return warped.astype(np.float32).reshape(height, width, channels)


def _stroke_weight(canvas: Canvas, strength: float, rng: np.random.Generator) -> Canvas:
    spread = cv2.dilate if rng.random() < 0.5 else cv2.erode
    changed = spread(canvas, np.ones((2, 2), np.uint8)).reshape(canvas.shape)
    return np.asarray(canvas + rng.uniform(0.4, 1) * (changed - canvas), dtype=np.float32)


def _blur(canvas: Canvas, strength: float, rng: np.random.Generator) -> Canvas:
    sigma_x, sigma_y = 0.3 + strength * len(canvas) / 32 * rng.uniform(0, 0.8, 2)
    return np.asarray(cv2.GaussianBlur(canvas, (0, 0), sigmaX=sigma_x, sigmaY=sigma_y), dtype=np.float32)


def _tone(canvas: Canvas, strength: float, rng: np.random.Generator) -> Canvas:
    curved = 255 * (canvas.clip(0, 255) / 255) ** float(np.exp(strength * rng.uniform(-0.4, 0.4)))
    mean = float(curved.mean())
    contrast = float(np.exp(strength * rng.uniform(-0.6, 0.3)))
    return np.asarray((curved - mean) * contrast + mean + strength * rng.uniform(-30, 30), dtype=np.float32)


def _tint(canvas: Canvas, strength: float, rng: np.random.Generator) -> Canvas:
    if canvas.shape[2] == 1:
        return canvas
    saturation = rng.uniform(0, 1.3)
    mix = (saturation * np.eye(3) + (1 - saturation) / 3) * (1 + strength * rng.uniform(-0.15, 0.15, (3, 1)))
    return np.asarray(cv2.transform(canvas, mix), dtype=np.float32)


def _uneven_light(canvas: Canvas, strength: float, rng: np.random.Generator) -> Canvas:
    height, width, _ = canvas.shape
    light = _smooth_noise(rng, height, width, height)[:, :, None]
    return canvas + light * (strength * float(canvas.std()) * rng.uniform(0.1, 0.6))


def _grain(canvas: Canvas, strength: float, rng: np.random.Generator) -> Canvas:
    # In proportion to the crop's own contrast, so that faint text is not drowned.
    level = strength * float(canvas.std()) * rng.uniform(0.03, 0.25)
    return canvas + level * rng.standard_normal((*canvas.shape[:2], 1), dtype=np.float32)


def _blemish(canvas: Canvas, strength: float, rng: np.random.Generator) -> Canvas:
    """Cover patches too small to hide a character."""
    height, width, _ = canvas.shape
    canvas = canvas.copy()
    for _ in range(1 + width // (2 * height)):
        tall, wide = (height * rng.uniform(0.08, 0.25, 2)).astype(int) + 1
        y, x = rng.integers(height), rng.integers(width)
        canvas[y : y + tall, x : x + wide] = canvas.mean(axis=(0, 1))
    return canvas


_CHANGES = (
    (_stroke_weight, 0.25),
    (_blemish, 0.2),
    (_blur, 0.3),
    (_uneven_light, 0.3),
    (_tone, 0.7),
    (_tint, 0.4),
    (_grain, 0.3),
)
