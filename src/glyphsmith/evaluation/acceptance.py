"""How many readings can be accepted unchecked, and from which confidence on.

Each threshold that is tried is another chance to pass by luck. So every one gets an exact binomial test, at the one
level at which a model that just misses the precision passes *any* of them in at most `_DOUBT` of all samples.
"""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from glyphsmith.core.messages import RefusedError, count
from glyphsmith.core.records import Record
from glyphsmith.modelfile.scorer import Coverage, Cut, Scorer, Unit

_THRESHOLDS = (0.99, 0.95, 0.9, 0.8, 0.5, 0)
_PRECISIONS = (0.99, 0.95)
_DOUBT = 0.05
# More would make each test stricter, to gain under a hundredth of the readings.
_MOST_TRIED = 100
_NEGLIGIBLE = 1e-15


class Answer(NamedTuple):
    """For a crop, a whole image or a line. One that is missed, or cannot be read, has no `confidence`."""

    confidence: float | None
    is_right: bool
    image: Hashable


class ThresholdRow(Record):
    """Of a `total` of crops, images or lines, so many are `accepted` from a `threshold` up, and so many `wrong`.

    A whole image is wrong if any of its texts is misread, missed or false. A line that is missed is never accepted.
    """

    unit: Unit
    threshold: float
    total: int
    accepted: int
    wrong: int


class Acceptance(Record):
    """Readings from `threshold` up, a `share` of all, are right with at least this `precision`, by a lower bound.

    Give the threshold as `min_confidence`. It is None if no confidence is high enough, or if the `samples`, which are
    images, are fewer than `samples_needed`.
    """

    precision: float
    threshold: float | None
    share: float
    samples: int
    samples_needed: int
    unit: Unit = "crops"

    def describe(self) -> str:
        aim = f"{100 * self.precision:g}% precision"
        if self.threshold is not None:
            return f"At {aim}, {self.share:.0%} of {self.unit} can be accepted: `--min-confidence {self.threshold:g}`."
        if self.samples < self.samples_needed:
            return (
                f"There are too few samples to vouch for {aim}. That takes about {self.samples_needed:,} "
                f"labelled images, or {self.samples_needed - self.samples:,} more."
            )
        return f"No confidence is high enough to vouch for {aim} on these samples."


def coverage_of(answers: Sequence[Answer], unit: Unit) -> Coverage:
    """With a cut for each confidence, from the highest."""
    read = sorted((own for own in answers if own.confidence is not None), key=lambda own: -(own.confidence or 0))
    found, wrong, squares, of_image = {}, 0, 0, Counter[Hashable]()
    for accepted, (confidence, is_right, image) in enumerate(read, 1):
        wrong += not is_right
        squares += 2 * of_image[image] + 1
        of_image[image] += 1
        # A threshold is stated with four decimals. The last figure is Kish's effective sample size.
        found[math.floor((confidence or 0) * 10_000) / 10_000] = accepted, wrong, accepted**2 // squares
    cuts = tuple(Cut(threshold, *counts) for threshold, counts in found.items())
    return Coverage(unit=unit, total=len(answers), images=len({own.image for own in answers}), cuts=cuts)


def thinned(coverage: Coverage) -> Coverage:
    """With only the cuts that are tried."""
    cuts = {math.ceil(_MOST_TRIED * cut.accepted / coverage.cuts[-1].accepted): cut for cut in coverage.cuts}
    return coverage.model_copy(update={"cuts": tuple(cuts.values())})


def threshold_rows(coverage: Coverage) -> list[ThresholdRow]:
    last = {least: cut for least in _THRESHOLDS for cut in (Cut(1, 0, 0, 0), *coverage.cuts) if cut.threshold >= least}
    return [
        ThresholdRow(unit=coverage.unit, threshold=least, total=coverage.total, accepted=cut.accepted, wrong=cut.wrong)
        for least, cut in last.items()
    ]


def acceptance(coverage: Coverage) -> list[Acceptance]:
    return [_vouched(coverage, precision) for precision in _PRECISIONS]


def threshold_for(scorer: Scorer | None, precision: float) -> float:
    """By the held-out images of the model's own run."""
    if not 0 < precision < 1:
        raise RefusedError(f"`precision` cannot be {precision:g}. Give a number between 0 and 1, such as 0.99.")
    if not (scorer and scorer.coverage):
        raise RefusedError(
            "This model has no stored thresholds for reading in this way. `glyphsmith export RUN` stores them, for the "
            "constraint that it is given. Or take one from `glyphsmith eval`, and give it as --min-confidence."
        )
    result = _vouched(scorer.coverage, precision)
    if result.threshold is not None:
        return result.threshold
    held_out = f"The run held out {count(result.samples, 'image')}"
    if result.samples < result.samples_needed:
        raise RefusedError(
            f"{held_out}, and vouching for {100 * precision:g}% takes about {result.samples_needed:,}. "
            f"Label {result.samples_needed - result.samples:,} more, and train with "
            f"`--set valid_samples={result.samples_needed}`. Or ask for a lower --precision."
        )
    raise RefusedError(
        f"{held_out}, and even its surest readings of those are not {100 * precision:g}% right. "
        "Correct the labels that `glyphsmith audit` finds, and train on more. Or ask for a lower --precision."
    )


@lru_cache(8)
def _vouched(coverage: Coverage, precision: float) -> Acceptance:
    """At the lowest threshold whose readings bear the precision out."""
    tried = thinned(coverage).cuts
    allowed = _mistakes_allowed(tuple(sorted({cut.independent for cut in tried})), 1 - precision)
    passing = [cut for cut in tried if cut.wrong * cut.independent <= allowed[cut.independent] * cut.accepted]
    return Acceptance(
        precision=precision,
        threshold=passing[-1].threshold if passing else None,
        share=passing[-1].accepted / coverage.total if passing else 0,
        samples=coverage.images,
        samples_needed=_images_needed(coverage, precision, is_enough=bool(passing)),
        unit=coverage.unit,
    )


def _images_needed(coverage: Coverage, precision: float, is_enough: bool) -> int:
    """If further images are read as these were. Where none of their thresholds would do, the fewest that ever can."""
    fewest, needs = math.ceil(math.log(_DOUBT) / math.log(precision)), []
    for cut in coverage.cuts:
        # The few surest readings may be right by luck.
        if (room := 1 - precision - cut.wrong / cut.accepted) > 0 and 4 * cut.accepted >= coverage.total:
            readings = max(fewest, 4 * precision * (1 - precision) / room**2 if cut.wrong else 0)
            needs.append(math.ceil(readings * coverage.images / cut.independent))
    return fewest if is_enough or not needs else max(min(needs), coverage.images + 1)


@lru_cache(4)
def _mistakes_allowed(sizes: tuple[int, ...], error_rate: float) -> dict[int, int]:
    """For each of these growing numbers of readings. It is -1 where they are too few."""
    p_values = [_binomial(size, error_rate).cumsum() for size in sizes]
    added = [_binomial(more, error_rate) for more in np.diff((0, *sizes)).tolist()]

    def allowed(level: float) -> list[int]:
        return [int(np.searchsorted(own, level, side="right")) - 1 for own in p_values]

    def chance_of_passing(level: float) -> float:
        # The chances of `fewest` mistakes and of each number above, without having passed so far.
        chances, fewest, passed = np.ones(1), 0, 0.0
        for most, more in zip(allowed(level), added, strict=True):
            passing, chances = np.split(np.convolve(chances, more), [most + 1 - fewest])
            chances = chances[chances[::-1].cumsum()[::-1] > _NEGLIGIBLE]
            fewest, passed = most + 1, passed + passing.sum()
        return passed

    levels = np.unique(
        np.concatenate([[_NEGLIGIBLE], *(own[(own > _NEGLIGIBLE) & (own <= _DOUBT)] for own in p_values)])
    )
    return dict(zip(sizes, allowed(levels[bisect_right(levels, _DOUBT, key=chance_of_passing) - 1]), strict=True))


def _binomial(size: int, rate: float) -> NDArray[np.float64]:
    """The chances of 0, 1, 2... mistakes, as far as they matter."""
    wrong = np.arange(1, min(size, round(size * rate + 10 * math.sqrt(size * rate) + 10)) + 1)
    ratios = np.log((size - wrong + 1) / wrong * rate / (1 - rate))
    return np.asarray(np.exp(np.concatenate([[0], ratios.cumsum()]) + size * math.log(1 - rate)))
