"""Comparing what was read in a page with its labels, and finding what the mistakes have in common.

A crop is the case of one region without points.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal, Self

from rapidfuzz.distance import Levenshtein

from glyphsmith.document.page import Page, Region
from glyphsmith.document.reasons import Reason, in_words
from glyphsmith.evaluation.results import Counts
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.text.metrics import Scores, ScoringProtocol, score
from glyphsmith.text.transcripts import broken_like, is_transcript

# The intersection over the union from which a box counts as detected, and from which a region is an attempt at it.
_DETECTED_FROM, TRIED_FROM = 0.5, 0.2
_NO_BOXES = Counts()
_MOST_LENGTH_ROWS = 8

# A text in pieces, each with whether it differs from the other text.
Marked = list[tuple[str, bool]]


# Not frozen, since that triples the time to make a million.
@dataclass(slots=True, eq=False)
class Prediction:
    """A labelled text of a page, a region that was read in it, or the two of them."""

    page: Page
    labelled: Region | None
    read: Region | None
    right: bool = False
    # The label has a box, and the region does not lie on it.
    is_off_box: bool = False
    # Why the page could not be used.
    error: str | None = None
    # What had to be guessed or passed over in the image.
    hint: str | None = None
    # The name of the page's data set.
    data: str = ""
    # The label's negative log-likelihood, where training has measured it. Infinite if the network cannot give it.
    loss: float | None = None

    @property
    def file(self) -> str:
        return self.page.name

    @property
    def label(self) -> str:
        return self.labelled.text if self.labelled else ""

    @property
    def text(self) -> str | None:
        """None if the page could not be used."""
        return self.read.text if self.read else None if self.error else ""

    @property
    def confidence(self) -> float | None:
        return self.read.confidence if self.read else None

    @property
    def reasons(self) -> tuple[Reason, ...]:
        return self.read.reasons if self.read else ()

    @property
    def kind(self) -> Literal["right", "misread", "misplaced", "missed", "false", "unusable"]:
        if not self.read:
            return "unusable" if self.error else "missed"
        if not self.labelled:
            return "false"
        return "right" if self.right else "misplaced" if self.is_off_box else "misread"


@dataclass(slots=True)
class PageComparison:
    """`boxes` counts the detection alone, and only in a page whose labels all have a box."""

    labelled: Page
    regions: Sequence[Region]
    predictions: list[Prediction]
    boxes: Counts = _NO_BOXES
    # Of a whole image that was read.
    confidence: float | None = None

    @classmethod
    def unusable(cls, file: str, label: str, error: str) -> Self:
        """For a label that there is no image for, and which scores as wrong."""
        page = Page(file, regions=[Region(label)])
        return cls(page, (), [Prediction(page, page.regions[0], None, error=error)])

    @property
    def texts(self) -> Counts:
        rows = self.predictions
        labelled, given = sum(bool(row.labelled) for row in rows), sum(bool(row.read) for row in rows)
        return Counts(labelled, given, sum(row.right for row in rows))


def compare_pages(labelled: Page, read: Page, protocol: ScoringProtocol) -> PageComparison:
    """A text is right wherever its region lies. A region on a box whose text is unknown is neither right nor wrong."""
    regions = read.regions
    if len(regions) == 1 and not regions[0].points:
        label = labelled.regions[0] if labelled.regions else Region()
        right = protocol.agree(label.text, regions[0].text)
        hint = in_words((), read.hints)
        return PageComparison(labelled, regions, [Prediction(labelled, label, regions[0], right, hint=hint)])

    labelled = _with_line_breaks(labelled, regions)
    labels = [label for label in labelled.regions if not label.ignored]
    boxes = [Rectangle.of(label.points) if label.points else None for label in labels]
    given = [Rectangle.of(region.points) for region in regions]
    wanted, texts = ([protocol.apply(own.text) for own in side] for side in (labels, regions))
    merits = []
    for ours, (label, box) in enumerate(zip(labels, boxes, strict=True)):
        for theirs, text in enumerate(texts):
            overlap = box.overlap(given[theirs]) if box else 0
            if label.text and text == wanted[ours]:
                merits.append((2 + overlap, ours, theirs))
            elif overlap >= TRIED_FROM:
                merits.append((1 + overlap, ours, theirs))
            elif not box and (likeness := Levenshtein.normalized_similarity(wanted[ours], text)) > 0:
                merits.append((likeness, ours, theirs))
    pairs, detected = _paired(merits), matched_by_overlap(boxes, given)

    predictions = []
    for ours, label in enumerate(labels):
        if label.text and (at := pairs.get(ours)) is not None:
            is_off_box = bool(label.points) and detected.get(ours) != at
            predictions.append(Prediction(labelled, label, regions[at], texts[at] == wanted[ours], is_off_box))
        elif label.text:
            predictions.append(Prediction(labelled, label, None))
    ignored = [Rectangle.of(label.points) for label in labelled.regions if label.ignored and label.points]
    left_over = sorted(set(range(len(regions))) - set(pairs.values()))
    false = [at for at in left_over if not any(given[at].shared_area(box) > given[at].area / 2 for box in ignored)]
    predictions += [Prediction(labelled, None, regions[at]) for at in false]
    counts = Counts(len(boxes), len(pairs) + len(false), len(detected)) if all(boxes) else _NO_BOXES
    return PageComparison(labelled, regions, predictions, counts, read.confidence)


def boxes_with_texts(page: Page) -> list[Region]:
    return [label for label in page.regions if label.text and label.points and not label.ignored]


def _with_line_breaks(page: Page, regions: Sequence[Region]) -> Page:
    """A transcript that lacks the page's line breaks is given them, so that they do not count as errors."""
    if any(label.points and not label.ignored for label in page.regions) or not is_transcript(page.texts):
        return page
    lines = broken_like(page.texts, [region.text for region in regions])
    return replace(page, regions=[*map(Region, lines), *(label for label in page.regions if label.points)])


def matched_by_overlap(
    labelled: Sequence[Rectangle | None], detected: Sequence[Rectangle], least: float = _DETECTED_FROM
) -> dict[int, int]:
    """For each labelled box that has a match, the place of that."""
    overlaps = (
        (box.overlap(other), ours, theirs)
        for ours, box in enumerate(labelled)
        if box
        for theirs, other in enumerate(detected)
    )
    return _paired(pair for pair in overlaps if pair[0] >= least)


def _paired(merits: Iterable[tuple[float, int, int]]) -> dict[int, int]:
    """The best pairs first, and each side's members once."""
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for _, ours, theirs in sorted(merits, reverse=True):
        if ours not in pairs and theirs not in taken:
            pairs[ours] = theirs
            taken.add(theirs)
    return pairs


def score_predictions(predictions: Iterable[Prediction], protocol: ScoringProtocol) -> Scores:
    return score(((row.label, row.text) for row in predictions), protocol)


@dataclass(frozen=True)
class Confusion:
    """An empty side means a character that was added or missed. `occurrences` are of `label` in all labels."""

    label: str
    text: str
    times: int
    occurrences: int


def lacked_symbols(wrong: Iterable[Prediction], spec: ModelSpec, protocol: ScoringProtocol) -> dict[str, set[str]]:
    """For each misread label that the model could never give, the characters or the class that it lacks."""
    known = {protocol.apply(symbol) for symbol in spec.alphabet} | {""}
    lacked = {}
    for label in {row.label for row in wrong}:
        symbols = [label] if protocol.are_classes else label
        if unknown := {symbol for symbol in symbols if protocol.apply(symbol) not in known}:
            lacked[label] = unknown
    return lacked


def differences(label: str, text: str, protocol: ScoringProtocol) -> tuple[Marked, Marked]:
    """Only what is scored is marked."""
    if protocol.are_classes:
        differs = not protocol.agree(label, text)
        return [(label, differs)], [(text, differs)]
    # Each scored character, with its place in the text as it was written.
    ours, theirs = (
        [(place, scored) for place, char in enumerate(side) for scored in protocol.apply(char)]
        for side in (label, text)
    )
    edits = Levenshtein.editops([char for _, char in ours], [char for _, char in theirs])
    in_label = {ours[edit.src_pos][0] for edit in edits if edit.tag != "insert"}
    in_text = {theirs[edit.dest_pos][0] for edit in edits if edit.tag != "delete"}
    return _marked(label, in_label), _marked(text, in_text)


def _marked(text: str, places: set[int]) -> Marked:
    runs = groupby(enumerate(text), key=lambda pair: pair[0] in places)
    return [("".join(char for _, char in run), differs) for differs, run in runs]


def confusions(usable: Sequence[Prediction], protocol: ScoringProtocol) -> list[Confusion]:
    """The commonest first."""
    pairs: Counter[tuple[str, str]] = Counter()
    occurrences: Counter[str] = Counter()
    for row in usable:
        label, text = (
            [side] if protocol.are_classes else list(protocol.apply(side)) for side in (row.label, row.text or "")
        )
        occurrences.update(label)
        for edit in Levenshtein.editops(label, text) if not row.right else ():
            was = "" if edit.tag == "insert" else label[edit.src_pos]
            pairs[was, "" if edit.tag == "delete" else text[edit.dest_pos]] += 1
    return [Confusion(label, text, times, occurrences[label]) for (label, text), times in pairs.most_common()]


def by_length(predicted: Sequence[Prediction], protocol: ScoringProtocol) -> dict[str, Scores]:
    """Scores for each length of label, or for spans of lengths if there are many."""
    lengths = sorted(len(row.label) for row in predicted)
    is_few = len(set(lengths)) <= _MOST_LENGTH_ROWS
    ends = {lengths[(len(lengths) - 1) * part // _MOST_LENGTH_ROWS] for part in range(1, _MOST_LENGTH_ROWS + 1)}
    ends = set(lengths) if is_few else ends
    groups = defaultdict(list)
    for row in predicted:
        groups[min(end for end in ends if end >= len(row.label))].append(row)
    spans = {}
    for end, rows in sorted(groups.items()):
        start = min(len(row.label) for row in rows)
        spans[f"{start} to {end}" if start < end else str(end)] = score_predictions(rows, protocol)
    return spans
