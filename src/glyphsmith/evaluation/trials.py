"""What a scorer is fitted on: readings of a run's images, and of spoilt copies of those that it held out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice, tee
from typing import Literal

import numpy as np

from glyphsmith.core.messages import ImageError
from glyphsmith.document.given import page_of
from glyphsmith.document.page import Page, Region
from glyphsmith.document.reading import ReadOptions
from glyphsmith.media import spoiling
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.pipeline.pipeline import Pipeline

_MEASURED = ReadOptions(measures=True)
# For each kind of trial, the most images, and the most pixels and characters in them. That is some seconds of reading.
_MOST_TRAINED, _MOST_HELD_OUT, _MOST_SPOILT = (300, 1e8, 15_000), (5000, 3e9, 300_000), (700, 4e8, 20_000)
_SHARE_IF_QUICK = 0.05


@dataclass(frozen=True)
class Trial:
    """`boxes` are the labelled ones, and those that alignment has found."""

    labelled: Page
    boxes: Sequence[Region]
    read: Page
    kind: Literal["trained", "held_out", "spoilt"]


# A labelled page, with its boxes.
Example = tuple[Page, Sequence[Region]]


def trials_of(
    pipeline: Pipeline, trained: Sequence[Example], held_out: Sequence[Example], *, is_quick: bool = False
) -> list[Trial]:
    """They depend on the images alone, and not on the clock."""
    share, trials = _SHARE_IF_QUICK if is_quick else 1, []
    kinds: list[tuple[Literal["trained", "held_out"], Sequence[Example], tuple[float, ...]]]
    kinds = [("trained", trained, _MOST_TRAINED), ("held_out", held_out, _MOST_HELD_OUT)]
    for kind, examples, most in kinds:
        chosen = _evenly(examples, _affordable(examples, most, share))
        pairs = zip(chosen, pipeline.run((page for page, _ in chosen), _MEASURED), strict=True)
        trials += [Trial(*example, read, kind) for example, read in pairs if not read.error]
    originals = [own for own in trials if own.kind == "held_out" and (own.labelled.texts or own.boxes)]
    most_copies = _affordable([(own.labelled, own.boxes) for own in originals], _MOST_SPOILT, share)
    copies, again = tee(_spoilt_copies(originals, most_copies, pipeline))
    readings = pipeline.run((page for page, _ in again), _MEASURED)
    return trials + [replace(own, read=read) for (_, own), read in zip(copies, readings, strict=True) if not read.error]


def _affordable(examples: Sequence[Example], most: tuple[float, ...], share: float) -> int:
    pages = [page for page, _ in _evenly(examples, 100)]
    usual = np.mean([(1, 1 + page.width * page.height, 1 + len(page.text)) for page in pages or [Page()]], axis=0)
    return max(1, int(share * min(most / usual)))


def _evenly(examples: Sequence[Example], most: int) -> Sequence[Example]:
    return examples[:: (len(examples) - 1) // most + 1 or 1]


def _spoilt_copies(originals: Sequence[Trial], most: int, pipeline: Pipeline) -> Iterator[tuple[Page, Trial]]:
    """Each with its trial, which has yet to be read. An image is spoilt in each way once at most."""
    ways, rng = [way for family in spoiling.FAMILIES.values() for way in family], np.random.default_rng(0)
    for_each, in_turn = min(len(ways), max(2, most // max(1, len(originals)))), cycle(ways)
    for original in originals[: max(1, most // for_each)]:
        try:
            pixels = original.labelled.load(keep_grey=True)
        except ImageError:
            continue
        if places := _places_of_texts(original, pipeline):
            for way in islice(in_turn, for_each):
                spoilt = way(pixels, places[rng.integers(len(places))], rng.random(), rng)
                labels, boxes = (
                    [own.moved(spoilt.place_of) for own in side] for side in (original.labelled.regions, original.boxes)
                )
                yield page_of(spoilt.pixels), Trial(replace(original.labelled, regions=labels), boxes, Page(), "spoilt")


def _places_of_texts(trial: Trial, pipeline: Pipeline) -> list[Rectangle]:
    if pipeline.whole:
        boxes = [own for own in trial.boxes if own.points and not own.ignored] or trial.read.regions
        return [own.rectangle for own in boxes if own.rectangle.height >= 1]
    width, height = trial.read.width, trial.read.height
    corners = Rectangle(width / 2, height / 2, width, height, 0).corners()
    return [Rectangle.of(np.roll(corners, pipeline.model.spec.preprocessing.turn // 90, axis=0))]
