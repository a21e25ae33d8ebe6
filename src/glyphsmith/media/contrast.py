"""Contrast-preserving grey conversion: the mix of a crop's colours in which its strokes stand out most.

Plain grey loses text that differs in hue alone. The standalone export traces this code.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np

from glyphsmith.core.tracing import Array, array, loop, picked, when
from glyphsmith.media import filters
from glyphsmith.media.loading import Pixels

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


def contrast_preserving_greys(images: Sequence[Pixels], keep_marks: bool = False) -> list[Pixels]:
    """RGB (height, width, 3) to (height, width). An image without colour stays as it is.

    Each is judged alone. Small ones take a third of the time if they come together.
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
