"""Real photographs, as ground for rendered text."""

import math
from functools import cache
from random import Random

import cv2
import numpy as np

from glyphsmith.media.loading import Pixels
from pretraining.sources import read_rows, sources, unpacked

# Decoding takes longer than rendering a word, so this many stay in memory.
_KEPT = 500


@cache
def _photographs() -> list[Pixels]:
    rows = [row for source in sources("backdrop") for row in read_rows(source.lines)]
    return [unpacked(row, cv2.IMREAD_COLOR_RGB) for row in Random(0).sample(rows, min(len(rows), _KEPT))]


def real_backdrop(width: int, height: int, rng: Random) -> Pixels:
    """A piece of a photograph, with its colours in any order, since fruit is seldom blue."""
    photograph = np.rot90(rng.choice(_photographs()), rng.randrange(4))
    rows, columns = (round(side * rng.uniform(0.6, 1)) for side in photograph.shape[:2])
    top, left = rng.randint(0, len(photograph) - rows), rng.randint(0, photograph.shape[1] - columns)
    piece = photograph[top : top + rows, left : left + columns, rng.choices(range(3), k=3)]
    return np.asarray(cv2.resize(np.ascontiguousarray(piece), (width, height)), np.uint8)


def patch(shape: tuple[int, ...], rng: Random) -> Pixels:
    """One channel of a piece of any size."""
    photograph = rng.choice(_photographs())
    scale = math.exp(rng.uniform(-1, 1.3))
    rows, columns = (min(room, math.ceil(side * scale)) for room, side in zip(photograph.shape, shape, strict=False))
    top, left = rng.randint(0, len(photograph) - rows), rng.randint(0, photograph.shape[1] - columns)
    piece = photograph[top : top + rows, left : left + columns, rng.randrange(3)]
    return np.asarray(cv2.resize(piece, (shape[1], shape[0])), np.uint8)
