"""Alignment: finding where a page's labelled texts stand, when nobody has drawn their boxes.

Each page is searched by itself. Which of the boxes can be trusted is then decided among all the pages. For that, each
photograph is also searched for another one's label: how often this decoy wins shows what chance can do, with these
labels and this recogniser, and so how much evidence to ask for.
"""

import math
import statistics
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from glyphsmith.annotate.photographs import LabelEvidence, Photograph, bare
from glyphsmith.core.console import tracked
from glyphsmith.core.messages import ImageError
from glyphsmith.core.threads import in_order
from glyphsmith.data.splitting import Alignment, Split
from glyphsmith.document.given import page_of
from glyphsmith.document.page import Outline, Page, Region
from glyphsmith.document.stored import StoredRegion
from glyphsmith.media.loading import Pixels
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.modelfile.metadata import DETECTOR, RECOGNISER
from glyphsmith.pipeline.detection.judging import in_reading_order
from glyphsmith.pipeline.pipeline import Model, Networks, Pipeline
from glyphsmith.text.transcripts import MOST_CHARACTERS, is_transcript, pieces_of, spans_of

# Work is counted in photographs. A transcript is as much work as one for each of these.
_CHARACTERS_FOR_A_PHOTOGRAPH, _MOST_PHOTOGRAPHS = 400, 5000
_MOST_DECOYS_TRIED = 20
# A box with less evidence does not even keep other labels off its place.
_LEAST_EVIDENCE = 1.5
_LEAST_WANTED = 0.05
_HYPHENS = "-", "¬"
# Fewer matches than this could all be chance.
_MOST_BY_CHANCE, _FEWEST_MATCHES = 0.05, 5
# A line whose reading is much worse than the others' is most likely transcribed otherwise than it is written.
_ERROR_MARGIN, _TIMES_USUAL_ERROR = 0.15, 2


class Hypothesis(NamedTuple):
    """A page's labels in their order, at their likeliest places if they have any.

    A photograph's labels each come with their evidence, and `chance` is the decoy's. A transcript's lines each come
    with the error of their reading, and `others` are the page's lines that it lacks.
    """

    labels: list[tuple[StoredRegion, float]]
    is_transcript: bool = False
    chance: float = 0
    others: Sequence[Outline] = ()


class Aligner:
    """It reads without any constraint or language model. Decoys come from the labels of `pages`."""

    def __init__(self, model: Model, pages: Sequence[Page]) -> None:
        spec = model.spec.model_copy(update={"constraint": None, "language": None, "beam_width": 1})
        graphs = (model.graph(name, single_threaded=True) for name in (RECOGNISER, DETECTOR))
        plain, self._threads = Networks(spec, *graphs), model.threads
        self._whole_pages, self._regions = Pipeline.of(plain, whole=True), Pipeline.of_regions(plain)
        self._decoys = [text for page in pages if not is_transcript(page.texts) for text in page.texts]
        self._evidence = LabelEvidence(spec, self._decoys)

    def search(self, pages: Sequence[Page]) -> Iterator[Hypothesis]:
        return in_order(self._search, pages, self._threads)

    def _search(self, page: Page) -> Hypothesis:
        texts = page.unaligned
        nothing = Hypothesis([(Region(text), 0) for text in texts], is_transcript(texts))
        if sum(len(text) + 1 for text in texts) > MOST_CHARACTERS:
            return nothing
        try:
            pixels = page.load()
        except ImageError:
            return nothing
        taken = [box.rectangle for box in page.regions if box.points and box.text and not box.ignored]
        if nothing.is_transcript:
            return self._search_transcript(pixels, "\n".join(texts), taken)
        photograph, labels = Photograph(pixels, self._regions, self._evidence, len(texts) + len(taken)), nothing.labels
        # A short label could take a part of a long one.
        for at in sorted(range(len(texts)), key=lambda at: -len(texts[at])):
            box, evidence = photograph.best_place(texts[at], taken)
            if box and evidence >= _LEAST_EVIDENCE:
                labels[at] = Region(texts[at], points=points_within(box, pixels.shape[1::-1])), evidence
                taken.append(box.rectangle)
        return Hypothesis(labels, chance=photograph.best_place(self._decoy_for(page), ())[1])

    def _decoy_for(self, page: Page) -> str:
        """A label that is not this page's, chosen at random, if there is one."""
        own, labels = set(map(bare, page.texts)), self._decoys
        others = (labels[(page.digest + step) % len(labels)] for step in range(len(labels)))
        return next((label for label in islice(others, _MOST_DECOYS_TRIED) if bare(label) not in own), "")

    def _search_transcript(self, pixels: Pixels, transcript: str, taken: list[Rectangle]) -> Hypothesis:
        (read,) = self._whole_pages.read([page_of(pixels)])
        lines = [line for line in read.candidates if line.evidence.wanted >= _LEAST_WANTED]
        lines = [line for line in lines if all(line.rectangle.overlap(other) < 0.5 for other in taken)]
        lines = in_reading_order(lines, self._whole_pages.model.spec, pixels)
        spans, labels = spans_of(transcript, [line.evidence.text for line in lines]), []
        outlines = [points_within(line, (read.width, read.height)) for line in lines]
        for at, text in pieces_of(transcript, spans):
            if at is None:
                labels.append((Region(text), 0.0))
                continue
            # A transcript without the page's line breaks has joined the word that the page divides.
            is_divided = text[-1].isalpha() and transcript[spans[at].end : spans[at].end + 1].isalpha()
            hyphen = "-" if is_divided and lines[at].text.rstrip().endswith(_HYPHENS) else ""
            labels.append((Region(text + hyphen, points=outlines[at]), spans[at].error))
        others = [outlines[at] for at, line in enumerate(lines) if at not in spans and line.evidence.is_wanted]
        return Hypothesis(labels, is_transcript=True, others=others)


def points_within(region: Region, size: Sequence[int]) -> Outline:
    """Of an image of this width and height."""
    return tuple((x, y) for x, y in np.clip(region.points, 0, size).tolist())


def with_trusted(aligned: Alignment, numbers: Sequence[int], hypotheses: Sequence[Hypothesis]) -> Alignment:
    """With the boxes that can be trusted, and a page's other lines to be ignored. Without any, it keeps what it had."""
    least_evidence = _least_evidence([one for one in hypotheses if not one.is_transcript])
    errors = [error for one in hypotheses if one.is_transcript for label, error in one.labels if label.points]
    most_error, aligned = _ERROR_MARGIN + _TIMES_USUAL_ERROR * statistics.median(errors or [0]), dict(aligned)
    for number, one in zip(numbers, hypotheses, strict=False):
        regions, others = [], list(one.others)
        for label, score in one.labels:
            if label.points and (score <= most_error if one.is_transcript else score >= least_evidence):
                regions.append(Region(label.text, points=label.points, is_model_labelled=True))
                continue
            regions.append(Region(label.text))
            if label.points and one.is_transcript:
                others.append(label.points)
        if any(region.points for region in regions):
            aligned[number] = regions + [Region(points=own, ignored=True, is_model_labelled=True) for own in others]
        aligned.setdefault(number, regions)
    return aligned


def _least_evidence(photographs: Sequence[Hypothesis]) -> float:
    """The lowest at which few of the images' best matches are decoys."""
    own = [max(evidence for _, evidence in one.labels) for one in photographs]
    winners = [(max(best, one.chance), one.chance > best) for best, one in zip(own, photographs, strict=True)]
    least, true, by_chance = math.inf, 0, 0
    for evidence, is_chance in sorted(winners, reverse=True):
        if evidence < _LEAST_EVIDENCE:
            break
        true, by_chance = true + (not is_chance), by_chance + is_chance
        if by_chance <= _MOST_BY_CHANCE * true and true >= min(_FEWEST_MATCHES, len(photographs) / 2):
            least = evidence
    # Further labels of an image may be weaker than any image's best.
    return _LEAST_EVIDENCE if least < math.inf and not by_chance else least


def unaligned_pages(split: Split) -> tuple[list[int], list[int]]:
    """The numbers of the training pages that lack boxes, and of the validation pages, in a random order."""
    waiting = [number for number, page in enumerate(split.pages) if page.unaligned] if split.whole else []
    waiting.sort(key=lambda number: split.pages[number].digest)
    first_valid = len(split.train_pages)
    return [number for number in waiting if number < first_valid], [one for one in waiting if one >= first_valid]


def affordable(split: Split, numbers: list[int], photographs: float) -> list[int]:
    """The first of these pages, which are as much work as so many photographs."""
    for count, number in enumerate(numbers):
        if photographs <= 0:
            return numbers[:count]
        photographs -= 1 + sum(map(len, split.pages[number].unaligned)) // _CHARACTERS_FOR_A_PHOTOGRAPH
    return numbers


def aligned_by(model: Model, split: Split, earlier: Alignment) -> Split:
    """With the boxes that a finished model finds, also in the validation pages."""
    train, valid = unaligned_pages(split)
    if model.spec.output == "ctc" and (train or valid):
        numbers = affordable(split, valid + sorted(train, key=earlier.__contains__), _MOST_PHOTOGRAPHS)
        searched = Aligner(model, split.pages).search([split.pages[number] for number in numbers])
        earlier = with_trusted(earlier, numbers, list(tracked(searched, len(numbers), "images")))
    return split.with_alignment(earlier)
