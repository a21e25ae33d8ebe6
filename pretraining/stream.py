"""The mix of texts, styles and layouts, rendered into batches of like shape."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from random import Random

import cv2
import numpy as np

from glyphsmith.data.batch_loader import Batch
from glyphsmith.media.loading import Pixels
from glyphsmith.media.preprocessing import bucket_width
from glyphsmith.synth.backdrops import blank_crop
from glyphsmith.synth.context import RenderContext, StyledCrop
from glyphsmith.synth.fonts import FontPicker, UnrenderableError
from glyphsmith.synth.styles import (
    clean_print,
    code,
    dot_matrix,
    handwriting,
    old_print,
    plate,
    receipt,
    seven_segment,
    sign,
)
from glyphsmith.synth.texts import Texts
from glyphsmith.training.nets.heads import CtcHead
from pretraining import corpus
from pretraining.materials import load_fonts
from pretraining.real_lines import RealLines
from pretraining.styles import (
    counter,
    cut_close,
    foreshortened,
    from_few_pixels,
    penned,
    scrawled_font,
    shop_sign,
    sloping_sign,
)

# Input columns for each frame that a label needs: four at the very least, and some to spare.
_FRAME_COLUMNS, _LEAST_COLUMNS = 4, 5
# Batches are cut from a pool of this many, sorted by width.
_POOL = 24
# The taller height costs more, and serves small text.
_HEIGHTS = (32, 48)
_POOL_HEIGHTS = (32, 32, 32, 48)
_ROUND = 90
_BLANK_SHARE = 0.005
_PLAIN = ("line",)
_BENT = ("curved", "curved", "rotated")
_SQUEEZED_SHARE = 0.25
# Narrower crops are widened. Sloping or curved words are narrow, and would have too few frames for their letters.
_LEAST_ASPECT = 2.25
# Beside those of the rendered parts. Being long, real lines then fill about a third of the pixels.
_REAL_SHARES = {"hand": (13.0, 17.0), "print": (3.0, 1.5)}
_FLAWS = {cut_close: 0.2, foreshortened: 0.1, from_few_pixels: 0.15}


Style = Callable[[RenderContext], StyledCrop]


@dataclass(frozen=True)
class Part:
    """`shares` are of the crops at each height. A line costs about three times as much as a word."""

    shares: tuple[float, float]
    texts: Texts
    styles: Sequence[Style]
    fonts: FontPicker
    layouts: Sequence[str] = _PLAIN
    # Whether a camera took it, from any side and at any distance.
    is_photographed: bool = False
    # Bent text is small in its crop, so it is rendered larger, and keeps its detail if the crop is widened.
    fineness: float = 1

    def render(self, height: int, rng: Random) -> tuple[Pixels, str]:
        """Raises `UnrenderableError`."""
        ctx = RenderContext(
            self.texts(rng), rng.choice(self.layouts), round(height * self.fineness), "ltr", self.fonts, rng
        )
        grey = rng.choice(self.styles)(ctx).grey
        if self.is_photographed:
            for flaw, share in _FLAWS.items():
                if ctx.chance(share):
                    grey = flaw(grey, rng)
        return grey, ctx.text


def _latin_parts(fonts: FontPicker) -> list[Part]:
    words, printed = corpus.Corpus(), [clean_print, clean_print, receipt]
    hands = [handwriting, scrawled_font, scrawled_font, penned, penned, penned]
    flat, photographed = partial(Part, fonts=fonts), partial(Part, fonts=fonts, is_photographed=True)
    return [
        photographed((30, 7), words.word, [sign, sign, shop_sign]),
        photographed((5, 1), corpus.short, [sign, shop_sign]),
        flat((8, 2), words.word, [sign, shop_sign], layouts=_BENT, fineness=1.5),
        flat((7, 2), words.word, [sloping_sign], fineness=1.5),
        photographed((2, 1), words.phrase, [sign, shop_sign]),
        flat((5, 2), words.word, [*printed, old_print, dot_matrix]),
        flat((4, 1), words.line, [*printed, clean_print, sign]),
        flat((2, 0.5), words.entry, printed),
        flat((3, 3), words.old_line, [old_print]),
        flat((11, 20), words.line, hands),
        flat((5, 5), words.word, hands),
        flat((3, 2), corpus.number, hands),
        flat((6, 4), corpus.amount, hands),
        photographed((10, 6), corpus.reading, [seven_segment] * 9 + [dot_matrix]),
        photographed((2, 1), corpus.wheels, [counter]),
        photographed((11, 30), corpus.registration, [plate]),
        flat((5, 3), corpus.serial, [code, code, code, dot_matrix, clean_print]),
        photographed((3, 10), corpus.registration, [plate, plate, plate, clean_print], layouts=["two-row"]),
        flat((1, 3), words.phrase, [sign, clean_print], layouts=["two-row"]),
    ]


def _other_parts(script: corpus.Script, fonts: FontPicker, share: float) -> list[Part]:
    words = corpus.Corpus(script)
    return [
        Part((4 * share, share), words.word, [sign, sign, shop_sign, clean_print], fonts, is_photographed=True),
        Part((1.5 * share, share), words.line, [clean_print, clean_print, receipt, old_print, scrawled_font], fonts),
    ]


def _input_aspect(grey: Pixels, rng: Random) -> float:
    aspect = grey.shape[1] / grey.shape[0]
    # Reading is faster where the input can be squeezed.
    if rng.random() < _SQUEEZED_SHARE:
        return float(max(0.75, aspect * rng.uniform(0.65, 1)))
    return float(max(aspect, _LEAST_ASPECT * rng.uniform(0.9, 1.2)))


class Stream:
    def __init__(self, has_real_lines: bool = False) -> None:
        fonts = load_fonts()

        def having(script: corpus.Script) -> FontPicker:
            return FontPicker([font for font in fonts if font.claims(script.letter)])

        self.parts = _latin_parts(having(corpus.LATIN))
        for script, share in ((corpus.CYRILLIC, 1), (corpus.GREEK, 0.5)):
            if (picker := having(script)).fonts:
                self.parts += _other_parts(script, picker, share)
        self._real = {
            held_out: [RealLines(kind, shares, held_out) for kind, shares in _REAL_SHARES.items() if has_real_lines]
            for held_out in (False, True)
        }

    def batches(
        self, seed: int, pixels: int, process: int = 0, one_row: bool = False, held_out: bool = False
    ) -> Iterator[Batch]:
        """Without end, each of about `pixels`.

        Processes wait for each other at every step. So with one `seed`, all render at the same steps,
        and meet batches of like shape in the same order.
        """
        shared, own = Random(seed), Random(f"{seed}/{process}")
        rendered = [part for part in self.parts if not (one_row and "two-row" in part.layouts)]
        parts: list[Part | RealLines] = [*rendered, *self._real[held_out]]
        while True:
            batches = [batch for height in _POOL_HEIGHTS for batch in self._pool(parts, height, pixels, own)]
            # A pool gives a few batches more or fewer, so some are repeated or dropped to make the count.
            places = [index * len(batches) // _ROUND for index in range(_ROUND)]
            shared.shuffle(places)
            yield from (batches[place] for place in places)

    def _pool(self, parts: list[Part | RealLines], height: int, pixels: int, rng: Random) -> Iterator[Batch]:
        shares = [part.shares[_HEIGHTS.index(height)] for part in parts]
        crops: list[tuple[float, Pixels, str]] = []
        room = _POOL * pixels / height
        while room > 0:
            if rng.random() < _BLANK_SHARE:
                blank = blank_crop(
                    height, rng.randint(height, 8 * height), 1, np.random.default_rng(rng.getrandbits(60))
                )
                crops.append((blank.shape[1], blank[:, :, 0], ""))
                continue
            (part,) = rng.choices(parts, shares)
            try:
                grey, label = part.render(height, rng)
            except UnrenderableError:
                continue
            width = max(height * _input_aspect(grey, rng), _LEAST_COLUMNS * CtcHead.frames_needed(label))
            crops.append((width, grey, label))
            room -= width
        crops.sort(key=lambda crop: -crop[0])
        while len(crops) >= (size := max(1, round(pixels / height / crops[0][0])) if crops else 1):
            needed = _FRAME_COLUMNS * max(CtcHead.frames_needed(label) for _, _, label in crops[:size])
            width = bucket_width(max(needed, 0.95 * crops[size // 2][0]))
            # One size for each width, since torch prepares its kernels anew for every shape.
            size = max(1, round(pixels / height / width))
            chosen, crops = crops[:size], crops[size:]
            if len(chosen) == size and all(_FRAME_COLUMNS * CtcHead.frames_needed(crop[2]) <= width for crop in chosen):
                resized = [cv2.resize(crop, (width, height)) for _, crop, _ in chosen]
                yield Batch(np.stack(resized, dtype=np.uint8)[..., None], [label for _, _, label in chosen])
