"""From a loaded image to a network's input.

A crop is resized, never padded, to the nearest of a few widths. So its input depends on it alone,
every frame shows real pixels, and crops of like shape can share a batch.
"""

import math
from typing import Self

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from glyphsmith.core.errors import ImageError
from glyphsmith.core.settings.values import Colour, KernelSize, Turn
from glyphsmith.media import straightening
from glyphsmith.media.contrast import clearest_grey
from glyphsmith.media.loading import Pixels

WIDTH_STEP = 8
DEFAULT_MAX_WIDTH = 8192


def bucket_width(width: float) -> int:
    """Round up to a multiple of 8, and from 128 on to one of eight widths per doubling."""
    pixels = max(1, round(width))
    step = max(WIDTH_STEP, 1 << max(0, pixels.bit_length() - 4))
    return math.ceil(pixels / step) * step


def turned(image: Pixels, degrees: int) -> Pixels:
    """Clockwise, by a multiple of 90."""
    return np.ascontiguousarray(np.rot90(image, -degrees // 90)) if degrees else image


def _resized(image: cv2.typing.MatLike, width: int, height: int) -> Pixels:
    # Area averaging avoids aliasing, but only when it shrinks both ways. So shrink first, then enlarge.
    rows, columns = image.shape[:2]
    if width < columns or height < rows:
        image = cv2.resize(image, (min(width, columns), min(height, rows)), interpolation=cv2.INTER_AREA)
    if width >= columns or height >= rows:
        image = cv2.resize(image, (width, height), interpolation=cv2.INTER_LINEAR)
    return np.asarray(image, dtype=np.uint8).reshape(height, width, -1)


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
    clearest_grey: bool = False
    threshold: int = Field(0, ge=0)
    median_blur: KernelSize = 0
    gaussian_blur: KernelSize = 0
    turn: Turn = 0
    straighten: bool = False
    # Far marks survive straightening, and faint ones the clearest grey. Earlier models were trained without this.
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
    def starts_with_clearest_grey(self) -> bool:
        """Of the image as it comes."""
        return self.clearest_grey and self.views == 1 and not (self.turn or self.crop_width or self.crop_height)

    def width_for(self, aspect: float) -> int:
        """Straightening can make a line wider than this."""
        if self.width:
            return self.width
        natural = aspect * self.height * self.stretch
        width = min(max(natural, self.min_width), self.max_width)
        if self.most_widening:
            width = min(width, natural * self.most_widening)
        return bucket_width(width)

    def describe(self) -> str:
        parts = [f"clearest {self.colour}" if self.clearest_grey else self.colour]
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
        if image_width % self.views:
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
        if self.straighten:
            band = straightening.straightened(self.line_to_straighten(image), self.keep_marks)
            return _resized(band, self.width_for(band.shape[1] / band.shape[0]), self.height)
        width = self.width_for(image.shape[1] / image.shape[0]) // self.views
        if self.views == 1:
            return _resized(self._filtered(image), width, self.height)
        return np.hstack([_resized(self._filtered(view), width, self.height) for view in np.hsplit(image, self.views)])

    def line_to_straighten(self, image: Pixels) -> Pixels:
        line, rows = self._filtered(image), straightening.DETAIL * self.height
        width = round(line.shape[1] * rows / line.shape[0])
        return _resized(line, min(max(width, straightening.FEWEST_COLUMNS), straightening.MOST_COLUMNS), rows)

    def _filtered(self, image: Pixels) -> cv2.typing.MatLike:
        source = self._in_colour(self._centre(image))
        if self.threshold:
            source = cv2.threshold(source, self.threshold, 255, cv2.THRESH_BINARY)[1]
        if self.median_blur:
            source = cv2.medianBlur(source, self.median_blur)
        if self.gaussian_blur:
            source = cv2.GaussianBlur(source, (self.gaussian_blur, self.gaussian_blur), 0)
        return source

    def _in_colour(self, view: Pixels) -> cv2.typing.MatLike:
        if view.shape[2] == self.channels:
            return view
        if self.colour == "rgb":
            return cv2.cvtColor(view, cv2.COLOR_GRAY2RGB)
        return clearest_grey(view, self.keep_marks) if self.clearest_grey else cv2.cvtColor(view, cv2.COLOR_RGB2GRAY)

    def _centre(self, view: Pixels) -> Pixels:
        height, width, _ = view.shape
        rows = min(height, self.crop_height or height)
        columns = min(width, self.crop_width // self.views if self.crop_width else width)
        top, left = (height - rows) // 2, (width - columns) // 2
        return view[top : top + rows, left : left + columns]
