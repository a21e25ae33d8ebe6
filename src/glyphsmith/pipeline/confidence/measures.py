"""What the scorer sees of a reading: how its pixels look, and facts about its text and its place.

A reading's *measures* are the two in one row. The standalone export traces this code, all but `form_table`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from glyphsmith.core.tracing import Array, array, clamp, log
from glyphsmith.media.exposure import Exposure
from glyphsmith.media.loading import Pixels
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.modelfile.spec import ModelSpec
from glyphsmith.pipeline.confidence.shapes import photograph_likeness, row_gap

# Logarithms: of the mean level; of the mean square of the steps to a near and to a far pixel, across and down; and of
# that across in the first and last columns, and in the emptiest place of each third of the width.
LOOKS = ("light", "near_across", "far_across", "near_down", "far_down", "first", "last", "start", "middle", "end")
# In the pixels of a crop of this height: the far step, and the width of a place, which is about half a character.
_HEIGHT, _FAR, _PLACE = 32, 4, 10
# What rounding to whole levels alone would give.
_FLOOR = 0.3
# About the least that float32 holds.
_LEAST_PROBABILITY = 1e-37
# In text heights. Further from the frame, one more character would show.
_CLEAR_OF_FRAME = 0.5


class Facts(NamedTuple):
    """`height`, `width` and `characters` are logarithms, and `doubt` is minus that of a character's probability."""

    height: float = 0.0
    width: float = 0.0
    characters: float = 0.0
    doubt: float = 0.0
    log_doubt: float = 0.0
    is_blank: float = 0.0
    is_forced: float = 0.0
    length_rarity: float = 0.0
    form_rarity: float = 0.0
    # Of a crop.
    photograph: float = 0.0
    row_gap: float = 0.0
    # Of a detected text: the detector's score, and how far its ends and its corners are from the frame.
    detection: float = 0.0
    room_at_ends: float = 0.0
    room_at_corners: float = 0.0
    # Of a whole image. The second is the probability that a text which was left out is wanted.
    count_rarity: float = 0.0
    left_out: float = 0.0


MEASURES = (*LOOKS, *Facts._fields)


class TextFacts(NamedTuple):
    """Of a reading's text, wherever it stands. It has no `characters` if it is blank."""

    characters: int
    probability: float
    length_rarity: float
    form_rarity: float
    is_forced: bool = False

    def at(self, width: float, height: float, *of_its_place: float) -> Facts:
        characters = clamp(self.characters, 1)
        doubt = -log(self.probability + _LEAST_PROBABILITY) / characters
        sizes, doubts = (log(height), log(width), log(characters)), (doubt, log(abs(doubt) + 1e-3))
        kinds, rarities = (self.characters == 0, self.is_forced), (self.length_rarity, self.form_rarity)
        return Facts(*sizes, *doubts, *kinds, *rarities, *of_its_place)

    def in_crop(self, image: Pixels, crop: Pixels, spec: ModelSpec) -> Facts:
        """`image` is turned already, and `crop` is the network's input."""
        height, width, _ = image.shape
        photograph = photograph_likeness(image, spec, self.characters == 0)
        return self.at(width, height, photograph, row_gap(crop, width / height, self.characters, spec))

    def in_image(self, place: Rectangle, score: float, image: Pixels) -> Facts:
        corners, size = place.corners(), array(image.shape[1::-1])
        ends = (corners[:2] + corners[:1:-1]) / 2
        rooms = (np.minimum(own, size - own).min().item() / place.height for own in (ends, corners))
        return self.at(
            place.length, place.height, 0.0, 0.0, score, *(clamp(own, high=_CLEAR_OF_FRAME) for own in rooms)
        )


def form_table(alphabet: Sequence[str]) -> dict[int, str]:
    """For `str.translate`. A text's *form* has 9 for each digit, and A, a or x for each letter by its case."""
    return {
        ord(char): "9" if char.isdigit() else "A" if char.isupper() else "a" if char.islower() else "x"
        for char in "".join(alphabet)
        if char.isalnum()
    }


def looks_of(crops: Pixels) -> Array:
    """A row of `LOOKS` for each of the network's inputs, (batch, height, width, channels)."""
    height = crops.shape[1]
    # The top and the bottom hold borders, and parts of other lines.
    return np.log(_looks(crops[:, height // 8 : height - height // 8], max(1, height // _HEIGHT)) + _FLOOR)


def looks_before_levelling(crop: Pixels, exposure: Exposure) -> Array:
    """Of one input that was cut from a levelled image."""
    looks = np.exp(looks_of(crop[None])[0])
    light = np.maximum((looks[:1] - exposure.offset) / exposure.gain, _FLOOR)
    return np.log(np.concatenate([light, looks[1:] / exposure.gain**2]))


def measures_if_empty(exposure: Exposure) -> Array:
    """Of a whole image, for when no text is read in it."""
    return np.concatenate([np.log(_looks(exposure.sample[None], 1)[0] + _FLOOR), np.array(Facts(is_blank=1))])


def measures_of_texts(count_rarity: float, left_out: float) -> Array:
    """Of all that were read in a whole image."""
    return np.concatenate([np.zeros(len(LOOKS)), array(Facts(count_rarity=count_rarity, left_out=left_out), float)])


def _looks(images: Pixels, near: int) -> Array:
    """In every other row, and in few calls, since for a single crop each costs more than its arithmetic."""
    count, height, width, channels = images.shape
    rows, far = height // (2 * near), clamp(_FAR * near, high=width // 2)
    grey, below = (images[:, top : 2 * near * rows : 2 * near, :, channels // 2] for top in (0, near))
    grey, far_rows = grey.astype(np.float32), min(_FAR // 2, rows // 2)

    def sum_of_squares(steps: Array) -> Array:
        flat = steps.reshape(count, 1, -1)
        return np.vecdot(flat, flat)

    columns = np.ones(rows, np.float32) @ np.square(grey[:, :, near:] - grey[:, :, :-near])
    totals, wide = columns.cumsum(axis=1), clamp(_PLACE * near, high=(width - near) // 2)
    places = totals[:, wide:] - totals[:, :-wide]
    third = clamp(places.shape[1] // 3, 1)
    thirds = np.concatenate([places[:, :third], places[:, third - 1 : 2 * third - 1], places[:, -third:]], axis=1)
    sums = (
        grey.reshape(count, 1, -1).sum(axis=2),
        totals[:, -1:],
        sum_of_squares(grey[:, :, far:] - grey[:, :, :-far]),
        sum_of_squares(below.astype(np.float32) - grey),
        sum_of_squares(grey[:, far_rows:] - grey[:, : rows - far_rows]),
        totals[:, 1:2],
        columns[:, -2:-1] + columns[:, -1:],
        thirds.reshape(count, 3, third).min(axis=2),
    )
    in_a_row = (width, width - near, width - far, width, width * (1 - far_rows / rows), 2, 2, wide, wide, wide)
    return np.concatenate(sums, axis=1) / array([rows * own for own in in_a_row], np.float32)
