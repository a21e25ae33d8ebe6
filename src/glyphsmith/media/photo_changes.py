"""Random crops and colour changes, as Attention OCR and the classifier were published with."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from glyphsmith.media.loading import Pixels
from glyphsmith.media.text_changes import Canvas

_RESIZINGS = (cv2.INTER_LINEAR, cv2.INTER_NEAREST, cv2.INTER_CUBIC, cv2.INTER_AREA)


@dataclass(frozen=True)
class _Jitter:
    """The most that each quality changes at strength 1, as a share of its whole range or of itself."""

    area: float
    aspect: float
    brightness: float
    saturation: float
    hue: float
    contrast: float
    # By the qualities' initials. One order is drawn for each crop.
    orders: tuple[str, ...]

    def __call__(self, crop: Pixels, width: int, strength: float, rng: np.random.Generator) -> Pixels:
        height, _, channels = crop.shape
        resizing = _RESIZINGS[rng.integers(len(_RESIZINGS))]
        resized = cv2.resize(self._part(crop, strength, rng), (width, height), interpolation=resizing)
        canvas = resized.astype(np.float32).reshape(height, width, channels) / np.float32(255)
        for quality in self.orders[rng.integers(len(self.orders))]:
            canvas = self._changed(canvas, quality, strength * rng.uniform(-1, 1)).clip(0, 1)
        return (255 * canvas).round().astype(np.uint8)

    def _part(self, crop: Pixels, strength: float, rng: np.random.Generator) -> Pixels:
        area = max(0.1, 1 - strength * rng.uniform(0, self.area))
        aspect = 1 + strength * rng.uniform(-self.aspect, self.aspect)
        rows, columns = (
            max(1, round(size * min(1, math.sqrt(share))))
            for size, share in zip(crop.shape, (area / aspect, area * aspect), strict=False)
        )
        top, left = rng.integers(crop.shape[0] - rows + 1), rng.integers(crop.shape[1] - columns + 1)
        return crop[top : top + rows, left : left + columns]

    def _changed(self, canvas: Canvas, quality: str, amount: float) -> Canvas:
        if quality == "B":
            return canvas + np.float32(amount * self.brightness)
        if quality == "C":
            mean = canvas.mean(axis=(0, 1))
            return np.asarray(mean + (canvas - mean) * max(0.1, 1 + amount * self.contrast), np.float32)
        if canvas.shape[2] == 1:
            return canvas
        hsv = np.asarray(cv2.cvtColor(canvas, cv2.COLOR_RGB2HSV), np.float32)
        if quality == "H":
            hsv[:, :, 0] = (hsv[:, :, 0] + 360 * amount * self.hue) % 360
        else:
            hsv[:, :, 1] = (hsv[:, :, 1] * (1 + amount * self.saturation)).clip(0, 1)
        return np.asarray(cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB), np.float32)


change_street_view = _Jitter(0.2, 0.2, 32 / 255, 0.5, 0.2, 0.5, ("BSHC", "SBCH", "CHBS", "HSCB"))
change_photo = _Jitter(0.306, 0.1, 0.4, 0.4, 0.04, 0.4, ("BCHS",))
