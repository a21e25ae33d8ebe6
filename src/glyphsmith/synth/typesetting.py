"""One row of text, set in a font."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from unicodedata import category

import numpy as np
from PIL import features

from glyphsmith.core.errors import RefusedError
from glyphsmith.media.loading import Pixels
from glyphsmith.synth.fonts import EM, Font
from glyphsmith.synth.ink import gathered, scaled
from glyphsmith.text.direction import Direction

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
        stamp = self.fonts[0].draw(text, direction)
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
