"""Whole pictures with labelled texts in them, as a camera might meet them. One follows from the seed and its number."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from random import Random

import cv2
import numpy as np

from glyphsmith.document.page import Region
from glyphsmith.media.loading import Canvas, Pixels
from glyphsmith.media.rectangles import Rectangle, inverted, looking_at, transformed
from glyphsmith.synth import effects
from glyphsmith.synth.backdrops import any_colour, backdrop, photographed
from glyphsmith.synth.context import RenderContext
from glyphsmith.synth.fonts import UnrenderableError
from glyphsmith.synth.renderer import Renderer, rendered_picture

# These are things in themselves. The others may be painted on whatever is behind them.
_PANELS = ("plate", "seven-segment", "dot-matrix", "receipt")
_PANEL_SHARE, _TRIES = 0.35, 12
# In degrees, for each layout that turns a text.
_TILTS = {"rotated": 45, "any-angle": 180}


@dataclass(frozen=True)
class RenderedScene:
    """RGB pixels, and the texts in the order in which they are read, if they have one."""

    pixels: Pixels
    texts: list[Region]


@dataclass(frozen=True)
class SceneRenderer:
    """Each picture gets from the first to the second of `counts` texts, of `heights` in pixels.

    `others` renders texts that get no label, so that a model has to learn which kind is wanted.
    `panel_share` of the wanted texts come on a ground of their own, whatever their style.
    """

    wanted: tuple[Renderer, ...]
    size: tuple[int, int] = (640, 480)
    counts: tuple[int, int] = (1, 3)
    heights: tuple[float, float] = (18, 44)
    empty_share: float = 0.05
    others: Renderer | None = None
    panel_share: float = _PANEL_SHARE
    seed: int = 0

    def render(self, number: int) -> RenderedScene:
        rng = Random(f"scene/{self.seed}/{number}")
        stage = _Stage(backdrop(*self.size, rng), rng)
        count = 0 if rng.random() < self.empty_share else rng.randint(*self.counts)
        texts = [stage.add(rng.choice(self.wanted), self.heights, self.panel_share) for _ in range(count)]
        for _ in range(rng.randint(0, 3) if self.others else 0):
            assert self.others
            stage.add(self.others, (self.heights[0] / 2, self.heights[1]), _PANEL_SHARE)
        return RenderedScene(photographed(stage.canvas, rng), list(filter(None, texts)))


class _Stage:
    def __init__(self, canvas: Pixels, rng: Random) -> None:
        self.canvas, self._rng = canvas, rng
        self._taken: list[Rectangle] = []

    def add(self, renderer: Renderer, heights: tuple[float, float], panel_share: float) -> Region | None:
        """None if the text cannot be rendered, or finds no room."""
        rng = self._rng
        layout, text = rng.choice(renderer.layouts), renderer.texts(rng)
        height = heights[0] * math.pow(heights[1] / heights[0], rng.random())
        rows = layout if layout in ("two-row", "curved") else "line"
        # Rendered at least as large as it will be, with room for its margins.
        rendered_height = min(128, max(24, round(height * (3 if rows == "two-row" else 1.6))))
        ctx = RenderContext(text, rows, rendered_height, renderer.direction, renderer.fonts, rng)
        with suppress(UnrenderableError):
            style, picture = rendered_picture(ctx, renderer.styles)
            if (inked := _round_ink(picture.ink)) is None:
                return None
            scale = height * (2 if rows == "two-row" else 1) / inked.height
            if (place := self._room_for(picture.ink, scale, layout)) is None:
                return None
            matrix = inverted(looking_at(place.x, place.y, place.angle, 1 / scale, picture.ink.shape[::-1]))
            if style in _PANELS or rng.random() < panel_share:
                surface = effects.coloured(picture.grey, picture.ink, rng, picture.vividness)
                self._paste(surface, self._panel(picture.ink.shape, style), matrix)
            else:
                self._paint(picture.ink, place, matrix)
            return replace(Region.at(inked.moved(matrix)), text=text)
        return None

    def _room_for(self, ink: Canvas, scale: float, layout: str) -> Rectangle | None:
        rng, (height, width, _) = self._rng, self.canvas.shape
        size = ink.shape[1] * scale, ink.shape[0] * scale
        angle = rng.uniform(-1, 1) * _TILTS[layout] if layout in _TILTS else rng.gauss(0, 4)
        for _ in range(_TRIES):
            place = Rectangle(rng.uniform(0, width), rng.uniform(0, height), *size, math.radians(angle))
            if self._taken and layout not in _TILTS and rng.random() < 0.4:
                # Close below another, as on a sign.
                above = self._taken[-1]
                shift = rng.uniform(-0.3, 0.3) * above.length, (above.height + size[1]) / 2 + 1
                x, y = (above.x, above.y) + np.array(shift) @ above.axes()
                place = Rectangle(x, y, *size, above.angle)
            corners = place.corners()
            is_inside = (corners >= 0).all() and (corners <= (width, height)).all()
            # Texts that stand end to end would be one.
            if is_inside and not any(place.widened(1.2, 0).shared_area(other) > 1 for other in self._taken):
                self._taken.append(place)
                return place
        return None

    def _panel(self, shape: tuple[int, ...], style: str) -> Canvas:
        cover = np.ones(shape, np.float32)
        if style not in _PANELS and self._rng.random() < 0.5:
            cover[[0, -1]], cover[:, [0, -1]] = 0.3, 0.3
        return cover

    def _paint(self, ink: Canvas, place: Rectangle, matrix: np.ndarray) -> None:
        """In a colour that stands out, on ground that has been calmed enough to read it."""
        rng = self._rng
        left, top = place.corners().min(axis=0).astype(int)
        right, bottom = place.corners().max(axis=0).astype(int) + 1
        mean, deviation = cv2.meanStdDev(self.canvas[top:bottom, left:right])
        ground = mean.ravel()
        calm = 1 - min(1.0, rng.uniform(10, 30) / max(1.0, float(deviation.max())))
        halo = (3 * effects.spread(ink, len(ink) / 6)).clip(0, 1) * calm
        self._paste(np.full((*ink.shape, 3), ground, np.uint8), halo, matrix)
        colours = (np.array(any_colour(rng)) for _ in range(3))
        colour = max(colours, key=lambda colour: abs(colour.mean() - ground.mean()))
        if abs(colour.mean() - ground.mean()) < 60:
            colour = np.full(3, 250 if ground.mean() < 128 else 5)
        self._paste(np.full((*ink.shape, 3), colour, np.uint8), ink.clip(0, 1), matrix)

    def _paste(self, surface: Pixels, cover: Canvas, matrix: np.ndarray) -> None:
        height, width = cover.shape
        corners = transformed(Rectangle(width / 2, height / 2, width, height, 0).corners(), matrix)
        left, top = corners.min(axis=0).astype(int).clip(0)
        right, bottom = corners.max(axis=0).astype(int) + 1
        area, turn = self.canvas[top:bottom, left:right], matrix[:, :2]
        move = np.column_stack([turn, matrix[:, 2] - (left, top) + turn.sum(axis=1) / 2 - 0.5])
        if (scale := math.hypot(*turn[0])) < 0.7:
            surface = np.asarray(cv2.GaussianBlur(surface, (0, 0), 0.35 / scale), np.uint8)
            cover = effects.spread(cover, 0.35 / scale)
        moved = cv2.warpAffine(surface, move, area.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
        shares = cv2.warpAffine(cover.astype(np.float32), move, area.shape[1::-1])
        area[:] = cv2.blendLinear(moved, np.ascontiguousarray(area), shares, 1 - shares)


def _round_ink(ink: Canvas) -> Rectangle | None:
    """A style tilts its text a little, which shows only in a long one."""
    points = cv2.findNonZero((ink > 0.4 * ink.max()).astype(np.uint8))
    if points is None:
        return None
    left, top, width, height = cv2.boundingRect(points)
    upright = Rectangle(left + width / 2, top + height / 2, width, height, 0)
    (x, y), sides, degrees = cv2.minAreaRect(points)
    angle = math.remainder(math.radians(degrees if sides[0] >= sides[1] else degrees + 90), math.pi)
    turned = Rectangle(x + 0.5, y + 0.5, max(sides) + 1, min(sides) + 1, angle)
    return turned if width > 3 * height and abs(angle) < 0.3 and turned.area < 0.88 * upright.area else upright
