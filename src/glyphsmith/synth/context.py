"""The steps that all styles share: a text is set on a flat surface, and a view of that becomes the crop."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from random import Random
from string import ascii_lowercase

import cv2
import numpy as np

from glyphsmith.media.loading import Canvas, Pixels
from glyphsmith.synth.fonts import Font, FontPicker, Kind
from glyphsmith.synth.typesetting import RenderRow, Typesetter, arrange, partly_hidden
from glyphsmith.text.direction import Direction

# The room beyond the margins, for clutter that a tilted view brings into sight.
_BLEED = 8
# This keeps resampling from thinning a stroke at the edge.
_LEAST_MARGIN = 1.5
# In degrees, for each layout that turns a text.
_MOST_ANGLES = {"rotated": 25, "any-angle": 180}
# Pillow's own font, which is opened when it is first needed.
_caption_font = cache(Font)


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


@dataclass(frozen=True)
class StyledCrop:
    """`ink` shows where the label lies, and `vividness`, from 0 to 1, how strong its colours may be."""

    grey: Pixels
    ink: Canvas
    vividness: float


@dataclass
class RenderContext:
    """One crop's text and random generator, with the steps that all styles share."""

    text: str
    layout: str
    height: int
    direction: Direction
    fonts: FontPicker
    rng: Random
    view_number: int = 0
    _font: Font | None = None

    def chance(self, share: float) -> bool:
        return self.rng.random() < share

    def sometimes(self, value: float, share: float) -> float:
        """`value` for this share of the crops, and 0 for the rest."""
        return value if self.chance(share) else 0

    def add_clutter(self, surface: Surface, shares: Mapping[Callable[[Surface, Random], None], float]) -> None:
        """Adds each kind of clutter to its share of the crops."""
        for add, share in shares.items():
            if self.chance(share):
                add(surface, self.rng)

    def typesetter(self, kinds: Mapping[Kind, float], tracking: float = 0, unevenness: float = 0) -> Typesetter:
        # The font is picked once, since several views show one object.
        self._font = self._font or self.fonts.pick(self.text, kinds, self.rng)
        if self._font.kind == "hand":
            # Spacing would tear joined handwriting apart.
            tracking = 0
        return Typesetter([self._font], self.direction, self.rng, tracking, self.rng.uniform(0.22, 0.45), unevenness)

    def small_print(self, longest: int) -> Pixels:
        letters = "".join(self.rng.choices(ascii_lowercase, k=self.rng.randint(2, longest)))
        letters = letters.upper() if self.chance(0.6) else letters.capitalize()
        font = self._font if self._font and self._font.covers(letters) else _caption_font()
        return Typesetter([font], "ltr", self.rng, self.rng.uniform(0, 0.2))(letters)

    def surface(self, render_row: RenderRow, across: float, down: float, least_down: float = 0) -> Surface:
        """The text, with random margins of up to `across` and `down` rows. Narrow ones are the likeliest."""
        ink, row = arrange(self.text, render_row, self.layout, self.rng)
        if self.layout == "partial-views":
            ink = partly_hidden(ink, self.view_number, len(self.text))
        left, right = (across * self.rng.random() ** 2 for _ in range(2))
        top, bottom = (least_down + (down - least_down) * self.rng.random() ** 1.5 for _ in range(2))
        return Surface(ink, row, (left, top, right, bottom))

    def view(
        self, surface: Surface, *, tilt: float, slant: float = 0, stretch: tuple[float, float] = (0.8, 1.25)
    ) -> SurfaceView:
        """`slant` shears, `stretch` spans how much it is widened, and each corner strays by up to `tilt` rows."""
        rng = self.rng
        angle = math.radians(rng.uniform(-1, 1) * _MOST_ANGLES.get(self.layout, 0))
        widening = math.exp(rng.uniform(math.log(stretch[0]), math.log(stretch[1])))
        left, top, right, bottom = surface.window
        corners = [(left, top), (right, top), (right, bottom), (left, bottom)]
        # Less than a quarter of the shorter side, so that the corners still enclose the text.
        stray = min(tilt * rng.random() * surface.row, 0.2 * min((right - left) * widening, bottom - top))
        angle += math.atan(rng.uniform(-2, 2) * stray / max(right - left, 2 * surface.row))
        cos, sin = math.cos(angle), math.sin(angle)
        moved = []
        for x, y in corners:
            x, y = x * widening - slant * y + rng.uniform(-stray, stray), y + rng.uniform(-stray, stray) / 2
            moved.append((x * cos - y * sin, x * sin + y * cos))
        target = np.array(moved, np.float32)
        target -= target.min(axis=0)
        extent = target.max(axis=0)
        scale = self.height / float(extent[1])
        size = max(4, math.ceil(extent[0] * scale)), self.height
        # Corners count from pixels' edges, and OpenCV from their centres.
        matrix = cv2.getPerspectiveTransform(np.array(corners, np.float32) - 0.5, target * scale - 0.5)
        box = max(1, round(1 / (scale * widening))), max(1, round(1 / scale))

        def warped(layer: Pixels) -> Canvas:
            # Averaging first keeps thin strokes from falling between the samples.
            source = cv2.blur(layer, box) if box != (1, 1) else layer
            return np.multiply(cv2.warpPerspective(source, matrix, size), np.float32(1 / 255), dtype=np.float32)

        ink = warped(surface.ink)
        clutter = warped(surface.clutter) if surface.clutter.any() else np.zeros_like(ink)
        return SurfaceView(ink, clutter, surface.row * scale * min(1.0, widening))
