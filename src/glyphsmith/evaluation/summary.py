"""What a run did: the content of summary.json, and what `glyphsmith.train` returns."""

from pathlib import Path
from typing import Self

from glyphsmith._version import __version__
from glyphsmith.core.messages import count
from glyphsmith.core.records import Ending, Rollback
from glyphsmith.core.records import Record as Record
from glyphsmith.data.splitting import ImageSplit
from glyphsmith.document.page import Page, Problem
from glyphsmith.evaluation.scores import WholeScores as WholeScores
from glyphsmith.text.metrics import Scores

FORMAT_VERSION = 1


class Point(Record):
    """One validation. Losses are for each character, and the training loss is the mean since the last point."""

    step: int
    seconds: float
    learning_rate: float
    train_loss: float | None
    valid_loss: float | None
    cer: float
    accuracy: float
    # With several validation sets, the exact match on each.
    sets: dict[str, float] = {}


class SetResult(Record):
    """One of several validation sets: the exported file's scores, and those of its own best checkpoint."""

    name: str
    after: Scores
    best: Scores
    best_step: int


class Acceptance(Record):
    """Readings from `threshold` up, a `share` of all, are right with at least this `precision`, by a lower bound.

    `samples` counts images, however many texts each has.
    """

    precision: float
    threshold: float | None
    share: float
    samples: int
    samples_needed: int

    def describe(self, things: str = "crops") -> str:
        aim = f"{self.precision:.0%} precision"
        if self.threshold is not None:
            return f"At {aim}, {self.share:.0%} of {things} can be accepted: `--min-confidence {self.threshold:g}`."
        if self.samples < self.samples_needed:
            return f"There are too few samples to vouch for {aim}, which takes {self.samples_needed} or more images."
        return f"No confidence is high enough to vouch for {aim} on these samples."


class UnlabelledUse(Record):
    """Of the files that were `found`, the run `opened` these, and last trained on the readings of those `taught`.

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


def _key(image: Page) -> tuple[str, int]:
    return image.name, image.digest


class FoundBoxesUse(Record):
    """Of the `images` whose texts had no boxes, the run `searched` these, and in the `unmatched` ones found none.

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
    def of(cls, images: ImageSplit) -> Self:
        # Of a few images, each is on both sides of the split.
        found = {_key(images.all[number]): own for number, own in images.found.items()}
        boxes = [box for own in found.values() for box in own if box.text]
        placed = [box for box in boxes if box.points]
        return cls(
            images=len({_key(image) for image in images.all if image.unaligned}),
            searched=len(found),
            unmatched=sorted(name for (name, _), own in found.items() if not any(box.points for box in own)),
            texts=len(boxes),
            texts_found=len(placed),
            characters=sum(len(box.text or "") for box in boxes),
            characters_found=sum(len(box.text or "") for box in placed),
        )

    @property
    def share_found(self) -> float:
        return self.characters_found / max(1, self.characters)

    def describe(self) -> str:
        said = (
            f"Found the boxes of {self.texts_found:,} of {count(self.texts, 'text')}, which hold "
            f"{self.share_found:.1%} of the labelled characters."
        )
        if self.unmatched:
            said += f" Images without any match: {len(self.unmatched):,}."
        if self.searched < self.images:
            said += f" Images that there was no time to search: {self.images - self.searched:,}."
        return said


class Figures(Record):
    bytes: int
    crops_per_second: float
    scores: Scores

    def describe(self) -> str:
        return (
            f"{self.bytes / 1e6:.1f} MB, {self.crops_per_second:,.0f} crops a second, "
            f"{self.scores.accuracy:.1%} exact, CER {self.scores.cer:.2%}"
        )


class Comparison(Record):
    before: Figures
    after: Figures


class Suspect(Record):
    file: str
    label: str
    text: str
    score: float


class WholeSuspect(Suspect):
    """One text of a whole image. A text that no label has has an empty `label`, and one not found an empty `text`."""

    points: tuple[tuple[float, float], ...] | None
    # From 1, and only for a file of several pages.
    page: int | None = None


class Audit(Record):
    """`suspects` are all usable samples, the most suspect first."""

    suspects: list[WholeSuspect | Suspect]
    problems: list[Problem]
    warnings: list[str]


class Summary(Record):
    """`before` scores the starting model on the validation samples, and `after` the exported file."""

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
    history: list[Point]
    network: str = ""
    parameters: int = 0
    processes: int = 1
    protocol: str = "strict"
    ended_by: Ending = "budget"
    sets: list[SetResult] = []
    exported_as: Path | None = None
    left_new: list[str] = []
    acceptance: list[Acceptance] = []
    suggested_pattern: str | None = None
    next_steps: list[str] = []
    # It made too few steps, or collapsed. The first warning says which.
    is_undertrained: bool = False
    whole: WholeScores | None = None
    unlabelled: UnlabelledUse | None = None
    found_boxes: FoundBoxesUse | None = None
