"""The stages for a page whose blocks and lines are known, with outlines of any shape. Those stay as they are drawn."""

from dataclasses import replace

import numpy as np

from glyphsmith.core.errors import ImageError
from glyphsmith.document.page import Evidence, Region
from glyphsmith.media.cutting import cut_out
from glyphsmith.media.loading import Pixels
from glyphsmith.media.quads import quad_of
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.pipeline.batch import PageBatch
from glyphsmith.pipeline.cutting import crop_for
from glyphsmith.pipeline.layout.blocks import block_of
from glyphsmith.pipeline.layout.stages import line_of, turned, within


def cut_lines(batch: PageBatch) -> None:
    """A line that cannot be cut is rejected, with the cause as its hint."""
    for state in batch.states:
        lines, crops, rejected = [], [], []
        for line in (line for block in state.given_regions for line in block.children):
            try:
                place, crop = _cut(state.pixels, line, batch.spec)
            except (ValueError, ImageError) as error:
                cause = f"line {line.name} cannot be read: {str(error).rstrip('.')}."
                rejected.append(replace(line, evidence=Evidence(hint=cause, wanted=0)))
            else:
                lines.append(replace(line, evidence=Evidence(rectangle=place)))
                crops.append(crop)
        state.page.regions, state.page.candidates, state.crops = lines, rejected, crops


def lay_out_lines(batch: PageBatch) -> None:
    margin = batch.spec.detector.margins[0] if batch.spec.detector else 0
    for state in batch.states:
        image, read, blocks = state.pixels, {}, []
        for region in state.page.regions:
            line = line_of(region, region.rectangle, margin, image, batch.spec.direction)
            baseline = within(np.array(region.baseline), image) if region.baseline else line.baseline
            read[region.name] = replace(line, points=within(np.array(region.points), image), baseline=baseline)
        for block in state.given_regions:
            if lines := [read[line.name] for line in block.children if line.name in read]:
                blocks.append(block_of(block.name, lines, block.points and within(np.array(block.points), image)))
        state.page.regions = blocks


def _cut(image: Pixels, line: Region, spec: ModelSpec) -> tuple[Rectangle, Pixels]:
    """As the model's own training cut its lines."""
    place = Rectangle.of(quad_of(line.points, line.listing.direction, (image.shape[1], image.shape[0])))
    if spec.detector:
        return place, crop_for(image, place, spec.detector, spec.preprocessing)
    crop = cut_out(image, line.points, line.listing.direction)
    return turned(place, spec), spec.preprocessing.apply(np.atleast_3d(crop))
