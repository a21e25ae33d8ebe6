"""Labelled crops from texts, fonts, styles and layouts. A crop follows from the seed and its number alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random

import cv2
import numpy as np

from glyphsmith.core.settings.values import Colour
from glyphsmith.media.loading import Pixels
from glyphsmith.synth import styles
from glyphsmith.synth.context import DrawContext, Picture
from glyphsmith.synth.effects import coloured
from glyphsmith.synth.font_case import FontCase, UndrawableError
from glyphsmith.synth.layouts import VIEWS
from glyphsmith.synth.texts import Texts
from glyphsmith.text.direction import Direction

STYLES: dict[str, Callable[[DrawContext], Picture]] = {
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


@dataclass(frozen=True)
class Rendered:
    """`pixels` is (height, width) in grey, or (height, width, 3)."""

    pixels: Pixels
    label: str
    style: str
    layout: str


@dataclass(frozen=True)
class Renderer:
    """A style or a layout that is listed twice is drawn twice as often."""

    texts: Texts
    fonts: FontCase
    styles: Sequence[str]
    layouts: Sequence[str] = ("line",)
    height: int = 48
    colour: Colour = "rgb"
    direction: Direction = "ltr"
    seed: int = 0

    def render(self, number: int) -> Rendered:
        """Raises `UndrawableError`, with the text, if none of the styles can draw this number's text."""
        rng = Random(f"{self.seed}/{number}")
        ctx = DrawContext(self.texts(rng), rng.choice(self.layouts), self.height, self.direction, self.fonts, rng)
        view_count = VIEWS if ctx.layout in _MULTI_VIEW_LAYOUTS else 1
        for style in dict.fromkeys(rng.sample(self.styles, len(self.styles))):
            try:
                views = [self._view(ctx, style, view) for view in range(view_count)]
            except UndrawableError:
                continue
            return Rendered(_side_by_side(views), ctx.text, style, ctx.layout)
        raise UndrawableError(ctx.text)

    def _view(self, ctx: DrawContext, style: str, number: int) -> Pixels:
        ctx.view_number = number
        picture = STYLES[style](ctx)
        return coloured(picture.grey, picture.ink, ctx.rng, picture.vividness) if self.colour == "rgb" else picture.grey


def _side_by_side(views: Sequence[Pixels]) -> Pixels:
    """At one width, so that a network can cut the crop into its views again."""
    if len(views) == 1:
        return views[0]
    size = round(np.mean([view.shape[1] for view in views])), len(views[0])
    return np.concatenate([cv2.resize(view, size) for view in views], axis=1, dtype=np.uint8)
