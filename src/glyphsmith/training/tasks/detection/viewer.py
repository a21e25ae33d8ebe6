"""What each step shows the detector of the labelled images. It needs no torch, so that workers can prepare it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from glyphsmith.core.messages import GlyphsmithError, ImageError
from glyphsmith.document.page import Page
from glyphsmith.media.exposure import Exposure
from glyphsmith.media.loading import Pixels
from glyphsmith.media.rectangles import Rectangle, cut_level, resized
from glyphsmith.modelfile.graph import OnnxGraph
from glyphsmith.modelfile.opening import DETECTOR_FILE, read_model_bytes
from glyphsmith.modelfile.spec import DetectorSpec
from glyphsmith.pipeline.detection.search import STRIP_TEXT_HEIGHT, first_look, scales_for
from glyphsmith.training.tasks.detection.patches import Scene, Variety, Views, patch_of, strip_of

_CACHE_BYTES = 600 << 20
# Where more of the text has no box, what lies between the boxes is not learned as background.
_MOST_UNALIGNED = 0.1
# Keeps these random streams apart from the recogniser's.
_ORDER, _VIEW, _OTHER = 100, 101, 102
_MOST_UNWANTED = 6


class Seen(NamedTuple):
    """Patches and strips; and some texts that have no label, cut level, for the recogniser to pass over."""

    views: list[Views]
    unwanted: list[Pixels]


@dataclass
class Viewer:
    """Where the images do not all fit in memory, a window moves over them, so that a step decodes at most one.

    Of each step's `count` patches and as many strips, it gives those of the process `rank`.
    """

    labelled: Sequence[Page]
    detector: DetectorSpec
    variety: Variety
    crop_height: int
    count: int
    seed: int
    rank: int
    processes: int

    def __call__(self, step: int) -> Seen:
        batch = []
        for kind, cut in enumerate((patch_of, strip_of)):
            views = []
            for place in range(self.count)[(self.rank + step) % self.processes :: self.processes]:
                rng = np.random.default_rng([self.seed, _VIEW, step, kind, place])
                views.append(cut(self._any_scene(step, rng), self.variety, rng))
            if views:
                batch.append(Views.of(views))
        rng = np.random.default_rng([self.seed, _OTHER, step, self.rank])
        scene = self._any_scene(step, rng)
        others = (scene.others[at] for at in rng.permutation(len(scene.others))[:_MOST_UNWANTED])
        return Seen(
            batch, [cut_level(scene.pixels, own.widened(*self.detector.margins), self.crop_height) for own in others]
        )

    @cached_property
    def _places(self) -> list[int]:
        """In a random order. An image that is there several times is loaded once."""
        places = {id(image): place for place, image in enumerate(self.labelled)}
        order = np.random.default_rng([self.seed, _ORDER]).permutation(len(self.labelled))
        return [places[id(self.labelled[index])] for index in order]

    @cached_property
    def _window(self) -> int:
        sizes = [3 * image.width * image.height * self._kept_scale(image) ** 2 for image in self.labelled]
        return int(np.clip(_CACHE_BYTES / np.mean(sizes), 2, len(sizes)))

    @cached_property
    def _scene(self) -> Callable[[int], Scene]:
        return lru_cache(self._window + 2)(self._load)

    def forget(self) -> None:
        """The images that it has decoded."""
        vars(self).pop("_scene", None)

    def _any_scene(self, step: int, rng: np.random.Generator) -> Scene:
        return self._scene(self._places[(step // 2 + int(rng.integers(self._window))) % len(self.labelled)])

    def _kept_scale(self, image: Page) -> float:
        """Enough for the largest patch and for a strip."""
        heights = [box.rectangle.height for box in image.regions if box.points]
        for_patch = scales_for(self.detector, image.width, image.height)[-1] * self.variety.zoom
        return min(1.0, max(for_patch, 1.3 * STRIP_TEXT_HEIGHT / min(heights, default=np.inf)))

    def _load(self, index: int) -> Scene:
        image = self.labelled[index]
        scale = self._kept_scale(image)
        try:
            pixels = image.load()
        except ImageError as error:
            raise GlyphsmithError(f"{image.name} changed during the run: {error}") from error
        pixels = resized(Exposure.of(pixels).levelled(pixels), scale)
        boxes = [box for box in image.regions if box.points]
        wanted, ignored = (
            scale * np.array([box.rectangle.corners() for box in boxes if box.ignored == is_ignored])
            for is_ignored in (False, True)
        )
        scales = [searched / scale for searched in scales_for(self.detector, image.width, image.height)]
        if sum(map(len, image.unaligned)) > _MOST_UNALIGNED * sum(map(len, image.texts)):
            return Scene(pixels, wanted, ignored, scales, knows_background=False)
        # The built-in detector finds any text, so it shows what this one must learn to pass over.
        labelled = list(map(Rectangle.of, (*wanted, *ignored)))
        found = (one.rectangle for one in first_look(built_in_detector(), pixels, scales))
        others = [other for other in found if not any(other.shared_area(box) > other.area / 4 for box in labelled)]
        return Scene(pixels, wanted, ignored, scales, others=others)


@cache
def built_in_detector() -> OnnxGraph:
    return OnnxGraph(read_model_bytes(DETECTOR_FILE), DETECTOR_FILE)
