"""A label's text as ink: each row set in a font, and the rows arranged, straight or curved."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from unicodedata import category

import cv2
import numpy as np
from PIL import features

from glyphsmith.core.messages import RefusedError
from glyphsmith.media.loading import Pixels
from glyphsmith.synth.fonts import EM, Font
from glyphsmith.synth.ink import gathered, scaled, trimmed
from glyphsmith.text.direction import Direction

# Gives the ink for one row of text.
RenderRow = Callable[[str], Pixels]

LAYOUTS = ("line", "two-row", "curved", "rotated", "any-angle", "multi-view", "partial-views")
VIEWS = 4
# One character above the next. It lies on its side, as it does when it is cut out of an image, so no crop set has it.
STACKED = "stacked"

# Latin, Greek, Cyrillic, Armenian, Georgian, signs and CJK: each character has one shape and its own place.
_BEYOND_SIMPLE_SCRIPTS = re.compile("[^\x00-\u058f\u10a0-\u10ff\u1e00-\u2bff\u2e00-\u9fff\uac00-\ud7a3\uff00-\uffef]")
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufefc]")
# An empty strip as high as a small letter, so that a lone comma or dash keeps its place in the row.
_STRUT = np.zeros((EM * 2 // 5, 1), np.uint8)


def needs_shaping(text: str) -> bool:
    if text.isascii():
        return False
    return bool(_BEYOND_SIMPLE_SCRIPTS.search(text)) or any(category(char) in ("Mn", "Mc", "Me", "Cf") for char in text)


@dataclass(frozen=True)
class Typesetter:
    """Lengths are in ems. Several fonts are mixed from one character to the next."""

    fonts: Sequence[Font]
    direction: Direction
    rng: Random
    tracking: float = 0
    space: float = 0.3
    # How much characters differ in size and stray from their places.
    unevenness: float = 0
    # Let the font kern and join the letters, as scripts that need shaping always do.
    joined: bool = False

    def __call__(self, text: str) -> Pixels:
        if needs_shaping(text):
            if not features.check("raqm"):
                raise RefusedError(
                    f'Pillow cannot shape "{text}" here, so its letters would come out wrong. Install FriBiDi '
                    "(libfribidi0 on Debian and Ubuntu, fribidi from Homebrew or conda-forge), which it needs for that."
                )
            return self._shaped(text, self.direction if _RIGHT_TO_LEFT.search(text) else "ltr")
        return self._shaped(text, None) if self.joined else self._placed(text)

    def _shaped(self, text: str, direction: Direction | None) -> Pixels:
        stamp = self.fonts[0].render(text, direction)
        return gathered([(stamp.ink, 0, stamp.top), (_STRUT, 0, -len(_STRUT))])

    def _placed(self, text: str) -> Pixels:
        pieces, pen, rng = [], 0.0, self.rng
        for char in text:
            if char == " ":
                pen += EM * (self.space * rng.uniform(1, 1 + 6 * self.unevenness) + 2 * abs(self.tracking))
                continue
            font = rng.choice(self.fonts) if len(self.fonts) > 1 else self.fonts[0]
            glyph = font.glyph(char)
            ink, across, down, lift = glyph.ink, 1.0, 1.0, 0.0
            if self.unevenness:
                across, down = (1 + self.unevenness * rng.uniform(-2, 2) for _ in range(2))
                ink, lift = scaled(ink, across, down), EM * self.unevenness * rng.uniform(-0.5, 0.5)
            pieces.append((ink, round(pen + glyph.left * across), round(glyph.top * down + lift)))
            # Tight tracking may not swallow a narrow character.
            pen += max(glyph.advance * across + EM * self.tracking, 0.8 * glyph.advance * across)
        return gathered([*pieces, (_STRUT, pieces[0][1], -len(_STRUT))])


def arrange(text: str, render_row: RenderRow, layout: str, rng: Random) -> tuple[Pixels, int]:
    """The ink, and the height of one row in it."""
    if layout == "two-row" and (rows := _split(text, rng)):
        return _in_two_rows(render_row(rows[0]), render_row(rows[1]), rng)
    if layout == STACKED:
        return (ink := _stacked(text, render_row, rng)), len(ink)
    ink = render_row(text)
    return _curved(ink, rng) if layout == "curved" else ink, len(ink)


def partly_hidden(ink: Pixels, view: int, characters: int) -> Pixels:
    """Each view lacks another stretch of the text. The first and the last leave room for a character between theirs."""
    share = min(0.35, max(0.0, 0.5 - 0.75 / characters))
    start = (1 - share) * view / (VIEWS - 1)
    shown = ink.copy()
    shown[:, round(start * ink.shape[1]) : round((start + share) * ink.shape[1])] = 0
    return shown


def _split(text: str, rng: Random) -> tuple[str, str] | None:
    """At the space nearest the middle; without one, between any two characters that are not joined."""
    if spaces := [index for index, char in enumerate(text) if char == " "]:
        index = min(spaces, key=lambda index: abs(index - len(text) / 2))
        return text[:index], text[index + 1 :]
    if len(text) < 2 or needs_shaping(text):
        return None
    index = min(max(1, round(len(text) * rng.uniform(0.25, 0.6))), len(text) - 1)
    return text[:index], text[index:]


def _in_two_rows(upper: Pixels, lower: Pixels, rng: Random) -> tuple[Pixels, int]:
    if rng.random() < 0.3:
        upper = scaled(upper, rng.uniform(0.8, 1.2), rng.uniform(0.65, 0.9))
    share = rng.choice((0, 0.5, 0.5, rng.random()))
    gap = round(len(lower) * rng.uniform(0.1, 0.4))
    pieces = [(upper, round(share * (lower.shape[1] - upper.shape[1])), 0), (lower, 0, len(upper) + gap)]
    return gathered(pieces), min(len(upper), len(lower))


def _stacked(text: str, render_row: RenderRow, rng: Random) -> Pixels:
    pieces, pen, gap = [], 0.0, EM * rng.uniform(0.06, 0.35)
    for char in text:
        if char != " ":
            ink = np.ascontiguousarray(np.rot90(trimmed(render_row(char))))
            pieces.append((ink, round(pen), -len(ink) // 2))
        pen += gap + (EM * 0.45 if char == " " else ink.shape[1])
    return gathered(pieces)


def _curved(ink: Pixels, rng: Random) -> Pixels:
    """Bent along an arc, as on a seal or a shop sign."""
    height, width = ink.shape
    # A long line gets a flatter arc, or its letters would end up tiny in the crop.
    arc = min(rng.uniform(0.4, 1.6), 10 * height / width, width / height)
    radius, is_smile = width / arc, rng.random() < 0.4
    outer = radius + height + 2
    reach = math.ceil(outer * math.sin(arc / 2)) + 2
    x = np.arange(-reach, reach + 1, dtype=np.float32)[None, :]
    y = np.arange(outer, radius * math.cos(arc / 2) - 2, -1, dtype=np.float32)[:, None]
    columns, rows = (np.arctan2(x, y) / arc + 0.5) * width, radius + height - np.hypot(x, y)
    flip = -1 if is_smile else 1
    bent = cv2.remap(np.ascontiguousarray(ink[::flip]), columns, rows, cv2.INTER_LINEAR)
    return trimmed(np.ascontiguousarray(bent[::flip], dtype=np.uint8), height)
