"""Real pages and photographs for the detector, and any page as a camera would see it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from random import Random

import cv2
import numpy as np

from glyphsmith.media.rectangles import Rectangle
from glyphsmith.synth import effects
from glyphsmith.synth.backdrops import photographed
from glyphsmith.training.tasks.detection.patches import Scene
from pretraining.sheets import any_ground
from pretraining.sources import Row, is_held_out, read_rows, sources, unpacked

# Of a larger page, only a window is kept in memory.
_WINDOW = 900
# The heights at which a page's usual line is met, before each view's own zoom.
_LINE_HEIGHTS = 9, 12, 16, 16, 22, 28, 40


class RealPages:
    """`scales` are factors on the size at which its lines suit the detector."""

    def __init__(self, kind: str, scales: Sequence[float]) -> None:
        self._scales, self._sides = scales, (list[tuple[Row, float]](), list[tuple[Row, float]]())
        for source in (own for own in sources(kind) if own.pages.exists()):
            rows = read_rows(source.pages)
            for row in rows:
                # A layout is soon learned, so small sources count for more than among the lines.
                self._sides[is_held_out(row["page"])].append((row, math.sqrt(source.weight) / len(rows)))

    def __bool__(self) -> bool:
        return all(self._sides)

    def __call__(self, rng: Random, held_out: bool) -> Scene:
        ((row, _),) = rng.choices(side := self._sides[held_out], [weight for _, weight in side])
        pixels = unpacked(row, cv2.IMREAD_COLOR_RGB)
        left, top = (rng.randint(0, max(0, side - _WINDOW)) for side in pixels.shape[1::-1])
        pixels = pixels[top : top + _WINDOW, left : left + _WINDOW].copy()
        size = np.array(pixels.shape[1::-1])
        wanted, ignored = (np.array(row[key] or []).reshape(-1, 4, 2) - (left, top) for key in ("wanted", "ignored"))
        # Beyond the window there is nothing to see, so a line ends with it.
        is_inside = ((wanted.mean(axis=1) > 0) & (wanted.mean(axis=1) < size)).all(axis=1)
        is_whole = is_inside & ((wanted >= -2) & (wanted <= size + 2)).all(axis=(1, 2))
        usual = float(np.median([Rectangle.of(own).height for own in wanted] or [20]))
        scales = [scale * rng.choice(_LINE_HEIGHTS) / usual for scale in self._scales]
        return Scene(pixels, wanted[is_whole], np.concatenate([ignored, wanted[~is_whole]]), scales)


def through_camera(scene: Scene, rng: Random) -> Scene:
    """Lying on something, seen at a slant, and in uneven light."""
    height, width, _ = scene.pixels.shape
    corners, room = np.array([(0, 0), (width, 0), (width, height), (0, height)], np.float32), 0.15 * min(width, height)
    seen = corners + np.array([(rng.uniform(0, room), rng.uniform(0, room)) for _ in corners], np.float32)
    matrix, size = cv2.getPerspectiveTransform(corners, seen), (round(width + room), round(height + room))
    light = 0.8 + 0.15 * rng.random() * effects.roughness((height, width), rng, rng.uniform(8, 30))
    paper = cv2.multiply(scene.pixels, cv2.merge([light.clip(0.3, 1)] * 3), dtype=cv2.CV_8U)
    ground = np.asarray(cv2.resize(any_ground(320, 320, rng), size), np.uint8)
    cv2.warpPerspective(paper, matrix, size, ground, borderMode=cv2.BORDER_TRANSPARENT)

    def moved(texts: np.ndarray) -> np.ndarray:
        return cv2.perspectiveTransform(texts.reshape(-1, 4, 2).astype(np.float64), matrix) if len(texts) else texts

    return replace(scene, pixels=photographed(ground, rng), wanted=moved(scene.wanted), ignored=moved(scene.ignored))
