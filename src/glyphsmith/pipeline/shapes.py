"""Telling an image that is far from the shapes that a model learned from, such as a whole photograph.

A network can be sure of nonsense in such an image, and its calibration says nothing about it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from glyphsmith.media.loading import Pixels
from glyphsmith.media.preprocessing import Preprocessing
from glyphsmith.modelfile.spec import ModelSpec, Shapes, Span

# What the confidence of such an image is multiplied by. That keeps their order, and puts all under any threshold.
DOUBT = 0.1
# No camera's picture is lower, or wider for its height.
LEAST_PHOTO_HEIGHT, MOST_PHOTO_ASPECT = 80, 2.4
# Of a crop of one text, `fineness` is mostly under 1.6. Of a photograph, it is mostly over 2.
# The less else is known of an image, the more it takes.
FINE, VERY_FINE, FINEST = 1.7, 1.9, 2.1
COARSE_HEIGHT, FINE_HEIGHT = 24, 96
# A camera's long side over its short one. A crop that somebody cut seldom has just that shape.
FRAMES, FRAME_MARGIN = (4 / 3, 3 / 2, 16 / 9), 0.005
_TAIL, _FEWEST_FRAMES = 0.005, 0.02
# So many times as high as nearly all training crops, and as the typical one.
LARGER, FAR_LARGER = 1.2, 4
# The factors by which a photograph's aspect, any image's, and a character's may lie outside the training crops'.
PHOTO_MARGIN, CROP_MARGIN, CHARACTER_MARGIN = 1.15, 2, 1.3
# Between two rows of text lies a row of pixels with less than this share of the edges of either.
ROW_GAP = 0.4
_LOWERED = "the confidence is lowered"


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


def _is_frame(aspects: np.ndarray | float) -> np.ndarray:
    gaps = np.abs(np.abs(np.log(aspects))[..., None] - np.log(FRAMES))
    return np.asarray(gaps.min(axis=-1) < FRAME_MARGIN)


def _is_within(value: float, span: Span, margin: float) -> bool:
    return span[0] / margin <= value <= span[1] * margin


def is_shaped_like_photograph(width: int, height: int) -> bool:
    return height >= LEAST_PHOTO_HEIGHT and width < MOST_PHOTO_ASPECT * height


@dataclass(frozen=True, slots=True)
class ImageShape:
    """What is kept of an image's shape once it has been resized for the network."""

    width: int
    height: int
    is_photograph: bool

    @classmethod
    def of(cls, image: Pixels, shapes: Shapes | None, preprocessing: Preprocessing) -> Self:
        image = preprocessing.turned(image)
        height, width, _ = image.shape
        if not is_shaped_like_photograph(width, height):
            return cls(width, height, False)
        if shapes:
            return cls(width, height, _is_photograph(image, shapes))
        return cls(width, height, _is_plainly_photograph(image, preprocessing))

    def hint(self, spec: ModelSpec, crop: Pixels, characters: int) -> str | None:
        """Why a reading of so many characters in the network's input, `crop`, is not to be trusted, if it is not."""
        shapes = spec.shapes
        if self.is_photograph or (shapes and self._is_large_for_its_text(shapes, characters)):
            cause = "it looks like a whole photograph or page, or like text that runs up or down"
            remedy = "Cut the text out and turn it level, give its box with --crop, or add --whole to find it."
        elif shapes and self._has_odd_aspect(shapes, characters):
            cause, remedy = "its shape is unlike theirs", "Cut and turn the text as in those, or train on such images."
        elif shapes and spec.reads_text and self._may_lack_a_row(shapes, characters) and _has_two_rows(crop):
            cause, remedy = "it seems to have two rows of text", "Read each row alone, or train on such images too."
        else:
            return None
        learned = f"crops {shapes.describe()}" if shapes else "crops of one text"
        return (
            f"{_LOWERED}, since the model learned from {learned}. "
            f"This image is {self.width}x{self.height}, and {cause}. {remedy}"
        )

    def _is_large_for_its_text(self, shapes: Shapes, characters: int) -> bool:
        if not is_shaped_like_photograph(self.width, self.height):
            return False
        # Small text in a large picture is most often read as none.
        if not characters and self.height > FAR_LARGER * shapes.median_height:
            return True
        return self.height > LARGER * shapes.heights[1] and not self._has_usual_characters(shapes, characters)

    def _has_odd_aspect(self, shapes: Shapes, characters: int) -> bool:
        """A shorter or a longer text than any label is no cause, if its characters have their usual shape."""
        if _is_within(self.width / self.height, shapes.aspects, CROP_MARGIN):
            return False
        # A text that runs up or down can pass for one character.
        may_be_sideways = self.width < self.height and self.height > LARGER * shapes.heights[1]
        return may_be_sideways or not self._has_usual_characters(shapes, characters)

    def _may_lack_a_row(self, shapes: Shapes, characters: int) -> bool:
        """Two rows make an image compact. If both were read, they give more characters than one row would hold."""
        aspect, (narrowest, widest) = self.width / self.height, shapes.character_aspects
        each, is_compact = aspect / max(1, characters), aspect < shapes.aspects[0] / PHOTO_MARGIN
        return each > (narrowest / CHARACTER_MARGIN if is_compact else widest * CHARACTER_MARGIN)

    def _has_usual_characters(self, shapes: Shapes, characters: int) -> bool:
        return characters > 0 and _is_within(
            self.width / self.height / characters, shapes.character_aspects, CHARACTER_MARGIN
        )


def _has_two_rows(crop: Pixels) -> bool:
    edges = np.abs(np.diff(crop.astype(np.float32), axis=1)).sum(axis=(1, 2))
    above, below = np.maximum.accumulate(edges), np.maximum.accumulate(edges[::-1])[::-1]
    quarter = len(edges) // 4
    return bool((edges < ROW_GAP * np.minimum(above, below))[quarter : len(edges) - quarter].any())


def is_doubted(hint: str | None) -> bool:
    """Whether a reading's hint is about its image's shape."""
    return (hint or "").startswith(_LOWERED)


def _is_photograph(image: Pixels, shapes: Shapes) -> bool:
    """It takes two signs. Size alone does not tell, since a better camera gives larger crops."""
    height, width, _ = image.shape
    size = height / shapes.heights[1]
    has_odd_aspect = not _is_within(width / height, shapes.aspects, PHOTO_MARGIN)
    is_frame = height >= 2 * max(LEAST_PHOTO_HEIGHT, shapes.frame_height) and bool(_is_frame(width / height))
    if (has_odd_aspect or is_frame) and size > LARGER:
        return True
    if height > FAR_LARGER * shapes.median_height and (is_frame or fineness(image) > FINEST):
        return True
    return (has_odd_aspect or is_frame or size > 2) and fineness(image) > FINE


def may_know_photographs(preprocessing: Preprocessing) -> bool:
    """A model with a tall or a fixed input may have learned from such."""
    return bool(preprocessing.width) or preprocessing.height >= 64


def _is_plainly_photograph(image: Pixels, preprocessing: Preprocessing) -> bool:
    """For a model whose training crops are unknown."""
    height, width, _ = image.shape
    if may_know_photographs(preprocessing) or height < 1.5 * LEAST_PHOTO_HEIGHT:
        return False
    is_large_frame = height >= 3 * LEAST_PHOTO_HEIGHT and bool(_is_frame(width / height))
    return is_large_frame or fineness(image) > VERY_FINE


def fineness(image: Pixels) -> float:
    """How many times as much edge shows at four times the resolution. Large strokes show whole at either."""
    height, width, _ = image.shape
    fine = cv2.resize(image, (max(8, FINE_HEIGHT * width // height), FINE_HEIGHT), interpolation=cv2.INTER_AREA)
    fine = fine.astype(np.float32).reshape(FINE_HEIGHT, fine.shape[1], -1).mean(axis=2)
    coarse = cv2.resize(fine, (fine.shape[1] // 4, COARSE_HEIGHT), interpolation=cv2.INTER_AREA)
    fine_edges, coarse_edges = (
        len(grey) * sum(float(np.abs(np.diff(grey, axis=axis)).mean()) for axis in (0, 1)) for grey in (fine, coarse)
    )
    return fine_edges / max(coarse_edges, 1.0)
