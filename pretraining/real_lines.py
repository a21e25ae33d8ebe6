"""Real lines of handwriting and print, varied at random for pretraining."""

import zlib
from itertools import accumulate
from random import Random

import cv2
import numpy as np
from pyarrow import parquet

from glyphsmith.media.augmentation import Augmentation
from glyphsmith.media.loading import Pixels
from glyphsmith.media.preprocessing import Preprocessing
from pretraining.sources import sources

# One page in so many is never learned from.
_HELD_OUT_EVERY = 50
# A set's weight is its size to this power, so that a few large hands do not crowd out the rest.
_SIZE_POWER = 0.7
# A run may straighten its lines or not, so a base must read both.
_STRAIGHTENED_SHARE, _SHORTEST_STRAIGHTENED = 0.4, 8
# Longer lines are squeezed, since an LSTM's time grows with their length however few they are.
_MOST_ASPECT = 24


class RealLines:
    """`shares` are of the crops at each height."""

    def __init__(self, kind: str, shares: tuple[float, float], held_out: bool) -> None:
        self.shares = shares
        tables = (parquet.read_table(source.lines).to_pylist() for source in sources() if source.kind == kind)
        sets = ([row for row in table if _is_held_out(row["page"]) == held_out] for table in tables)
        self._sets = [rows for rows in sets if rows]
        self._weights = list(accumulate(len(rows) ** _SIZE_POWER for rows in self._sets))

    def render(self, height: int, rng: Random) -> tuple[Pixels, str]:
        row = rng.choice(rng.choices(self._sets, cum_weights=self._weights)[0])
        line = np.asarray(cv2.imdecode(np.frombuffer(row["image"], np.uint8), cv2.IMREAD_GRAYSCALE), np.uint8)
        crop = Preprocessing(
            colour="grey",
            height=height,
            stretch=rng.uniform(0.9, 1.3),
            min_width=height // 2,
            max_width=_MOST_ASPECT * height,
            straighten=len(row["text"]) >= _SHORTEST_STRAIGHTENED and rng.random() < _STRAIGHTENED_SHARE,
            keep_marks=True,
        ).apply(line[:, :, None])
        varied = Augmentation(rng.uniform(0.3, 1.2)).apply(
            crop, crop.shape[1], np.random.default_rng(rng.getrandbits(60))
        )
        return varied[:, :, 0], row["text"]


def _is_held_out(page: str) -> bool:
    return zlib.crc32(page.encode()) % _HELD_OUT_EVERY == 0
