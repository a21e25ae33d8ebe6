"""From RGB to a network's input, as in `media/preprocessing.py` and `media/contrast.py`."""

import cv2
import numpy as np

from glyphsmith.media import contrast
from glyphsmith.media.preprocessing import WIDTH_STEP, Preprocessing
from glyphsmith.standalone.pixels import linear, rounded, shrunk
from glyphsmith.standalone.straightening import straightened
from glyphsmith.standalone.values import BYTE, FLOAT, INT, Value, branch, constant, count_to, join, op, where

# The widths from which a bucket is twice as wide as before.
_DOUBLINGS = 2 ** np.arange(7, 16)


def network_input(image: Value, shape: Preprocessing) -> Value:
    """A batch of one."""
    for _ in range(shape.turn // 90):
        image = image[image.size(0) - 1 - count_to(image.size(0))].transpose(1, 0, 2)
    each = image.size(1) / shape.views
    views = [_filtered(image[:, each * number : each * (number + 1)], shape) for number in range(shape.views)]
    if shape.straighten:
        image = views[0] = straightened(views[0], shape.height, shape.channels, shape.keep_marks)
    size = _width_for(image, shape) / shape.views, constant(shape.height, INT)
    return join(*(linear(shrunk(view, *size), *size) for view in views), axis=1).to(BYTE)[None]


def _width_for(image: Value, shape: Preprocessing) -> Value:
    if shape.width:
        return constant(shape.width, INT)
    natural = image.size(1).to(FLOAT) * (shape.height * shape.stretch) / image.size(0).to(FLOAT)
    width = natural.clip(shape.min_width, shape.max_width)
    if shape.most_widening:
        width = op("Min", width, (natural * shape.most_widening).clip(1, shape.max_width))
    pixels = rounded(width)
    step = op("Max", ((pixels >= _DOUBLINGS).to(INT) * (_DOUBLINGS // 8)).max(), WIDTH_STEP)
    return (pixels + step - 1) / step * step


def _filtered(image: Value, shape: Preprocessing) -> Value:
    for axis, most in enumerate((shape.crop_height, shape.crop_width and shape.crop_width // shape.views)):
        if most:
            kept = op("Min", image.size(axis), most)
            image = image.take(count_to(kept) + (image.size(axis) - kept) / 2, axis)
    image = image.to(FLOAT)
    if shape.colour == "grey":
        weights = _clearest_weights(image, shape.keep_marks) if shape.clearest_grey else constant(contrast.PLAIN_GREY)
        grey = image.reshape(-1, 3) @ weights.column() - 255 * op("Min", weights, 0).sum()
        image = op("Round", grey).clip(0, 255).reshape(image.size(0), image.size(1), 1)
    if shape.threshold:
        image = where(image > shape.threshold, 255, 0)
    if shape.median_blur:
        middle = shape.median_blur**2 // 2
        image = _windows(image, shape.median_blur, is_mirrored=False).largest(middle + 1)[0].take(middle)
    if shape.gaussian_blur:
        kernel = cv2.getGaussianKernel(shape.gaussian_blur, 0)
        blurred = _windows(image, shape.gaussian_blur, is_mirrored=True) * np.outer(kernel, kernel).ravel()
        image = op("Floor", blurred.sum() + 0.5)
    return image


def _windows(image: Value, side: int, is_mirrored: bool) -> Value:
    """Each pixel's neighbours, along a further axis."""
    windows = image
    for axis in (1, 0):
        last = image.size(axis) - 1
        places = count_to(last + 1)[:, None] + (np.arange(side) - side // 2)
        if is_mirrored:
            places = last - abs(last - abs(places))
        windows = windows.take(places.clip(0, last), axis)
    return windows.transpose(0, 2, 4, 1, 3).reshape(0, 0, 0, -1)


def _clearest_weights(image: Value, keep_marks: bool) -> Value:
    sample = linear(image, *(constant(side, INT) for side in contrast.SAMPLE))
    steps = (sample[:, 1:] - sample[:, :-1]).reshape(-1, 3)
    spread = steps.transpose(1, 0) @ steps
    trace = (spread * np.eye(3)).sum().sum()
    # Scaled, so that its fourth power fits in float32.
    one_round = (spread + np.eye(3)) / (trace + 1)
    two_rounds = one_round @ one_round
    weights = (two_rounds @ two_rounds * contrast.PLAIN_GREY).sum()
    if keep_marks:
        weights = op("Max", weights, 0)
        weights = op("Max", weights / weights.sum(), contrast.LEAST_WEIGHTS)
    weights = weights / abs(weights).sum()

    along, sizes = weights / op("Sqrt", (weights * weights).sum()), (steps * steps).sum()
    seen = (steps * along).sum()
    is_barely_seen = (sizes > contrast.STROKES**2 * sizes.max()) & (seen * seen < contrast.BARELY**2 * sizes)
    has_other_colour = ((seen * seen).sum() < contrast.ONE_COLOUR * trace) & is_barely_seen.any()
    return branch(has_other_colour, lambda: [_keeping_every_colour(image, weights)], lambda: [weights])[0]


def _keeping_every_colour(image: Value, weights: Value) -> Value:
    sample = _resized_by_area(image, 8 * contrast.PARTS_ACROSS + 1, 16)
    steps = (sample[:, 1:] - sample[:, :-1]).reshape(2, 8, contrast.PARTS_ACROSS, 8, 3)
    steps = steps.transpose(0, 2, 1, 3, 4).reshape(-1, 64, 3)
    spreads, best = (steps.transpose(0, 2, 1) @ steps).reshape(-1, 9), (steps * steps).sum(1).max()
    has_strokes = (best > contrast.STROKES**2 * best.max())[:, None]

    def faintest(mixes: Value) -> Value:
        products = (mixes[:, :, None] * mixes[:, None]).reshape(-1, 9).transpose(1, 0)
        return where(has_strokes, spreads @ products / op("Max", best, 1)[:, None], 1).min(0)

    mixes = constant(contrast.MIXES)
    clearest = mixes[(faintest(mixes) * contrast.MIX_MERITS).argmax()]
    return where(faintest(weights[None]) > contrast.LOST**2, weights, clearest)


def _resized_by_area(image: Value, width: int, height: int) -> Value:
    """OpenCV averages only if neither side grows. Otherwise it blends the two pixels at each new pixel's start."""

    def blended() -> list[Value]:
        result = image
        for new in (height, width):
            old, places = result.size(0), constant(np.arange(new), INT)
            first = places * old / new
            share = (((places + 1) * old - (first + 1) * new).clip(0, 2**40) % old).to(FLOAT) / old.to(FLOAT)
            before, after = result[first], result[op("Min", first + 1, old - 1)]
            result = (before + (after - before) * share[:, None, None]).transpose(1, 0, 2)
        return [op("Round", result)]

    is_larger = (image.size(0) >= height) & (image.size(1) >= width)
    return branch(is_larger, lambda: [shrunk(image, constant(width, INT), constant(height, INT))], blended)[0]
