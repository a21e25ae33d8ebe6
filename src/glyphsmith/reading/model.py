"""An open model file: from an image to a crop, and from crops to readings. Threads may share one."""

import copy
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.results import PLAIN, Reading, Wishes
from glyphsmith.media.loading import MOST_PIXELS, Box, ImageSource, Pixels, load_grey_or_rgb
from glyphsmith.modelfile.opening import find_model, open_session, read_model_bytes, usable_cores
from glyphsmith.modelfile.spec import Constraint, ModelSpec
from glyphsmith.reading.decoding import batches_of_equal_shape, decoder_for
from glyphsmith.reading.decoding.steps import StepsDecoder
from glyphsmith.reading.graph import Floats, OnnxGraph
from glyphsmith.reading.shapes import DOUBT, Outline

# Python's own share of the work bounds what more threads can add.
_MOST_THREADS = 8
# One crop is too little work for a small network to spread over more threads than this.
_LARGE_BYTES, _MOST_THREADS_IF_SMALL = 6_000_000, 2


@dataclass(frozen=True, slots=True)
class Crop:
    """The network's input, with the shape of the image that it came from and the loader's notes on that."""

    pixels: Pixels
    outline: Outline
    notes: list[str]


class _Graphs:
    """Many crops are read fastest by threads that each run the network alone, and one crop by all threads together."""

    def __init__(self, file: Path, content: bytes, threads: int, provider: str | None) -> None:
        self.file = file
        self.size = len(content)
        threads = threads if self.size > _LARGE_BYTES else min(threads, _MOST_THREADS_IF_SMALL)
        is_spread = threads > 1 and not provider
        session = open_session(content, self.file, threads if is_spread else 1, provider)
        self.spec = ModelSpec.from_metadata(session.get_modelmeta().custom_metadata_map, self.file)
        self.for_few = OnnxGraph(session)
        self._content = content if is_spread else None

    @cached_property
    def for_many(self) -> OnnxGraph:
        return OnnxGraph(open_session(self._content, self.file)) if self._content else self.for_few


class Model:
    def __init__(
        self,
        path: str | os.PathLike[str],
        constraint: Constraint | None = None,
        threads: int | None = None,
        provider: str | None = None,
        content: bytes | None = None,
    ) -> None:
        """`content` is a model that is yet to be written to `path`."""
        if threads is not None and threads < 1:
            raise RefusedError(f"`threads` cannot be {threads}. Give 1 or more, or leave it unset.")
        self.threads = threads or min(_MOST_THREADS, usable_cores())
        file = Path(path) if content else find_model(path)
        self._graphs = _Graphs(file, content or read_model_bytes(file), self.threads, provider)
        self.file, self.size = self._graphs.file, self._graphs.size
        self.spec = self._graphs.spec.model_copy(update={"constraint": constraint or self._graphs.spec.constraint})
        self._decoder = decoder_for(self.spec)

    def decoding_by(self, **changes: object) -> Self:
        """The same network, with other values for fields of its spec."""
        other = copy.copy(self)
        other.spec = self.spec.model_copy(update=changes)
        other._decoder = decoder_for(other.spec)
        return other

    def prepare(self, image: ImageSource, box: Box | None = None, most_pixels: int = MOST_PIXELS) -> Crop:
        """Raises `ImageError`."""
        notes: list[str] = []
        pixels, preprocessing = load_grey_or_rgb(image, box, most_pixels, note=notes.append), self.spec.preprocessing
        return Crop(preprocessing.apply(pixels), Outline.of(pixels, self.spec.shapes, preprocessing), notes)

    def read(self, crops: Sequence[Crop], wishes: Wishes = PLAIN, is_one_of_many: bool = False) -> list[Reading]:
        graph = self._graphs.for_many if is_one_of_many else self._graphs.for_few
        readings: dict[int, Reading] = {}
        for positions, batch in batches_of_equal_shape([crop.pixels for crop in crops]):
            readings.update(zip(positions, self._decoder.read(graph, batch, wishes), strict=True))
        return [self._qualified(readings[position], crop) for position, crop in enumerate(crops)]

    def _qualified(self, reading: Reading, crop: Crop) -> Reading:
        characters = 1 if self.spec.output == "class" else len(reading.text)
        if hint := crop.outline.hint(self.spec.shapes, characters):
            others = tuple(replace(other, confidence=DOUBT * other.confidence) for other in reading.alternatives)
            hint = " Also, ".join([hint, *crop.notes])
            return replace(reading, confidence=DOUBT * reading.confidence, alternatives=others, hint=hint)
        return replace(reading, hint=" Also, ".join(crop.notes)) if crop.notes else reading

    def attention(self, crop: Pixels) -> list[tuple[str, Floats]]:
        """Each character with where the network looked for it, if it can tell."""
        looks = self._decoder.attention(self._graphs.for_few, crop) if isinstance(self._decoder, StepsDecoder) else []
        return [(char, weights) for char, weights in looks if weights.size]
