"""A page's errors as one text, and which of them come from reading, from finding, and from the order."""

from collections.abc import Sequence
from dataclasses import replace

from glyphsmith.document.page import Page, Region
from glyphsmith.text.transcripts import broken_like, is_transcript

# Images with fewer texts on average are photographs, whose order means little.
LEAST_TEXTS = 2


def with_line_breaks(image: Page, regions: Sequence[Region]) -> Page:
    """A transcript that lacks the page's line breaks is given them, so that they do not count as errors."""
    if any(box.points and not box.ignored for box in image.regions) or not is_transcript(image.texts):
        return image
    lines = broken_like(image.texts, [region.text for region in regions])
    return replace(image, regions=[Region(line) for line in lines] + [box for box in image.regions if box.points])
