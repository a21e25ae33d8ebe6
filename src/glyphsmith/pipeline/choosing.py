"""Reading with a model that has met no images of the user's, and so cannot know whether they are crops.

Each image is read as a crop first, which is quick. One that does not read like a crop is then searched for texts.
"""

import copy
from dataclasses import fields, replace
from functools import cached_property

from glyphsmith.document.page import Page
from glyphsmith.media.loading import MOST_PIXELS
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.pipeline.pipeline import Pipeline, reads_whole, stages_for_crops
from glyphsmith.pipeline.stages import PageBatch, PageState

# A lower image has no room for more than a text or two.
_LEAST_HEIGHT = 64
# The geometric mean over a crop's characters. A page that is squeezed into a crop is read with less.
_LEAST_CONFIDENCE = 0.7
# Handwriting is too. But it is long, and gives so many characters for each height of its length.
_LINE_ASPECT, _LINE_DENSITY = 5, 1.5
# A crop's own texts have this share of its height, and together that share of its width.
_OF_HEIGHT, _OF_WIDTH = 0.2, 0.45
# In their heights, how far apart the middles of two rows can be.
_TWO_ROWS = 1.7


def pipeline_for(
    model: ModelFile, whole: bool | None, *, layout: bool = False, most_pixels: int = MOST_PIXELS
) -> Pipeline:
    """As `Pipeline.of`. Unless `whole` says which, a built-in or published model takes each image for what it is."""
    if whole is None and model.is_general:
        return ChoosingPipeline(model, layout, most_pixels)
    return Pipeline.of(model, whole, layout=layout, most_pixels=most_pixels)


def takes_pages(model: ModelFile, whole: bool | None) -> bool:
    """Whether its pipeline reads the pages of a PDF."""
    return reads_whole(model.spec, whole) or (whole is None and model.is_general)


def may_be_whole(read: Page) -> bool:
    """Of an image that was read as a crop."""
    if read.height < _LEAST_HEIGHT:
        return False
    text, confidence = read.regions[0].evidence[:2]
    is_line = read.aspect >= _LINE_ASPECT and len(text) >= _LINE_DENSITY * read.aspect
    is_doubtful = not text.strip() or confidence < _LEAST_CONFIDENCE ** len(text)
    return "whole_image" in read.reasons or (is_doubtful and not is_line)


class ChoosingPipeline(Pipeline):
    def __init__(self, model: ModelFile, layout: bool, most_pixels: int) -> None:
        stages = stages_for_crops(layout=False) | {"search": self._search} | stages_for_crops(layout)
        super().__init__(model, stages, whole=False, calibrated=True, most_pixels=most_pixels)
        self._layout = layout

    @cached_property
    def for_pages(self) -> Pipeline:
        return Pipeline.of(self.model, True, layout=self._layout, most_pixels=self._most_pixels)

    def _search(self, batch: PageBatch) -> None:
        """Those that turn out to be whole images are finished, and leave the batch."""
        doubted = [state for state in batch.states if _is_page_of_document(state) or may_be_whole(state.page)]
        if not doubted:
            return
        read = batch.out_of_turn(
            self.for_pages._read, list(map(_unread, doubted)), batch.options, batch.single_threaded
        )
        for state, whole in zip(doubted, read, strict=True):
            if _is_page_of_document(state) or not _is_crop(state, whole):
                batch.states.remove(state)
                for field in fields(Page):
                    setattr(state.page, field.name, getattr(whole, field.name))


def _is_page_of_document(state: PageState) -> bool:
    return bool(state.scan and (state.page.number or state.scan.words))


def _unread(state: PageState) -> PageState:
    other, page = copy.copy(state), state.page
    notes = tuple(hint for hint in page.hints if hint != page.regions[0].evidence.hint)
    other.page = replace(page, regions=(), confidence=1.0, reasons=(), hints=notes)
    return other


def _is_crop(state: PageState, whole: Page) -> bool:
    """Small print round a crop's text, as on a plate, and bits of the next lines do not make it a whole image."""
    if not whole.regions:
        return "whole_image" not in state.page.reasons
    height, width, _ = state.pixels.shape
    found = (region.rectangle for region in whole.candidates if region.evidence.is_wanted)
    large = [text for text in found if text.height >= _OF_HEIGHT * height]
    if not state.page.text.strip() or sum(text.length for text in large) < _OF_WIDTH * width:
        return False
    middles = [text.y for text in large]
    return max(middles) - min(middles) <= _TWO_ROWS * max(text.height for text in large)
