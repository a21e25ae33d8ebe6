"""Telling an image that is far from the shapes that a model learned from, such as a whole photograph.

A network can be sure of nonsense in such an image, and its calibration says nothing about it.
The standalone export traces this code, all but the hints.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from glyphsmith.core.tracing import Array, choose, clamp, when
from glyphsmith.media import filters
from glyphsmith.media.loading import Pixels
from glyphsmith.media.preprocessing import Preprocessing
from glyphsmith.modelfile.spec import ModelSpec, Shapes, Span

# What the confidence of such an image is multiplied by. That keeps their order, and puts all under any threshold.
DOUBT = 0.1
# No camera's picture is lower, or wider for its height.
_LEAST_PHOTO_HEIGHT, _MOST_PHOTO_ASPECT = 80, 2.4
# Of a crop of one text, `fineness` is mostly under 1.6. Of a photograph, it is mostly over 2.
# The less else is known of an image, the more it takes.
FINE, _VERY_FINE, _FINEST = 1.7, 1.9, 2.1
_COARSE_HEIGHT, _FINE_HEIGHT = 24, 96
# A camera's long side over its short one. A crop that somebody cut seldom has just that shape.
_FRAMES, _FRAME_MARGIN = (4 / 3, 3 / 2, 16 / 9), 0.005
_TAIL, _FEWEST_FRAMES = 0.005, 0.02
# So many times as high as nearly all training crops, and as the typical one.
_LARGER, _FAR_LARGER = 1.2, 4
# The factors by which a photograph's aspect, any image's, and a character's may lie outside the training crops'.
_PHOTO_MARGIN, _CROP_MARGIN, _CHARACTER_MARGIN = 1.15, 2, 1.3
# Between two rows of text lies a row of pixels with less than this share of the edges of either.
_ROW_GAP = 0.4
_LOWERED = "the confidence is lowered"
# For each of `ImageShape.doubts`, its cause and its remedy.
_HINTS = (
    "it looks like a whole photograph or page, or like text that runs up or down. "
    "Cut the text out and turn it level, give its box with --crop, or add --whole to find it.",
    "its shape is unlike theirs. Cut and turn the text as in those, or train on such images.",
    "it seems to have two rows of text. Read each row alone, or train on such images too.",
)


def measure_shapes(crops: Sequence[tuple[int, int, int]]) -> Shapes:
    """From each training crop's width, height and number of characters."""
    widths, heights, lengths = np.array(crops, dtype=float).T
    aspects = widths / heights
    return Shapes(
        heights=_span(heights),
        aspects=_span(aspects),
        character_aspects=_span(aspects / lengths.clip(1)),
        median_height=float(np.median(heights)),
        frame_height=float(np.quantile(np.where(_is_frame(aspects), heights, 0), 1 - _FEWEST_FRAMES)),
    )


def _span(values: np.ndarray) -> Span:
    low, high = np.quantile(values, (_TAIL, 1 - _TAIL)).round(3).tolist()
    return low, high


def _is_frame(aspects: Array) -> Array:
    return np.abs(np.abs(np.log(aspects))[..., None] - np.log(_FRAMES)).min(axis=-1) < _FRAME_MARGIN


def _is_outside(value: float, span: Span, margin: float) -> bool:
    return (value < span[0] / margin) | (value > span[1] * margin)


def is_shaped_like_photograph(width: int, height: int) -> bool:
    return (height >= _LEAST_PHOTO_HEIGHT) & (width < _MOST_PHOTO_ASPECT * height)


def is_doubted(hint: str | None) -> bool:
    """Whether a reading's hint is about its image's shape."""
    return (hint or "").startswith(_LOWERED)


class ImageShape(NamedTuple):
    """What is kept of an image's shape once it has been resized for the network."""

    width: int
    height: int
    is_photograph: bool

    @classmethod
    def of(cls, image: Pixels, shapes: Shapes | None, preprocessing: Preprocessing) -> Self:
        image = preprocessing.turned(image)
        height, width, _ = image.shape

        def is_photograph() -> Array:
            return _is_photograph(image, shapes) if shapes else _is_plainly_photograph(image, preprocessing)

        return cls(width, height, when(is_shaped_like_photograph(width, height), is_photograph, False))

    def hint(self, spec: ModelSpec, crop: Pixels, characters: int) -> str | None:
        """Why a reading of so many characters in the network's input, `crop`, is not to be trusted, if it is not."""
        doubts = self.doubts(spec, crop, characters)
        if not any(doubts):
            return None
        learned = f"crops {spec.shapes.describe()}" if spec.shapes else "crops of one text"
        return (
            f"{_LOWERED}, since the model learned from {learned}. "
            f"This image is {self.width}x{self.height}, and {_HINTS[doubts.index(True)]}"
        )

    def doubts(self, spec: ModelSpec, crop: Pixels, characters: int) -> tuple[bool, bool, bool]:
        """Whether it is a photograph, whether its aspect is odd, and whether it has a row of text that went unread."""
        shapes, (width, height, is_photograph) = spec.shapes, self
        if not shapes:
            return is_photograph, False, False
        aspect, is_larger, is_empty = width / height, height > _LARGER * shapes.heights[1], characters == 0
        each = aspect / clamp(characters, 1)
        has_odd_characters = is_empty | _is_outside(each, shapes.character_aspects, _CHARACTER_MARGIN)
        # Small text in a large picture is most often read as none.
        is_large = (is_larger & has_odd_characters) | (is_empty & (height > _FAR_LARGER * shapes.median_height))
        # A text that is shorter or longer than any label is no cause, if its characters have their usual shape.
        # But one that runs up or down can pass for one character.
        is_odd = _is_outside(aspect, shapes.aspects, _CROP_MARGIN) & (has_odd_characters | (is_larger & (aspect < 1)))
        # Two rows make an image compact. If both were read, they give more characters than one row would hold.
        is_compact, (narrowest, widest) = aspect < shapes.aspects[0] / _PHOTO_MARGIN, shapes.character_aspects
        has_few = each > choose(is_compact, narrowest / _CHARACTER_MARGIN, widest * _CHARACTER_MARGIN)
        lacks_row = spec.reads_text and when(has_few, lambda: _has_two_rows(crop), False)
        return is_photograph | (is_shaped_like_photograph(width, height) & is_large), is_odd, lacks_row


def _has_two_rows(crop: Pixels) -> Array:
    edges = _edges(crop.astype(np.float32), axis=1).sum(axis=(1, 2))
    above, below = np.maximum.accumulate(edges), np.maximum.accumulate(edges[::-1])[::-1]
    quarter = len(edges) // 4
    return (edges < _ROW_GAP * np.minimum(above, below))[quarter : len(edges) - quarter].any()


def _is_photograph(image: Pixels, shapes: Shapes) -> Array:
    """It takes two signs. Size alone does not tell, since a better camera gives larger crops."""
    height, width, _ = image.shape
    size, is_far_larger = height / shapes.heights[1], height > _FAR_LARGER * shapes.median_height
    is_frame = (height >= 2 * max(_LEAST_PHOTO_HEIGHT, shapes.frame_height)) & _is_frame(width / height)
    has_odd_shape = is_frame | _is_outside(width / height, shapes.aspects, _PHOTO_MARGIN)
    is_plain, is_suspect = (has_odd_shape & (size > _LARGER)) | (is_frame & is_far_larger), has_odd_shape | (size > 2)
    is_open = ~is_plain & (is_suspect | is_far_larger)
    return when(is_open, lambda: fineness(image) > choose(is_suspect, FINE, _FINEST), is_plain)


def _is_plainly_photograph(image: Pixels, preprocessing: Preprocessing) -> Array:
    """For a model whose training crops are unknown. One with a tall or a fixed input may have learned from such."""
    if preprocessing.width or preprocessing.height >= 64:
        return False
    height, width, _ = image.shape
    is_large_frame = (height >= 3 * _LEAST_PHOTO_HEIGHT) & _is_frame(width / height)
    is_open = ~is_large_frame & (height >= 1.5 * _LEAST_PHOTO_HEIGHT)
    return when(is_open, lambda: fineness(image) > _VERY_FINE, is_large_frame)


def fineness(image: Pixels) -> float:
    """How many times as much edge shows at four times the resolution. Large strokes show whole at either."""
    width = clamp(_FINE_HEIGHT * image.shape[1] // image.shape[0], 8)
    fine = filters.averaged(image, width, _FINE_HEIGHT).astype(np.float32).mean(axis=2, keepdims=True)
    coarse = filters.averaged(fine, width // 4, _COARSE_HEIGHT)
    fine_edges, coarse_edges = (
        len(grey) * (_edges(grey, axis=0).mean().item() + _edges(grey, axis=1).mean().item()) for grey in (fine, coarse)
    )
    ratio: float = fine_edges / clamp(coarse_edges, 1.0)
    return ratio


def _edges(image: Array, axis: int) -> Array:
    return np.abs(image[:, 1:] - image[:, :-1] if axis else image[1:] - image[:-1])
