"""What a model proposes for an image, and which images it would learn most from."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from glyphsmith.core.results import Reading
from glyphsmith.media.cutting import Point
from glyphsmith.media.loading import load_image
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.reading.locating.whole import WholeReading
from glyphsmith.reading.reader import Reader
from glyphsmith.web.labelling.labels import Label

_MOST_RANKED, _SECONDS_TO_RANK = 3000, 20
_LEAST_DOUBT = 0.01


@dataclass(frozen=True)
class Proposal:
    """`confidences` are those of a whole image's regions. `note` says where it came from, or what went wrong."""

    label: Label
    confidence: float | None = None
    note: str | None = None
    confidences: list[float] = field(default_factory=list)


class Proposer:
    def __init__(self, model: ModelFile, whole: bool) -> None:
        self.model, self._whole, self._reader = model, whole, Reader(model, whole=whole)
        # Ranking reads the very images that are offered next.
        self._ranked: dict[Path, Reading] = {}

    def propose(self, file: Path) -> Proposal:
        reading = self._ranked.pop(file, None) or next(self._reader.read_many([file]))
        if reading.error:
            return Proposal([] if self._whole else "", note=f"This cannot be read: {reading.error}")
        note = reading.hint and f"Note: {reading.hint}"
        if not self._whole:
            return Proposal(reading.text, reading.confidence, note)
        regions = [{"text": region.text, "points": list(map(list, region.points))} for region in reading.regions]
        return Proposal(regions, reading.confidence, note, [region.confidence for region in reading.regions])

    def read_box(self, file: Path, points: Sequence[Point]) -> Reading:
        """Raises `ImageError`."""
        reading = WholeReading(self.model.spec, self.model.locator)
        return reading.read_rectangles(load_image(file), [Rectangle.of(points)], self.model.graph)[0]

    def ranked(self, folder: Path, names: Sequence[str]) -> dict[str, float]:
        """Keys to sort the first of them by: a random draw, weighted by doubt.

        The most doubtful alone would be all alike, and often unreadable.
        """
        rng, deadline, keys = Random(len(names)), time.monotonic() + _SECONDS_TO_RANK, {}
        chosen = names[:_MOST_RANKED]
        # One thread, so that the page's own requests find a free core.
        alone = ModelFile(self.model.path, 1, content=self.model.content).constrained(self.model.spec.constraint)
        readings = Reader(alone, whole=self._whole).read_many(folder / name for name in chosen)
        for name, reading in zip(chosen, readings, strict=True):
            if not reading.error:
                self._ranked[folder / name] = reading
                keys[name] = rng.expovariate(_LEAST_DOUBT - math.log(max(reading.confidence, 1e-4)))
            if time.monotonic() > deadline:
                break
        return keys
