"""The flat surface that carries the text, and the view of it that becomes a crop."""

import math
from dataclasses import dataclass
from random import Random

import cv2
import numpy as np

from glyphsmith.media.loading import Canvas, Pixels

# The room beyond the margins, for clutter that a tilted view brings into sight.
_BLEED = 8
# This keeps resampling from thinning a stroke at the edge.
_LEAST_MARGIN = 1.5


@dataclass(frozen=True)
class SurfaceView:
    """The label's ink and the clutter, from 0 to 1, at the crop's size. `row` is the text's size there, in pixels."""

    ink: Canvas
    clutter: Canvas
    row: float


class Surface:
    """`margins` (left, top, right, bottom) are in rows, and the view always takes in all of them."""

    def __init__(self, ink: Pixels, row: int, margins: tuple[float, float, float, float]) -> None:
        self.text, self.row = ink, row
        self.margins = [max(_LEAST_MARGIN, margin * row) for margin in margins]
        left, top, right, bottom = (round(margin) + _BLEED for margin in self.margins)
        self.ink = np.asarray(cv2.copyMakeBorder(ink, top, bottom, left, right, cv2.BORDER_CONSTANT), dtype=np.uint8)
        self.clutter = np.zeros_like(self.ink)
        self.left, self.top, self.right, self.bottom = left, top, left + ink.shape[1], top + ink.shape[0]

    @property
    def window(self) -> tuple[float, float, float, float]:
        left, top, right, bottom = self.margins
        return self.left - left, self.top - top, self.right + right, self.bottom + bottom

    def view(self, height: int, rng: Random, *, angle: float, slant: float, stretch: float, tilt: float) -> SurfaceView:
        """`slant` shears, `stretch` widens, and `tilt` is about how far each corner strays, in rows."""
        left, top, right, bottom = self.window
        corners = [(left, top), (right, top), (right, bottom), (left, bottom)]
        # Less than a quarter of the shorter side, so that the corners still enclose the text.
        stray = min(tilt * self.row, 0.2 * min((right - left) * stretch, bottom - top))
        angle += math.atan(rng.uniform(-2, 2) * stray / max(right - left, 2 * self.row))
        cos, sin = math.cos(angle), math.sin(angle)
        moved = []
        for x, y in corners:
            x, y = x * stretch - slant * y + rng.uniform(-stray, stray), y + rng.uniform(-stray, stray) / 2
            moved.append((x * cos - y * sin, x * sin + y * cos))
        target = np.array(moved, np.float32)
        target -= target.min(axis=0)
        extent = target.max(axis=0)
        scale = height / float(extent[1])
        size = max(4, math.ceil(extent[0] * scale)), height
        # Corners count from pixels' edges, and OpenCV from their centres.
        matrix = cv2.getPerspectiveTransform(np.array(corners, np.float32) - 0.5, target * scale - 0.5)
        box = max(1, round(1 / (scale * stretch))), max(1, round(1 / scale))

        def warped(layer: Pixels) -> Canvas:
            # Averaging first keeps thin strokes from falling between the samples.
            source = cv2.blur(layer, box) if box != (1, 1) else layer
            return np.multiply(cv2.warpPerspective(source, matrix, size), np.float32(1 / 255), dtype=np.float32)

        ink = warped(self.ink)
        clutter = warped(self.clutter) if self.clutter.any() else np.zeros_like(ink)
        return SurfaceView(ink, clutter, self.row * scale * min(1.0, stretch))
