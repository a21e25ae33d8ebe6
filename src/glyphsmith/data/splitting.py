"""Holding samples out for validation, by a hash of the image.

A sample's side follows from its image alone, not from its name, its label, the seed or the other
samples. So the split stays put as labels are added, and identical images stay together.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from glyphsmith.data.checking import CheckedSample

# With fewer images than this, holding one out costs much and measures nothing.
FEWEST_TO_SPLIT = 10
# Beyond this many, more validation samples cost time and barely narrow the interval.
MOST_HELD_OUT = 2000


@dataclass(frozen=True)
class Split:
    train: list[CheckedSample]
    valid: list[CheckedSample]

    @property
    def shared(self) -> int:
        """How many validation images are trained on too."""
        trained = {item.digest for item in self.train}
        return sum(item.digest in trained for item in self.valid)


def split_by_hash(samples: Sequence[CheckedSample], valid_share: float) -> Split:
    digests = sorted({item.digest for item in samples})
    if len(digests) < FEWEST_TO_SPLIT:
        return Split(list(samples), list(samples))
    below = sum(digest < valid_share * 2**64 for digest in digests)
    # Each side gets at least one image.
    last_held_out = digests[min(max(below, 1), len(digests) - 1, MOST_HELD_OUT) - 1]
    return Split(
        train=[item for item in samples if item.digest > last_held_out],
        valid=[item for item in samples if item.digest <= last_held_out],
    )
