"""The mix of texts, styles and layouts, rendered into batches of like shape."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random

import cv2
import numpy as np

from glyphsmith.data.loading import Batch
from glyphsmith.learning.nets.ctc import CtcHead
from glyphsmith.media.loading import Pixels
from glyphsmith.media.preprocessing import bucket_width
from glyphsmith.synth.blanks import blank_crop
from glyphsmith.synth.fonts import FontPicker, UndrawableError
from glyphsmith.synth.renderer import Renderer
from glyphsmith.synth.texts import Texts
from pretraining import corpus
from pretraining.materials import load_fonts

# Input columns for each frame that a label needs: four at the very least, and some to spare.
_FRAME_COLUMNS, _LEAST_COLUMNS = 4, 5
# Batches are cut from a pool of this many, sorted by width.
_POOL = 24
# The taller height costs more, and serves small text.
_HEIGHTS = (32, 48)
_POOL_HEIGHTS = (32, 32, 32, 48)
_ROUND = 90
_BLANK_SHARE = 0.005
_PLAIN = ("line",)
_BENT = ("line",) * 14 + ("curved", "rotated")


@dataclass(frozen=True)
class Part:
    """`shares` are of the crops at each height. A line costs about three times as much as a word."""

    shares: tuple[float, float]
    texts: Texts
    styles: Sequence[str]
    layouts: Sequence[str] = _PLAIN


def _parts(words: corpus.Corpus) -> list[Part]:
    return [
        Part((30, 8), words.word, ["sign"], _BENT),
        Part((2, 1), words.phrase, ["sign"]),
        Part((5, 2), words.word, ["print", "print", "receipt", "old-print", "dot-matrix"]),
        Part((4, 1), words.line, ["print", "print", "print", "receipt", "sign"]),
        Part((4, 3), words.old_line, ["old-print"]),
        Part((10, 18), words.line, ["handwriting"]),
        Part((5, 5), words.word, ["handwriting"]),
        Part((8, 5), corpus.number, ["handwriting"]),
        Part((10, 6), corpus.reading, ["seven-segment"] * 9 + ["dot-matrix"]),
        Part((11, 30), corpus.registration, ["plate"]),
        Part((5, 3), corpus.serial, ["code", "code", "code", "dot-matrix", "print"]),
        Part((4, 12), corpus.registration, ["plate", "plate", "plate", "print"], ["two-row"]),
        Part((1, 4), words.phrase, ["sign", "print"], ["two-row"]),
    ]


class Stream:
    def __init__(self) -> None:
        self._fonts = FontPicker(load_fonts())
        self._parts = _parts(corpus.Corpus())

    def batches(self, seed: int, pixels: int, process: int = 0, one_row: bool = False) -> Iterator[Batch]:
        """Without end, each of about `pixels`.

        Processes wait for each other at every step. So with one `seed`, all render at the same steps,
        and meet batches of like shape in the same order.
        """
        shared, own = Random(seed), Random(f"{seed}/{process}")
        parts = [part for part in self._parts if not (one_row and "two-row" in part.layouts)]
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
            if rng.random() < _BLANK_SHARE:
                blank = blank_crop(
                    height, rng.randint(height, 8 * height), 1, np.random.default_rng(rng.getrandbits(60))
                )
                crops.append((blank.shape[1], blank[:, :, 0], ""))
                continue
            (part,) = rng.choices(parts, shares)
            try:
                crop = Renderer(part.texts, self._fonts, part.styles, part.layouts, height, "grey").render(
                    rng.getrandbits(60)
                )
            except UndrawableError:
                continue
            width = max(crop.pixels.shape[1], _LEAST_COLUMNS * CtcHead.frames_needed(crop.label), height * 3 // 4)
            crops.append((width, crop.pixels, crop.label))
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
