"""Doubting an image that is unlike the training crops, as in `pipeline/shapes.py`."""

import numpy as np

from glyphsmith.media.preprocessing import Preprocessing
from glyphsmith.modelfile.spec import ModelSpec, Shapes, Span
from glyphsmith.pipeline import shapes as original
from glyphsmith.pipeline.shapes import FAR_LARGER, LARGER, LEAST_PHOTO_HEIGHT
from glyphsmith.standalone.pixels import linear, shrunk
from glyphsmith.standalone.values import BOOL, FLOAT, INT, Value, branch, constant, op, where


def doubt_for(image: Value, crop: Value, characters: Value, spec: ModelSpec) -> Value:
    """What the confidence of a reading of so many characters is multiplied by. `crop` is the network's input."""
    if spec.preprocessing.turn % 180:
        image = image.transpose(1, 0, 2)
    shapes, (height, aspect) = spec.shapes, _height_and_aspect(image)
    may_be_photograph = (height >= LEAST_PHOTO_HEIGHT) & (aspect < original.MOST_PHOTO_ASPECT)
    (is_odd,) = branch(
        may_be_photograph,
        lambda: [_is_photograph(image, shapes) if shapes else _is_plainly_photograph(image, spec.preprocessing)],
        lambda: [constant(False, BOOL)],
    )
    if shapes:
        is_larger = height > LARGER * shapes.heights[1]
        each = aspect / op("Max", characters, 1)
        is_unusual = characters.equals(0) | ~_is_within(each, shapes.character_aspects, original.CHARACTER_MARGIN)
        is_far_larger = characters.equals(0) & (height > FAR_LARGER * shapes.median_height)
        is_odd |= may_be_photograph & (is_far_larger | (is_larger & is_unusual))
        is_odd |= ~_is_within(aspect, shapes.aspects, original.CROP_MARGIN) & (((aspect < 1) & is_larger) | is_unusual)
        if spec.reads_text:
            is_compact = aspect < shapes.aspects[0] / original.PHOTO_MARGIN
            narrowest, widest = shapes.character_aspects
            most = where(is_compact, narrowest / original.CHARACTER_MARGIN, widest * original.CHARACTER_MARGIN)
            is_odd |= (each > most) & _has_two_rows(crop, spec.preprocessing.height)
    return where(is_odd, original.DOUBT, 1)


def _has_two_rows(crop: Value, height: int) -> Value:
    pixels = crop.to(FLOAT)
    edges = abs(pixels[:, 1:] - pixels[:, :-1]).sum().sum()
    up_to = np.tri(height, dtype=np.float32)
    above, below = ((edges * rows).max() for rows in (up_to, up_to.T))
    return (edges < original.ROW_GAP * op("Min", above, below))[height // 4 : height - height // 4].any()


def _is_photograph(image: Value, shapes: Shapes) -> Value:
    (height, aspect), fineness = _height_and_aspect(image), _fineness(image)
    size = height / shapes.heights[1]
    is_frame = (height >= 2 * max(LEAST_PHOTO_HEIGHT, shapes.frame_height)) & _is_frame(aspect)
    has_odd_shape = ~_is_within(aspect, shapes.aspects, original.PHOTO_MARGIN) | is_frame
    return (
        (has_odd_shape & (size > LARGER))
        | ((height > FAR_LARGER * shapes.median_height) & (is_frame | (fineness > original.FINEST)))
        | ((has_odd_shape | (size > 2)) & (fineness > original.FINE))
    )


def _is_plainly_photograph(image: Value, preprocessing: Preprocessing) -> Value:
    if original.may_know_photographs(preprocessing):
        return constant(False, BOOL)
    height, aspect = _height_and_aspect(image)
    is_large_frame = (height >= 3 * LEAST_PHOTO_HEIGHT) & _is_frame(aspect)
    return (height >= 1.5 * LEAST_PHOTO_HEIGHT) & (is_large_frame | (_fineness(image) > original.VERY_FINE))


def _height_and_aspect(image: Value) -> tuple[Value, Value]:
    height = image.size(0).to(FLOAT)
    return height, image.size(1).to(FLOAT) / height


def _is_frame(aspect: Value) -> Value:
    return abs(abs(op("Log", aspect)) - np.log(original.FRAMES)).min() < original.FRAME_MARGIN


def _is_within(value: Value, span: Span, margin: float) -> Value:
    return (value >= span[0] / margin) & (value <= span[1] * margin)


def _fineness(image: Value) -> Value:
    def edges(grey: Value) -> Value:
        steps = (abs(own[1:] - own[:-1]).reshape(-1) for own in (grey, grey.transpose(1, 0, 2)))
        down, across = (own.sum() / own.size().to(FLOAT) for own in steps)
        return grey.size(0).to(FLOAT) * (down + across)

    size = op("Max", original.FINE_HEIGHT * image.size(1) / image.size(0), 8), constant(original.FINE_HEIGHT, INT)
    fine = linear(shrunk(image.to(FLOAT), *size), *size).sum().column() / 3
    # In sixteenths, since `shrunk` rounds.
    coarse = shrunk(16 * fine, size[0] / 4, constant(original.COARSE_HEIGHT, INT)) / 16
    return edges(fine) / op("Max", edges(coarse), 1)
