"""From a network's output to text. Written once, in numpy, for validation and `Reader` alike."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from glyphsmith.images.loading import Pixels
from glyphsmith.reading.spec import ModelSpec
from glyphsmith.text.alphabet import Alphabet, normalise
from glyphsmith.text.direction import to_logical

# The most columns in one batch. It bounds memory whatever the crops' widths.
_BATCH_COLUMNS = 2048


@dataclass(frozen=True)
class Reading:
    """What a model read in one image.

    `confidence` is the network's probability for the whole text. `error` is set, by `Reader.read_many`
    alone, for an image that could not be read; the text is then empty and the confidence 0.
    """

    text: str
    confidence: float
    error: str | None = None


def batches_of_equal_shape(crops: Sequence[Pixels]) -> Iterator[tuple[list[int], Pixels]]:
    """Yield positions in `crops` with those crops, stacked to (batch, height, width, channels)."""
    by_width: dict[int, list[int]] = defaultdict(list)
    for position, crop in enumerate(crops):
        by_width[crop.shape[1]].append(position)
    for width, positions in by_width.items():
        size = max(1, _BATCH_COLUMNS // width)
        for start in range(0, len(positions), size):
            chosen = positions[start : start + size]
            yield chosen, np.stack([crops[position] for position in chosen])


class CtcDecoder:
    def __init__(self, spec: ModelSpec) -> None:
        self._alphabet = Alphabet(spec.alphabet)
        self._direction = spec.direction

    def decode(self, log_probs: NDArray[np.float32]) -> list[Reading]:
        """Take the likeliest class of each frame in (batch, frames, classes), merge repeats and drop blanks."""
        best = log_probs.argmax(axis=2)
        starts = (best != 0) & (np.diff(best, axis=1, prepend=0) != 0)
        sequences = [row[keep].tolist() for row, keep in zip(best, starts, strict=True)]
        return [
            Reading(normalise(to_logical(self._alphabet.decode(ids), self._direction)), probability)
            for ids, probability in zip(sequences, _probabilities(log_probs, sequences), strict=True)
        ]


def _probabilities(log_probs: NDArray[np.float32], sequences: list[list[int]]) -> list[float]:
    """Each sequence's probability, summed over all its alignments: CTC's forward algorithm, for a whole batch."""
    lengths = np.array([len(ids) for ids in sequences])
    states = np.zeros((len(sequences), 2 * lengths.max() + 1), dtype=np.intp)
    for row, ids in zip(states, sequences, strict=True):
        row[1 : 2 * len(ids) : 2] = ids
    may_skip_blank = np.ones(states.shape)
    may_skip_blank[:, 2:] = states[:, 2:] != states[:, :-2]
    emissions = np.exp(np.take_along_axis(log_probs, states[:, None, :], axis=2), dtype=np.float64)
    # Two leading columns stand for "before the first state", so that no shift needs a bounds check.
    reached = np.zeros((len(sequences), states.shape[1] + 2))
    reached[:, 2] = 1
    for frame in emissions.swapaxes(0, 1):
        reached[:, 2:] = frame * (reached[:, 2:] + reached[:, 1:-1] + may_skip_blank * reached[:, :-2])
    rows = np.arange(len(sequences))
    total = reached[rows, 2 * lengths + 2] + reached[rows, 2 * lengths + 1]
    return [float(value) for value in np.nan_to_num(total).clip(0, 1)]


def decoder_for(spec: ModelSpec) -> CtcDecoder:
    return {"ctc": CtcDecoder}[spec.output](spec)
