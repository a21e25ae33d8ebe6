"""The mix of a crop's colours in which its strokes stand out most. Plain grey loses text that differs in hue alone."""

from collections.abc import Sequence
from itertools import product

import cv2
import numpy as np
from numpy.typing import NDArray

from glyphsmith.media.loading import Canvas, Pixels

Weights = NDArray[np.float64]

PLAIN_GREY = np.array([0.299, 0.587, 0.114])
# A mix that is fitted to a stamp or a highlighter would cancel faint ink beside it, unless each channel keeps a part.
LEAST_WEIGHTS = PLAIN_GREY / 2
# Columns and rows. It is coarse, since images store colour at a lower resolution than brightness.
SAMPLE = (32, 16)
_IDENTITY, _ONES = np.eye(3), np.ones(3, np.float32)
# A crop has one colour if the mix explains this share of its contrast, and barely sees a step below the second.
ONE_COLOUR, BARELY = 0.99, 0.35
# The parts of a crop that are judged each alone: an upper and a lower half, each cut into this many.
PARTS_ACROSS = 16
# A part has strokes if its contrast is this share of the strongest part's, and has lost them below the second share.
STROKES, LOST = 0.3, 0.25
# Every mix in steps of a sixth.
MIXES = np.array([mix for mix in product(range(-6, 7), repeat=3) if sum(map(abs, mix)) == 6 and sum(mix) >= 0]) / 6
# Where it costs little, all text stays on one side of its ground.
MIX_MERITS = np.where(MIXES.min(axis=1) < 0, 0.4, 1)


def clearest_grey(image: Pixels, keep_marks: bool = False) -> Pixels:
    """RGB (height, width, 3) to (height, width). An image without colour stays as it is."""
    return clearest_greys([image], keep_marks)[0]


def clearest_greys(images: Sequence[Pixels], keep_marks: bool = False) -> list[Pixels]:
    """Each is judged alone. Small ones take a third of the time if they come together."""
    steps = _steps([cv2.resize(image, SAMPLE) for image in images]).astype(np.float32).reshape(len(images), -1, 3)
    spreads = steps.swapaxes(1, 2) @ steps
    # Four rounds of power iteration towards their main direction. Starting from plain grey keeps dark text dark.
    one_round = spreads + _IDENTITY
    two_rounds = one_round @ one_round
    weights = two_rounds @ two_rounds @ PLAIN_GREY
    if keep_marks:
        weights = weights.clip(min=0)
        weights = np.maximum(weights / weights.sum(axis=1, keepdims=True), LEAST_WEIGHTS)
    weights /= np.abs(weights).sum(axis=1, keepdims=True)
    if (doubtful := np.flatnonzero(_have_other_colours(steps, spreads, weights))).size:
        weights[doubtful] = _keeping_every_colour([images[place] for place in doubtful.tolist()], weights[doubtful])
    # The offset keeps a mix with negative weights within 0 to 255.
    mixes = np.hstack([weights, -255 * np.minimum(weights, 0).sum(axis=1, keepdims=True)])[:, None]
    return [np.asarray(cv2.transform(image, mix), np.uint8) for image, mix in zip(images, mixes, strict=True)]


def _steps(samples: Sequence[cv2.typing.MatLike]) -> NDArray[np.int16]:
    """Differences between neighbours, so that strokes count and a gradual tint does not."""
    stacked = np.array(samples)
    # Large arrays of floats would come fresh from the system each time, which costs more than the arithmetic.
    return np.subtract(stacked[:, :, 1:], stacked[:, :, :-1], dtype=np.int16)


def _have_other_colours(steps: Canvas, spreads: Canvas, weights: Weights) -> NDArray[np.bool_]:
    """A quick look for a strong step in a colour that `weights` barely see. Most crops have none."""
    along = (weights / np.sqrt(np.square(weights).sum(axis=1, keepdims=True))).astype(np.float32)[:, :, None]
    seen, sizes = np.square(steps @ along)[:, :, 0], np.square(steps) @ _ONES
    is_missed = (sizes > STROKES**2 * sizes.max(axis=1, keepdims=True)) & (seen < BARELY**2 * sizes)
    return np.asarray((seen.sum(axis=1) < ONE_COLOUR * spreads.trace(axis1=1, axis2=2)) & is_missed.any(axis=1))


def _keeping_every_colour(images: Sequence[Pixels], weights: Weights) -> Weights:
    """Where some characters have a colour that `weights` lose, the mix under which the faintest part is clearest."""
    steps = _steps([cv2.resize(image, (8 * PARTS_ACROSS + 1, 16), interpolation=cv2.INTER_AREA) for image in images])
    by_part = steps.reshape(-1, 2, 8, PARTS_ACROSS, 8, 3).transpose(0, 1, 3, 5, 2, 4)
    channels = by_part.astype(np.float32, order="C").reshape(len(images), -1, 3, 64)
    spreads = np.vecdot(channels[:, :, None], channels[:, :, :, None])
    # No mix gives a part more contrast than its strongest channel has.
    best = spreads.diagonal(axis1=2, axis2=3).max(axis=2)
    has_strokes = best > STROKES**2 * best.max(axis=1, keepdims=True)
    seen = (spreads * weights[:, None, :, None] * weights[:, None, None, :]).sum(axis=(2, 3))
    weights = weights.copy()
    for place in np.flatnonzero((has_strokes & (seen <= LOST**2 * best)).any(axis=1)):
        shares = spreads[place, has_strokes[place]] / best[place, has_strokes[place], None, None]
        faintest = ((MIXES @ shares) * MIXES).sum(axis=2).min(axis=0)
        weights[place] = MIXES[np.argmax(faintest * MIX_MERITS)]
    return weights
