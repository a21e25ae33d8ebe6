"""Whole pages of labelled lines: columns, headings and forms. One follows from the seed and its number."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from random import Random

import cv2
import numpy as np

from glyphsmith.document.page import Region
from glyphsmith.media.loading import Canvas, Pixels
from glyphsmith.media.rectangles import Rectangle, looking_at, view
from glyphsmith.synth import effects
from glyphsmith.synth.backdrops import backdrop, photographed
from glyphsmith.synth.fonts import EM, Kind, UnrenderableError
from glyphsmith.synth.ink import reweighted, scaled, stamp, trimmed
from glyphsmith.synth.renderer import Renderer
from glyphsmith.synth.scenes import RenderedScene
from glyphsmith.synth.texts import LONGEST
from glyphsmith.synth.typesetting import Typesetter

_KINDS: dict[str, dict[Kind, float]] = {
    "old-print": {"old": 3, "plain": 1},
    "handwriting": {"hand": 1},
    "receipt": {"mono": 3, "plain": 1},
}
_PRINT: dict[Kind, float] = {"plain": 10, "mono": 1}


@dataclass(frozen=True)
class PageRenderer:
    """Its texts, fonts and styles are those of `lines`. `ems` span the size of its type, in pixels."""

    lines: Renderer
    size: tuple[int, int] = (900, 1200)
    ems: tuple[float, float] = (18, 30)
    seed: int = 0

    def render(self, number: int) -> RenderedScene:
        rng = Random(f"page/{self.seed}/{number}")
        width, height = self.size
        em = self.ems[0] * math.pow(self.ems[1] / self.ems[0], rng.random())
        page = Compositor(self.lines, np.zeros((height, width), np.uint8), em, rng)
        self.fill(page, em, rng)
        skew = looking_at(width / 2, height / 2, math.radians(rng.triangular(-2, 2)), 1, self.size)
        texts = [replace(Region.at(line.rectangle.moved(skew)), text=line.text) for line in page.texts]
        return RenderedScene(photographed(view(page.printed(), skew, self.size), rng), texts)

    def fill(self, page: "Compositor", em: float, rng: Random) -> None:
        width, height = self.size
        left, right = (width * rng.uniform(0.04, 0.12) for _ in range(2))
        top, bottom, room = height * rng.uniform(0.04, 0.1), height * rng.uniform(0.88, 0.96), width - left - right
        if rng.random() < 0.4:
            top = page.heading(left, top, room)
        if page.style == "receipt" or rng.random() < 0.12:
            page.form(left, top, room, bottom)
        else:
            count = min(rng.choice((1, 1, 2, 2, 3)), max(1, int(room / em / 11)))
            gutter = em * rng.triangular(1, 3.5, 1.3)
            column = (room + gutter) / count
            for place in range(count)[:: -1 if self.lines.direction == "rtl" else 1]:
                page.column(left + place * column, top, column - gutter, bottom)
                if place and rng.random() < 0.15:
                    page.rule((left + place * column - gutter / 2, top), (left + place * column - gutter / 2, bottom))


def pages_of(renderer: Renderer, size: tuple[int, int] | None) -> PageRenderer:
    """`renderer.height` is about that of a line with the space round it."""
    return PageRenderer(renderer, size or (900, 1200), (0.38 * renderer.height, 0.62 * renderer.height), renderer.seed)


class Compositor:
    def __init__(self, lines: Renderer, ink: Pixels, em: float, rng: Random) -> None:
        self._lines, self.ink, self._em, self._rng = lines, ink, em, rng
        self.style = rng.choice(lines.styles)
        self.texts: list[Region] = []
        self._pictures: list[tuple[int, int, Pixels]] = []
        self._is_written = self.style == "handwriting"
        self.leading = em * (rng.uniform(0.9, 1.7) if self._is_written else 1 + 0.7 * rng.random() ** 1.5)
        self._weight = rng.uniform(-0.6, 0.3) if self._is_written else rng.choice((0, 0, rng.uniform(0, 0.6)))
        self.stretch = (
            rng.choice((1, rng.uniform(1, 1.8))) if self._is_written else rng.choice((1, 1, rng.uniform(0.75, 1)))
        )
        self._setter: Typesetter | None = None

    def heading(self, left: float, top: float, room: float) -> float:
        """Returns where the page goes on."""
        em = self._em * self._rng.uniform(1, 2.2)
        self.line(left, top + em / 2, room * self._rng.uniform(0.3, 0.9), em, indent=room * self._rng.uniform(0, 0.1))
        return top + em + self.leading * self._rng.uniform(0.6, 2)

    def column(self, left: float, top: float, room: float, bottom: float) -> None:
        rng, y, indent = self._rng, top + self._em / 2, 0.0
        is_justified, is_ruled = not self._is_written and rng.random() < 0.6, self._is_written and rng.random() < 0.2
        while y < bottom:
            if rng.random() < 0.015 and (height := round(min(bottom - y, room * rng.uniform(0.3, 0.8)))) > 32:
                self._pictures.append((round(left), round(y), backdrop(round(room), height, rng)))
                y += height + self.leading
                continue
            ends_paragraph = rng.random() < 0.15
            share = rng.uniform(0.1, 0.9) if ends_paragraph else 1
            self.line(left, y, share * room - indent, self._em, indent, is_justified and not ends_paragraph, room)
            if is_ruled:
                self.rule((left, y + 0.3 * self._em), (left + room, y + 0.3 * self._em))
            indent = rng.choice((0, self._em)) if ends_paragraph else 0
            y += self.leading * (rng.choice((1, 1, 2)) if ends_paragraph else 1)

    def form(self, left: float, top: float, room: float, bottom: float) -> None:
        """Rows of separate fields."""
        rng = self._rng
        count, has_rules = max(1, min(rng.randint(2, 5), int(room / self._em / 6))), rng.random() < 0.5
        leading = self.leading + (0.4 * self._em if has_rules else 0)
        for y in np.arange(top + self._em, bottom, leading).tolist():
            for place in range(count)[:: -1 if self._lines.direction == "rtl" else 1]:
                x = left + place * room / count
                if rng.random() < 0.85:
                    self.line(x, y, (room / count - 1.8 * self._em) * rng.uniform(0.2, 1), self._em)
                if has_rules:
                    self.rule((x - 0.6 * self._em, y - leading / 2), (x - 0.6 * self._em, y + leading / 2))
            if has_rules:
                self.rule((left - 0.6 * self._em, y + leading / 2), (left + room, y + leading / 2))

    def put(self, text: str, x: float, y: float, em: float, anchor: float = 0) -> Rectangle | None:
        """`anchor` is the share of it that lies left of `x`. None if it cannot be rendered, or would leave the page."""
        with suppress(UnrenderableError):
            ink = scaled(self._set(text), self.stretch * em / EM, em / EM)
            left, top = round(x - anchor * ink.shape[1]), round(y - len(ink) / 2)
            if 0 <= left <= self.ink.shape[1] - ink.shape[1] and 0 <= top <= len(self.ink) - len(ink):
                return self._stamped(ink, text, left, top)
        return None

    def _stamped(self, ink: Pixels, text: str, left: int, top: int) -> Rectangle:
        stamp(self.ink, ink, left, top)
        height, width = ink.shape
        place = Rectangle(left + width / 2, top + height / 2, width, height, 0)
        self.texts.append(replace(Region.at(place), text=text))
        return place

    def rule(self, start: tuple[float, float], end: tuple[float, float]) -> None:
        cv2.line(self.ink, (round(start[0]), round(start[1])), (round(end[0]), round(end[1])), (170,), 1)

    def line(
        self, left: float, y: float, room: float, em: float, indent: float = 0, fills: bool = False, column: float = 0
    ) -> Rectangle | None:
        rng, scale = self._rng, self.stretch * em / EM
        words = self._lines.texts(rng).split()
        while len(" ".join(words)) < min(LONGEST, room / em / self.stretch / 0.42):
            words += self._lines.texts(rng).split()
        with suppress(UnrenderableError):
            ink = self._set(" ".join(words))
            # As many words as fit, judging by the width of them all.
            fitting = len(" ".join(words)) * room / (ink.shape[1] * scale)
            while len(words) > 1 and len(" ".join(words)) > fitting:
                words.pop()
            ink = self._set(text := " ".join(words))
            across = room / ink.shape[1]
            if across < 0.75 * scale:
                return None
            ink = scaled(ink, across if across < scale or (fills and across < 1.3 * scale) else scale, em / EM)
            height, width = ink.shape
            x = round(left + (column or room) - indent - width if self._lines.direction == "rtl" else left + indent)
            top = round(y - height / 2 + (rng.gauss(0, 0.06 * em) if self._is_written else 0))
            return self._stamped(ink, text, x, top)
        return None

    def _set(self, text: str) -> Pixels:
        rng, lines = self._rng, self._lines
        if not (self._setter and self._setter.fonts[0].covers(text)):
            font = lines.fonts.pick(text, _KINDS.get(self.style, _PRINT), rng)
            self._setter = Typesetter([font], lines.direction, rng, space=rng.uniform(0.22, 0.5))
            if self._is_written:
                self._setter = replace(self._setter, space=rng.uniform(0.3, 0.8), unevenness=rng.uniform(0.02, 0.06))
        ink = self._setter(text)
        return trimmed(reweighted(ink, self._weight) if self._weight else ink, EM // 2)

    def _add_edge(self, ink: Canvas) -> None:
        """The leaf's edge along the top, with the scanner's bed or the other leaves beyond it."""
        rng, rim = self._rng, ink[: max(1, round(0.035 * len(ink)))]
        edge = len(rim) * rng.uniform(0.3, 0.8) + effects.roughness((1, rim.shape[1]), rng, 3) * rng.uniform(0.2, 1.5)
        depth = np.arange(len(rim))[:, None] - edge
        rim += rng.uniform(0, 0.8) * np.exp(-((depth / rng.uniform(0.5, 2)) ** 2))
        beyond = rng.uniform(-0.2, 1) + effects.roughness(rim.shape, rng, 1, 12) * 0.2 * rng.random()
        rim += (-depth).clip(0, 1) * beyond

    def printed(self) -> Pixels:
        rng, ink = self._rng, self.ink.astype(np.float32) / np.float32(255)
        if self.style != "print":
            ink = effects.faded(ink, rng, rng.uniform(0, 0.6), rng.uniform(2, 12))
            # The other side of the leaf shows through.
            behind = effects.spread(effects.shifted(ink[:, ::-1], rng, self._em), 1.2) * rng.uniform(0, 0.3)
            paper = effects.roughness(ink.shape, rng, rng.uniform(1, 3)) * rng.uniform(0, 0.06)
            ink = effects.over(behind + paper, ink)
            if rng.random() < 0.4:
                ink = effects.over(ink, effects.specks(ink.shape, rng) * rng.random())
        for _ in range(rng.choice((0, 0, 1, 2, 4))):
            self._add_edge(np.rot90(ink, rng.randrange(4)))
        grey = effects.to_grey(effects.grainy(ink, rng, 0.06), rng, light_ink=0.03, faintest=0.5)
        pixels = effects.coloured(grey, ink.clip(0, 1), rng, 0.2)
        for left, top, picture in self._pictures:
            area = pixels[top : top + len(picture), left : left + picture.shape[1]]
            area[:] = picture[: len(area), : area.shape[1]]
        return pixels
