"""Samples as the recogniser's input, loaded on demand and kept while they fit in memory."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from glyphsmith.core.messages import GlyphsmithError, ImageError
from glyphsmith.data.box_crops import BoxCrop, cut_anew
from glyphsmith.document.page import Page
from glyphsmith.media.loading import Pixels
from glyphsmith.media.preprocessing import Preprocessing
from glyphsmith.training.tasks.recognition.hyperparameters import CACHE_BYTES


class Crops:
    """Of a box that is trained on, the surroundings are kept instead. Boxes that `are_scanned` met no camera.

    What `earlier` ones have in memory of the same samples is taken over.
    """

    def __init__(
        self,
        samples: Sequence[Page],
        preprocessing: Preprocessing,
        are_scanned: bool = False,
        earlier: "Crops | None" = None,
    ) -> None:
        self.samples, self.preprocessing, self._are_scanned = samples, preprocessing, are_scanned
        self.labels = [item.text for item in samples]
        widths = {aspect: preprocessing.width_for(aspect) for aspect in {item.aspect for item in samples}}
        self.widths = np.array([widths[item.aspect] for item in samples])
        # By the samples' identities, since one may be there several times.
        kept = earlier._cache if earlier else {}
        self._cache: dict[int, Pixels] = {key: kept[key] for key in map(id, samples) if key in kept}
        self._room = CACHE_BYTES - sum(pixels.nbytes for pixels in self._cache.values())

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> Pixels:
        return self._kept(index, lambda: self.load(index))

    def labelled(self, index: int) -> tuple[Pixels, str]:
        return self[index], self.labels[index]

    def load(self, index: int) -> Pixels:
        return self.preprocessing.apply(self.samples[index].load(keep_grey=True))

    def measure_widths(self) -> None:
        """How wide a straightened line is shows only once it is loaded."""
        for index, item in enumerate(self.samples):
            if item.digest:
                self.widths[index] = (self.load(index) if isinstance(item.image, BoxCrop) else self[index]).shape[1]

    def for_training(self, index: int, seed: tuple[int, ...]) -> Pixels | Callable[[], Pixels]:
        """A box is cut anew each time, which is left to whoever loads the batch."""
        crop = self.samples[index].image
        if not isinstance(crop, BoxCrop):
            return self[index]
        pixels, height = self._kept(index, crop.surroundings), None if self._are_scanned else self.samples[index].height
        return partial(cut_anew, pixels, crop.rectangle, height, self.preprocessing, seed)

    def _kept(self, index: int, load: Callable[[], Pixels]) -> Pixels:
        if (key := id(self.samples[index])) in self._cache:
            return self._cache[key]
        try:
            pixels = load()
        except ImageError as error:
            raise GlyphsmithError(f"{self.samples[index].name} changed during the run: {error}") from error
        if pixels.nbytes <= self._room:
            self._cache[key], self._room = pixels, self._room - pixels.nbytes
        return pixels
