"""Which samples each step takes. That follows from the seed and the step alone, so a run can be repeated."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

# Samples share a batch only if their widths differ less than this.
_MOST_WIDTH_RATIO = 1.5


class Passes:
    """Each pass takes every one of `members` once, in batches of like width.

    With `always_full`, no batch ends early, and the last one repeats samples to fill up.
    """

    def __init__(
        self, members: NDArray[np.intp], widths: np.ndarray, size: int, seed: Sequence[int], always_full: bool
    ) -> None:
        self._members, self._widths, self._seed = members, widths[members], seed
        if always_full:
            self._members, self._widths = (np.resize(part, max(size, len(part))) for part in (members, self._widths))
            starts = (min(start, len(self._members) - size) for start in range(0, len(self._members), size))
            self._groups = [slice(start, start + size) for start in starts]
        else:
            self._groups = _groups_of_like_width(self._widths, size)
        self._pass = -1
        self._by_width = self._order = members

    def __len__(self) -> int:
        return len(self._groups)

    def batch(self, step: int) -> list[int]:
        number, position = divmod(step, len(self))
        if number != self._pass:
            rng = np.random.default_rng([*self._seed, number])
            # The noise changes who shares a batch from one pass to the next.
            by_width = np.argsort(np.log(self._widths) + rng.uniform(-0.1, 0.1, len(self._widths)))
            self._pass, self._by_width, self._order = number, self._members[by_width], rng.permutation(len(self))
        chosen: list[int] = self._by_width[self._groups[self._order[position]]].tolist()
        return chosen


def _groups_of_like_width(widths: np.ndarray, batch_size: int) -> list[slice]:
    """Cut the sorted widths into batches, ending one early where the widths have drifted too far."""
    ordered = np.sort(widths).astype(float)
    groups: list[slice] = []
    start = 0
    while start < len(ordered):
        end = min(start + batch_size, int(np.searchsorted(ordered, ordered[start] * _MOST_WIDTH_RATIO, side="right")))
        groups.append(slice(start, end))
        start = end
    return groups


def places_in_batch(shares: Sequence[float], batch_size: int) -> list[int]:
    """How many samples each source gives: at least one, and otherwise as near its share as whole numbers come."""
    places = [1] * len(shares)
    for _ in range(batch_size - len(shares)):
        owed = [share / sum(shares) * batch_size - taken for share, taken in zip(shares, places, strict=True)]
        places[owed.index(max(owed))] += 1
    return places
