"""What scoring, `train`, `shrink` and `audit` return. A `Summary` is also the content of summary.json."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

from glyphsmith._version import __version__
from glyphsmith.core.messages import count
from glyphsmith.core.records import Ending, Record, Rollback
from glyphsmith.data.splitting import Split
from glyphsmith.document.page import Problem
from glyphsmith.evaluation.acceptance import Acceptance
from glyphsmith.text.metrics import Interval, Scores, share_interval

FORMAT_VERSION = 1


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


class ValidationPoint(Record):
    """One validation of a run. With several validation sets, `sets` has the exact match on each.

    Losses are for each character, and the training loss is the mean since the point before.
    """

    step: int
    seconds: float
    learning_rate: float
    train_loss: float | None
    valid_loss: float | None
    cer: float
    accuracy: float
    sets: dict[str, float] = {}


class ValidationSetScores(Record):
    """One of several validation sets: the exported file's scores (`after`), and those of its `best` checkpoint."""

    name: str
    after: Scores
    best: Scores
    best_step: int


class PseudoLabelSummary(Record):
    """Of the files that were `found`, the run `opened` these, and in its last round pseudo-labelled those `taught`.

    `is_in_model` is false if the model that was kept had learned from the labels alone.
    """

    found: int
    opened: int
    unreadable: int
    copies: int
    taught: int
    is_in_model: bool

    def describe(self) -> str:
        counts = (
            f"Unlabelled images: {self.found:,} found, {self.opened:,} opened, {self.taught:,} in the last round; "
            f"{self.unreadable:,} cannot be read, and {self.copies:,} are copies of labelled ones."
        )
        if self.is_in_model:
            return counts
        if not self.opened:
            return f"{counts} The run ended before it came to them. Give it a larger --time."
        if not self.taught:
            return f"{counts} The last round read none as a likely text. Check that they are like the labelled images."
        return f"{counts} They did not help, so the model was kept without them."


class AlignmentSummary(Record):
    """How far a run aligned the texts that had no boxes.

    Of the `images` with such texts, it `searched` these, and in the `unmatched` ones found no box.
    The other counts are of the searched images' texts. A page's are its lines, and the pieces left between those.
    """

    images: int
    searched: int
    unmatched: list[str]
    texts: int
    texts_found: int
    characters: int
    characters_found: int

    @classmethod
    def of(cls, split: Split) -> Self:
        # Of a few images, each is on both sides of the split.
        keys = [(page.name, page.digest) for page in split.pages]
        aligned = {keys[number]: own for number, own in split.aligned.items()}
        texts = [region for own in aligned.values() for region in own if region.text]
        found = [region for region in texts if region.points]
        return cls(
            images=len({key for key, page in zip(keys, split.pages, strict=True) if page.unaligned}),
            searched=len(aligned),
            unmatched=sorted(name for (name, _), own in aligned.items() if not any(box.points for box in own)),
            texts=len(texts),
            texts_found=len(found),
            characters=sum(len(region.text) for region in texts),
            characters_found=sum(len(region.text) for region in found),
        )

    def describe(self) -> str:
        said = (
            f"Found the boxes of {self.texts_found:,} of {count(self.texts, 'text')}, which hold "
            f"{self.characters_found / max(1, self.characters):.1%} of the labelled characters."
        )
        if self.unmatched:
            said += f" Images without any match: {len(self.unmatched):,}."
        if self.searched < self.images:
            said += f" Images that there was no time to search: {self.images - self.searched:,}."
        return said


class ModelFigures(Record):
    """A model file's size in `bytes`, its speed on this machine, and its `scores`."""

    bytes: int
    crops_per_second: float
    scores: Scores

    def describe(self) -> str:
        return (
            f"{self.bytes / 1e6:.1f} MB, {self.crops_per_second:,.0f} crops a second, "
            f"{self.scores.accuracy:.1%} exact, CER {self.scores.cer:.2%}"
        )


class ModelComparison(Record):
    """What `shrink` returns: the figures of the model `before`, and of the smaller one `after`.

    >>> shrink("run", "small").after.scores.cer
    0.004
    """

    before: ModelFigures
    after: ModelFigures


class Suspect(Record):
    """A `label`, and the `text` that a model which was trained without it reads there.

    `score` is the logarithm of how much likelier the model finds its reading than the label, plus up to 1 for an
    unlikely label. A label that it cannot produce scores 100.
    """

    file: str
    label: str
    text: str
    score: float


class WholeSuspect(Suspect):
    """A `Suspect` at these `points` of a whole image, and in a file of several pages on this `page`, from 1.

    A detection that no label has has an empty `label`, and a text that was missed has an empty `text`.
    """

    points: tuple[tuple[float, float], ...] | None
    page: int | None = None


class Audit(Record):
    """What `audit` returns. `suspects` are all usable samples, the most suspect first, and `problems` the others.

    >>> [suspect.file for suspect in audit("crops").suspects[:2]]
    ['crops/17.png', 'crops/4.png']
    """

    suspects: list[WholeSuspect | Suspect]
    problems: list[Problem]
    warnings: list[str]


class Summary(Record):
    """What `train` returns, with the fields of summary.json.

    >>> train("crops", "run").after.accuracy
    0.97

    `model` is the exported file. `after` has its validation scores, `before` those of the starting model, and `whole`
    more for whole images. If the run `is_undertrained`, the first of its `warnings` says why.
    """

    format_version: int = FORMAT_VERSION
    written_by: str = f"glyphsmith {__version__}"
    model: Path
    base: str
    device: str
    train_samples: int
    before: Scores
    after: Scores
    steps: int
    best_step: int
    epochs: float
    seconds: float
    warnings: list[str]
    rollbacks: list[Rollback]
    problems: list[Problem]
    validation_files: list[str]
    history: list[ValidationPoint]
    network: str = ""
    parameters: int = 0
    processes: int = 1
    protocol: str = "strict"
    ended_by: Ending = "budget"
    sets: list[ValidationSetScores] = []
    exported_as: Path | None = None
    left_new: list[str] = []
    acceptance: list[Acceptance] = []
    suggested_pattern: str | None = None
    suggested_check: str | None = None
    next_steps: list[str] = []
    is_undertrained: bool = False
    whole: WholeScores | None = None
    unlabelled: PseudoLabelSummary | None = None
    found_boxes: AlignmentSummary | None = None
