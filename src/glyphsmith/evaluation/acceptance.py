"""How many readings can be accepted unchecked, and from which confidence on.

Each threshold that is tried is another chance to pass by luck. So every one gets an exact binomial test, at the one
level at which a model that just misses the precision passes *any* of them in at most `_DOUBT` of all samples.
"""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from glyphsmith.evaluation.predictions import Prediction
from glyphsmith.evaluation.results import Acceptance

_PRECISIONS = (0.99, 0.95)
_DOUBT = 0.05
# More would make each test stricter, to gain under a hundredth of the readings.
_MOST_TRIED = 100
_NEGLIGIBLE = 1e-15


class Cut(NamedTuple):
    """The readings from a threshold up. Those of one image may fail together, so they count as fewer `independent`."""

    threshold: float
    accepted: int
    wrong: int
    independent: int


def cuts(predicted: Sequence[Prediction]) -> list[Cut]:
    """One for each confidence, from the highest."""
    read = [(row.confidence, row) for row in predicted if row.confidence is not None]
    found, wrong, squares, of_image = {}, 0, 0, Counter[tuple[str, str]]()
    for accepted, (confidence, row) in enumerate(sorted(read, key=lambda pair: -pair[0]), 1):
        wrong += not row.right
        squares += 2 * of_image[row.data, row.file] + 1
        of_image[row.data, row.file] += 1
        # A threshold is stated with four decimals. The last figure is Kish's effective sample size.
        found[math.floor(confidence * 10_000) / 10_000] = accepted, wrong, accepted**2 // squares
    return [Cut(threshold, *counts) for threshold, counts in found.items()]


def acceptance(predicted: Sequence[Prediction]) -> list[Acceptance]:
    """At the lowest threshold whose readings bear the precision out."""
    curve, results = cuts(predicted), []
    tried = list({math.ceil(_MOST_TRIED * cut.accepted / curve[-1].accepted): cut for cut in curve}.values())
    for precision in _PRECISIONS:
        allowed = _mistakes_allowed(tuple(sorted({cut.independent for cut in tried})), 1 - precision)
        passing = [cut for cut in tried if cut.wrong * cut.independent <= allowed[cut.independent] * cut.accepted]
        results.append(
            Acceptance(
                precision=precision,
                threshold=passing[-1].threshold if passing else None,
                share=passing[-1].accepted / len(predicted) if passing else 0,
                samples=len({(row.data, row.file) for row in predicted}),
                samples_needed=math.ceil(math.log(_DOUBT) / math.log(precision)),
            )
        )
    return results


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
