"""What labelled data holds: its sizes, characters, boxes, copies and unusable rows."""

import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import Any

from glyphsmith.core.messages import count
from glyphsmith.core.records import Record
from glyphsmith.data.checking import CheckedSet
from glyphsmith.data.quads import LEVEL, angle_of, sides_of
from glyphsmith.data.whole_images import WholeSet
from glyphsmith.document.page import Page, Problem

# Fewer examples than this are seldom enough to learn a character from, and are often slips of the keyboard.
RARE = 5


class Spread(Record):
    least: int
    median: float
    most: int


class SetSurvey(Record):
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
    """`samples` counts the usable ones. `alphabet` and `rare` give how often each character occurs."""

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


def survey(sets: Sequence[CheckedSet], advice: Sequence[str] = ()) -> Survey:
    """Sizes and copies are those of the images that were opened."""
    labels = [item.text for checked in sets for item in checked.samples]
    opened = [item for checked in sets for item in checked.samples if item.digest]
    problems = list(dict.fromkeys(problem for checked in sets for problem in checked.problems))
    copies = _copies(opened)
    digests = [(str(checked.path), {item.digest for item in checked.samples} - {0}) for checked in sets]
    return Survey(
        samples=len(labels),
        sets=[
            SetSurvey(
                data=str(s.path), format=s.format, samples=len(s.samples), unusable=len(s.problems), notes=s.notes
            )
            for s in sets
        ],
        **_of_labels(labels),
        widths=_spread([item.width for item in opened]),
        heights=_spread([item.height for item in opened]),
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
    )


def survey_whole(sets: Sequence[WholeSet], advice: Sequence[str] = ()) -> Survey:
    """The samples are whole images. The alphabet and the lengths are those of their single texts."""
    as_samples = []
    for found in sets:
        as_samples.append(CheckedSet(found.path, found.format, found.notes, found.images, found.problems))
    texts = [text for found in sets for image in found.images for text in image.texts]
    return survey(as_samples, advice).model_copy(update={**_of_labels(texts), "boxes": survey_boxes(sets)})


def survey_boxes(sets: Sequence[WholeSet]) -> BoxSurvey:
    images = [image for found in sets for image in found.images]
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
        notes=[note for found in sets for note in found.notes],
        problems=[problem for found in sets for problem in found.problems],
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


def _of_labels(labels: list[str]) -> dict[str, Any]:
    alphabet = dict(sorted(Counter("".join(labels)).items()))
    return {
        "alphabet": alphabet,
        "rare": {char: uses for char, uses in alphabet.items() if uses < RARE},
        "lengths": _spread(list(map(len, labels))),
        "empty_labels": labels.count(""),
    }


def _spread(values: Sequence[int]) -> Spread | None:
    return Spread(least=min(values), median=statistics.median(values), most=max(values)) if values else None


def _copies(opened: Sequence[Page]) -> list[Copies]:
    by_digest = defaultdict(list)
    for item in opened:
        by_digest[item.digest].append(item)
    return [
        Copies(files=[sample.name for sample in same], labels=[sample.text for sample in same])
        for same in by_digest.values()
        if len(same) > 1
    ]


def _cause(problem: Problem) -> str:
    """A message's first sentence, without the sample's name and the details."""
    sentence = re.sub(r"^.*?(\.\w+|#\S+|offset \d+): ", "", problem.message).partition(". ")[0]
    return re.sub(r"\d[\d,]*\d|\d", "N", re.split(r" \(|: ", sentence)[0])
