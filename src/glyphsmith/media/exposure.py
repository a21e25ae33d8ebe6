"""Giving a dark or washed-out image the contrast that the detector is used to. The standalone export traces this."""

from typing import NamedTuple, Self

import numpy as np

from glyphsmith.core.tracing import choose, clamp, when
from glyphsmith.media import filters
from glyphsmith.media.loading import Pixels

_SAMPLE_SIDE = 128
# In grey levels. The room that is left at both ends is for the pixels that the sample passed over.
_FAINT_RANGE, _FULL_RANGE = 128, 208
# More would only bring out noise.
_MOST_GAIN = 12.0


class Exposure(NamedTuple):
    """The `gain` and `offset` that level an image. One that spans half of the grey levels stays as it is.

    `sample` is a square of its pixels. They are not averaged, so thin strokes keep their contrast.
    """

    sample: Pixels
    gain: float
    offset: float

    @classmethod
    def of(cls, image: Pixels) -> Self:
        sample = filters.interpolated(image, _SAMPLE_SIDE, _SAMPLE_SIDE)
        low, high = (own.astype(np.float32).item() for own in (sample.min(), sample.max()))
        gain = clamp(_FULL_RANGE / clamp(high - low, 1.0), high=_MOST_GAIN)
        return cls(sample, *choose(high - low < _FAINT_RANGE, (gain, 128 - gain * (low + high) / 2), (1.0, 0.0)))

    def levelled(self, image: Pixels) -> Pixels:
        return when(self.gain > 1, lambda: filters.amplified(image, self.gain, self.offset), image)
