"""Real lines of handwriting and print, and real displays, varied at random for pretraining."""

from collections.abc import Callable
from functools import cache
from itertools import accumulate
from pathlib import Path
from random import Random

import cv2
import numpy as np

from glyphsmith.media.augmentation import Augmentation
from glyphsmith.media.loading import Pixels
from glyphsmith.media.preprocessing import Preprocessing
from pretraining.flaws import foreshortened, from_few_pixels, slanted
from pretraining.sources import Row, is_held_out, read_rows, sources, unpacked

# `medium` straightens what is so long. A run may do that or not, so a base must read both.
LINE_ASPECT, _STRAIGHTENED_SHARE = 5, 0.7
# Longer lines are squeezed, since an LSTM's time grows with their length however few they are.
_MOST_ASPECT = 24
_FLAWS: dict[str, dict[Callable[[Pixels, Random], Pixels], float]] = {
    "hand": {slanted: 0.35, from_few_pixels: 0.05},
    "print": {from_few_pixels: 0.2},
    "digits": {foreshortened: 0.2, from_few_pixels: 0.2},
    # The teacher saw these at their best, so there is something to learn from them at their worst.
    "unlabelled": {foreshortened: 0.15, from_few_pixels: 0.6},
}
# The digits of one display are taken from so many of about the same brightness.
_ALIKE_DIGITS = 40
_rows_of: Callable[[Path], list[Row]] = cache(read_rows)


def is_number(text: str) -> bool:
    return 2 * sum(map(str.isdigit, text)) > len(text)


class RealLines:
    """`shares` are of the crops at each height. Each source keeps that part of its weight which is `wanted`."""

    def __init__(
        self, kind: str, shares: tuple[float, float], held_out: bool, wanted: Callable[[str], bool] = bool
    ) -> None:
        self._kind, self._sets, weights = kind, [], []
        for source in (own for own in sources(kind) if own.lines.exists()):
            side = [row for row in _rows_of(source.lines) if is_held_out(row["page"]) == held_out]
            if rows := [row for row in side if wanted(row["text"])]:
                self._sets.append(rows)
                weights.append(source.weight * len(rows) / len(side))
        self._weights, self.shares = list(accumulate(weights)), shares if weights else (0, 0)

    def render(self, height: int, rng: Random) -> tuple[Pixels, str]:
        line, text = self._line(rng.choices(self._sets, cum_weights=self._weights)[0], rng)
        for flaw, share in _FLAWS[self._kind].items():
            if rng.random() < share:
                line = flaw(line, rng)
        crop = Preprocessing(
            colour="grey",
            height=height,
            stretch=rng.uniform(0.85, 1.2),
            min_width=height // 2,
            max_width=_MOST_ASPECT * height,
            straighten=rng.random() < _STRAIGHTENED_SHARE,
            straighten_from=0.8 * LINE_ASPECT,
            keep_marks=True,
        ).apply(line[:, :, None])
        varied = Augmentation(rng.uniform(0.3, 1.2)).apply(
            crop, crop.shape[1], np.random.default_rng(rng.getrandbits(60))
        )
        return varied[:, :, 0], text

    def _line(self, rows: list[Row], rng: Random) -> tuple[Pixels, str]:
        row = rng.choice(rows)
        return unpacked(row), row["text"]


class RealDisplays(RealLines):
    """Photographs of single digits, set in a row."""

    def __init__(self, shares: tuple[float, float], held_out: bool) -> None:
        super().__init__("digits", shares, held_out)
        for rows in self._sets:
            rows.sort(key=lambda row: float(np.median(unpacked(row))))

    def _line(self, rows: list[Row], rng: Random) -> tuple[Pixels, str]:
        first = rng.randrange(max(1, len(rows) - _ALIKE_DIGITS))
        digits = rng.choices(rows[first : first + _ALIKE_DIGITS], k=rng.randint(2, 6))
        line = np.hstack([unpacked(digit) for digit in digits])
        size = round(line.shape[1] * rng.uniform(0.55, 1)), len(line)
        return np.asarray(cv2.resize(line, size), np.uint8), "".join(digit["text"] for digit in digits)
