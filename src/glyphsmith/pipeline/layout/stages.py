"""The stages that give a page its layout: blocks of lines, each with its baseline and its words."""

from dataclasses import replace

import numpy as np

from glyphsmith.core.errors import ImageError
from glyphsmith.document.page import Evidence, Region
from glyphsmith.media.cutting import cut_out
from glyphsmith.media.loading import Pixels
from glyphsmith.media.quads import quad_of
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.pipeline.layout.blocks import block_of, blocks_of
from glyphsmith.pipeline.layout.lines import line_of, within
from glyphsmith.pipeline.stages import PageBatch, crop_for


def lay_out(batch: PageBatch) -> None:
    """Of lines that are in reading order. Those that a PDF holds have their words already."""
    margin, direction = batch.detector_spec.margins[0], batch.spec.direction
    for state in batch.states:
        page, image, lines = state.page, state.pixels, []
        for number, line in enumerate(page.regions, 1):
            own = _clipped(line, image) if line.children else line_of(line, line.rectangle, margin, image, direction)
            lines.append(replace(own, name=f"line{number}"))
        groups = blocks_of([region.rectangle for region in page.regions])
        page.regions = [block_of(f"block{number}", lines[own.start : own.stop]) for number, own in enumerate(groups, 1)]


def lay_out_crop(batch: PageBatch) -> None:
    """It is one line, if it has any word."""
    for state in batch.states:
        (height, width, _), (region,) = state.pixels.shape, state.page.regions
        place = _turned(Rectangle(width / 2, height / 2, width, height, 0), batch.spec)
        line = replace(line_of(region, place, 0, state.pixels, batch.spec.direction), name="line1")
        state.page.regions = [block_of("block1", [line], line.points)] if line.children else []


def cut_known_lines(batch: PageBatch) -> None:
    """Of the blocks that each page came with. A line that cannot be cut is rejected, with the cause as its hint."""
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


def lay_out_known_lines(batch: PageBatch) -> None:
    """They keep their blocks, and their outlines and baselines as those were drawn."""
    margin = batch.spec.detector.margins[0] if batch.spec.detector else 0
    for state in batch.states:
        image, read, blocks = state.pixels, {}, []
        for region in state.page.regions:
            line = line_of(region, region.rectangle, margin, image, batch.spec.direction)
            baseline = within(region.baseline, image) or line.baseline
            read[region.name] = replace(line, points=within(region.points, image), baseline=baseline)
        for block in state.given_regions:
            if lines := [read[line.name] for line in block.children if line.name in read]:
                blocks.append(block_of(block.name, lines, within(block.points, image)))
        state.page.regions = blocks


def _cut(image: Pixels, line: Region, spec: ModelSpec) -> tuple[Rectangle, Pixels]:
    """As the model's own training cut its lines."""
    place = Rectangle.of(quad_of(line.points, line.listing.direction, (image.shape[1], image.shape[0])))
    if spec.detector:
        return place, crop_for(image, place, spec.detector, spec.preprocessing)
    crop = cut_out(image, line.points, line.listing.direction)
    return _turned(place, spec), spec.preprocessing.apply(np.atleast_3d(crop))


def _turned(place: Rectangle, spec: ModelSpec) -> Rectangle:
    """As the model's preprocessing turns a crop."""
    return Rectangle.of(np.roll(place.corners(), spec.preprocessing.turn // 90, axis=0))


def _clipped(region: Region, image: Pixels) -> Region:
    height, width, _ = image.shape
    return region.moved(lambda x, y: (min(max(x, 0), width), min(max(y, 0), height)))
