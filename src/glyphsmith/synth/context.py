"""What a style is given to render one crop, and what it gives back."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from random import Random
from string import ascii_lowercase

from glyphsmith.media.loading import Canvas, Pixels
from glyphsmith.synth.fonts import Font, FontPicker, Kind
from glyphsmith.synth.layouts import DrawRow, arrange, partly_hidden, rotation_angle
from glyphsmith.synth.surface import Surface, SurfaceView
from glyphsmith.synth.typesetting import Typesetter
from glyphsmith.text.direction import Direction


@dataclass(frozen=True)
class StyledCrop:
    """`ink` shows where the label lies, and `vividness`, from 0 to 1, how strong its colours may be."""

    grey: Pixels
    ink: Canvas
    vividness: float


@cache
def _caption_font() -> Font:
    return Font()


@dataclass
class RenderContext:
    """One crop's text and random generator, with the steps that all styles share."""

    text: str
    layout: str
    height: int
    direction: Direction
    fonts: FontPicker
    rng: Random
    view_number: int = 0
    _font: Font | None = None

    def chance(self, share: float) -> bool:
        return self.rng.random() < share

    def sometimes(self, value: float, share: float) -> float:
        """`value` for this share of the crops, and 0 for the rest."""
        return value if self.chance(share) else 0

    def add_clutter(self, surface: Surface, shares: Mapping[Callable[[Surface, Random], None], float]) -> None:
        """Adds each kind of clutter to its share of the crops."""
        for add, share in shares.items():
            if self.chance(share):
                add(surface, self.rng)

    def typesetter(self, kinds: Mapping[Kind, float], tracking: float = 0, unevenness: float = 0) -> Typesetter:
        # The font is picked once, since several views show one object.
        self._font = self._font or self.fonts.pick(self.text, kinds, self.rng)
        if self._font.kind == "hand":
            # Spacing would tear joined handwriting apart.
            tracking = 0
        return Typesetter([self._font], self.direction, self.rng, tracking, self.rng.uniform(0.22, 0.45), unevenness)

    def small_print(self, longest: int) -> Pixels:
        letters = "".join(self.rng.choices(ascii_lowercase, k=self.rng.randint(2, longest)))
        letters = letters.upper() if self.chance(0.6) else letters.capitalize()
        font = self._font if self._font and self._font.covers(letters) else _caption_font()
        return Typesetter([font], "ltr", self.rng, self.rng.uniform(0, 0.2))(letters)

    def surface(self, draw_row: DrawRow, across: float, down: float, least_down: float = 0) -> Surface:
        """The text, with random margins of up to `across` and `down` rows. Narrow ones are the likeliest."""
        ink, row = arrange(self.text, draw_row, self.layout, self.rng)
        if self.layout == "partial-views":
            ink = partly_hidden(ink, self.view_number, len(self.text))
        left, right = (across * self.rng.random() ** 2 for _ in range(2))
        top, bottom = (least_down + (down - least_down) * self.rng.random() ** 1.5 for _ in range(2))
        return Surface(ink, row, (left, top, right, bottom))

    def view(
        self, surface: Surface, *, tilt: float, slant: float = 0, stretch: tuple[float, float] = (0.8, 1.25)
    ) -> SurfaceView:
        return surface.view(
            self.height,
            self.rng,
            angle=rotation_angle(self.layout, self.rng),
            slant=slant,
            stretch=math.exp(self.rng.uniform(math.log(stretch[0]), math.log(stretch[1]))),
            tilt=tilt * self.rng.random(),
        )
