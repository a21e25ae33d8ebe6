"""Scoring a model file on labelled data sets, of crops or of whole images."""

import time
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from glyphsmith.core.console import tracked
from glyphsmith.document.page import Page, Problem
from glyphsmith.evaluation.acceptance import Answer, coverage_of
from glyphsmith.evaluation.predictions import (
    PageComparison,
    Prediction,
    boxes_with_texts,
    compare_pages,
    score_predictions,
)
from glyphsmith.evaluation.results import PageScores, Rates, WholeScores
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.modelfile.scorer import Coverage
from glyphsmith.pipeline.detection.search import LINES_OF_A_PAGE
from glyphsmith.pipeline.pipeline import Pipeline
from glyphsmith.text.metrics import Scores, ScoringProtocol, score, share_interval

# Images with fewer texts on average are photographs, whose order means little.
_LEAST_TEXTS_OF_A_PAGE = 2


@dataclass
class ScoredSet:
    """What cannot be used is among the `problems`, and its labels are among the `predictions`, as wrong."""

    name: str
    predictions: list[Prediction] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    images: int = 0
    seconds: float = 0


@dataclass
class Scoring:
    """Only whole images keep their `comparisons`, since a crop's holds no more than its prediction."""

    model: ModelFile
    protocol: ScoringProtocol
    sets: list[ScoredSet]
    comparisons: list[PageComparison] | None = None

    @cached_property
    def predictions(self) -> list[Prediction]:
        return [row for own in self.sets for row in own.predictions]

    @cached_property
    def problems(self) -> list[Problem]:
        return [problem for own in self.sets for problem in own.problems]

    @cached_property
    def usable(self) -> list[Prediction]:
        return [row for row in self.predictions if not row.error]

    @cached_property
    def wrong(self) -> list[Prediction]:
        """Of the usable ones."""
        return [row for row in self.usable if not row.right]

    def scores(self, set_name: str | None = None) -> Scores:
        return score_predictions((row for row in self.predictions if set_name in (None, row.data)), self.protocol)

    def coverages(self, without: Container[str] = ()) -> list[Coverage]:
        """The first is the one to choose a threshold by. Pages are seldom right as a whole, so theirs is of lines."""
        rows = [
            Answer(row.confidence, row.right, (row.data, row.file))
            for row in self.predictions
            if row.file not in without
        ]
        if self.comparisons is None:
            return [coverage_of(rows, "crops")]
        pages = [own for own in self.comparisons if own.labelled.name not in without]
        answers = [
            Answer(own.confidence, all(row.right for row in own.predictions), at) for at, own in enumerate(pages)
        ]
        images = coverage_of(answers if any(own.labelled.texts for own in pages) else [], "images")
        return [coverage_of(rows, "lines"), images] if len(rows) >= LINES_OF_A_PAGE * max(1, len(pages)) else [images]

    @cached_property
    def whole(self) -> WholeScores | None:
        """This reads the labelled boxes too."""
        if (pages := self.comparisons) is None:
            return None
        images, kinds = sum(own.images for own in self.sets), Counter(row.kind for row in self.predictions)
        texts, boxes = Rates.of([page.texts for page in pages]), Rates.of([page.boxes for page in pages])
        on_boxes = _read_labelled_boxes(self.model, (page.labelled for page in pages))
        right = [(sum(self.protocol.agree(*pair) for pair in own), len(own)) for own in on_boxes]
        are_pages = texts.labelled >= _LEAST_TEXTS_OF_A_PAGE * max(1, images) and not self.protocol.are_classes
        return WholeScores(
            images=images,
            end_to_end=texts if texts.labelled or not boxes.labelled else None,
            finding=boxes if boxes.labelled else None,
            on_true_boxes=sum(own for own, _ in right) / sum(map(len, on_boxes)) if right else None,
            on_true_boxes_interval=share_interval(right) if right else None,
            pages=_page_scores(pages, on_boxes, self.protocol) if are_pages else None,
            **{kind: kinds[kind] for kind in ("missed", "false", "misplaced", "misread")},
        )


def score_model(
    model: ModelFile,
    sets: Iterable[tuple[str, Sequence[Page | Problem]]],
    protocol: ScoringProtocol,
    whole: bool | None = None,
) -> Scoring:
    """Each set is a name and its rows. The images are streamed, and by default taken as the model was trained."""
    pipeline = Pipeline.of(model, whole)
    scoring = Scoring(model, protocol, [], [] if pipeline.whole else None)
    for name, rows in sets:
        scored, started = ScoredSet(name), time.perf_counter()
        for comparison in _compare_rows(pipeline, rows, protocol, scored):
            if scoring.comparisons is not None:
                # In a whole image, what is unusable may be a box that has no text to count as wrong.
                if any(row.error and not row.label for row in comparison.predictions):
                    continue
                scoring.comparisons.append(comparison)
            scored.predictions += comparison.predictions
        for prediction in scored.predictions:
            prediction.data = name
        scored.seconds = time.perf_counter() - started
        scoring.sets.append(scored)
    return scoring


def _compare_rows(
    pipeline: Pipeline, rows: Sequence[Page | Problem], protocol: ScoringProtocol, scored: ScoredSet
) -> Iterator[PageComparison]:
    """It counts the set's images and problems as it goes."""
    readings = pipeline.run(row for row in rows if isinstance(row, Page))
    for row in tracked(rows, len(rows), "images"):
        if isinstance(row, Problem):
            scored.problems.append(row)
            yield PageComparison.unusable(row.file, row.label, str(row))
            continue
        scored.images += 1
        if (read := next(readings)).error:
            for text in row.texts or [""]:
                scored.problems.append(row.problem(str(read.error), text))
                yield PageComparison.unusable(row.name, text, str(read.error))
        else:
            yield compare_pages(row, read, protocol)


def _read_labelled_boxes(model: ModelFile, pages: Iterable[Page]) -> list[list[tuple[str, str]]]:
    """For each page that has boxes with texts, those texts and what the recogniser alone reads there."""
    boxed = [replace(page, regions=boxes) for page in pages if (boxes := boxes_with_texts(page))]
    return [
        [(label.text, region.text) for label, region in zip(page.regions, read.regions, strict=True)]
        for page, read in zip(boxed, tracked(Pipeline.of_regions(model).run(boxed), len(boxed), "images"), strict=True)
        if not read.error
    ]


def _page_scores(
    pages: Sequence[PageComparison], on_boxes: Sequence[list[tuple[str, str]]], protocol: ScoringProtocol
) -> PageScores:
    """Each cause's share is what it adds to the ones before."""
    labels, (texts, reordered) = [page.labelled.text for page in pages], zip(*map(_as_texts, pages), strict=True)
    scores = score(zip(labels, texts, strict=True), protocol)
    figures = {key: getattr(scores, key) for key in ("cer", "cer_interval", "wer", "wer_interval")}
    usable = (page.labelled for page in pages if not any(row.error for row in page.predictions))
    if not on_boxes or not all(label.points for page in usable for label in page.regions):
        return PageScores(**figures)
    joined = (("\n".join(label for label, _ in own), "\n".join(text for _, text in own)) for own in on_boxes)
    alone = score(joined, protocol).cer
    ordered = min(scores.cer, score(zip(labels, reordered, strict=True), protocol).cer)
    reading = min(alone, ordered)
    return PageScores(
        **figures, cer_on_true_lines=alone, reading=reading, finding=ordered - reading, order=scores.cer - ordered
    )


def _as_texts(page: PageComparison) -> tuple[str, str]:
    """What was read, in its own order and in the labels'. A region on a box whose text is unknown is left out."""
    boxes = [(Rectangle.of(box.points), box) for box in page.labelled.regions if box.points]
    lines, place = [], 0
    for region in page.regions:
        read = Rectangle.of(region.points)
        overlap, at = max(((box.overlap(read), at) for at, (box, _) in enumerate(boxes)), default=(0, 0))
        if not overlap or (boxes[at][1].text and not boxes[at][1].ignored):
            # A false detection stays after the line that it followed.
            place = at if overlap else place
            lines.append((place, region.text))
    ordered = sorted(lines, key=lambda line: line[0])
    return "\n".join(text for _, text in lines), "\n".join(text for _, text in ordered)
