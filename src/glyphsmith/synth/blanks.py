"""Crops that show nothing: a flat or shaded surface, with more or less noise, edges and patches."""

import cv2
import numpy as np
from numpy.typing import NDArray

from glyphsmith.media.loading import Pixels


def blank_crop(height: int, width: int, channels: int, rng: np.random.Generator) -> Pixels:
    canvas = np.full((height, width, channels), rng.uniform(0, 255)) + rng.normal(0, 20, channels)
    shapes = rng.integers(1, 5)
    if rng.random() < 0.4:
        for _ in range(shapes):
            _add_shape(canvas, rng)
    for cell in (1, height / 8, height):
        if rng.random() < 0.5:
            noise = rng.standard_normal((round(height / cell) + 1, round(width / cell) + 1))
            canvas += np.exp(rng.uniform(0, 4.2)) * cv2.resize(noise, (width, height))[:, :, None]
    return np.asarray(canvas.clip(0, 255), dtype=np.uint8)


def _add_shape(canvas: NDArray[np.float64], rng: np.random.Generator) -> None:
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
