"""Crops that show nothing: a flat or shaded surface, with more or less noise."""

import cv2
import numpy as np

from glyphsmith.images.loading import Pixels


def blank_crop(height: int, width: int, channels: int, rng: np.random.Generator) -> Pixels:
    canvas = np.full((height, width, channels), rng.uniform(0, 255)) + rng.normal(0, 20, channels)
    for cell in (1, height / 8, height):
        if rng.random() < 0.5:
            noise = rng.standard_normal((round(height / cell) + 1, round(width / cell) + 1))
            canvas += np.exp(rng.uniform(0, 4.2)) * cv2.resize(noise, (width, height))[:, :, None]
    return np.asarray(canvas.clip(0, 255), dtype=np.uint8)
