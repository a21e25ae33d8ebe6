"""What a model file reads in labelled whole images."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from glyphsmith.core.errors import ImageError
from glyphsmith.core.threads import in_order
from glyphsmith.document.page import Page, Problem
from glyphsmith.evaluation.finding import Outcome, Tally, judge, lost_text
from glyphsmith.evaluation.pages import LEAST_TEXTS, PageTexts, page_scores, texts_of, with_line_breaks
from glyphsmith.evaluation.predictions import Prediction
from glyphsmith.evaluation.summary import Rates, WholeScores
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.modelfile.metadata import DETECTOR
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.pipeline.detection.whole import WholeReading
from glyphsmith.text.metrics import Protocol, compare, share_interval

# Labels with their readings.
Pairs = list[tuple[str, str]]


@dataclass
class WholeResults:
    """`predicted` has a row for each outcome, and for each text of an image that could not be used."""

    outcomes: list[tuple[Page, Outcome]] = field(default_factory=list)
    predicted: list[Prediction] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    pages: list[PageTexts] = field(default_factory=list)
    # From `read_true_boxes`.
    on_true_boxes: list[Pairs] = field(default_factory=list)
    tallies: list[Tally] = field(default_factory=list)
    images: int = 0

    def add(self, other: "WholeResults") -> None:
        self.outcomes += other.outcomes
        self.predicted += other.predicted
        self.problems += other.problems
        self.pages += other.pages
        self.tallies += other.tallies
        self.images += other.images

    def add_lost(self, data: str, problem: Problem) -> None:
        self.problems.append(problem)
        if problem.label:
            self.predicted.append(Prediction(data, problem.file, problem.label, None, None, False, str(problem)))
            self.tallies.append(lost_text())
            self.pages.append(PageTexts(problem.label, "", ""))

    def scores(self, protocol: Protocol) -> WholeScores:
        kinds = [outcome.kind for _, outcome in self.outcomes]
        tally = sum(self.tallies, Tally())
        alone = [(sum(compare(*pair, protocol).right for pair in own), len(own)) for own in self.on_true_boxes if own]
        joined = [
            ("\n".join(label for label, _ in own), "\n".join(text for _, text in own)) for own in self.on_true_boxes
        ]
        are_pages = tally.texts >= LEAST_TEXTS * max(1, self.images) and not protocol.whole
        end_to_end = _with_intervals(tally.end_to_end, [own.end_to_end for own in self.tallies])
        return WholeScores(
            images=self.images,
            end_to_end=end_to_end if tally.texts or not tally.boxes else None,
            finding=_with_intervals(tally.finding, [own.finding for own in self.tallies]) if tally.boxes else None,
            on_true_boxes=sum(right for right, _ in alone) / sum(size for _, size in alone) if alone else None,
            on_true_boxes_interval=share_interval(alone) if alone else None,
            pages=page_scores(self.pages, joined, protocol) if are_pages else None,
            **{kind: kinds.count(kind) for kind in ("missed", "false", "misplaced", "misread")},
        )


def _with_intervals(pooled: Rates, of_images: Sequence[Rates]) -> Rates:
    intervals = {
        "precision_interval": share_interval([(own.right, own.given) for own in of_images]),
        "recall_interval": share_interval([(own.right, own.labelled) for own in of_images]),
    }
    return pooled.model_copy(update=intervals)


def read_whole_images(
    model: ModelFile, data: str, images: Sequence[Page], problems: Sequence[Problem], protocol: Protocol
) -> WholeResults:
    results, reading = WholeResults(), WholeReading(model.spec, model.detector)
    for one in in_order(partial(_read_one, model, reading, data, protocol), images, model.threads):
        results.add(one)
    for problem in problems:
        results.add_lost(data, problem)
    return results


def read_true_boxes(model: ModelFile, images: Sequence[Page]) -> list[Pairs]:
    """For each image, what the reader alone makes of its boxes that have a text."""
    reading = WholeReading(model.spec, model.detector)

    def read(image: Page) -> Pairs:
        boxes = [(box.text, box.points) for box in image.regions if box.text and box.points and not box.ignored]
        try:
            pixels = image.load()
        except ImageError:
            return []
        rectangles = [Rectangle.of(corners) for _, corners in boxes]
        readings = reading.read_rectangles(pixels, rectangles, model.graph(single_threaded=True))
        return [(text, own.text) for (text, _), own in zip(boxes, readings, strict=True)]

    return list(in_order(read, images, model.threads))


def _read_one(model: ModelFile, reading: WholeReading, data: str, protocol: Protocol, image: Page) -> WholeResults:
    results = WholeResults(images=1)
    try:
        pixels = image.load()
    except ImageError as error:
        for text in image.texts or [""]:
            results.add_lost(data, Problem(image.listed_in, image.line, f"{image.name}: {error}", text))
        return results
    regions = reading.read(
        pixels, model.graph(DETECTOR, single_threaded=True), model.graph(single_threaded=True)
    ).regions
    image = with_line_breaks(image, regions)
    outcomes, tally = judge(image, regions, protocol)
    results.tallies.append(tally)
    results.pages.append(texts_of(image, regions))
    for outcome in outcomes:
        confidence = outcome.region.confidence if outcome.region else None
        results.outcomes.append((image, outcome))
        results.predicted.append(
            Prediction(data, image.name, outcome.label, outcome.text, confidence, outcome.is_right, None)
        )
    return results
