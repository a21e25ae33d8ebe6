"""What a detector may take for text, and a recogniser must read as nothing."""

from dataclasses import dataclass
from functools import cache
from random import Random

import numpy as np

from glyphsmith.media.loading import Pixels
from glyphsmith.synth import effects
from glyphsmith.synth.backdrops import blank_crop
from glyphsmith.synth.ink import gathered, padded, scaled, trimmed
from pretraining import materials
from pretraining.backdrops import patch

# Where an icon font keeps its pictures.
_PRIVATE_USE = range(0xE000, 0xF000)


@cache
def _icons() -> list[Pixels]:
    font = materials.load_icons()
    inks = [trimmed(font.glyph(chr(code)).ink) for code in _PRIVATE_USE if font.covers(chr(code))]
    # Flat ones are dashes.
    return [ink for ink in inks if 0.6 < ink.shape[1] / len(ink) < 1.6]


def icon(rng: Random, height: int) -> Pixels:
    ink = rng.choice(_icons())
    return scaled(ink, height / len(ink), height / len(ink))


def barcode(rng: Random, height: int, width: int) -> Pixels:
    unit = rng.uniform(1, 3)
    bars = np.repeat(np.arange(width) % 2 * 255, rng.choices((1, 1, 2, 3, 4), k=width))[: round(width / unit)]
    return scaled(bars[None].astype(np.uint8), width / len(bars), height)


def _icons_in_a_row(rng: Random, height: int) -> Pixels:
    pitch = round(height * rng.uniform(1.3, 2.5))
    return gathered([(icon(rng, height), place * pitch, 0) for place in range(rng.choice((1, 1, 1, 2, 4)))])


@dataclass(frozen=True)
class NonText:
    """`shares` are of the crops at each height."""

    shares: tuple[float, float]

    def render(self, height: int, rng: Random) -> tuple[Pixels, str]:
        width, kind = rng.randint(height, 6 * height), rng.random()
        if kind < 0.35:
            return blank_crop(height, width, 1, np.random.default_rng(rng.getrandbits(60)))[:, :, 0], ""
        if kind < 0.6:
            return patch((height, width), rng), ""
        ink = barcode(rng, height, width) if kind < 0.7 else _icons_in_a_row(rng, height)
        picture = padded(ink, rng.randint(1, height // 3), rng.randint(1, height // 4)).astype(np.float32)
        picture /= 255
        picture = effects.grainy(effects.softened(picture, rng, height, 0.05), rng, 0.1)
        return effects.to_grey(picture, rng, light_ink=0.3, faintest=0.3), ""
