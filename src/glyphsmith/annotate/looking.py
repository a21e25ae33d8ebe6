"""The two networks that look at images while labels are placed, whether torch or ONNX Runtime runs them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from glyphsmith.document.page import Region
from glyphsmith.document.reading import ReadOptions
from glyphsmith.media.loading import Pixels
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.modelfile.detector import DetectorGraph, DetectorSpec
from glyphsmith.modelfile.graph import Floats, Graph
from glyphsmith.modelfile.metadata import DETECTOR
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.pipeline.decoding import batches_of_equal_shape
from glyphsmith.pipeline.decoding.ctc import CtcDecoder
from glyphsmith.pipeline.detection.whole import WholeReading, crop_for


@dataclass(frozen=True)
class Proposal:
    """A place that may hold a label, as it was read. `prior` is what speaks for it besides, in log-odds."""

    rectangle: Rectangle
    prior: float
    reading: Region
    log_probs: Floats


class Looker:
    """It reads without any constraint or language model. So many `threads` may share it."""

    def __init__(self, spec: ModelSpec, reader: Graph, detector_graph: DetectorGraph, threads: int = 1) -> None:
        self.spec = spec.model_copy(update={"constraint": None, "language": None, "calibration": None, "beam_width": 1})
        self.reader, self.detector_graph, self.threads = reader, detector_graph, threads
        self.detector = (spec.detector or DetectorSpec()).model_copy(update={"calibration": None})
        self.reading = WholeReading(self.spec, self.detector)
        self._decoder = CtcDecoder(self.spec)

    @classmethod
    def of(cls, model: ModelFile) -> Self:
        return cls(
            model.spec, model.graph(single_threaded=True), model.graph(DETECTOR, single_threaded=True), model.threads
        )

    def propose(self, image: Pixels, places: Sequence[tuple[Rectangle, float]]) -> list[Proposal]:
        """From rectangles, each with its prior."""
        crops = [crop_for(image, rectangle, self.detector, self.spec.preprocessing) for rectangle, _ in places]
        proposals = {}
        for positions, batch in batches_of_equal_shape(crops):
            log_probs = self.reader.log_probs(batch)
            readings = self._decoder.decode(log_probs, ReadOptions(characters=True))
            for position, reading, frames in zip(positions, readings, log_probs, strict=True):
                proposals[position] = Proposal(*places[position], reading, frames)
        return [proposals[position] for position in range(len(places))]
