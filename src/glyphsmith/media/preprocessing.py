"""From a loaded image to a network's input.

A crop is resized, never padded, to the nearest of a few widths. So its input depends on it alone,
every frame shows real pixels, and crops of like shape can share a batch. The standalone export traces this code.
"""

from collections.abc import Sequence
from itertools import product
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from glyphsmith.core.messages import ImageError
from glyphsmith.core.settings.values import Colour, KernelSize, Turn
from glyphsmith.core.tracing import Array, array, clamp, loop, picked, when
from glyphsmith.media import filters, straightening
from glyphsmith.media.loading import Pixels

WIDTH_STEP = 8
DEFAULT_MAX_WIDTH = 8192

# The rest are for the contrast-preserving grey conversion.
PLAIN_GREY = np.array([0.299, 0.587, 0.114])
# A mix that is fitted to a stamp or a highlighter would cancel faint ink beside it, unless each channel keeps a part.
_LEAST_WEIGHTS = PLAIN_GREY / 2
# Columns and rows. It is coarse, since images store colour at a lower resolution than brightness.
_SAMPLE = (32, 16)
_IDENTITY, _ONES = np.eye(3), np.ones(3, np.float32)
# A crop has one colour if the mix explains this share of its contrast, and barely sees a step below the second.
_ONE_COLOUR, _BARELY = 0.99, 0.35
# The parts of a crop that are judged each alone: an upper and a lower half, each cut into this many.
_PARTS_ACROSS = 16
# A part has strokes if its contrast is this share of the strongest part's, and has lost them below the second share.
_STROKES, _LOST = 0.3, 0.25
# Every mix in steps of a sixth.
_MIXES = np.array([mix for mix in product(range(-6, 7), repeat=3) if sum(map(abs, mix)) == 6 and sum(mix) >= 0]) / 6
# Where it costs little, all text stays on one side of its ground.
_MIX_MERITS = np.where(_MIXES.min(axis=1) < 0, 0.4, 1)


def bucket_width(width: float) -> int:
    """Round up to a multiple of 8, and from 128 on to one of eight widths per doubling."""
    pixels: int = clamp(round(width), 1)
    step: int = clamp(2 ** pixels.bit_length() // 16, WIDTH_STEP)
    return pixels + -pixels % step


def turned(image: Pixels, degrees: int) -> Pixels:
    """Clockwise, by a multiple of 90."""
    return np.rot90(image, -degrees // 90).copy() if degrees else image


class Preprocessing(BaseModel):
    """A `width` fixes the input's size. The crop and the blurs are measured in the image's own pixels."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    colour: Colour
    height: int = Field(gt=0)
    stretch: float = Field(gt=0)
    min_width: int = Field(gt=0)
    max_width: int = Field(gt=0)
    # A crop is widened towards `min_width` by no more than this factor.
    most_widening: float | None = Field(None, ge=1)
    width: int | None = Field(None, gt=0)
    views: int = Field(1, gt=0)
    crop_width: int | None = Field(None, gt=0)
    crop_height: int | None = Field(None, gt=0)
    # Contrast-preserving grey conversion.
    clearest_grey: bool = False
    threshold: int = Field(0, ge=0)
    median_blur: KernelSize = 0
    gaussian_blur: KernelSize = 0
    turn: Turn = 0
    straighten: bool = False
    # Only a crop that is so many times as wide as high is straightened. Others are words, or have several rows.
    straighten_from: float = Field(0, ge=0)
    # Far marks survive straightening, and faint ones the grey conversion. Earlier models were trained without this.
    keep_marks: bool = False

    @model_validator(mode="after")
    def _widths_are_ordered(self) -> Self:
        if self.min_width > self.max_width:
            raise ValueError("min_width is above max_width")
        return self

    @property
    def channels(self) -> int:
        return 1 if self.colour == "grey" else 3

    @property
    def starts_with_grey_conversion(self) -> bool:
        """The contrast-preserving one, of the image as it comes."""
        return self.clearest_grey and self.views == 1 and not (self.turn or self.crop_width or self.crop_height)

    def width_for(self, aspect: float) -> int:
        """Straightening can make a line wider than this."""
        if self.width:
            return self.width
        natural = aspect * self.height * self.stretch
        width = clamp(natural, self.min_width, self.max_width)
        if self.most_widening:
            width = clamp(width, high=natural * self.most_widening)
        return bucket_width(width)

    def describe(self) -> str:
        parts = [f"contrast-preserving {self.colour}" if self.clearest_grey else self.colour]
        if self.width:
            parts.append(f"{self.width}x{self.height}")
        else:
            parts.append(f"{self.height} high, stretch {self.stretch:g}, {self.min_width} to {self.max_width} wide")
        if self.straighten:
            parts.append("straightened")
        described = {"colour", "clearest_grey", "straighten", "height", "width", "stretch", "min_width", "max_width"}
        steps = self.model_dump(exclude={*described, "keep_marks"}, exclude_defaults=True)
        return ", ".join(parts + [f"{name.replace('_', ' ')} {value}" for name, value in steps.items()])

    def objection(self, image_width: int) -> str | None:
        if self.views > 1 and image_width % self.views:
            return (
                f"its width of {image_width} does not divide into {self.views} views. "
                "Put views of one size side by side."
            )
        return None

    def turned(self, image: Pixels) -> Pixels:
        return turned(image, self.turn)

    def apply(self, image: Pixels) -> Pixels:
        """Grey or RGB (any height, any width, 1 or 3) to (height, width, channels). Raises `ImageError`."""
        image = self.turned(image)
        if cause := self.objection(image.shape[1]):
            raise ImageError(cause)
        return self.fitted(image)

    def fitted(self, image: Pixels) -> Pixels:
        """The network's input, from an image that is turned already."""
        if self.straighten and self.straighten_from:
            is_line = image.shape[1] >= self.straighten_from * image.shape[0]
            return when(is_line, lambda: self._straightened(image), self._resized(image))
        return self._straightened(image) if self.straighten else self._resized(image)

    def _straightened(self, image: Pixels) -> Pixels:
        band = straightening.straightened(self.line_to_straighten(image), self.keep_marks)
        return filters.stretched(band, self.width_for(band.shape[1] / band.shape[0]), self.height)

    def _resized(self, image: Pixels) -> Pixels:
        width = self.width_for(image.shape[1] / image.shape[0]) // self.views
        if self.views == 1:
            return filters.stretched(self._filtered(image), width, self.height)
        columns = image.shape[1] // self.views
        views = (image[:, number * columns : (number + 1) * columns] for number in range(self.views))
        return np.concatenate([filters.stretched(self._filtered(view), width, self.height) for view in views], axis=1)

    def line_to_straighten(self, image: Pixels) -> Pixels:
        line, rows = self._filtered(image), straightening.DETAIL * self.height
        width = round(line.shape[1] * rows / line.shape[0])
        return filters.stretched(line, clamp(width, straightening.FEWEST_COLUMNS, straightening.MOST_COLUMNS), rows)

    def _filtered(self, view: Pixels) -> Pixels:
        if self.crop_height:
            view = view[_middle(view.shape[0], self.crop_height)]
        if self.crop_width:
            view = view[:, _middle(view.shape[1], self.crop_width // self.views)]
        if view.shape[2] > self.channels and self.clearest_grey:
            view = contrast_preserving_greys([view], self.keep_marks)[0][:, :, None]
        elif view.shape[2] != self.channels:
            view = filters.converted(view, self.channels)
        if self.threshold:
            view = filters.thresholded(view, self.threshold)
        if self.median_blur:
            view = filters.median_blurred(view, self.median_blur)
        if self.gaussian_blur:
            view = filters.gaussian_blurred(view, self.gaussian_blur)
        return view


def _middle(side: int, most: int) -> slice:
    kept = clamp(side, high=most)
    return slice((side - kept) // 2, (side + kept) // 2)


def contrast_preserving_greys(images: Sequence[Pixels], keep_marks: bool = False) -> list[Pixels]:
    """RGB (height, width, 3) to (height, width), by the mix of colours in which a crop's strokes stand out most.

    Plain grey loses text that differs in hue alone. An image without colour stays as it is. Each is judged alone, but
    small ones take a third of the time if they come together.
    """
    samples = np.concatenate([filters.interpolated(image, *_SAMPLE) for image in images])
    steps = _steps(samples).astype(np.float32).reshape(len(images), -1, 3)
    spreads = steps.swapaxes(1, 2) @ steps
    # Four rounds of power iteration towards their main direction. Starting from plain grey keeps dark text dark.
    one_round = spreads + _IDENTITY
    two_rounds = one_round @ one_round
    weights = two_rounds @ two_rounds @ PLAIN_GREY
    if keep_marks:
        weights = np.maximum(weights, 0)
        weights = np.maximum(weights / weights.sum(axis=1, keepdims=True), _LEAST_WEIGHTS)
    weights /= np.abs(weights).sum(axis=1, keepdims=True)
    doubtful = np.flatnonzero(_have_other_colours(steps, spreads, weights))

    def reconsidered() -> Array:
        # A graph has a single image, and could not pick from a list of them.
        chosen, result = picked(images, doubtful) if len(images) > 1 else images, weights.copy()
        result[doubtful] = _keeping_every_colour(chosen, weights[doubtful])
        return result

    weights = when(doubtful.size > 0, reconsidered, weights)
    # The offset keeps a mix with negative weights within 0 to 255.
    mixes = np.concatenate([weights, -255 * np.minimum(weights, 0).sum(axis=1, keepdims=True)], axis=1)
    return [filters.mixed(image, mix) for image, mix in zip(images, mixes, strict=True)]


def _steps(sample: Pixels) -> Array:
    """Differences between neighbours, so that strokes count and a gradual tint does not."""
    # Large arrays of floats would come fresh from the system each time, which costs more than the arithmetic.
    return np.subtract(sample[:, 1:], sample[:, :-1], dtype=np.int16)


def _have_other_colours(steps: Array, spreads: Array, weights: Array) -> Array:
    """A quick look for a strong step in a colour that `weights` barely see. Most crops have none."""
    along = (weights / np.sqrt(np.square(weights).sum(axis=1, keepdims=True))).astype(np.float32)[:, :, None]
    seen, sizes = np.square(steps @ along)[:, :, 0], np.square(steps) @ _ONES
    is_missed = (sizes > _STROKES**2 * sizes.max(axis=1, keepdims=True)) & (seen < _BARELY**2 * sizes)
    return (seen.sum(axis=1) < _ONE_COLOUR * _diagonals(spreads).sum(axis=-1)) & is_missed.any(axis=1)


def _keeping_every_colour(images: Sequence[Pixels], weights: Array) -> Array:
    """Where some characters have a colour that `weights` lose, the mix under which the faintest part is clearest."""
    steps = _steps(np.concatenate([filters.averaged(image, 8 * _PARTS_ACROSS + 1, 16) for image in images]))
    by_part = steps.reshape(-1, 2, 8, _PARTS_ACROSS, 8, 3).transpose(0, 1, 3, 5, 2, 4)
    channels = by_part.astype(np.float32, order="C").reshape(len(images), 2 * _PARTS_ACROSS, 3, 64)
    spreads = np.vecdot(channels[:, :, None], channels[:, :, :, None])
    # No mix gives a part more contrast than its strongest channel has.
    best = _diagonals(spreads).max(axis=2)
    has_strokes = best > _STROKES**2 * best.max(axis=1, keepdims=True)
    seen = np.vecdot(spreads.reshape(len(images), -1, 9), (weights[:, :, None] * weights[:, None]).reshape(-1, 1, 9))
    losing = np.flatnonzero((has_strokes & (seen <= _LOST**2 * best)).any(axis=1))

    def with_clearest(number: int, weights: Array) -> Array:
        at = losing[number]
        shares = spreads[at, has_strokes[at]] / best[at, has_strokes[at], None, None]
        faintest = ((_MIXES @ shares) * _MIXES).sum(axis=2).min(axis=0)
        weights[at] = array(_MIXES)[(faintest * _MIX_MERITS).argmax()]
        return weights

    return loop(losing.size, with_clearest, weights)


def _diagonals(spreads: Array) -> Array:
    return spreads.reshape(*spreads.shape[:-2], 9)[..., ::4]
