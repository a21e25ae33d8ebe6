"""What labelled data holds: its sizes, characters, boxes, copies and unusable rows."""

import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations

from glyphsmith.core.messages import count
from glyphsmith.core.records import Record
from glyphsmith.data.dataset import Dataset
from glyphsmith.document.page import Page, Problem
from glyphsmith.media.outlines import LEVEL, angle_of, sides_of

# Fewer examples than this are seldom enough to learn a character from, and are often slips of the keyboard.
RARE = 5


class Spread(Record):
    """The range and the median of some numbers."""

    least: int
    median: float
    most: int


class SetSurvey(Record):
    """One data set. `notes` say what was guessed, changed or passed over in it."""

    data: str
    format: str
    samples: int
    unusable: int
    notes: list[str]


class Copies(Record):
    """Identical images, with the label of each."""

    files: list[str]
    labels: list[str]


class Overlap(Record):
    """How many images two data sets have in common."""

    data: tuple[str, str]
    images: int


class BoxSurvey(Record):
    """The data as whole images. Ignored boxes count in `ignored` alone. The shares are of the `boxes`."""

    images: int
    images_without_target: int
    boxes: int
    boxes_without_text: int
    texts_without_box: int
    ignored: int
    boxes_per_image: Spread | None
    text_heights: Spread | None
    tilted_share: float
    sideways_share: float
    upside_down_share: float
    notes: list[str]
    problems: list[Problem]


class Survey(Record):
    """What `check` found. `samples` counts the usable ones, and `alphabet` and `rare` each character."""

    samples: int
    sets: list[SetSurvey]
    alphabet: dict[str, int]
    rare: dict[str, int]
    widths: Spread | None
    heights: Spread | None
    lengths: Spread | None
    empty_labels: int
    duplicates: list[Copies]
    conflicts: list[Copies]
    overlaps: list[Overlap]
    causes: dict[str, int]
    problems: list[Problem]
    advice: list[str]
    boxes: BoxSurvey | None = None


def survey(datasets: Sequence[Dataset], advice: Sequence[str] = ()) -> Survey:
    """Sizes and copies are those of the images that were opened. The alphabet and the lengths are of single texts."""
    labels = [label for dataset in datasets for label in dataset.labels()]
    alphabet = dict(sorted(Counter("".join(labels)).items()))
    opened = [page for dataset in datasets for page in dataset.pages if page.digest]
    problems = list(dict.fromkeys(problem for dataset in datasets for problem in dataset.problems))
    copies = _copies(opened)
    digests = [(dataset.name, {page.digest for page in dataset.pages} - {0}) for dataset in datasets]
    return Survey(
        samples=sum(len(dataset.pages) for dataset in datasets),
        sets=[
            SetSurvey(data=d.name, format=d.format, samples=len(d.pages), unusable=len(d.problems), notes=d.notes)
            for d in datasets
        ],
        alphabet=alphabet,
        rare={char: uses for char, uses in alphabet.items() if uses < RARE},
        widths=_spread([page.width for page in opened]),
        heights=_spread([page.height for page in opened]),
        lengths=_spread(list(map(len, labels))),
        empty_labels=labels.count(""),
        duplicates=[same for same in copies if len(set(same.labels)) == 1],
        conflicts=[same for same in copies if len(set(same.labels)) > 1],
        overlaps=[
            Overlap(data=(first, second), images=len(ours & theirs))
            for (first, ours), (second, theirs) in combinations(digests, 2)
            if ours & theirs
        ],
        causes=dict(Counter(map(_cause, problems)).most_common()),
        problems=problems,
        advice=list(advice),
        boxes=survey_boxes(datasets) if any(dataset.whole for dataset in datasets) else None,
    )


def survey_boxes(datasets: Sequence[Dataset]) -> BoxSurvey:
    images = [image for dataset in datasets for image in dataset.pages]
    wanted = [[box for box in image.regions if not box.ignored] for image in images]
    boxes = [box for own in wanted for box in own]
    quads = [box.points for box in boxes if box.points]
    angles = [abs(angle_of(quad[0], quad[1])) for quad in quads]

    def share(least: float, most: float) -> float:
        return sum(least < angle <= most for angle in angles) / max(1, len(angles))

    return BoxSurvey(
        images=len(images),
        images_without_target=sum(not image.regions for image in images),
        boxes=len(quads),
        boxes_without_text=sum(not box.text for box in boxes),
        texts_without_box=len(boxes) - len(quads),
        ignored=sum(box.ignored for image in images for box in image.regions),
        boxes_per_image=_spread([sum(bool(box.points) for box in own) for own in wanted]),
        text_heights=_spread([round(sides_of(quad)[1]) for quad in quads]),
        tilted_share=share(LEVEL, 45),
        sideways_share=share(45, 135),
        upside_down_share=share(135, 180),
        notes=[note for dataset in datasets for note in dataset.notes],
        problems=[problem for dataset in datasets for problem in dataset.problems],
    )


def doubts(result: Survey) -> list[str]:
    """What deserves a look, although the samples can be used."""
    notes = list(result.advice)
    if result.conflicts:
        first = result.conflicts[0]
        differing = list(dict(zip(first.labels, first.files, strict=True)).items())
        example = ", ".join(f'{file} is "{label}"' for label, file in differing[:3])
        notes.append(f"Identical images with different labels: {len(result.conflicts):,}. Correct them: {example}.")
    notes += [
        f"{overlap.data[0]} and {overlap.data[1]} have {count(overlap.images, 'image')} in common. "
        "Remove them from one if it is to measure a model trained on the other."
        for overlap in result.overlaps
    ]
    if result.empty_labels:
        notes.append(
            f"Empty labels, which mean a crop without text: {result.empty_labels:,}. Remove rows not yet labelled."
        )
    return notes


def _spread(values: Sequence[int]) -> Spread | None:
    return Spread(least=min(values), median=statistics.median(values), most=max(values)) if values else None


def _copies(opened: Sequence[Page]) -> list[Copies]:
    by_digest = defaultdict(list)
    for page in opened:
        by_digest[page.digest].append(page)
    return [
        Copies(files=[page.name for page in same], labels=[page.text for page in same])
        for same in by_digest.values()
        if len(same) > 1
    ]


def _cause(problem: Problem) -> str:
    """A message's first sentence, without the sample's name and the details."""
    sentence = re.sub(r"^.*?(\.\w+|#\S+|offset \d+): ", "", problem.message).partition(". ")[0]
    return re.sub(r"\d[\d,]*\d|\d", "N", re.split(r" \(|: ", sentence)[0])
