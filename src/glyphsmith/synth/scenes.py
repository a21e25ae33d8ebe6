"""Whole pictures with labelled texts in them, as a camera might meet them. One follows from the seed and its number."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from random import Random

import cv2
import numpy as np

from glyphsmith.document.page import Page, Region
from glyphsmith.media.image_formats import as_jpeg
from glyphsmith.media.loading import Canvas, Pixels
from glyphsmith.media.rectangles import Rectangle, inverted, looking_at, transformed
from glyphsmith.synth import effects
from glyphsmith.synth.backdrops import any_colour, backdrop, photographed
from glyphsmith.synth.context import RenderContext
from glyphsmith.synth.fonts import UnrenderableError
from glyphsmith.synth.renderer import Renderer, in_any_style
from glyphsmith.synth.texts import from_pattern
from glyphsmith.synth.typesetting import STACKED

# These are things in themselves. The others may be painted on whatever is behind them.
_PANELS = ("plate", "seven-segment", "dot-matrix", "receipt")
_PANEL_SHARE, _TRIES = 0.35, 12
# In degrees, for each layout that turns a text.
_TILTS = {"rotated": 45, "any-angle": 180}
_OTHER_WORDS = "[A-Z]?[a-z]{3,9}"
# In text heights: about what the longest text needs, with its margins.
_ROOM_FOR_A_CHARACTER = 0.9


@dataclass(frozen=True)
class RenderedScene:
    """RGB pixels, and the texts in the order in which they are read, if they have one."""

    pixels: Pixels
    texts: list[Region]

    def label(self) -> Page:
        height, width, _ = self.pixels.shape

        def inside(x: float, y: float) -> tuple[float, float]:
            return min(max(0, x), width), min(max(0, y), height)

        return Page(regions=[text.moved(inside) for text in self.texts])


def whole_files(render: Callable[[int], RenderedScene], count: int) -> Iterator[tuple[str, bytes, Page]]:
    """The name, content and label of each image of a labelled folder."""
    for number, scene in enumerate(map(render, range(count))):
        yield f"{number:0{len(str(count))}}.jpg", as_jpeg(scene.pixels), scene.label()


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
    ground: Callable[[int, int, Random], Pixels] = backdrop

    def render(self, number: int) -> RenderedScene:
        rng = Random(f"scene/{self.seed}/{number}")
        scenery = _Scenery(self.ground(*self.size, rng), rng)
        count = 0 if rng.random() < self.empty_share else rng.randint(*self.counts)
        texts = [scenery.add(rng.choice(self.wanted), self.heights, self.panel_share) for _ in range(count)]
        if self.others:
            for _ in range(rng.randint(0, 3)):
                scenery.add(self.others, (self.heights[0] / 2, self.heights[1]), _PANEL_SHARE)
        return RenderedScene(photographed(scenery.canvas, rng), list(filter(None, texts)))


def scenes_of(renderer: Renderer, size: tuple[int, int] | None) -> SceneRenderer:
    """`renderer.height` is that of the largest texts, as far as they fit."""
    width, height = size or (640, 480)
    rng = Random(renderer.seed)
    trial = [renderer.texts(rng) for _ in range(100)]
    most = min(renderer.height, height / 4, width / (_ROOM_FOR_A_CHARACTER * max(map(len, trial)) + 2))
    others = None
    # Unlabelled words would contradict labelled ones that look the same.
    if not any(char.islower() for text in trial for char in text) and not renderer.fonts.lacking("az"):
        others = replace(
            renderer, texts=from_pattern(_OTHER_WORDS), styles=("sign",), layouts=("line",), direction="ltr"
        )
    return SceneRenderer((renderer,), (width, height), heights=(0.4 * most, most), others=others, seed=renderer.seed)


class _Scenery:
    def __init__(self, canvas: Pixels, rng: Random) -> None:
        self.canvas, self._rng = canvas, rng
        self._taken: list[Rectangle] = []

    def add(self, renderer: Renderer, heights: tuple[float, float], panel_share: float) -> Region | None:
        """None if the text cannot be rendered, or finds no room."""
        rng = self._rng
        layout, text = rng.choice(renderer.layouts), renderer.texts(rng)
        height = heights[0] * math.pow(heights[1] / heights[0], rng.random())
        rows = layout if layout in ("two-row", "curved", STACKED) else "line"
        # Rendered at least as large as it will be, with room for its margins.
        rendered_height = min(128, max(24, round(height * (3 if rows == "two-row" else 1.6))))
        ctx = RenderContext(text, rows, rendered_height, renderer.direction, renderer.fonts, rng)
        with suppress(UnrenderableError):
            style, picture = in_any_style(ctx, renderer.styles)
            if (inked := _around_ink(picture.ink)) is None:
                return None
            scale = height * (2 if rows == "two-row" else 1) / inked.height
            if (place := self._room_for(picture.ink, scale, layout)) is None:
                return None
            matrix = inverted(looking_at(place.x, place.y, place.angle, 1 / scale, picture.ink.shape[::-1]))
            if style in _PANELS or rng.random() < panel_share:
                surface = effects.coloured(picture.grey, picture.ink, rng, picture.vividness)
                cover = np.ones_like(picture.ink)
                if style not in _PANELS and rng.random() < 0.5:
                    cover[[0, -1]], cover[:, [0, -1]] = 0.3, 0.3
                self._paste(surface, cover, matrix)
            else:
                self._paint(picture.ink, place, matrix)
            return replace(Region.at(inked.moved(matrix)), text=text)
        return None

    def _room_for(self, ink: Canvas, scale: float, layout: str) -> Rectangle | None:
        rng, (height, width, _) = self._rng, self.canvas.shape
        size = ink.shape[1] * scale, ink.shape[0] * scale
        angle = rng.uniform(-1, 1) * _TILTS[layout] if layout in _TILTS else rng.gauss(90 * (layout == STACKED), 4)
        for _ in range(_TRIES):
            place = Rectangle(rng.uniform(0, width), rng.uniform(0, height), *size, math.radians(angle))
            if self._taken and layout not in _TILTS and _runs_like(self._taken[-1], layout) and rng.random() < 0.4:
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


def _runs_like(text: Rectangle, layout: str) -> bool:
    return layout != STACKED or math.sin(text.angle) > 0.95


def _around_ink(ink: Canvas) -> Rectangle | None:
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
