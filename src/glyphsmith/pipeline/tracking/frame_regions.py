"""The regions of each frame of a video."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.messages import log
from glyphsmith.document.given import page_of
from glyphsmith.document.page import Region
from glyphsmith.document.reading import ReadOptions
from glyphsmith.media.loading import Box
from glyphsmith.modelfile.detector import DetectorSpec
from glyphsmith.pipeline.detection.search import further_scales
from glyphsmith.pipeline.pipeline import Pipeline

if TYPE_CHECKING:
    from glyphsmith.media.video.frames import Frame

# In an image of an unusual size that seems empty, the pipeline searches at further sizes, which takes several times as
# long. Most frames are empty. So it does that only this often, and for this long after it has found something so.
_THOROUGH_SECONDS = 0.5
_QUICK = ReadOptions(search_further=False)


def read_frames(
    pipeline: Pipeline, frames: Iterable["Frame | None"], box: Box | None = None
) -> Iterator[tuple["Frame | None", list[Region]]]:
    """One at a time, so that none waits for the next. A crop's region gets the corners of its box."""
    spec, has_hinted = pipeline.model.spec, False
    searched_at = found_at = -math.inf
    for frame in frames:
        if frame is None:
            yield None, []
            continue
        (page,) = pipeline.read([page_of(frame.pixels, box)], _QUICK)
        if page.error:
            raise RefusedError(str(page.error).replace("the image", "the video's frames", 1))
        x, y, width, height = box or (0, 0, page.width, page.height)
        is_due = frame.seconds - searched_at >= _THOROUGH_SECONDS or frame.seconds - found_at < _THOROUGH_SECONDS
        if is_due and not page.regions and further_scales(spec.detector or DetectorSpec(), width, height):
            (page,), searched_at = pipeline.read([page_of(frame.pixels, box)]), frame.seconds
            if page.regions:
                found_at = frame.seconds
        if page.hint and not has_hinted:
            has_hinted = True
            log.warning("For a frame, %s", page.hint)
        corners = ((x, y), (x + width, y), (x + width, y + height), (x, y + height))
        texts = (region for region in page.regions if region.text.strip() and region.text != spec.blank_label)
        yield frame, [replace(region, points=region.points or corners) for region in texts]
