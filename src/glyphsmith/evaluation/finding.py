"""Comparing the regions that were read in a whole image with its labels."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Literal

from rapidfuzz.distance import Levenshtein

from glyphsmith.document.page import Page, Region
from glyphsmith.evaluation.scores import Counts, Rates
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.text.metrics import Protocol

# The intersection over the union from which a box counts as found, and from which a region is an attempt at it.
_FOUND_FROM, TRIED_FROM = 0.5, 0.2


@dataclass(frozen=True)
class Outcome:
    """A labelled text, a region, or the two of them. `is_found` says that the region lies on the label's box."""

    box: Region | None
    region: Region | None
    is_right: bool = False
    is_found: bool = False

    @property
    def label(self) -> str:
        return (self.box.text or "") if self.box else ""

    @property
    def text(self) -> str:
        return self.region.text if self.region else ""

    @property
    def kind(self) -> Literal["right", "misread", "misplaced", "missed", "false"]:
        if not self.box or not self.region:
            return "missed" if self.box else "false"
        if self.is_right:
            return "right"
        return "misread" if self.is_found or not self.box.points else "misplaced"


@dataclass(frozen=True)
class Tally:
    """Of texts: labelled, given and right. Of boxes, in images whose texts all have one: labelled, given and found."""

    texts: int = 0
    texts_given: int = 0
    texts_right: int = 0
    boxes: int = 0
    boxes_given: int = 0
    boxes_found: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    @property
    def end_to_end(self) -> Rates:
        return Rates.of([Counts(self.texts, self.texts_given, self.texts_right)])

    @property
    def finding(self) -> Rates:
        return Rates.of([Counts(self.boxes, self.boxes_given, self.boxes_found)])


def lost_text() -> Tally:
    """For a text of an image that cannot be used."""
    return Tally(texts=1)


def matched_by_overlap(
    labelled: Sequence[Rectangle | None], found: Sequence[Rectangle], least: float = _FOUND_FROM
) -> dict[int, int]:
    """For each labelled box that has a match, the place of that."""
    overlaps = [
        (box.overlap(find), ours, theirs)
        for ours, box in enumerate(labelled)
        if box
        for theirs, find in enumerate(found)
    ]
    return _paired([pair for pair in overlaps if pair[0] >= least])


def _paired(merits: list[tuple[float, int, int]]) -> dict[int, int]:
    """The best pairs first, and each side's members once."""
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for _, ours, theirs in sorted(merits, reverse=True):
        if ours not in pairs and theirs not in taken:
            pairs[ours] = theirs
            taken.add(theirs)
    return pairs


def judge(image: Page, regions: Sequence[Region], protocol: Protocol) -> tuple[list[Outcome], Tally]:
    """A text is right wherever its region lies. A region on a box whose text is unknown is neither right nor wrong."""
    boxes = [box for box in image.regions if not box.ignored]
    labelled = [Rectangle.of(box.points) if box.points else None for box in boxes]
    given = [Rectangle.of(region.points) for region in regions]
    ignored = [Rectangle.of(box.points) for box in image.regions if box.ignored and box.points]
    found = matched_by_overlap(labelled, given)

    texts, merits = [protocol.apply(region.text) for region in regions], []
    for ours, (box, rectangle) in enumerate(zip(boxes, labelled, strict=True)):
        label = protocol.apply(box.text or "")
        for theirs, text in enumerate(texts):
            overlap = rectangle.overlap(given[theirs]) if rectangle else 0
            if box.text and text == label:
                merits.append((2 + overlap, ours, theirs))
            elif overlap >= TRIED_FROM:
                merits.append((1 + overlap, ours, theirs))
            elif not rectangle and (likeness := Levenshtein.normalized_similarity(label, text)) > 0:
                merits.append((likeness, ours, theirs))
    pairs = _paired(merits)

    outcomes = []
    for ours, box in enumerate(boxes):
        if box.text and ours in pairs:
            is_right = texts[pairs[ours]] == protocol.apply(box.text)
            outcomes.append(Outcome(box, regions[pairs[ours]], is_right, found.get(ours) == pairs[ours]))
        elif box.text:
            outcomes.append(Outcome(box, None))
    left_over = sorted(set(range(len(regions))) - set(pairs.values()))
    excused = {at for at in left_over if any(given[at].shared_area(box) > given[at].area / 2 for box in ignored)}
    outcomes += [Outcome(None, regions[at]) for at in left_over if at not in excused]

    counts = (
        sum(outcome.box is not None for outcome in outcomes),
        sum(outcome.region is not None for outcome in outcomes),
    )
    tally = Tally(*counts, sum(outcome.is_right for outcome in outcomes))
    if all(labelled):
        tally += Tally(boxes=len(boxes), boxes_given=len(regions) - len(excused), boxes_found=len(found))
    return outcomes, tally
