"""Reading a page into a layout: with the lines that the locator finds, or with those that are known."""

from dataclasses import replace
from itertools import groupby

import numpy as np

from glyphsmith.core.errors import ImageError
from glyphsmith.core.layout import Block, Layout, Line, bounds_of
from glyphsmith.core.results import Reading, ReadOptions
from glyphsmith.data.quads import quad_of
from glyphsmith.data.regions import rectangle
from glyphsmith.data.segmentation import KnownLine, Segmentation
from glyphsmith.media.cutting import cut_out
from glyphsmith.media.loading import Pixels
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.reading.crop import Crop
from glyphsmith.reading.decoding import decoder_for, read_crops
from glyphsmith.reading.locating.whole import WholeReading, crop_for
from glyphsmith.reading.pages.blocks import blocks_of
from glyphsmith.reading.pages.lines import line_of, within

_SPELLED = ReadOptions(characters=True)


class PageReader:
    """Without `whole`, an image is one line. With `alone`, the networks run on the calling thread only."""

    def __init__(self, model: ModelFile, whole: bool, alone: bool = True) -> None:
        self._model, self._spec, self._alone = model, model.spec, alone
        self._graph = model.single_threaded_graph() if alone else model.graph
        self._whole = WholeReading(model.spec, model.locator) if whole else None
        self._decoder, self.finds_lines = decoder_for(model.spec), whole

    def read(self, image: Pixels) -> tuple[Layout, str | None]:
        """With a hint, if the image is unlike what the model reads."""
        if self._whole is None:
            return self._as_one_line(image)
        found = self._whole.candidates(image, self._model.locator_graph(self._alone), self._graph, _SPELLED)
        kept, margin, blocks = self._whole.in_order(found), self._model.locator.margins[0], []
        lines = [
            line_of(f"line{number}", self._whole.region_of(one), one.rectangle, margin, image, self._spec.direction)
            for number, one in enumerate(kept, 1)
        ]
        for number, (members, corners) in enumerate(blocks_of([one.rectangle for one in kept]), 1):
            blocks.append(Block(f"block{number}", within(corners, image), tuple(lines[at] for at in members)))
        return self._layout(image, blocks), None

    def read_known(self, image: Pixels, segmentation: Segmentation) -> tuple[Layout, list[str]]:
        """With why any line could not be read. Such a line is left out."""
        usable, causes, blocks = [], list(segmentation.causes), []
        for known in segmentation.lines:
            try:
                usable.append((known, *self._cut(image, known)))
            except (ValueError, ImageError) as error:
                causes.append(f"line {known.id} cannot be read: {str(error).rstrip('.')}.")
        readings = read_crops(self._decoder, self._graph, [crop for _, _, crop in usable], _SPELLED)
        lines = [
            (known, self._known_line(known, place, reading, image))
            for (known, place, _), reading in zip(usable, readings, strict=True)
        ]
        for (name, outline), members in groupby(lines, lambda pair: (pair[0].block_id, pair[0].block_outline)):
            own = tuple(line for _, line in members)
            left, top, right, bottom = bounds_of(tuple(point for line in own for point in line.outline))
            corners = outline or rectangle(left, top, right - left, bottom - top)
            blocks.append(Block(name, within(np.array(corners), image), own))
        return self._layout(image, blocks), causes

    def _cut(self, image: Pixels, known: KnownLine) -> tuple[Rectangle, Pixels]:
        """As the model's own training cut its lines."""
        place = Rectangle.of(quad_of(known.outline, known.direction, (image.shape[1], image.shape[0])))
        if self._spec.locator:
            return place, crop_for(image, place, self._spec.locator, self._spec.preprocessing)
        cut = cut_out(image, known.outline, known.direction)
        return self._turned(place), self._spec.preprocessing.apply(cut.reshape(*cut.shape[:2], -1))

    def _known_line(self, known: KnownLine, place: Rectangle, reading: Reading, image: Pixels) -> Line:
        margin = self._spec.locator.margins[0] if self._spec.locator else 0
        line = line_of(known.id, reading, place, margin, image, self._spec.direction)
        baseline = within(np.array(known.baseline), image) if known.baseline else line.baseline
        return replace(line, outline=within(np.array(known.outline), image), baseline=baseline)

    def _as_one_line(self, image: Pixels) -> tuple[Layout, str | None]:
        height, width, _ = image.shape
        crop = Crop.of(image, self._spec, [])
        reading = crop.with_hints(read_crops(self._decoder, self._graph, [crop.pixels], _SPELLED)[0], self._spec)
        place = self._turned(Rectangle(width / 2, height / 2, width, height, 0))
        line = line_of("line1", reading, place, 0, image, self._spec.direction)
        return self._layout(image, [Block("block1", line.outline, (line,))] if line.words else []), reading.hint

    def _turned(self, place: Rectangle) -> Rectangle:
        return Rectangle.of(np.roll(place.corners(), self._spec.preprocessing.turn // 90, axis=0))

    def _layout(self, image: Pixels, blocks: list[Block]) -> Layout:
        return Layout(image.shape[1], image.shape[0], tuple(blocks), self._spec.direction == "rtl")
