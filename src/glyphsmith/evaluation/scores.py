"""The figures for whole images: precision and recall, and a page's errors by their cause."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from glyphsmith.core.records import Record
from glyphsmith.text.metrics import Interval, share_interval


class Counts(NamedTuple):
    """Of one image's texts, or of its boxes."""

    labelled: int = 0
    given: int = 0
    right: int = 0


class Rates(Record):
    """Of the texts or boxes that are `labelled`, and of those that the model has `given`, so many are `right`."""

    labelled: int
    given: int
    right: int
    precision: float
    recall: float
    f1: float
    precision_interval: Interval | None = None
    recall_interval: Interval | None = None

    @classmethod
    def of(cls, images: Sequence[Counts]) -> Self:
        """Giving nothing where nothing is labelled is right."""
        labelled, given, right = map(sum, zip(Counts(), *images, strict=True))
        return cls(
            labelled=labelled,
            given=given,
            right=right,
            precision=right / given if given else float(not labelled),
            recall=right / labelled if labelled else 1.0,
            f1=2 * right / (labelled + given) if labelled + given else 1.0,
            precision_interval=share_interval([(own.right, own.given) for own in images]),
            recall_interval=share_interval([(own.right, own.labelled) for own in images]),
        )


class PageScores(Record):
    """The error rates of each page as one text.

    `reading`, `finding` and `order` are the parts of `cer` that come from recognition, detection and reading order.
    They, and the recogniser's `cer_on_true_lines`, are None unless every label has a box.
    """

    cer: float
    cer_interval: Interval
    wer: float
    wer_interval: Interval
    cer_on_true_lines: float | None = None
    reading: float | None = None
    finding: float | None = None
    order: float | None = None


class WholeScores(Record):
    """Scores on whole images: `end_to_end`, of the detection alone (`finding`), and of `pages` as running text.

    `on_true_boxes` is the recogniser's exact match on the labelled boxes. Each is None where the labels cannot show it.
    The mistakes are texts that were `missed`, `false` detections, and wrong texts in a `misplaced` box or `misread`
    in a good one.
    """

    images: int
    end_to_end: Rates | None
    finding: Rates | None
    on_true_boxes: float | None
    missed: int
    false: int
    misplaced: int
    misread: int
    pages: PageScores | None = None
    on_true_boxes_interval: Interval | None = None
