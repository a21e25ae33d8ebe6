"""Labelled crops from texts, fonts, styles and layouts. A crop follows from the seed and its number alone."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from random import Random
from unicodedata import east_asian_width

import cv2
import numpy as np

from glyphsmith.core.messages import RefusedError, list_characters, log
from glyphsmith.core.settings.values import Colour
from glyphsmith.media.loading import Pixels
from glyphsmith.synth import styles
from glyphsmith.synth.context import RenderContext, StyledCrop
from glyphsmith.synth.displays import SEGMENT_CHARACTERS
from glyphsmith.synth.effects import coloured
from glyphsmith.synth.fonts import Font, FontPicker, UnrenderableError, named_fonts, system_fonts
from glyphsmith.synth.texts import Lookalikes, Texts, from_pattern, from_running_text, from_word_list
from glyphsmith.synth.typesetting import LAYOUTS, VIEWS
from glyphsmith.text.direction import Direction, direction_of

STYLES: dict[str, Callable[[RenderContext], StyledCrop]] = {
    "print": styles.clean_print,
    "old-print": styles.old_print,
    "receipt": styles.receipt,
    "handwriting": styles.handwriting,
    "seven-segment": styles.seven_segment,
    "dot-matrix": styles.dot_matrix,
    "plate": styles.plate,
    "sign": styles.sign,
    "code": styles.code,
}
_MULTI_VIEW_LAYOUTS = ("multi-view", "partial-views")
# How many texts are tried before any crop is written.
_TRIAL_TEXTS = 200
_MOST_NAMED = 10


@dataclass(frozen=True)
class Rendered:
    """`pixels` is (height, width) in grey, or (height, width, 3)."""

    pixels: Pixels
    label: str


@dataclass(frozen=True)
class Renderer:
    """A style or a layout that is listed twice is chosen twice as often."""

    texts: Texts
    fonts: FontPicker
    styles: Sequence[str]
    layouts: Sequence[str] = ("line",)
    height: int = 48
    colour: Colour = "rgb"
    direction: Direction = "ltr"
    seed: int = 0

    def render(self, number: int) -> Rendered:
        """Raises `UnrenderableError`, with the text, if none of the styles can render this number's text."""
        rng = Random(f"{self.seed}/{number}")
        ctx = RenderContext(self.texts(rng), rng.choice(self.layouts), self.height, self.direction, self.fonts, rng)
        style, crop = in_any_style(ctx, self.styles)
        views = [self._pixels(crop, rng)]
        while ctx.layout in _MULTI_VIEW_LAYOUTS and len(views) < VIEWS:
            ctx.view_number = len(views)
            views.append(self._pixels(STYLES[style](ctx), rng))
        return Rendered(_side_by_side(views), ctx.text)

    def _pixels(self, crop: StyledCrop, rng: Random) -> Pixels:
        return coloured(crop.grey, crop.ink, rng, crop.vividness) if self.colour == "rgb" else crop.grey


def in_any_style(ctx: RenderContext, styles: Sequence[str]) -> tuple[str, StyledCrop]:
    """One of the styles that can render it, and the crop. Raises `UnrenderableError`."""
    for style in dict.fromkeys(ctx.rng.sample(styles, len(styles))):
        with suppress(UnrenderableError):
            return style, STYLES[style](ctx)
    raise UnrenderableError(ctx.text)


def _side_by_side(views: Sequence[Pixels]) -> Pixels:
    """At one width, so that a network can cut the crop into its views again."""
    if len(views) == 1:
        return views[0]
    size = round(np.mean([view.shape[1] for view in views])), len(views[0])
    return np.concatenate([cv2.resize(view, size) for view in views], axis=1, dtype=np.uint8)


@dataclass(frozen=True)
class SynthOptions:
    """What a user asks to have rendered."""

    words: Path | None = None
    text: Path | None = None
    pattern: str | None = None
    # Render look-alikes of these, in place of the three above.
    labels: Sequence[str] = ()
    fonts: Sequence[Path] = ()
    styles: Sequence[str] = ()
    layouts: Sequence[str] = ()


def make_renderer(options: SynthOptions, *, height: int, colour: Colour, seed: int) -> Renderer:
    """Tries some texts first, so that what cannot be rendered is refused before any work is done."""
    _check_names("style", options.styles, STYLES)
    _check_names("layout", options.layouts, LAYOUTS)
    fonts = FontPicker(named_fonts(options.fonts) if options.fonts else system_fonts())
    texts = _texts(options, fonts)
    rng = Random(seed)
    trial = [texts(rng) for _ in range(_TRIAL_TEXTS)]
    # Whoever names fonts wants to see them, and segments and dots need none.
    fitting = [style for style in STYLES if not (options.fonts and style in ("seven-segment", "dot-matrix"))]
    layouts = options.layouts or ("line",)
    renderer = Renderer(texts, fonts, options.styles or fitting, layouts, height, colour, direction_of(trial), seed)
    unrenderable = []
    for number in range(_TRIAL_TEXTS):
        try:
            renderer.render(number)
        except UnrenderableError as error:
            unrenderable.append(str(error))
    if 2 * len(unrenderable) > _TRIAL_TEXTS:
        raise RefusedError(f"Most of the texts cannot be rendered. {explain_unrenderable(renderer, unrenderable)}")
    if options.fonts:
        _name_lacking_fonts(fonts.fonts, trial)
    return renderer


def explain_unrenderable(renderer: Renderer, texts: Sequence[str]) -> str:
    examples = "For example, " + ", ".join(f'"{text}"' for text in list(dict.fromkeys(texts))[:3])
    if set(renderer.styles) == {"seven-segment"}:
        lacking = list_characters(sorted(set("".join(texts)) - SEGMENT_CHARACTERS), most=20)
        return f"{examples}. Characters that seven segments cannot show: {lacking}. Add another style."
    fonts = renderer.fonts.fonts
    where = ", ".join(font.name for font in fonts) if len(fonts) <= 3 else f"all {len(fonts):,} fonts"
    if missing := renderer.fonts.lacking("".join(texts)):
        cause = f"Characters missing from {where}: {list_characters(missing, most=20)}"
    else:
        cause = "No single font has all the characters of such a text"
    is_wide = any(east_asian_width(char) == "W" for char in missing or "".join(texts))
    package = "fonts-noto-cjk" if is_wide else "fonts-noto-core"
    return f"{examples}. {cause}. Install a font that has them, such as {package} on Debian and Ubuntu, or name one."


def renderable(texts: Sequence[str], fonts: FontPicker) -> list[str]:
    """Without the characters that no font has, such as the one Chinese character of a plate."""
    lacking = dict.fromkeys(map(ord, fonts.lacking("".join(texts))))
    return [text.translate(lacking) for text in texts]


def _texts(options: SynthOptions, fonts: FontPicker) -> Texts:
    if options.labels:
        kept = renderable(options.labels, fonts)
        # With too little left, the trial says which characters are lacking.
        is_enough = 2 * sum(map(len, kept)) > sum(map(len, options.labels))
        return Lookalikes(kept if is_enough else options.labels)
    if [options.words, options.text, options.pattern].count(None) != 2:
        raise RefusedError("Say what the crops should read, with exactly one of `words`, `text` and `pattern`.")
    if options.pattern is not None:
        return from_pattern(options.pattern)
    return from_word_list(options.words) if options.words else from_running_text(options.text or Path())


def _check_names(noun: str, names: Sequence[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise RefusedError(f"There is no {noun} `{name}`. Choose from: {', '.join(known)}.")


def _name_lacking_fonts(fonts: Sequence[Font], texts: Sequence[str]) -> None:
    characters = sorted(set("".join(texts)))
    gaps = [(font, gap) for font in fonts if (gap := [char for char in characters if not font.covers(char)])]
    for font, gap in gaps[:_MOST_NAMED]:
        log.warning("%s is not used for texts with characters that it lacks: %s.", font.name, list_characters(gap, 20))
    if len(gaps) > _MOST_NAMED:
        log.warning("%s more fonts lack some of the characters.", f"{len(gaps) - _MOST_NAMED:,}")
