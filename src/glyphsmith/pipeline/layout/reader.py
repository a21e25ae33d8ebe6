"""Reading a page into a layout: with the lines that the detector finds, or with those that are known."""

from dataclasses import replace
from itertools import groupby

import numpy as np

from glyphsmith.core.errors import ImageError
from glyphsmith.core.layout import Block, Layout, Line
from glyphsmith.data.quads import quad_of
from glyphsmith.data.segmentation import KnownLine, Segmentation
from glyphsmith.document.reading import Reading, ReadOptions
from glyphsmith.media.cutting import cut_out
from glyphsmith.media.loading import Pixels, Scan
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.modelfile.metadata import DETECTOR
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.pipeline.crop import Crop
from glyphsmith.pipeline.decoding import decoder_for, read_crops
from glyphsmith.pipeline.detection.whole import WholeReading, crop_for
from glyphsmith.pipeline.layout.blocks import blocks_of, outline_around
from glyphsmith.pipeline.layout.lines import line_of, within
from glyphsmith.pipeline.layout.own_text import View

_SPELLED = ReadOptions(characters=True)


class PageReader:
    """Without `whole`, an image is one line. With `alone`, the networks run on the calling thread only."""

    def __init__(self, model: ModelFile, whole: bool, alone: bool = True) -> None:
        self._model, self._spec, self._alone = model, model.spec, alone
        self._graph = model.graph(single_threaded=True) if alone else model.graph()
        self._whole = WholeReading(model.spec, model.detector) if whole else None
        self._decoder, self.finds_lines = decoder_for(model.spec), whole

    def read(self, scan: Scan) -> tuple[Layout, str | None]:
        """With a hint, if the image is unlike what the model reads."""
        if self._whole is None:
            return self._as_one_line(scan.pixels)
        view = View(scan, self._spec)
        image = scan.pixels if view.pixels is None else view.pixels
        found = [] if view.pixels is None else self._found(self._whole, image)
        placed = view.merged(found, [line.as_line(image, view.direction) for line in view.lines])
        lines = [replace(line, id=f"line{number}") for number, (_, line) in enumerate(placed, 1)]
        groups = (tuple(lines[at] for at in members) for members in blocks_of([place for place, _ in placed]))
        blocks = tuple(
            Block(f"block{number}", outline_around([line.outline for line in own]), own)
            for number, own in enumerate(groups, 1)
        )
        layout = Layout(image.shape[1], image.shape[0], blocks, view.direction == "rtl")
        return layout.scaled(scan.pixels.shape[1] / layout.width, scan.pixels.shape[0] / layout.height), None

    def _found(self, whole: WholeReading, image: Pixels) -> list[tuple[Rectangle, Line]]:
        found = whole.candidates(image, self._model.graph(DETECTOR, single_threaded=self._alone), self._graph, _SPELLED)
        margin, direction = self._model.detector.margins[0], self._spec.direction
        return [
            (one.rectangle, line_of("", whole.region_of(one), one.rectangle, margin, image, direction))
            for one in whole.in_order(found)
        ]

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
            blocks.append(
                Block(
                    name,
                    within(np.array(outline), image) if outline else outline_around([line.outline for line in own]),
                    own,
                )
            )
        return self._layout(image, blocks), causes

    def _cut(self, image: Pixels, known: KnownLine) -> tuple[Rectangle, Pixels]:
        """As the model's own training cut its lines."""
        place = Rectangle.of(quad_of(known.outline, known.direction, (image.shape[1], image.shape[0])))
        if self._spec.detector:
            return place, crop_for(image, place, self._spec.detector, self._spec.preprocessing)
        cut = cut_out(image, known.outline, known.direction)
        return self._turned(place), self._spec.preprocessing.apply(cut.reshape(*cut.shape[:2], -1))

    def _known_line(self, known: KnownLine, place: Rectangle, reading: Reading, image: Pixels) -> Line:
        margin = self._spec.detector.margins[0] if self._spec.detector else 0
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
