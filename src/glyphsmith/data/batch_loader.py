"""Loading and augmenting batches. Nothing here needs torch, so a worker process is soon ready for it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from glyphsmith.core.messages import ImageError
from glyphsmith.data.checking import digest_of
from glyphsmith.document.page import Page, Problem
from glyphsmith.media.augmentation import Augmentation
from glyphsmith.media.loading import Pixels, load_grey_or_rgb
from glyphsmith.media.preprocessing import Preprocessing, bucket_width

# Crops are resized to one width, so a batch whose natural widths differ more than this is cut into parts.
MOST_WIDTH_RATIO = 2.0


@dataclass(frozen=True)
class Batch:
    crops: Pixels
    labels: list[str]


@dataclass(frozen=True)
class CropRequest:
    """A crop, what cuts it, or its sample. It gets at least `needed` columns, and `seed` decides its changes."""

    image: Pixels | Callable[[], Pixels] | Page
    label: str
    needed: int
    seed: tuple[int, ...]


@dataclass(frozen=True)
class BatchRequest:
    items: list[CropRequest]
    preprocessing: Preprocessing
    augmentation: Augmentation
    width_factor: float
    # Where it is known beforehand, the width for all items. It then does not depend on how processes share them.
    width: int | None
    # Digests of validation images. An image that was not opened before the split may be a copy of one.
    held_out: frozenset[int]


def load_batch(request: BatchRequest) -> tuple[list[Batch], list[Problem]]:
    """The batch in one or more parts, and the samples that turned out to be unusable."""
    loaded: list[tuple[CropRequest, Pixels]] = []
    problems = []
    for item in request.items:
        if not isinstance(item.image, Page):
            loaded.append((item, item.image() if callable(item.image) else item.image))
            continue
        try:
            content = item.image.image.read()
            if request.held_out and digest_of(content) in request.held_out:
                raise ImageError("it is a copy of a validation image, so it is not trained on. Remove one of them.")
            loaded.append((item, request.preprocessing.apply(load_grey_or_rgb(content))))
        except ImageError as error:
            problems.append(item.image.problem(str(error)))
    widths = np.array([max(crop.shape[1], item.needed) for item, crop in loaded])
    parts, left = [], np.ones(len(loaded), bool)
    while left.any():
        alike = left & (widths <= MOST_WIDTH_RATIO * widths[left].min())
        typical_width = float(np.median(widths[alike]))
        parts.append(_stack([loaded[index] for index in np.flatnonzero(alike)], typical_width, request))
        left &= ~alike
    return parts, problems


def _stack(loaded: Sequence[tuple[CropRequest, Pixels]], typical_width: float, request: BatchRequest) -> Batch:
    needed = max(item.needed for item, _ in loaded)
    width = request.width or bucket_width(max(typical_width * request.width_factor, needed))
    crops = [request.augmentation.apply(crop, width, np.random.default_rng(item.seed)) for item, crop in loaded]
    return Batch(np.stack(crops), [item.label for item, _ in loaded])
