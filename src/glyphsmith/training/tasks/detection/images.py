"""The detector's batches: which images each step looks at, and keeping those in memory."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from glyphsmith.core.errors import GlyphsmithError, ImageError
from glyphsmith.core.settings.schema import Settings
from glyphsmith.document.page import Page
from glyphsmith.media.loading import Pixels
from glyphsmith.media.rectangles import Rectangle, resized
from glyphsmith.modelfile.detector import DetectorSpec
from glyphsmith.modelfile.graph import OnnxGraph
from glyphsmith.modelfile.opening import DETECTOR_FILE, read_model_bytes
from glyphsmith.pipeline.detection.search import STRIP_TEXT_HEIGHT, first_look, scales_for
from glyphsmith.training.engine.team import Team
from glyphsmith.training.tasks.detection.patches import Scene, Variety, Views, patch_of, strip_of

_CACHE_BYTES = 600 << 20
# Where more of the text has no box, what lies between the boxes is not taught as background.
_MOST_UNPLACED = 0.1
# Keeps these random streams apart from the reader's.
_ORDER, _VIEW, _OTHER = 100, 101, 102


class DetectorBatches:
    """Where the images do not all fit in memory, a window moves over them, so that a step decodes at most one."""

    def __init__(self, images: Sequence[Page], detector: DetectorSpec, settings: Settings, team: Team) -> None:
        self._detector, self._seed, self._team = detector, settings.seed, team
        self._images = [images[index] for index in np.random.default_rng([self._seed, _ORDER]).permutation(len(images))]
        # An image that is there several times is loaded once.
        places = {id(image): place for place, image in enumerate(self._images)}
        self._places = [places[id(image)] for image in self._images]
        self._embedded = OnnxGraph(read_model_bytes(DETECTOR_FILE), DETECTOR_FILE)
        self._count = settings.locator_patches or 1
        strength = min(1.0, settings.locator_augment)
        self._variety = Variety(1.7**settings.locator_augment, 20 * settings.locator_augment, 0.1 * strength)
        usual_bytes = np.mean([3 * image.width * image.height * self._kept_scale(image) ** 2 for image in images])
        self._window = int(np.clip(_CACHE_BYTES / usual_bytes, 2, len(images)))
        self._scene = lru_cache(self._window + 2)(self._load)
        self.steps_per_epoch = max(1, len(images) // self._count)

    def batch(self, step: int) -> list[Views]:
        """This process's patches, and its strips."""
        batch = []
        for kind, cut in enumerate((patch_of, strip_of)):
            views = []
            for place in range(self._count)[(self._team.rank + step) % self._team.size :: self._team.size]:
                rng = np.random.default_rng([self._seed, _VIEW, step, kind, place])
                views.append(cut(self._any_scene(step, rng), self._variety, rng))
            if views:
                batch.append(Views.of(views))
        return batch

    def unwanted_text(self, step: int, aspect: float) -> tuple[Pixels, Rectangle] | None:
        """An image with one of its texts that have no label, if that has a shape near this."""
        rng = np.random.default_rng([self._seed, _OTHER, step, self._team.rank])
        scene = self._any_scene(step, rng)
        alike = [other for other in scene.others if 1 / 2 < other.length / other.height / aspect < 2]
        return (scene.pixels, alike[int(rng.integers(len(alike)))]) if alike else None

    def _any_scene(self, step: int, rng: np.random.Generator) -> Scene:
        return self._scene(self._places[(step // 2 + int(rng.integers(self._window))) % len(self._images)])

    def _kept_scale(self, image: Page) -> float:
        """Enough for the largest patch and for a strip."""
        heights = [Rectangle.of(box.points).height for box in image.regions if box.points]
        for_patch = scales_for(self._detector, image.width, image.height)[-1] * self._variety.zoom
        return min(1.0, max(for_patch, 1.3 * STRIP_TEXT_HEIGHT / min(heights, default=np.inf)))

    def _load(self, index: int) -> Scene:
        image = self._images[index]
        scale = self._kept_scale(image)
        try:
            pixels = resized(image.load(), scale)
        except ImageError as error:
            raise GlyphsmithError(f"{image.name} changed during the run: {error}") from error
        wanted, ignored = (
            scale * np.array([box.points for box in image.regions if box.points and box.ignored == is_ignored])
            for is_ignored in (False, True)
        )
        scales = [searched / scale for searched in scales_for(self._detector, image.width, image.height)]
        if sum(map(len, image.unaligned)) > _MOST_UNPLACED * sum(map(len, image.texts)):
            return Scene(pixels, wanted, ignored, scales, knows_background=False)
        # The embedded detector finds any text, so it shows what this one must learn to pass over.
        labelled = list(map(Rectangle.of, (*wanted, *ignored)))
        found = (find.rectangle for find in first_look(self._embedded, pixels, scales))
        others = [other for other in found if not any(other.shared_area(box) > other.area / 4 for box in labelled)]
        return Scene(pixels, wanted, ignored, scales, others=others)
