"""Learning from unlabelled whole images: the texts that the averaged networks find and read most surely are taught."""

import math
from collections.abc import Iterator, Sequence

from glyphsmith.annotate.attempts import corners_of
from glyphsmith.data.image_paths import ImageFile
from glyphsmith.data.splitting import Split
from glyphsmith.document.page import Page, Region
from glyphsmith.media.loading import Pixels, load_image
from glyphsmith.pipeline.detection.whole import Candidate, WholeReading
from glyphsmith.training.engine.team import Team
from glyphsmith.training.nets.network import Network, TorchGraph
from glyphsmith.training.tasks.detection.alignment import ROUNDS
from glyphsmith.training.tasks.detection.plan import MARGINS, are_pages
from glyphsmith.training.tasks.plan import Plan
from glyphsmith.training.tasks.recognition.self_training import PseudoLabel, Rounds, Teacher, Tried

# For each step of a round, so many texts are read.
_TEXTS_FOR_A_STEP, _FEWEST_IMAGES, _MOST_IMAGES = 2, 20, 1000
# A find that is neither clearly wanted nor clearly not is taught as neither.
_SURELY_WANTED, _SURELY_NOT = 0.85, 0.1
_SURE_ON_A_PAGE = 0.93


class ImageTeacher(Teacher):
    schedule = tuple(zip(ROUNDS, (0.5, 0.7, 0.85, 0.9), strict=True))

    def __init__(self, split: Split, plan: Plan, team: Team, rounds: Rounds) -> None:
        assert split.images
        assert plan.spec.detector
        super().__init__(split, plan, team, rounds)
        self._reading = WholeReading(self._spec, plan.spec.detector)
        boxed = split.images.boxed
        self._are_pages, self._usual_texts = (
            are_pages(boxed),
            max(1, sum(len(one.regions) for one in boxed) / len(boxed)),
        )

    def _wanted(self, steps: float) -> int:
        return min(_MOST_IMAGES, max(_FEWEST_IMAGES, round(_TEXTS_FOR_A_STEP * steps / self._usual_texts)))

    def _try(self, network: Network, files: Sequence[str]) -> Iterator[Tried]:
        assert network.detector
        for file in files:
            pixels = self._open(file, load_image)
            if isinstance(pixels, Tried):
                yield pixels
                continue
            found = self._reading.candidates(pixels, network.detector, TorchGraph(network))
            found = [one for one in found if one.wanted > _SURELY_NOT]
            boxes = [self._box(network, one, pixels) for one in found]
            sureness = [self._sureness(one.reading) for one, box in zip(found, boxes, strict=True) if box.text]
            if 2 * len(sureness) <= sum(one.is_kept for one in found) or not sureness:
                yield Tried(file=file)
                continue
            label = PseudoLabel(file=file, text="", width=pixels.shape[1], height=pixels.shape[0], boxes=boxes)
            yield Tried(file=file, label=label, sureness=math.fsum(sureness) / len(sureness))

    def _box(self, network: Network, found: Candidate, pixels: Pixels) -> Region:
        """A page has so many lines that only the surest are taught to the reader."""
        corners, seen = corners_of(found.rectangle, pixels), found.rectangle.widened(*MARGINS)
        text = found.reading.text.strip(" ")
        if found.wanted < _SURELY_WANTED or not self._is_plausible(network, found.reading, seen.length / seen.height):
            return Region(points=corners, ignored=True)
        is_sure = not self._are_pages or self._sureness(found.reading) >= _SURE_ON_A_PAGE
        return Region(text if is_sure else "", points=corners)

    def images(self) -> list[Page]:
        return [
            Page(one.file, ImageFile(one.file), one.boxes, "--unlabelled", None, None, one.width, one.height, number)
            for number, one in enumerate(self.rounds.labels)
        ]
