"""What a stage works on, and the stages that every pipeline has: load each page, cut it, and recognise the crops.

A stage is a function of a `PageBatch`. It fills in each page, and leaves what later stages need in the page's state.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from glyphsmith.core.messages import ImageError
from glyphsmith.document.given import GivenImage
from glyphsmith.document.page import Page, Region
from glyphsmith.document.reading import ReadOptions
from glyphsmith.media.exposure import Exposure
from glyphsmith.media.loading import ImageSource, Pixels, Scan, cut_box, load_grey_or_rgb
from glyphsmith.media.preprocessing import Preprocessing, contrast_preserving_greys
from glyphsmith.media.rectangles import Rectangle, cut_level
from glyphsmith.modelfile.graph import Graph
from glyphsmith.modelfile.spec import DetectorGraph, DetectorSpec, ModelSpec
from glyphsmith.pipeline.confidence.measures import LOOKS, MEASURES, looks_of
from glyphsmith.pipeline.confidence.scoring import ReadingScorer
from glyphsmith.pipeline.decoding import Decoder, batches_of_equal_shape

if TYPE_CHECKING:
    from glyphsmith.pipeline.detection.cells import Detection

# A larger file does not wait its turn in memory.
_MOST_WAITING_BYTES = 32 << 20


class PageState:
    """A page on its way through the stages, which fill in `page`. The page that was given stays as it is."""

    # Of the box that is to be read, if there is one. They start at `origin`, and are enlarged by `stretch`.
    pixels: Pixels
    origin, stretch = (0, 0), (1.0, 1.0)
    # Of a whole image, whose `pixels` are levelled by it.
    exposure: Exposure
    # A page of a PDF or a TIFF says more of itself than its pixels do.
    scan: Scan | None = None
    embedded_lines: Sequence[Region] = ()
    is_blank = False
    # A detection for each of the page's regions, and the recogniser's input for each.
    detections: Sequence["Detection"] = ()
    crops: Sequence[Pixels] = ()
    # The image, until it is decoded.
    _waiting: Any = None

    def __init__(self, given: Page, most_pixels: int, keep_image: bool) -> None:
        """It takes the image at once, since the caller may write the next one to the same file."""
        self.page = Page(given.name, listed_in=given.listed_in, line=given.line, number=given.number)
        self.given_regions, self.bytes_held, self._most_pixels = given.regions, 0, most_pixels
        image = given.image
        self._box = image.box if isinstance(image, GivenImage) else None
        if given.error:
            self.fail(given.error)
        elif isinstance(image, GivenImage) and not isinstance(image.source, str):
            self._waiting = image.source
            if keep_image:
                self.page.image = image
        else:
            self.page.image = image
            try:
                self._waiting = image.read()
            except ImageError as error:
                self.fail(error)

    def prepare_to_wait(self) -> None:
        """For a thread, while the caller may fill its array again. A file of a usual size is left to that thread."""
        source = self._waiting
        if isinstance(source, bytes) and len(source) <= _MOST_WAITING_BYTES:
            self.bytes_held = len(source)
            return
        self.load()
        if isinstance(source, np.ndarray) and not self.page.error:
            self.pixels = self.pixels.copy()
            self.bytes_held = self.pixels.nbytes

    def load(self) -> None:
        """The first stage of every pipeline."""
        source, self._waiting = self._waiting, None
        if self.page.error or self.page.width:
            return
        try:
            pixels = self._decoded(source)
            self.pixels = cut_box(pixels, self._box) if self._box else pixels
        except ImageError as error:
            self.fail(error)
            return
        self.page.height, self.page.width, _ = pixels.shape
        self.origin, self.bytes_held = self._box[:2] if self._box else (0, 0), pixels.nbytes

    def fail(self, error: ImageError) -> None:
        # A new error, since this one's traceback would keep the image.
        self.page.error = type(error)(str(error))
        self.page.confidence, self.page.regions, self.page.hints = 0.0, (), ()

    def in_image(self, x: float, y: float) -> tuple[float, float]:
        """Where a point of `pixels` lies."""
        (left, top), (across, down) = self.origin, self.stretch
        return round(x / across + left, 1), round(y / down + top, 1)

    def _decoded(self, source: ImageSource | Scan) -> Pixels:
        if isinstance(source, Scan):
            self.scan, self.page.hints = source.cut(self._box) if self._box else source, tuple(source.notes)
            return source.pixels
        if isinstance(source, np.ndarray) and _is_grey_or_rgb(source) and source[..., 0].size <= self._most_pixels:
            return np.ascontiguousarray(source)
        notes: list[str] = []
        pixels = load_grey_or_rgb(source, self._most_pixels, page=self.page.number, note=notes.append)
        self.page.hints = tuple(notes)
        return pixels


def _is_grey_or_rgb(array: NDArray[Any]) -> bool:
    return array.dtype == np.uint8 and array.shape[2:] in ((1,), (3,)) and array.size > 0


@dataclass
class PageBatch:
    """`states` are those of the pages that have not failed. No stage lets one page's answer depend on another."""

    states: list[PageState]
    spec: ModelSpec
    options: ReadOptions
    recogniser: Graph
    # It is opened only if a stage asks for it.
    detector: Callable[[], DetectorGraph]
    decoder: Decoder
    scorer: ReadingScorer
    columns: int
    # Calls a function that takes long, and lets other threads work meanwhile.
    out_of_turn: Callable[..., Any]
    # Whether other threads read other batches, so that each runs its graphs alone.
    single_threaded: bool = False

    @property
    def detector_spec(self) -> DetectorSpec:
        return self.spec.any_detector

    def recognise(self, crops: Sequence[Sequence[Pixels]], decoder: Decoder | None = None) -> list[list[Region]]:
        """Some crops of each page. One call of the network serves all that have one width, whatever their page."""
        together = list(chain.from_iterable(crops))
        read: dict[int, Region] = {}
        for positions, stacked in batches_of_equal_shape(together, self.columns):
            regions = (decoder or self.decoder).read(self.recogniser, stacked, self.options)
            read.update(zip(positions, regions, strict=True))
        in_order = map(read.__getitem__, range(len(together)))
        return [list(islice(in_order, len(own))) for own in crops]


Stage = Callable[[PageBatch], None]


def crop_for(image: Pixels, rectangle: Rectangle, detector: DetectorSpec, shape: Preprocessing) -> Pixels:
    """The recogniser's input for a text."""
    crop = cut_level(image, rectangle.widened(*detector.margins), shape.height)
    # The detector has turned it level already.
    return (shape.model_copy(update={"turn": 0}) if shape.turn else shape).apply(crop)


def take_regions(batch: PageBatch) -> None:
    """Those that each page came with, in place of detections."""
    for state in batch.states:
        state.page.regions = state.given_regions
        if batch.detector_spec.drawn_margins:
            state.page.regions = [_as_learned(region, state.pixels, batch) for region in state.given_regions]


def _as_learned(region: Region, pixels: Pixels, batch: PageBatch) -> Region:
    """A model that learned from tightened boxes reads the text inside a drawn one."""
    from glyphsmith.pipeline.detection.drawn_boxes import text_in

    return region.cut_at(region.evidence.rectangle or text_in(region.rectangle, pixels, batch.detector()))


def cut_regions(batch: PageBatch) -> None:
    detector, shape = batch.detector_spec, batch.spec.preprocessing
    for state in batch.states:
        state.crops = [crop_for(state.pixels, region.rectangle, detector, shape) for region in state.page.regions]


def cut_whole_page(batch: PageBatch) -> None:
    """Each page is a crop of one text."""
    shape, images = batch.spec.preprocessing, [state.pixels for state in batch.states]
    coloured = [at for at, own in enumerate(images) if own.shape[2] == 3 and shape.starts_with_grey_conversion]
    if coloured:
        # That is quicker for many at once.
        greys = contrast_preserving_greys([images[at] for at in coloured], shape.keep_marks)
        for at, grey in zip(coloured, greys, strict=True):
            images[at] = grey[:, :, None]

    def preprocess() -> None:
        for state, image in zip(batch.states, images, strict=True):
            try:
                state.crops = [shape.apply(image)]
            except ImageError as error:
                state.fail(error)

    # Scanned lines are large enough to gain from several threads.
    if shape.straighten or not coloured:
        batch.out_of_turn(preprocess)
    else:
        preprocess()


def recognise(batch: PageBatch) -> None:
    """Regions that have a place keep it. A crop has none."""
    for state, read in zip(batch.states, batch.recognise([state.crops for state in batch.states]), strict=True):
        page = state.page
        page.regions = list(map(read_at, page.regions, read)) if page.regions else read
        page.confidence = math.prod([region.confidence for region in read])


def read_at(place: Region, read: Region) -> Region:
    evidence = read.evidence._replace(rectangle=place.rectangle)
    return replace(read, points=place.points, baseline=place.baseline, name=place.name, evidence=evidence)


def score_crops(batch: PageBatch) -> None:
    """The confidence of each, by all that speaks against its reading."""
    spec, scorer, states = batch.spec, batch.scorer, batch.states
    if not states:
        return
    regions, crops = [state.page.regions[0] for state in states], [state.crops[0] for state in states]
    measures = np.empty((len(states), len(MEASURES)))
    for positions, stacked in batches_of_equal_shape(crops, batch.columns):
        measures[positions, : len(LOOKS)] = looks_of(stacked)
    measures[:, len(LOOKS) :] = [
        scorer.facts_of(region).in_crop(spec.preprocessing.turned(state.pixels), crop, spec)
        for state, region, crop in zip(states, regions, crops, strict=True)
    ]
    scored = scorer.score_crops(regions, measures, batch.options.sure_from)
    for at, (state, region) in enumerate(zip(states, scored, strict=True)):
        page = state.page
        page.regions, page.confidence, page.reasons = [region], region.confidence, region.reasons
        if region.evidence.hint:
            page.hints = region.evidence.hint, *page.hints
        if batch.options.measures:
            page.regions = [replace(region, evidence=region.evidence._replace(measures=measures[at]))]
