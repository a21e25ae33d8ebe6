"""The mix of rendered and real crops, in batches of like shape."""

from collections.abc import Iterator
from random import Random

import cv2
import numpy as np

from glyphsmith.data.batch_loader import Batch
from glyphsmith.media.loading import Pixels
from glyphsmith.media.preprocessing import bucket_width
from glyphsmith.synth.fonts import UnrenderableError
from glyphsmith.training.nets.heads import CtcHead
from pretraining.materials import load_fonts
from pretraining.mix import Part, real_parts, rendered_parts

# Input columns for each frame that a label needs: four at the very least, and some to spare.
_FRAME_COLUMNS, _LEAST_COLUMNS = 4, 5
# Batches are cut from a pool of this many, sorted by width.
_POOL = 16
# The taller height costs more, and serves small text.
_HEIGHTS = (32, 48)
_POOL_HEIGHTS = (32, 32, 32, 32, 32, 48)
_ROUND = 90
_SQUEEZED_SHARE = 0.25
# Narrower crops are widened. Sloping or curved words are narrow, and would have too few frames for their letters.
_LEAST_ASPECT, _MOST_WIDENING = 2.6, 1.6


def _input_aspect(grey: Pixels, rng: Random) -> float:
    aspect = grey.shape[1] / grey.shape[0]
    # Reading is faster where the input can be squeezed.
    if rng.random() < _SQUEEZED_SHARE:
        return float(max(0.75, aspect * rng.uniform(0.65, 1)))
    return float(max(aspect, 0.75, min(_LEAST_ASPECT, _MOST_WIDENING * aspect) * rng.uniform(0.8, 1.2)))


class Stream:
    def __init__(self) -> None:
        self._rendered = rendered_parts(load_fonts())
        self._real = {held_out: real_parts(held_out) for held_out in (False, True)}

    def parts(self, one_row: bool = False, held_out: bool = False) -> list[Part]:
        rendered = [part for part in self._rendered if not (one_row and "two-row" in part.layouts)]
        return [*rendered, *self._real[held_out]]

    def batches(
        self, seed: int, pixels: int, process: int = 0, one_row: bool = False, held_out: bool = False
    ) -> Iterator[Batch]:
        """Without end, each of about `pixels`.

        Processes wait for each other at every step. So with one `seed`, all render at the same steps,
        and meet batches of like shape in the same order.
        """
        shared, own = Random(seed), Random(f"{seed}/{process}")
        parts = self.parts(one_row, held_out)
        while True:
            batches = [batch for height in _POOL_HEIGHTS for batch in self._pool(parts, height, pixels, own)]
            # A pool gives a few batches more or fewer, so some are repeated or dropped to make the count.
            places = [index * len(batches) // _ROUND for index in range(_ROUND)]
            shared.shuffle(places)
            yield from (batches[place] for place in places)

    def _pool(self, parts: list[Part], height: int, pixels: int, rng: Random) -> Iterator[Batch]:
        shares = [part.shares[_HEIGHTS.index(height)] for part in parts]
        crops: list[tuple[float, Pixels, str]] = []
        room = _POOL * pixels / height
        while room > 0:
            (part,) = rng.choices(parts, shares)
            try:
                grey, label = part.render(height, rng)
            except UnrenderableError:
                continue
            width = max(height * _input_aspect(grey, rng), _LEAST_COLUMNS * CtcHead.frames_needed(label))
            crops.append((width, grey, label))
            room -= width
        crops.sort(key=lambda crop: -crop[0])
        while len(crops) >= (size := max(1, round(pixels / height / crops[0][0])) if crops else 1):
            needed = _FRAME_COLUMNS * max(CtcHead.frames_needed(label) for _, _, label in crops[:size])
            width = bucket_width(max(needed, 0.95 * crops[size // 2][0]))
            # One size for each width, since torch prepares its kernels anew for every shape.
            size = max(1, round(pixels / height / width))
            chosen, crops = crops[:size], crops[size:]
            if len(chosen) == size and all(_FRAME_COLUMNS * CtcHead.frames_needed(crop[2]) <= width for crop in chosen):
                resized = [cv2.resize(crop, (width, height)) for _, crop, _ in chosen]
                yield Batch(np.stack(resized, dtype=np.uint8)[..., None], [label for _, _, label in chosen])
