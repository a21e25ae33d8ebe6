"""The stages that cut a page into the recogniser's inputs, and read those."""

import math
from dataclasses import replace

from glyphsmith.core.errors import ImageError
from glyphsmith.document.page import Region
from glyphsmith.media.contrast import contrast_preserving_greys
from glyphsmith.media.loading import Pixels
from glyphsmith.media.preprocessing import Preprocessing
from glyphsmith.media.rectangles import Rectangle, cut_level
from glyphsmith.modelfile.detector import DetectorSpec
from glyphsmith.pipeline.batch import PageBatch
from glyphsmith.pipeline.shapes import DOUBT, ImageShape


def crop_for(image: Pixels, rectangle: Rectangle, detector: DetectorSpec, shape: Preprocessing) -> Pixels:
    """The recogniser's input for a text."""
    crop = cut_level(image, rectangle.widened(*detector.margins), shape.height)
    # The detector has turned it level already.
    return (shape.model_copy(update={"turn": 0}) if shape.turn else shape).apply(crop)


def take_regions(batch: PageBatch) -> None:
    """Those that each page came with, in place of detections."""
    for state in batch.states:
        state.page.regions = state.given_regions


def cut_regions(batch: PageBatch) -> None:
    detector, shape = batch.detector_spec, batch.spec.preprocessing
    for state in batch.states:
        state.crops = [crop_for(state.pixels, region.rectangle, detector, shape) for region in state.page.regions]


def cut_whole_page(batch: PageBatch) -> None:
    """Each page is a crop of one text."""
    shape, images = batch.spec.preprocessing, [state.pixels for state in batch.states]
    if shape.starts_with_grey_conversion and (coloured := [at for at, own in enumerate(images) if own.shape[2] == 3]):
        # That is quicker for many at once.
        for at, grey in zip(
            coloured, contrast_preserving_greys([images[at] for at in coloured], shape.keep_marks), strict=True
        ):
            images[at] = grey[:, :, None]
    for state, image in zip(batch.states, images, strict=True):
        try:
            state.crops = [shape.apply(image)]
        except ImageError as error:
            state.fail(error)


def recognise(batch: PageBatch) -> None:
    """Regions that have a place keep it. A crop has none."""
    for state, read in zip(batch.states, batch.recognise([state.crops for state in batch.states]), strict=True):
        page = state.page
        page.regions = list(map(read_at, page.regions, read)) if page.regions else read
        page.confidence = math.prod([region.confidence for region in read])


def read_at(place: Region, read: Region) -> Region:
    evidence = read.evidence._replace(rectangle=place.rectangle)
    return replace(read, points=place.points, baseline=place.baseline, name=place.name, evidence=evidence)


def doubt(batch: PageBatch) -> None:
    """A crop that is unlike the training crops loses confidence. Its hints say why it lost any."""
    spec = batch.spec
    for state in batch.states:
        page, (region,) = state.page, state.page.regions
        if region.evidence.hint:
            page.hints = region.evidence.hint, *page.hints
        shape = ImageShape.of(state.pixels, spec.shapes, spec.preprocessing)
        if hint := shape.hint(spec, state.crops[0], spec.count_symbols(region.text)):
            others = tuple(replace(other, confidence=DOUBT * other.confidence) for other in region.alternatives)
            page.confidence, page.hints = DOUBT * region.confidence, (hint, *page.hints)
            page.regions = [replace(region, confidence=page.confidence, alternatives=others)]
