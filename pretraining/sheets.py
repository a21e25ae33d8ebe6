"""Pages that only the detector's pretraining renders: tables, receipts, contents, drop capitals and screens."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from random import Random

import cv2
import numpy as np

from glyphsmith.synth.backdrops import any_colour, backdrop
from glyphsmith.synth.ink import stamp
from glyphsmith.synth.pages import Compositor, PageRenderer
from glyphsmith.synth.scenes import RenderedScene
from glyphsmith.synth.texts import from_pattern
from pretraining import corpus
from pretraining.backdrops import real_backdrop
from pretraining.non_text import barcode, icon

# A column's cells are alike. Each pattern comes with the most characters that it gives.
_CELLS = [
    (from_pattern(pattern), longest)
    for pattern, longest in (
        (r"\d", 1),
        (r"\d{1,2}", 2),
        (r"\d{1,3}", 3),
        (r"\d{4}", 4),
        (r"\d{5}", 5),
        (r"\d[·.]\d{3}", 4.5),
        (r"\d\d[.,]\d", 3.5),
        (r"[-+−]?\d{1,3}[.,]\d\d", 6.5),
        (r"[-+−$€£] \d{1,3}[.,]\d\d", 7),
        (r"(- |[-−–] ?|\.)?\d{1,4}(\.\d\d)?", 8),
        (r"[A-Z]|[A-Z]\d", 2.3),
        (r"[A-Z]?[a-z]{2,7}\.?", 8),
        (r"\d\d[-./:]\d\d", 4.5),
    )
]
# In ems.
_CHARACTER_WIDTH = 0.62


def _filler(page: Compositor, start: float, end: float, y: float, em: float, rng: Random) -> None:
    """Dots or dashes, which are no text."""
    pitch, is_dashed = em * rng.choice((0.26, 0.3, 0.55, 0.6, 1)), rng.random() < 0.3
    size = max(1, round(em * rng.uniform(0.07, 0.14)))
    mark = np.full((max(1, size - is_dashed), max(size, round(0.65 * pitch * is_dashed))), 255, np.uint8)
    for x in np.arange(start, end - mark.shape[1], pitch):
        stamp(page.ink, mark, round(x), round(y))


def table(page: Compositor, em: float, rng: Random) -> None:
    height, width = page.ink.shape
    is_uniform, is_dense = rng.random() < 0.6, rng.random() < 0.5
    has_walls, has_floors = rng.random() < 0.5, rng.random() < 0.35
    leading = em * (rng.uniform(0.95, 1.35) if is_dense else rng.uniform(1.3, 2.4)) + 0.3 * em * has_floors
    gap = em * (rng.uniform(0.3, 1) if has_walls and is_dense else rng.uniform(1, 2.5 if is_dense else 6))
    top, x, filled = height * rng.uniform(0.02, 0.2), width * rng.uniform(0.02, 0.15), rng.choice((1, 1, 0.9, 0.5))
    rows = np.arange(top + leading / 2, height * rng.uniform(0.75, 0.98), leading).tolist()
    (texts, longest), anchor = rng.choice(_CELLS), rng.choice((0, 0.5, 1, 1))
    while x + (room := page.stretch * _CHARACTER_WIDTH * em * longest) + gap < width:
        for y in rows:
            if rng.random() < filled:
                page.put(texts(rng), x + gap / 2 + anchor * room, y, em, anchor)
            if has_floors:
                page.rule((x, y + leading / 2), (x + room + gap, y + leading / 2))
        x += room + gap
        if has_walls:
            page.rule((x, top), (x, rows[-1] + leading / 2))
        if not is_uniform:
            (texts, longest), anchor = rng.choice(_CELLS), rng.choice((0, 0.5, 1))


def till_roll(page: Compositor, em: float, rng: Random) -> None:
    height, width = page.ink.shape
    room = min(0.9 * width, em * rng.uniform(16, 26))
    left, y = rng.uniform(0.03 * width, 0.97 * width - room), 2 * em
    while y < height - 2 * em:
        kind = rng.random()
        for _ in range(rng.randint(1, 6) if kind < 0.75 else 1):
            if kind < 0.2:
                own = room * rng.uniform(0.3, 0.95)
                page.line(left + (room - own) / 2, y, own, em)
            elif kind < 0.75:
                price = page.put(rng.choice((corpus.figure, corpus.figure, corpus.moment))(rng), left + room, y, em, 1)
                if (own := (room - (price.length if price else 0) - 2 * em) * rng.uniform(0.3, 1)) > em:
                    page.line(left, y, own, em)
            elif kind < 0.87:
                _filler(page, left, left + room, y, em, rng)
            elif kind < 0.91:
                stamp(page.ink, barcode(rng, round(2 * em), round(0.7 * room)), round(left + 0.15 * room), round(y))
                y += 2 * em
            y += page.leading


def contents(page: Compositor, em: float, rng: Random) -> None:
    """Or a list with bullets."""
    height, width = page.ink.shape
    left, right, has_leaders, look = 0.1 * width, width * rng.uniform(0.7, 0.95), rng.random() < 0.7, rng.random()
    for y in np.arange(2 * em, height - em, page.leading * rng.uniform(1, 1.4)).tolist():
        if not (title := page.line(left, y, (right - left) * rng.uniform(0.15, 0.7), em)):
            continue
        if not has_leaders:
            stamp(page.ink, icon(Random(look), round(0.7 * em)), round(left - 1.4 * em), round(y - 0.35 * em))
        elif number := page.put(str(rng.randint(1, 400)), right, y, em, 1):
            start, end = title.x + title.length / 2 + 0.15 * em, right - number.length - 0.2 * em
            _filler(page, start, end, y + 0.2 * em, em, Random(look))


def with_initials(page: Compositor, em: float, rng: Random) -> None:
    height, width = page.ink.shape
    left, room, y = 0.06 * width, width * rng.uniform(0.6, 0.88), 2 * em
    while y < height - 5 * page.leading:
        rows, letter = rng.randint(2, 4), rng.choice("ABCDEFGHILMNOPRSTUVW")
        size = 1.35 * ((rows - 1) * page.leading + 0.7 * em)
        initial = page.put(letter, left, y + (rows - 1) * page.leading / 2, size)
        inset = initial.length + em * rng.uniform(0.1, 0.5) if initial else 0
        for row in range(rows + rng.randint(1, 4)):
            page.line(left + inset * (row < rows), y, room - inset * (row < rows), em, fills=True)
            y += page.leading
        y += page.leading * rng.choice((0, 1))


def _controls(page: Compositor, em: float, rng: Random) -> None:
    """Rows of menus, buttons, fields and icons."""
    height, width = page.ink.shape
    y = em * rng.uniform(1, 2)
    while y < height - em:
        x, own = em * rng.uniform(0.5, 6), em * rng.choice((1, 1, 1, 0.85, 1.3, 1.8))
        has_icons, has_frames, gap = rng.random() < 0.5, rng.random() < 0.3, own * rng.uniform(1.5, 5)
        for _ in range(rng.choice((1, 1, 2, 4, 9))):
            if has_icons:
                stamp(page.ink, picture := icon(rng, round(own * rng.uniform(0.8, 1.2))), round(x), round(y - own / 2))
                x += picture.shape[1] + own * rng.uniform(0.35, 0.8)
            room = min(width - x, own * rng.choice((3, 5, 8, 25)))
            has_text = room > 2 * own and not (has_icons and rng.random() < 0.3)
            if has_text and (text := page.line(x, y, room, own)):
                if has_frames:
                    cv2.polylines(page.ink, [text.widened(0.5, 0.35).corners().astype(np.int32)], True, (120,))
                x += text.length
            x += gap
        if rng.random() < 0.2:
            page.rule((0, y + own), (width, y + own))
        y += own * rng.uniform(1.7, 3)


@dataclass(frozen=True)
class Sheet(PageRenderer):
    layout: Callable[[Compositor, float, Random], None] = table

    def fill(self, page: Compositor, em: float, rng: Random) -> None:
        self.layout(page, em, rng)


@dataclass(frozen=True)
class Screen(PageRenderer):
    """Sharp, level, and on flat panels of any colour."""

    def render(self, number: int) -> RenderedScene:
        rng, (width, height) = Random(f"screen/{self.seed}/{number}"), self.size
        page = Compositor(
            replace(self.lines, styles=["print"]),
            np.zeros((height, width), np.uint8),
            em := rng.uniform(*self.ems),
            rng,
        )
        _controls(page, em, rng)
        ground = np.full((height, width, 3), rng.choice((255, 245, 30)), np.uint8)
        for _ in range(rng.randint(0, 6)):
            corners = [(rng.choice((0, width, rng.randrange(width))), rng.randrange(height)) for _ in range(2)]
            cv2.rectangle(ground, corners[0], corners[1], any_colour(rng), cv2.FILLED)
        is_light = ground.mean(axis=2, keepdims=True) > 128
        colour, cover = np.where(is_light, rng.randint(0, 70), rng.randint(200, 255)), page.ink[:, :, None] / 255
        return RenderedScene((ground + cover * (colour - ground)).astype(np.uint8), page.texts)


def any_ground(width: int, height: int, rng: Random) -> np.ndarray:
    return (real_backdrop if rng.random() < 0.4 else backdrop)(width, height, rng)
