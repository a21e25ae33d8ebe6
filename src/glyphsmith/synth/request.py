"""Turning what a user asks to have drawn into a renderer, or saying why it cannot be drawn."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.messages import list_characters, log
from glyphsmith.core.settings.values import Colour
from glyphsmith.synth.displays import SEGMENT_CHARACTERS
from glyphsmith.synth.font_case import FontCase, UndrawableError
from glyphsmith.synth.fonts import Font, named_fonts, system_fonts
from glyphsmith.synth.layouts import LAYOUTS
from glyphsmith.synth.lookalikes import Lookalikes
from glyphsmith.synth.renderer import STYLES, Renderer
from glyphsmith.synth.texts import Texts, from_pattern, from_running_text, from_word_list
from glyphsmith.text.direction import direction_of

# How many texts are tried before any crop is written.
_TRIAL_TEXTS = 200
_MOST_NAMED = 10


@dataclass(frozen=True)
class Request:
    words: Path | None = None
    text: Path | None = None
    pattern: str | None = None
    # Draw look-alikes of these, in place of the three above.
    labels: Sequence[str] = ()
    fonts: Sequence[Path] = ()
    styles: Sequence[str] = ()
    layouts: Sequence[str] = ()


def prepare(request: Request, *, height: int, colour: Colour, seed: int) -> Renderer:
    _check_names("style", request.styles, STYLES)
    _check_names("layout", request.layouts, LAYOUTS)
    texts = _texts(request)
    rng = Random(seed)
    trial = [texts(rng) for _ in range(_TRIAL_TEXTS)]
    fonts = named_fonts(request.fonts) if request.fonts else system_fonts()
    # Whoever names fonts wants to see them, and segments and dots are drawn without one.
    fitting = [style for style in STYLES if not (request.fonts and style in ("seven-segment", "dot-matrix"))]
    renderer = Renderer(
        texts=texts,
        fonts=FontCase(fonts),
        styles=request.styles or fitting,
        layouts=request.layouts or ("line",),
        height=height,
        colour=colour,
        direction=direction_of(trial),
        seed=seed,
    )
    undrawable = []
    for number in range(_TRIAL_TEXTS):
        try:
            renderer.render(number)
        except UndrawableError as error:
            undrawable.append(str(error))
    if 2 * len(undrawable) > _TRIAL_TEXTS:
        raise RefusedError(f"Most of the texts cannot be drawn. {explain_undrawable(renderer, undrawable)}")
    if request.fonts:
        _name_lacking_fonts(fonts, trial)
    return renderer


def explain_undrawable(renderer: Renderer, texts: Sequence[str]) -> str:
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
    return f"{examples}. {cause}. Install a font that has them, or name one."


def _texts(request: Request) -> Texts:
    if request.labels:
        if lookalikes := Lookalikes(request.labels):
            return lookalikes
        raise RefusedError("The labels are too long or empty to draw others like them. Set `synth_share` to 0.")
    if [request.words, request.text, request.pattern].count(None) != 2:
        raise RefusedError("Say what the crops should read, with exactly one of `words`, `text` and `pattern`.")
    if request.pattern is not None:
        return from_pattern(request.pattern)
    return from_word_list(request.words) if request.words else from_running_text(request.text or Path())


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
