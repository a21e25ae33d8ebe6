"""From a loaded image to a network's input.

A crop is resized, never padded, to the nearest of a few widths. So its input depends on it alone,
every frame shows real pixels, and crops of like shape can share a batch.
"""

import math
from typing import Literal, Self

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from glyphsmith.images.loading import Pixels

Colour = Literal["grey", "rgb"]

WIDTH_STEP = 8
DEFAULT_MAX_WIDTH = 8192


def bucket_width(width: float) -> int:
    """Round up to a multiple of 8, and from 128 on to one of eight widths per doubling."""
    pixels = max(1, round(width))
    step = max(WIDTH_STEP, 1 << max(0, pixels.bit_length() - 4))
    return math.ceil(pixels / step) * step


class Preprocessing(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    colour: Colour
    height: int = Field(gt=0)
    stretch: float = Field(gt=0)
    min_width: int = Field(gt=0)
    max_width: int = Field(gt=0)

    @model_validator(mode="after")
    def _widths_are_ordered(self) -> Self:
        if self.min_width > self.max_width:
            raise ValueError("min_width is above max_width")
        return self

    @property
    def channels(self) -> int:
        return 1 if self.colour == "grey" else 3

    def width_for(self, aspect: float) -> int:
        return bucket_width(min(max(aspect * self.height * self.stretch, self.min_width), self.max_width))

    def apply(self, image: Pixels) -> Pixels:
        """RGB (any height, any width, 3) to (height, width, channels)."""
        width = self.width_for(image.shape[1] / image.shape[0])
        source = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if self.colour == "grey" else image
        # Area averaging avoids aliasing, but only when it shrinks both ways. So shrink first, then enlarge.
        shrunk = (min(width, source.shape[1]), min(self.height, source.shape[0]))
        source = cv2.resize(source, shrunk, interpolation=cv2.INTER_AREA)
        source = cv2.resize(source, (width, self.height), interpolation=cv2.INTER_LINEAR)
        return np.asarray(source, dtype=np.uint8).reshape(self.height, width, self.channels)
