"""Tightening loose boxes for training. A recogniser learns more from level text that fills its crop.

A tightened box keeps its `points` as they were drawn, and its `rectangle` is the text's. Only the built-in models take
part, so that a resumed run comes to the same boxes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from statistics import median
from typing import NamedTuple

from glyphsmith.annotate.photographs import LabelEvidence
from glyphsmith.core.console import tracked
from glyphsmith.core.messages import ImageError
from glyphsmith.core.model_names import MINI
from glyphsmith.core.threads import in_order
from glyphsmith.document.given import page_of
from glyphsmith.document.page import Page, Region
from glyphsmith.document.reading import ReadOptions
from glyphsmith.media.loading import Pixels
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.modelfile.metadata import DETECTOR, RECOGNISER
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.modelfile.spec import Span
from glyphsmith.pipeline.detection.drawn_boxes import text_in, to_ends_of
from glyphsmith.pipeline.pipeline import Networks, Pipeline

_MOST_BOXES_TRIED, _MOST_PAGES_TRIED, _MOST_ON_A_PAGE = 60, 30, 10
# Of the usual box's height, and of all boxes. Snugger ones gain nothing, and are detected faster as they are.
_MOST_FILLED, _LEAST_FOUND = 2 / 3, 0.8
# In log-odds: enough to believe that a cut shows its label, and to prefer one cut to another.
_CLEAR_EVIDENCE = 3


class _Fit(NamedTuple):
    """`gain` is how much more evidence the label has in `text` than in `drawn`."""

    drawn: Rectangle
    text: Rectangle
    gain: float


class Tightener:
    def __init__(self, pages: Sequence[Page]) -> None:
        model = ModelFile(MINI)
        spec, self._threads = model.spec.model_copy(update={"language": None}), model.threads
        recogniser, self._detector = (model.graph(name, single_threaded=True) for name in (RECOGNISER, DETECTOR))
        self._pipeline = Pipeline.of_regions(Networks(spec, recogniser))
        self._evidence, self._pages = LabelEvidence(spec, (text for page in pages for text in page.texts)), pages

    def would_help(self) -> bool:
        """Whether the boxes are loose, and their labels are read no worse once they are tight."""
        some = sorted((page for page in self._pages if any(map(_is_drawn, page.regions))), key=lambda own: own.digest)
        tried = chain.from_iterable(islice(self._fits(page), _MOST_ON_A_PAGE) for page in some[:_MOST_PAGES_TRIED])
        fits = [fit for _, fit in islice(tried, _MOST_BOXES_TRIED)]
        if not (found := list(filter(None, fits))) or len(found) < _LEAST_FOUND * len(fits):
            return False
        is_loose = median(fit.text.height / fit.drawn.height for fit in found) <= _MOST_FILLED
        return bool(is_loose and sum(fit.gain for fit in found) >= 0)

    def tightened(self) -> list[Page]:
        return list(tracked(in_order(self._tightened, self._pages, self._threads), len(self._pages), "images"))

    def _tightened(self, page: Page) -> Page:
        """A box stays as it is if its text cannot be found, or would lose a part."""
        regions = list(page.regions)
        for at, fit in self._fits(page):
            if fit and fit.gain > -_CLEAR_EVIDENCE:
                regions[at] = regions[at].cut_at(fit.text)
        return replace(page, regions=regions)

    def _fits(self, page: Page) -> Iterator[tuple[int, _Fit | None]]:
        try:
            pixels = page.load(keep_grey=True)
        except ImageError:
            # Cutting its boxes names it.
            return
        yield from ((at, self._fit(box, pixels)) for at, box in enumerate(page.regions) if _is_drawn(box))

    def _fit(self, box: Region, pixels: Pixels) -> _Fit | None:
        """The detector may overlook a faint character, so its ends count only where the label is read between them."""
        drawn = Rectangle.of(box.points)
        if not (text := text_in(drawn, pixels, self._detector)):
            return None
        longer = to_ends_of(drawn, text)
        if not self._evidence.as_seen(box.text):
            return _Fit(drawn, longer, 0)
        cuts = page_of(pixels, regions=list(map(Region.at, (drawn, text, longer))))
        (read,) = self._pipeline.read([cuts], ReadOptions(log_probs=True))
        in_drawn, in_text, in_longer = (max(0, own) for own in self._evidence.of(box.text, read.regions))
        is_whole = in_text >= max(_CLEAR_EVIDENCE, in_longer - _CLEAR_EVIDENCE)
        return _Fit(drawn, text, in_text - in_drawn) if is_whole else _Fit(drawn, longer, in_longer - in_drawn)


def _is_drawn(box: Region) -> bool:
    return bool(box.points) and not box.ignored


def drawn_margins_of(pages: Sequence[Page]) -> Span | None:
    """Along and across the usual text, in its heights, how far the box reaches beyond it. None if none is tightened."""
    boxes = (box for page in pages for box in page.regions if box.evidence.rectangle and _is_drawn(box))
    pairs = [(Rectangle.of(box.points), box.rectangle) for box in boxes]
    if not pairs:
        return None
    along = median((drawn.length - text.length) / text.height for drawn, text in pairs)
    across = median(drawn.height / text.height - 1 for drawn, text in pairs)
    return round(max(0, along / 2), 2), round(max(0, across / 2), 2)
