"""What a recogniser is pretrained on: each kind of text in each of its styles, the real lines, and their shares."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from random import Random
from typing import Protocol

from glyphsmith.media.loading import Pixels
from glyphsmith.media.preprocessing import DEFAULT_MAX_WIDTH, Preprocessing
from glyphsmith.synth.context import RenderContext, StyledCrop, Surface
from glyphsmith.synth.fonts import Font, FontPicker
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
from glyphsmith.synth.typesetting import STACKED
from pretraining import corpus
from pretraining.flaws import cut_close, foreshortened, from_few_pixels, on_photograph
from pretraining.labels import label_for
from pretraining.non_text import NonText
from pretraining.real_lines import LINE_ASPECT, RealDisplays, RealLines, is_number
from pretraining.styles import (
    cell_walls,
    counter,
    lines_beside,
    on_screen,
    penned,
    scrawled_font,
    shop_sign,
    sloping_sign,
    thermal,
)

_PLAIN = ("line",)
_BENT = ("curved", "curved", "rotated")
_FLAWS = {cut_close: 0.25, foreshortened: 0.15, from_few_pixels: 0.2}
_ON_PHOTOGRAPH_SHARE, _STRAIGHTENED_SHARE = 0.35, 0.4

Style = Callable[[RenderContext], StyledCrop]
Clutter = Mapping[Callable[[Surface, Random], None], float]


class Part(Protocol):
    @property
    def shares(self) -> tuple[float, float]:
        """Of the crops at each height. A line costs about three times as much as a word."""

    def render(self, height: int, rng: Random) -> tuple[Pixels, str]:
        """A grey crop of about that height, and its label. Raises `UnrenderableError`."""


@dataclass
class _Cluttered(RenderContext):
    further: Clutter = field(default_factory=dict)

    def add_clutter(self, surface: Surface, shares: Clutter) -> None:
        super().add_clutter(surface, {**shares, **self.further})


@dataclass(frozen=True)
class Rendered:
    shares: tuple[float, float]
    texts: Texts
    styles: Sequence[Style]
    fonts: FontPicker
    layouts: Sequence[str] = _PLAIN
    # Whether a camera took it, from any side and at any distance.
    is_photographed: bool = False
    # Bent text is small in its crop, so it is rendered larger, and keeps its detail if the crop is widened.
    fineness: float = 1
    # Besides its style's own.
    clutter: Clutter = field(default_factory=dict)

    def render(self, height: int, rng: Random) -> tuple[Pixels, str]:
        text, layout = self.texts(rng), rng.choice(self.layouts)
        ctx = _Cluttered(text, layout, round(height * self.fineness), "ltr", self.fonts, rng, further=self.clutter)
        crop = rng.choice(self.styles)(ctx)
        grey = crop.grey
        if self.is_photographed:
            if ctx.chance(_ON_PHOTOGRAPH_SHARE):
                grey = on_photograph(grey, crop.ink, rng)
            for flaw, share in _FLAWS.items():
                # Each of two rows has few pixels as it is.
                if ctx.chance(share) and (flaw, layout) != (from_few_pixels, "two-row"):
                    grey = flaw(grey, rng)
        if grey.shape[1] >= LINE_ASPECT * len(grey) and ctx.chance(_STRAIGHTENED_SHARE):
            shape = Preprocessing(
                colour="grey",
                height=height,
                stretch=1,
                min_width=1,
                max_width=DEFAULT_MAX_WIDTH,
                straighten=True,
                keep_marks=True,
            )
            grey = shape.apply(grey[:, :, None])[:, :, 0]
        return grey, label_for(text)


def rendered_parts(fonts: Sequence[Font]) -> list[Rendered]:
    def having(script: corpus.Script) -> FontPicker:
        return FontPicker([font for font in fonts if font.claims(script.letter)])

    parts = _latin_parts(having(corpus.LATIN))
    for script, share in ((corpus.CYRILLIC, 1), (corpus.GREEK, 0.5)):
        if (picker := having(script)).fonts:
            parts += _other_parts(script, picker, share)
    return parts


def real_parts(held_out: bool) -> list[Part]:
    return [
        RealLines("hand", (21, 19), held_out),
        RealLines("hand", (4, 2), held_out, is_number),
        RealLines("print", (2.5, 1), held_out),
        RealLines("unlabelled", (4, 1), held_out),
        RealDisplays((0.7, 0.3), held_out),
        NonText((2.5, 1)),
    ]


def _latin_parts(fonts: FontPicker) -> list[Rendered]:
    words, printed = corpus.Corpus(), [clean_print, clean_print, on_screen, receipt]
    hands, signs = [handwriting, scrawled_font, scrawled_font, penned, penned], [sign, shop_sign]
    plates = [plate, plate, plate, clean_print]
    flat, photographed = partial(Rendered, fonts=fonts), partial(Rendered, fonts=fonts, is_photographed=True)
    return [
        photographed((38, 7), words.word, signs),
        photographed((6, 1), corpus.short, signs),
        photographed((11, 3), words.word, signs, layouts=_BENT, fineness=1.5),
        photographed((9, 2), words.word, [sloping_sign], fineness=1.5),
        photographed((2, 1), words.phrase, signs),
        flat((2, 0.5), corpus.stencilled, [sign, sign, clean_print], layouts=[STACKED]),
        flat((4, 1), words.word, [*printed, old_print, dot_matrix, thermal]),
        flat((4, 1), words.line, [*printed, clean_print, sign]),
        flat((3.5, 0.5), words.entry, [*printed, thermal, thermal]),
        flat((1.5, 0.3), corpus.moment, [clean_print, receipt, thermal, thermal]),
        flat((5, 1), corpus.figure, [clean_print, old_print, thermal, handwriting], clutter={cell_walls: 0.5}),
        flat((0.8, 0.1), corpus.initial, [clean_print, old_print], clutter={lines_beside: 0.8}),
        flat((0.4, 0.1), corpus.filler, printed),
        flat((1.5, 2), words.old_line, [old_print]),
        flat((5.5, 5), words.line, hands),
        flat((4, 3), words.word, hands),
        flat((3, 2), corpus.number, [*hands, penned], clutter={cell_walls: 0.2}),
        flat((7, 4), corpus.amount, [*hands, penned]),
        photographed((10, 6), corpus.reading, [seven_segment] * 9 + [dot_matrix]),
        photographed((2, 1), corpus.wheels, [counter]),
        photographed((11, 36), corpus.registration, [plate]),
        flat((4, 3), corpus.serial, [code, code, code, dot_matrix, clean_print]),
        photographed((3, 10), corpus.registration, plates, layouts=["two-row"], fineness=1.25),
        flat((1, 3), words.phrase, [sign, clean_print], layouts=["two-row"]),
    ]


def _other_parts(script: corpus.Script, fonts: FontPicker, share: float) -> list[Rendered]:
    words, lines = corpus.Corpus(script), [clean_print, clean_print, on_screen, receipt, old_print, scrawled_font]
    return [
        Rendered((4 * share, share), words.word, [sign, sign, shop_sign, clean_print], fonts, is_photographed=True),
        Rendered((2 * share, share), words.line, lines, fonts),
    ]
