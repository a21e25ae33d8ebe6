"""What a model proposes for an image, and which images it would learn most from."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

import numpy as np

from glyphsmith.core.errors import ImageError
from glyphsmith.document.reading import Reading
from glyphsmith.media.cutting import Point
from glyphsmith.media.loading import Pixels
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.pipeline.detection.whole import WholeReading
from glyphsmith.pipeline.reader import Reader
from glyphsmith.web.labelling.labels import Label, Region, lacks_text
from glyphsmith.web.labelling.pages import file_and_page, load_page

_MOST_RANKED, _SECONDS_TO_RANK = 3000, 20
_LEAST_DOUBT = 0.01


@dataclass(frozen=True)
class Proposal:
    """`confidences` are those of a whole image's regions. `note` says where it came from, or what went wrong."""

    label: Label
    confidence: float | None = None
    note: str | None = None
    confidences: Sequence[float | None] = field(default_factory=list)


class Proposer:
    def __init__(self, model: ModelFile, whole: bool) -> None:
        self.model, self._whole, self._reader = model, whole, Reader(model, whole=whole)
        # Ranking reads the very images that are offered next.
        self._ranked: dict[Path, Reading] = {}

    def propose(self, file: Path) -> Proposal:
        reading = self._ranked.pop(file, None) or next(self._reader.read_many([_source(file)]))
        if reading.error:
            return Proposal([] if self._whole else "", note=f"This cannot be read: {reading.error}")
        note = reading.hint and f"Note: {reading.hint}"
        if not self._whole:
            return Proposal(reading.text, reading.confidence, note)
        regions = [{"text": region.text, "points": list(map(list, region.points))} for region in reading.regions]
        return Proposal(regions, reading.confidence, note, [region.confidence for region in reading.regions])

    def read_box(self, file: Path, points: Sequence[Point]) -> Reading:
        """Raises `ImageError`."""
        return self._read_boxes(file, [points])[0]

    def fill_in(self, file: Path, regions: list[Region]) -> Proposal:
        """The same regions, with a reading for each box that has no text."""
        lacking = {place: region["points"] for place, region in enumerate(regions) if lacks_text(region)}
        try:
            readings = dict(zip(lacking, self._read_boxes(file, list(lacking.values())), strict=True))
        except ImageError as error:
            return Proposal(regions, note=f"This cannot be read: {error}")
        filled, confidences = regions.copy(), list[float | None]([None] * len(regions))
        for place, reading in readings.items():
            filled[place], confidences[place] = regions[place] | {"text": reading.text.strip(" ")}, reading.confidence
        least = min(reading.confidence for reading in readings.values())
        return Proposal(filled, least, "The saved boxes, with suggested texts", confidences)

    def ranked(self, folder: Path, names: Sequence[str]) -> dict[str, float]:
        """Keys to sort the first of them by: a random draw, weighted by doubt.

        The most doubtful alone would be all alike, and often unreadable.
        """
        rng, deadline, keys = Random(len(names)), time.monotonic() + _SECONDS_TO_RANK, {}
        chosen = names[:_MOST_RANKED]
        # One thread, so that the page's own requests find a free core.
        alone = ModelFile(self.model.path, 1, content=self.model.content).constrained(self.model.spec.constraint)
        readings = Reader(alone, whole=self._whole).read_many(_source(folder / name) for name in chosen)
        for name, reading in zip(chosen, readings, strict=True):
            if not reading.error:
                self._ranked[folder / name] = reading
                keys[name] = rng.expovariate(_LEAST_DOUBT - math.log(max(reading.confidence, 1e-4)))
            if time.monotonic() > deadline:
                break
        return keys

    def _read_boxes(self, file: Path, boxes: Sequence[Sequence[Point]]) -> list[Reading]:
        level = Rectangle(0, 0, 1, 1, 0)
        rectangles = [Rectangle.of(points) if len(points) == 4 else level.around(np.array(points)) for points in boxes]
        reading = WholeReading(self.model.spec, self.model.detector)
        return reading.read_rectangles(load_page(file), rectangles, self.model.graph())


def _source(file: Path) -> Path | Pixels | ImageError:
    try:
        return load_page(file) if file_and_page(file)[1] else file
    except ImageError as error:
        return error
