"""Deriving the locator's settings from the labelled boxes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from glyphsmith.core.settings.schema import Settings
from glyphsmith.data.whole_images import WholeImage
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.modelfile.locator import LocatorSpec

# Along and across a text, in its heights. They cover the locator's usual error.
MARGINS = (0.2, 0.06)
# Of a run's time, the reader gets about this much.
READERS_SHARE = 0.55
# In the locator's pixels. Each leaves room for a camera that stands a third nearer or further.
_SMALL_TEXT, _USUAL_TEXT, _LARGE_TEXT = 9, 14, 42
_SIZE_STEP, _LEAST_SIZE, _MOST_ENLARGED = 3, 96, 1.5
_PATCHES, _RATE = 4, 2e-3


def locator_for(settings: Settings, images: Sequence[WholeImage]) -> LocatorSpec:
    """The smallest size at which small texts can still be seen, since time grows with its square."""
    sizes = [math.sqrt(image.width * image.height) for image in images]
    shares = [
        Rectangle.of(box.corners).height / size
        for image, size in zip(images, sizes, strict=True)
        for box in image.boxes
        if box.corners and not box.ignored
    ]
    (small, usual, large), trained_size = np.quantile(shares, (0.05, 0.5, 0.97)).tolist(), float(np.median(sizes))
    finest = min(max(_SMALL_TEXT / small, _USUAL_TEXT / usual), _MOST_ENLARGED * trained_size, 10_000)
    chosen = [max(_LEAST_SIZE, round(finest))]
    while chosen[0] * large > _LARGE_TEXT and chosen[0] >= 16 * _SIZE_STEP:
        chosen.insert(0, round(chosen[0] / _SIZE_STEP))
    return LocatorSpec(
        sizes=sorted(settings.locator_sizes or chosen), trained_size=round(trained_size), margins=MARGINS
    )


def locator_settings(settings: Settings, locator: LocatorSpec, growth: float) -> dict[str, Any]:
    """`growth` is how many times the usual batch this run can afford."""
    return {
        "locator_sizes": locator.sizes,
        "locator_patches": settings.locator_patches or round(_PATCHES * math.sqrt(growth)),
        "locator_rate": settings.locator_rate or _RATE,
    }
