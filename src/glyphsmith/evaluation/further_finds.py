"""How far to trust an image's finds after its likeliest one: the detector's `further_odds`.

The detector learns mostly from patches round texts, so it is too ready to take a look-alike for one more.
"""

from collections.abc import Iterator, Sequence

from glyphsmith.core.errors import ImageError
from glyphsmith.document.page import Page
from glyphsmith.evaluation.finding import TRIED_FROM, matched_by_overlap
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.modelfile.metadata import DETECTOR
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.pipeline.detection.whole import WholeReading

# With either, a second text that is as clear as the first is still read, though no training image had one.
_LEAST_BY_COUNTS, _LEAST_FITTED = 0.08, 0.01
# A false find can be seen and struck out, and a missed text cannot. New images also score lower than trained ones.
_FALSE_FINDS_FOR_A_MISS = 5
# The detector is sure of every text that it was trained on, so those images cannot show what doubt would cost.
_MOST_LOWERED = 5
_MOST_IMAGES, _MOST_FINDS = 150, 400


def odds_by_counts(images: Sequence[Page]) -> float:
    return round(max(_LEAST_BY_COUNTS, _share_with_several(images)), 2)


def _share_with_several(images: Sequence[Page]) -> float:
    """Of the images with a text, about so many have another."""
    counts = [sum(not box.ignored for box in image.regions) for image in images]
    return (sum(count > 1 for count in counts) + 1) / (sum(count > 0 for count in counts) + 1)


def fitted_odds(model: ModelFile, images: Sequence[Page]) -> float:
    """Lower than the counts give, as far as that saves mistakes in these images."""
    reading = WholeReading(model.spec, model.detector.model_copy(update={"further_odds": 1}))
    finds: list[tuple[float, bool]] = []
    for image in images[:: len(images) // _MOST_IMAGES + 1]:
        if len(finds) < _MOST_FINDS and all(box.points for box in image.regions):
            finds += _further_finds(model, reading, image)

    def cost(odds: float) -> int:
        false = sum(not is_wanted for wanted, is_wanted in finds if wanted >= 1 / (1 + odds))
        missed = sum(is_wanted for wanted, is_wanted in finds if wanted < 1 / (1 + odds))
        return false + _FALSE_FINDS_FOR_A_MISS * missed

    choices, least = [odds_by_counts(images)], max(_LEAST_FITTED, _share_with_several(images) / _MOST_LOWERED)
    while choices[-1] * 0.7 >= least:
        choices.append(round(choices[-1] * 0.7, 4))
    return min(choices, key=cost)


def _further_finds(model: ModelFile, reading: WholeReading, image: Page) -> Iterator[tuple[float, bool]]:
    """The probability that each is wanted, and whether it is."""
    try:
        candidates = reading.candidates(image.load(), model.graph(DETECTOR), model.graph())
    except ImageError:
        return
    labelled = [Rectangle.of(box.points) for box in image.regions if box.points]
    pairs = matched_by_overlap(labelled, [candidate.rectangle for candidate in candidates], TRIED_FROM)
    box_of = {place: image.regions[box] for box, place in pairs.items()}
    for place, candidate in enumerate(candidates[1:], 1):
        if place not in box_of or not box_of[place].ignored:
            yield candidate.wanted, place in box_of
