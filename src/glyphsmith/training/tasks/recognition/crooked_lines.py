"""Whether a run's crops are lines that gain from being straightened, and how they measure afterwards."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from glyphsmith.core.errors import ImageError
from glyphsmith.document.page import Page
from glyphsmith.media.loading import Pixels, load_grey_or_rgb
from glyphsmith.media.preprocessing import Preprocessing
from glyphsmith.media.straightening import Midline

_MOST_MEASURED = 100
# Shorter texts have too few strokes to show their midline, and often lie among other things.
_LEAST_LENGTH, _LEAST_ASPECT = 12, 4
_FULL_BAND, _UPRIGHT_SLANT, _LEAST_CROOKED = 0.75, 0.25, 0.25


def are_crooked_lines(train: Sequence[Page], shape: Preprocessing) -> bool:
    """Whether many lean, or leave much of their height empty. Others would only be blurred, and read more slowly."""
    length, aspect = np.median([(len(item.text), item.aspect) for item in train], axis=0)
    if length < _LEAST_LENGTH or aspect < _LEAST_ASPECT:
        return False
    are_crooked = []
    for _, line in _lines(train, shape):
        midline = Midline.of(line)
        are_crooked.append(midline.band < _FULL_BAND * len(line) or abs(midline.slant) > _UPRIGHT_SLANT)
    return sum(are_crooked) > _LEAST_CROOKED * len(are_crooked)


def as_straightened(train: Sequence[Page], shape: Preprocessing) -> tuple[list[Page], float]:
    """Some of them, each only as high as its band; and the share of its height that a typical one keeps."""
    if not shape.straighten:
        return list(train), 1.0
    bands = [(item, Midline.of(line).band / len(line)) for item, line in _lines(train, shape)]
    if not bands:
        return list(train), 1.0
    cut = [replace(item, height=math.ceil(item.height * share)) for item, share in bands]
    return cut, float(np.median([share for _, share in bands]))


def _lines(train: Sequence[Page], shape: Preprocessing) -> Iterator[tuple[Page, Pixels]]:
    for item in train[:: math.ceil(len(train) / _MOST_MEASURED)]:
        # Training names the images that cannot be read.
        with suppress(ImageError):
            yield item, shape.line_to_straighten(shape.turned(load_grey_or_rgb(item.image.read())))
