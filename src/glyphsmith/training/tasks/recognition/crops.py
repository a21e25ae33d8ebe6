"""Samples as the recogniser's input, loaded on demand and kept while they fit in memory."""

from collections.abc import Callable, Sequence

import numpy as np

from glyphsmith.core.messages import GlyphsmithError, ImageError
from glyphsmith.data.box_crops import MARGINS, BoxCrop
from glyphsmith.document.page import Page
from glyphsmith.media.augmentation import as_in_a_video
from glyphsmith.media.loading import Pixels
from glyphsmith.media.preprocessing import Preprocessing
from glyphsmith.media.rectangles import Rectangle, cut_level, resized
from glyphsmith.training.tasks.recognition.hyperparameters import CACHE_BYTES

# The detector's usual errors, as standard deviations in text heights: at each end, and at the top and the bottom.
_END_ERROR, _SIDE_ERROR = 0.12, 0.05
_MOST_ANGLE_ERROR = 0.04
# So many crops keep only this much or more of their pixels along each side, as from a camera that stands further back.
_SHARE_FROM_AFAR, _LEAST_DETAIL = 0.35, 0.55
# So many more are blurred and compressed too. A recogniser that has met none is sure of its mistakes in such frames.
_SHARE_IN_VIDEO, _LEAST_DETAIL_IN_VIDEO = 0.35, 0.8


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

    def for_training(self, index: int, seed: tuple[int, ...]) -> Pixels:
        """A box is cut anew each time, with errors like the detector's."""
        crop = self.samples[index].image
        if not isinstance(crop, BoxCrop):
            return self[index]
        text, rng = crop.rectangle, np.random.default_rng([*seed, 1])
        left, right = rng.normal(0, _END_ERROR, 2).clip(-MARGINS[0] - 0.1, 0.5) * text.height
        top, bottom = rng.normal(0, _SIDE_ERROR, 2).clip(-0.15, 0.2) * text.height
        angle = rng.normal(0, min(_MOST_ANGLE_ERROR, 0.2 * text.height / text.length))
        length, height = max(text.length / 2, text.length + left + right), text.height + top + bottom
        box = Rectangle(text.x + (right - left) / 2, text.y + (bottom - top) / 2, length, height, angle)
        pixels = self._kept(index, crop.surroundings)
        if not self._are_scanned and (chance := rng.random()) < _SHARE_FROM_AFAR + _SHARE_IN_VIDEO:
            is_in_video = chance < _SHARE_IN_VIDEO
            detail = rng.uniform(_LEAST_DETAIL_IN_VIDEO if is_in_video else _LEAST_DETAIL, 1)
            scale = detail * self.samples[index].height / text.widened(*MARGINS).height
            if scale < 1:
                pixels, box = resized(pixels, scale), box.moved(scale * np.eye(2, 3))
            if is_in_video:
                pixels = as_in_a_video(pixels, rng)
        return self.preprocessing.apply(cut_level(pixels, box.widened(*MARGINS), self.preprocessing.height))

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
