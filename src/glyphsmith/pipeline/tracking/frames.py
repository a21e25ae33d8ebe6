"""The regions of one frame of a video."""

import math
from functools import lru_cache

from glyphsmith.core.errors import ImageError, RefusedError
from glyphsmith.core.messages import log
from glyphsmith.document.page import Region
from glyphsmith.media.loading import Box, Pixels
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.pipeline.detection.search import further_scales
from glyphsmith.pipeline.reader import Reader, reads_whole

# In an image of an unusual size that seems empty, `Reader` searches at further sizes, which takes several times as
# long. Most frames are empty. So it does that only this often, and for this long after it has found something so.
_THOROUGH_SECONDS = 0.5


class FrameReader:
    def __init__(self, model: ModelFile, whole: bool | None, box: Box | None) -> None:
        self.is_whole = reads_whole(model.spec, whole)
        self._model, self._box, self._reader = model, box, Reader(model, whole=self.is_whole)
        self._quick_reader = lru_cache(maxsize=1)(self._new_quick_reader)
        self._searched_at = self._found_at = -math.inf
        self._has_hinted = False

    def regions_in(self, pixels: Pixels, seconds: float) -> list[Region]:
        box = self._box or (0, 0, pixels.shape[1], pixels.shape[0])
        try:
            return self._found(pixels, box, seconds) if self.is_whole else self._as_crop(pixels, box)
        except ImageError as error:
            raise RefusedError(str(error).replace("the image", "the video's frames", 1)) from error

    def _found(self, pixels: Pixels, box: Box, seconds: float) -> list[Region]:
        quick = self._quick_reader(*box[2:])
        regions = (quick or self._reader).read(pixels, crop=self._box).regions
        is_due = seconds - self._searched_at >= _THOROUGH_SECONDS or seconds - self._found_at < _THOROUGH_SECONDS
        if quick and not regions and is_due:
            regions, self._searched_at = self._reader.read(pixels, crop=self._box).regions, seconds
            if regions:
                self._found_at = seconds
        return list(regions)

    def _new_quick_reader(self, width: int, height: int) -> Reader | None:
        """One that takes this size for the usual one. None if it is."""
        detector = self._model.detector
        if not further_scales(detector, width, height):
            return None
        return Reader(
            self._model.changed(detector=detector.model_copy(update={"trained_size": math.sqrt(width * height)}))
        )

    def _as_crop(self, pixels: Pixels, box: Box) -> list[Region]:
        reading = self._reader.read(pixels, crop=self._box)
        if reading.hint and not self._has_hinted:
            self._has_hinted = True
            log.warning("For a frame, %s", reading.hint)
        if reading.text == self._model.spec.blank_label or not reading.text.strip():
            return []
        left, top, width, height = box
        corners = ((left, top), (left + width, top), (left + width, top + height), (left, top + height))
        return [Region(reading.text, reading.confidence, corners)]
