"""Noise cut from one fixed bank, which is several times faster than drawing it afresh."""

from functools import cache
from random import Random

import cv2
import numpy as np

from glyphsmith.media.text_changes import Canvas


@cache
def _bank() -> Canvas:
    return np.random.default_rng(0).standard_normal(1 << 19, dtype=np.float32)


def white_noise(rng: Random, shape: tuple[int, ...]) -> Canvas:
    """Of unit size. Do not write to it."""
    bank, size = _bank(), shape[0] * shape[1]
    if size >= len(bank):
        return np.resize(bank, shape[:2])
    start = rng.randrange(len(bank) - size)
    return bank[start : start + size].reshape(shape[:2])


def smooth_noise(rng: Random, shape: tuple[int, ...], cell: float, wide: float = 1) -> Canvas:
    """Of about unit size, changing over `cell` pixels down and `wide` times as many across."""
    height, width = shape[:2]
    coarse = white_noise(rng, (int(height / cell) + 2, int(width / (cell * wide)) + 2))
    return np.asarray(cv2.resize(coarse, (width, height), interpolation=cv2.INTER_LINEAR), dtype=np.float32)
