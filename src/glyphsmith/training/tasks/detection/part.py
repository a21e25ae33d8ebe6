"""The detector's part of training: views of the images that each step looks at, and their loss."""

import math
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from glyphsmith.core.messages import GlyphsmithError, ImageError
from glyphsmith.data.splitting import Split
from glyphsmith.document.page import Page
from glyphsmith.media.exposure import Exposure
from glyphsmith.media.loading import Pixels
from glyphsmith.media.rectangles import Rectangle, resized
from glyphsmith.modelfile.graph import OnnxGraph
from glyphsmith.modelfile.opening import DETECTOR_FILE, read_model_bytes
from glyphsmith.pipeline.detection.search import STRIP_TEXT_HEIGHT, first_look, scales_for
from glyphsmith.pipeline.stages import crop_for
from glyphsmith.training.engine.team import Team
from glyphsmith.training.nets.network import DetectorNetwork
from glyphsmith.training.tasks.detection.patches import Scene, Variety, Views, patch_of, strip_of
from glyphsmith.training.tasks.plan import Plan
from glyphsmith.training.tasks.reviews import mixed

_CACHE_BYTES = 600 << 20
# Where more of the text has no box, what lies between the boxes is not learned as background.
_MOST_UNALIGNED = 0.1
# Keeps these random streams apart from the recogniser's.
_ORDER, _VIEW, _OTHER = 100, 101, 102


class DetectorPart:
    """Where the images do not all fit in memory, a window moves over them, so that a step decodes at most one."""

    def __init__(self, network: DetectorNetwork, plan: Plan, team: Team) -> None:
        settings, detector = plan.settings, plan.spec.detector
        assert detector and settings.locator_patches and settings.locator_rate  # noqa: PT018
        self._network, self._detector, self._preprocessing = network, detector, plan.spec.preprocessing
        self._seed, self._team, self._count = settings.seed, team, settings.locator_patches
        self.rate_factor = settings.locator_rate / settings.learning_rate
        # A patch counts for as much as a crop, whatever their numbers.
        self._weight = settings.batch_size / (2 * self._count)
        strength = min(1.0, settings.locator_augment)
        self._variety = Variety(1.7**settings.locator_augment, 20 * settings.locator_augment, 0.1 * strength)
        self._built_in = OnnxGraph(read_model_bytes(DETECTOR_FILE), DETECTOR_FILE)

    def take(self, labelled: Split, pseudo_labelled: Split) -> None:
        images = mixed(labelled.boxed, pseudo_labelled.train_pages)
        self._images = [images[index] for index in np.random.default_rng([self._seed, _ORDER]).permutation(len(images))]
        # An image that is there several times is loaded once.
        places = {id(image): place for place, image in enumerate(self._images)}
        self._places = [places[id(image)] for image in self._images]
        usual_bytes = np.mean([3 * image.width * image.height * self._kept_scale(image) ** 2 for image in images])
        self._window = int(np.clip(_CACHE_BYTES / usual_bytes, 2, len(images)))
        self._scene = lru_cache(self._window + 2)(self._load)
        self.steps_per_epoch = max(1, len(images) // self._count)

    def close(self) -> None:
        self._scene.cache_clear()

    def batches(self, step: int) -> list[list[Views]]:
        """One at most, of this process's patches and its strips."""
        batch = []
        for kind, cut in enumerate((patch_of, strip_of)):
            views = []
            for place in range(self._count)[(self._team.rank + step) % self._team.size :: self._team.size]:
                rng = np.random.default_rng([self._seed, _VIEW, step, kind, place])
                views.append(cut(self._any_scene(step, rng), self._variety, rng))
            if views:
                batch.append(Views.of(views))
        return [batch] if batch else []

    def loss(self, batch: list[Views], guidance: float) -> Tensor:
        return torch.stack([self._weight * views.loss(self._network) for views in batch]).sum()

    def count_targets(self, batch: list[Views]) -> int:
        return math.ceil(self._weight * sum(len(views.images) for views in batch))

    def unwanted_text(self, step: int, width: int) -> Pixels | None:
        """The recogniser's input for a text that has no label, if one has a shape near this width."""
        rng, shape = np.random.default_rng([self._seed, _OTHER, step, self._team.rank]), self._preprocessing
        scene, aspect = self._any_scene(step, rng), width / shape.height / shape.stretch
        if not (alike := [other for other in scene.others if 1 / 2 < other.length / other.height / aspect < 2]):
            return None
        text = alike[int(rng.integers(len(alike)))]
        return crop_for(scene.pixels, text, self._detector, shape.model_copy(update={"width": width}))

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
            pixels = image.load()
        except ImageError as error:
            raise GlyphsmithError(f"{image.name} changed during the run: {error}") from error
        pixels = resized(Exposure.of(pixels).levelled(pixels), scale)
        wanted, ignored = (
            scale * np.array([box.points for box in image.regions if box.points and box.ignored == is_ignored])
            for is_ignored in (False, True)
        )
        scales = [searched / scale for searched in scales_for(self._detector, image.width, image.height)]
        if sum(map(len, image.unaligned)) > _MOST_UNALIGNED * sum(map(len, image.texts)):
            return Scene(pixels, wanted, ignored, scales, knows_background=False)
        # The built-in detector finds any text, so it shows what this one must learn to pass over.
        labelled = list(map(Rectangle.of, (*wanted, *ignored)))
        found = (one.rectangle for one in first_look(self._built_in, pixels, scales))
        others = [other for other in found if not any(other.shared_area(box) > other.area / 4 for box in labelled)]
        return Scene(pixels, wanted, ignored, scales, others=others)
