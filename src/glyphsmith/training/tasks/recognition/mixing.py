"""Rendered crops that take the place of some real ones in a batch, drawn as they are needed."""

from collections.abc import Sequence
from dataclasses import replace
from random import Random

import cv2
import numpy as np

from glyphsmith.core.messages import RefusedError
from glyphsmith.core.settings.schema import Settings
from glyphsmith.media.loading import Pixels
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.synth.fonts import UnrenderableError
from glyphsmith.synth.renderer import Renderer, SynthOptions, make_renderer, renderable
from glyphsmith.synth.texts import Lookalikes
from glyphsmith.text.alphabet import characters_of
from glyphsmith.text.direction import of_lines, to_logical, to_visual
from glyphsmith.training.tasks.recognition.learnable import has_room

_USUAL_SHARE = 0.3
# Enough to meet every character that is not very rare.
_TEXTS_FOR_ALPHABET = 20_000
# Of this many texts, the one nearest in length to the label that it replaces is drawn.
_CANDIDATES = 8


class Mix:
    def __init__(self, renderer: Renderer, share: float, has_own_texts: bool) -> None:
        self._renderer, self.share, self._has_own_texts = renderer, share, has_own_texts
        rng = Random(0)
        # Those that it teaches. Look-alikes get theirs in `cover`.
        self.characters = characters_of(renderer.texts(rng) for _ in range(_TEXTS_FOR_ALPHABET if has_own_texts else 0))

    def cover(self, labels: Sequence[str], alphabet: Sequence[str]) -> None:
        """A network forgets the characters that it is never shown, so look-alikes take in its whole alphabet."""
        if not self._has_own_texts:
            fonts = self._renderer.fonts
            self.characters = characters_of(renderable(alphabet, fonts))
            self._renderer = replace(self._renderer, texts=Lookalikes(renderable(labels, fonts), self.characters))

    def stand_in(self, number: int, label: str, columns: int, spec: ModelSpec) -> tuple[Pixels, str] | None:
        """A crop and its label in place of the real one, or None to keep that. `number` seeds the choice."""
        rng = Random(f"mix/{self._renderer.seed}/{number}")
        if rng.random() >= self.share:
            return None
        candidates = (self._renderer.texts(rng) for _ in range(_CANDIDATES))
        fitting = [text for text in candidates if set(text).issubset(spec.alphabet) and has_room(spec, text, columns)]
        if not fitting:
            return None
        text = min(fitting, key=lambda text: abs(len(text) - len(label)))
        shape, typed, direction = spec.preprocessing, text, of_lines(spec.direction)
        if direction == "visual":
            # A font draws what is typed, and these labels say how it looks.
            typed, direction = to_logical(text, "ltr"), "ltr"
            if to_visual(typed, direction) != text:
                return None
        renderer = replace(
            self._renderer, texts=lambda _: typed, height=shape.height, colour=shape.colour, direction=direction
        )
        try:
            pixels = renderer.render(number).pixels
        except UnrenderableError:
            return None
        fitted = np.asarray(cv2.resize(pixels, (columns, shape.height)), dtype=np.uint8)
        return fitted.reshape(shape.height, columns, shape.channels), text


def mix_for(settings: Settings, labels: Sequence[str]) -> Mix | None:
    options = SynthOptions(
        words=settings.synth_words,
        text=settings.synth_text,
        pattern=settings.synth_pattern,
        fonts=settings.synth_fonts,
        styles=settings.synth_styles,
        layouts=settings.synth_layouts,
    )
    share = settings.synth_share
    if share is None and options != SynthOptions():
        share = _USUAL_SHARE
    if not share:
        return None
    has_own_texts = (options.words, options.text, options.pattern) != (None, None, None)
    if not has_own_texts:
        options = replace(options, labels=labels)
    return Mix(make_renderer(options, height=32, colour="grey", seed=settings.seed), share, has_own_texts)


def unasked_mix(settings: Settings, labels: Sequence[str]) -> Mix | None:
    """Look-alikes of the labels. Nobody asked for them, so it is no error if this machine's fonts cannot draw them."""
    try:
        return mix_for(settings.model_copy(update={"synth_share": _USUAL_SHARE}), labels)
    except RefusedError:
        return None
