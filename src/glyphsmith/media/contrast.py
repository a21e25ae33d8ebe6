"""The mix of a crop's colours in which its strokes stand out most. Plain grey loses text that differs in hue alone."""

import math
from itertools import product

import cv2
import numpy as np
from numpy.typing import NDArray

from glyphsmith.media.loading import Pixels

Weights = NDArray[np.float64]

PLAIN_GREY = np.array([0.299, 0.587, 0.114])
# Columns and rows. It is coarse, since images store colour at a lower resolution than brightness.
SAMPLE = (32, 16)
_IDENTITY, _ONES = np.eye(3), np.ones(3)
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


def clearest_grey(image: Pixels) -> Pixels:
    """RGB (height, width, 3) to (height, width). An image without colour stays as it is."""
    sample = cv2.resize(image, SAMPLE).astype(np.float32)
    # Differences between neighbours, so that strokes count and a gradual tint does not.
    steps = (sample[:, 1:] - sample[:, :-1]).reshape(-1, 3)
    spread = steps.T @ steps
    # Four rounds of power iteration towards their main direction. Starting from plain grey keeps dark text dark.
    one_round = spread + _IDENTITY
    two_rounds = one_round @ one_round
    weights = two_rounds @ two_rounds @ PLAIN_GREY
    weights /= np.abs(weights).sum()
    if _has_other_colour(steps, spread, weights):
        weights = _keeping_every_colour(image, weights)
    # The offset keeps a mix with negative weights within 0 to 255.
    mix = weights.tolist()
    offset = -255 * sum(weight for weight in mix if weight < 0)
    return np.asarray(cv2.transform(image, np.array([[*mix, offset]])), dtype=np.uint8)


def _has_other_colour(steps: NDArray[np.float32], spread: NDArray[np.float32], weights: Weights) -> bool:
    """A quick look for a strong step in a colour that `weights` barely see. Most crops have none."""
    along = weights / math.sqrt(weights @ weights)
    if along @ spread @ along >= ONE_COLOUR * spread.trace():
        return False
    sizes = np.square(steps) @ _ONES
    return bool(((sizes > STROKES**2 * sizes.max()) & (np.square(steps @ along) < BARELY**2 * sizes)).any())


def _keeping_every_colour(image: Pixels, weights: Weights) -> Weights:
    """If some characters have a colour that `weights` lose, the mix under which the faintest part is clearest."""
    sample = cv2.resize(image, (8 * PARTS_ACROSS + 1, 16), interpolation=cv2.INTER_AREA).astype(np.float32)
    steps = (sample[:, 1:] - sample[:, :-1]).reshape(2, 8, PARTS_ACROSS, 8, 3).swapaxes(1, 2).reshape(-1, 64, 3)
    spreads = steps.swapaxes(1, 2) @ steps
    # No mix gives a part more contrast than its strongest channel has.
    best = spreads.diagonal(axis1=1, axis2=2).max(axis=1)
    has_strokes = best > STROKES**2 * best.max()
    if not has_strokes.any():
        return weights
    shares = spreads[has_strokes] / best[has_strokes, None, None]
    if (weights @ shares @ weights).min() > LOST**2:
        return weights
    faintest = ((MIXES @ shares) * MIXES).sum(axis=2).min(axis=0)
    return np.asarray(MIXES[np.argmax(faintest * MIX_MERITS)])
