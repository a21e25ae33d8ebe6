"""A round of placing: look at some of the images whose texts lack boxes, and keep the boxes that can be trusted."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice

from glyphsmith.annotate.attempts import Attempt, attempt
from glyphsmith.annotate.choosing import trusted_boxes
from glyphsmith.annotate.evidence import Weigher, bare
from glyphsmith.annotate.looking import Looker
from glyphsmith.core.threads import in_order
from glyphsmith.data.box_crops import cut_boxes, is_found
from glyphsmith.data.splitting import FoundBoxes, ImageSplit, Split
from glyphsmith.text.transcripts import is_transcript

# Work is counted in photographs. A page is as much work as one for each of these.
_CHARACTERS_FOR_A_PHOTOGRAPH = 400
_MOST_DECOYS_TRIED = 20


class Placer:
    """Images go by their numbers in `ImageSplit.all`."""

    def __init__(self, images: ImageSplit) -> None:
        self._images = images.all
        waiting = [number for number, image in enumerate(self._images) if image.unaligned]
        waiting.sort(key=lambda number: self._images[number].digest)
        self.train = [number for number in waiting if number < len(images.train)]
        self.valid = [number for number in waiting if number >= len(images.train)]
        self._labels = [text for image in self._images if not is_transcript(image.texts) for text in image.texts]
        self._characters = set(chain(*self._labels))

    def affordable(self, numbers: Sequence[int], photographs: float) -> Sequence[int]:
        """The first so many."""
        for count, number in enumerate(numbers):
            if photographs <= 0:
                return numbers[:count]
            photographs -= 1 + sum(map(len, self._images[number].unaligned)) // _CHARACTERS_FOR_A_PHOTOGRAPH
        return numbers

    def attempts(self, numbers: Sequence[int], looker: Looker) -> list[Attempt]:
        weigher = Weigher(looker.spec, self._characters)

        def look(number: int) -> Attempt:
            return attempt(self._images[number], self._decoy_for(number), looker, weigher)

        return list(in_order(look, numbers, looker.threads))

    def _decoy_for(self, number: int) -> str | None:
        """A label that is not this image's, chosen at random."""
        image, labels = self._images[number], self._labels
        own = set(map(bare, image.texts))
        others = (labels[(image.digest + step) % len(labels)] for step in range(len(labels)))
        return next((label for label in islice(others, _MOST_DECOYS_TRIED) if bare(label) not in own), None)


def with_attempts(found: FoundBoxes, numbers: Sequence[int], attempts: Sequence[Attempt]) -> FoundBoxes:
    """An image in which nothing is found keeps what it had."""
    found = dict(found)
    for number, boxes in zip(numbers, trusted_boxes(attempts), strict=True):
        if number not in found or any(box.points for box in boxes):
            found[number] = boxes
    return found


def with_found_boxes(split: Split, found: FoundBoxes, margins: tuple[float, float]) -> Split:
    """With crops of these boxes, in place of any that were found before."""
    assert split.images
    sides = []
    for crops, numbers in zip((split.train, split.valid), split.images.numbers, strict=True):
        given = [item for item in crops if not is_found(item)]
        images = [replace(split.images.all[number], regions=found[number]) for number in numbers if number in found]
        cut = cut_boxes(
            [image for image in images if any(box.points for box in image.regions)], margins, are_found=True
        )
        sides.append([*given, *chain(*(own for own in cut if isinstance(own, list)))])
    return replace(split, train=sides[0], valid=sides[1], images=replace(split.images, found=found))
