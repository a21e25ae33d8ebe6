"""Two kinds of image that a model of crops can be sure of nonsense in: a photograph, and a text of two rows.

The standalone export traces the measures.
"""

from collections.abc import Sequence

import numpy as np

from glyphsmith.core.tracing import Array, choose, clamp, when
from glyphsmith.media import filters
from glyphsmith.media.loading import Pixels
from glyphsmith.modelfile.spec import ModelSpec, Shapes, Span

# No camera's picture is lower, or wider for its height.
_LEAST_PHOTO_HEIGHT, _MOST_PHOTO_ASPECT = 80, 2.4
_COARSE_HEIGHT, _FINE_HEIGHT = 24, 96
_MEAN_OF_CHANNELS = np.array([1 / 3, 1 / 3, 1 / 3, 0])
# A camera's long side over its short one. A crop that somebody cut seldom has just that shape.
_FRAMES, _FRAME_MARGIN = (4 / 3, 3 / 2, 16 / 9), 0.005
_TAIL, _FEWEST_FRAMES = 0.005, 0.02
# So many times as high as nearly all training crops, or as the typical one.
_LARGER, _FAR_LARGER = 1.2, 4
# The factors by which a crop's aspect, and a character's, may lie outside the training crops'.
_CROP_MARGIN, _CHARACTER_MARGIN = 1.15, 1.3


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


def is_shaped_like_photograph(width: int, height: int) -> bool:
    return (height >= _LEAST_PHOTO_HEIGHT) & (width < _MOST_PHOTO_ASPECT * height)


def photograph_likeness(image: Pixels, spec: ModelSpec, is_blank: bool) -> float:
    """Its `fineness`, and more for each further sign; or 0 for an image of a crop's size and shape.

    Size alone does not tell, since a better camera gives larger crops.
    """
    (height, width, _), shapes = image.shape, spec.shapes
    if not shapes and (spec.preprocessing.width or spec.preprocessing.height >= 64):
        # It may have learned from photographs.
        return 0.0

    def of_its_shape() -> float:
        usual, (least, most), usual_frame = 1.5 * _LEAST_PHOTO_HEIGHT, (0.0, np.inf), 1.5 * _LEAST_PHOTO_HEIGHT
        if shapes:
            usual, (least, most) = min(_LARGER * shapes.heights[1], _FAR_LARGER * shapes.median_height), shapes.aspects
            usual_frame = max(_LEAST_PHOTO_HEIGHT, shapes.frame_height)
        is_large, is_frame = height >= usual, (height >= 2 * usual_frame) & _is_frame(width / height)
        is_odd = (width < least / _CROP_MARGIN * height) | (width > most * _CROP_MARGIN * height)
        # Small text in a large picture is most often read as none.
        further = choose(is_large, 1.0, 0.3) * (is_frame | is_odd | (is_large & is_blank))
        return when(is_large | is_odd | is_frame, lambda: fineness(image) + further, 0.0)

    return when(is_shaped_like_photograph(width, height), of_its_shape, 0.0)


def row_gap(crop: Pixels, aspect: float, characters: int, spec: ModelSpec) -> float:
    """How empty the gap between two rows of text is, up to 1; or 0 if the reading is long enough for both."""
    if not (spec.shapes and spec.reads_text):
        return 0.0

    def emptiness() -> Array:
        edges = _edges(crop.astype(np.float32), axis=1).sum(axis=(1, 2)) + 1
        above, below = np.maximum.accumulate(edges), np.maximum.accumulate(edges[::-1])[::-1]
        quarter = len(edges) // 4
        return 1 - (edges / np.minimum(above, below))[quarter : len(edges) - quarter].min().item()

    # Two rows make an image compact.
    is_compact, (narrowest, widest) = aspect < spec.shapes.aspects[0] / _CROP_MARGIN, spec.shapes.character_aspects
    most = choose(is_compact, narrowest / _CHARACTER_MARGIN, widest * _CHARACTER_MARGIN)
    gap: float = when(aspect > most * characters, emptiness, 0.0)
    return gap


def fineness(image: Pixels) -> float:
    """How many times as much edge shows at four times the resolution: under 1.6 in a crop, over 2 in a photograph."""
    width = clamp(_FINE_HEIGHT * image.shape[1] // image.shape[0], 8)
    plain = filters.mixed(image, _MEAN_OF_CHANNELS)[:, :, None] if image.shape[2] == 3 else image
    fine = filters.averaged(plain, width, _FINE_HEIGHT).astype(np.float32)
    coarse = filters.averaged(fine, width // 4, _COARSE_HEIGHT)
    fine_edges, coarse_edges = (
        len(grey) * (_edges(grey, axis=0).mean().item() + _edges(grey, axis=1).mean().item()) for grey in (fine, coarse)
    )
    ratio: float = fine_edges / clamp(coarse_edges, 1.0)
    return ratio


def _edges(image: Array, axis: int) -> Array:
    return np.abs(image[:, 1:] - image[:, :-1] if axis else image[1:] - image[:-1])
