"""Images made ready for a model, with what is needed afterwards to say how far its reading can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from glyphsmith.document.reading import Reading
from glyphsmith.media.contrast import clearest_greys
from glyphsmith.media.loading import MOST_PIXELS, Box, ImageSource, Pixels, cut_box, load_grey_or_rgb
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.pipeline.shapes import DOUBT, ImageShape

_MOST_WAITING_BYTES = 100_000


@dataclass(frozen=True, slots=True)
class Crop:
    """`pixels` are the network's input. `notes` say what the loader had to guess or pass over."""

    pixels: Pixels
    original: ImageShape
    notes: list[str]

    @classmethod
    def load(cls, image: ImageSource, spec: ModelSpec, box: Box | None = None, most_pixels: int = MOST_PIXELS) -> Self:
        """Raises `ImageError`."""
        notes: list[str] = []
        return cls.of(load_grey_or_rgb(image, box, most_pixels, note=notes.append), spec, notes)

    @classmethod
    def of(cls, pixels: Pixels, spec: ModelSpec, notes: list[str]) -> Self:
        return cls(spec.preprocessing.apply(pixels), ImageShape.of(pixels, spec.shapes, spec.preprocessing), notes)

    def with_hints(self, reading: Reading, spec: ModelSpec) -> Reading:
        """An image that is unlike the training crops also loses confidence."""
        hints = [reading.hint, *self.notes] if reading.hint else self.notes
        if doubt := self.original.hint(spec, self.pixels, spec.count_symbols(reading.text)):
            others = tuple(replace(other, confidence=DOUBT * other.confidence) for other in reading.alternatives)
            reading = replace(reading, confidence=DOUBT * reading.confidence, alternatives=others)
            hints = [doubt, *hints]
        return replace(reading, hint=" Also, ".join(hints)) if hints else reading


@dataclass(frozen=True, slots=True)
class ColourCrop:
    """A small image that waits to be turned grey, which is quicker for many at once."""

    pixels: Pixels
    notes: list[str]


def load_crop(image: ImageSource, spec: ModelSpec, box: Box | None) -> Crop | ColourCrop:
    """Raises `ImageError`."""
    notes: list[str] = []
    pixels = load_grey_or_rgb(image, box, note=notes.append)
    if pixels.shape[2] == 3 and pixels.nbytes <= _MOST_WAITING_BYTES and spec.preprocessing.starts_with_clearest_grey:
        # A box would keep all of its image in memory.
        return ColourCrop(pixels.copy() if box else pixels, notes)
    return Crop.of(pixels, spec, notes)


def finished(crops: Sequence[Crop | ColourCrop], spec: ModelSpec) -> list[Crop]:
    waiting, shape = [crop.pixels for crop in crops if isinstance(crop, ColourCrop)], spec.preprocessing
    greys = iter(clearest_greys(waiting, shape.keep_marks) if waiting else ())

    def finish(crop: ColourCrop) -> Crop:
        return Crop(shape.apply(next(greys)[:, :, None]), ImageShape.of(crop.pixels, spec.shapes, shape), crop.notes)

    return [crop if isinstance(crop, Crop) else finish(crop) for crop in crops]


@dataclass(frozen=True, slots=True)
class Picture:
    """A whole image, or the box of one that starts at `origin`."""

    pixels: Pixels
    origin: tuple[int, int]
    notes: list[str]

    @classmethod
    def load(cls, image: ImageSource, box: Box | None = None, most_pixels: int = MOST_PIXELS) -> Self:
        """Raises `ImageError`."""
        notes: list[str] = []
        pixels = load_grey_or_rgb(image, None, most_pixels, note=notes.append)
        # The caller may fill its array again while this one waits its turn.
        return cls.of(pixels.copy() if isinstance(image, np.ndarray) else pixels, box, notes)

    @classmethod
    def of(cls, pixels: Pixels, box: Box | None, notes: list[str]) -> Self:
        return cls(cut_box(pixels, box), box[:2], notes) if box else cls(pixels, (0, 0), notes)

    def placed(self, reading: Reading) -> Reading:
        """With its regions in the whole image's pixels, and its hints."""
        left, top = self.origin
        regions = tuple(
            replace(region, points=tuple((round(x + left, 1), round(y + top, 1)) for x, y in region.points))
            for region in reading.regions
        )
        return replace(reading, regions=regions, hint=" Also, ".join(self.notes) or None)
