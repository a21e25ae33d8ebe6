"""Looking for the texts of one image. Which of the matches are kept is decided later, among all images."""

import numpy as np

from glyphsmith.annotate.evidence import Weigher
from glyphsmith.annotate.looking import Looker
from glyphsmith.annotate.photographs import Photograph
from glyphsmith.core.errors import ImageError
from glyphsmith.core.records import Record
from glyphsmith.data.quads import Quad
from glyphsmith.document.page import Page
from glyphsmith.media.loading import Pixels
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.pipeline.detection.order import reading_order
from glyphsmith.text.transcripts import MOST_CHARACTERS, is_transcript, pieces_of, spans_of

# A match with less evidence does not even keep other labels off its place.
LEAST_EVIDENCE = 1.5
_LEAST_WANTED = 0.05
_HYPHENS = "-¬"


class Match(Record):
    """A label has `evidence`, and a line of a transcript the `error` of its reading."""

    text: str
    corners: Quad | None = None
    evidence: float = 0
    error: float = 0


class Attempt(Record):
    """A match for each label, or for each piece of a transcript, in their order.

    `chance` is the evidence that the image gives for another image's label. `others` are lines without a match.
    """

    matches: list[Match]
    is_page: bool = False
    chance: float = 0
    others: tuple[Quad, ...] = ()


def attempt(image: Page, decoy: str | None, looker: Looker, weigher: Weigher) -> Attempt:
    texts = image.unaligned
    nothing = Attempt(matches=[Match(text=text) for text in texts], is_page=is_transcript(texts))
    if sum(len(text) + 1 for text in texts) > MOST_CHARACTERS:
        return nothing
    try:
        pixels = image.load()
    except ImageError:
        return nothing
    taken = [Rectangle.of(box.points) for box in image.regions if box.points and box.text and not box.ignored]
    if nothing.is_page:
        return _on_page(pixels, "\n".join(texts), taken, looker)
    photograph, matches = Photograph(pixels, looker, weigher, len(texts) + len(taken)), nothing.matches.copy()
    # A short label could take a part of a long one.
    for at in sorted(range(len(texts)), key=lambda at: -len(texts[at])):
        place = photograph.best_place(texts[at], taken)
        if place and place[1] >= LEAST_EVIDENCE:
            matches[at] = Match(text=texts[at], corners=corners_of(place[0], pixels), evidence=place[1])
            taken.append(place[0])
    place = photograph.best_place(decoy, ()) if decoy else None
    return Attempt(matches=matches, chance=place[1] if place else 0)


def _on_page(pixels: Pixels, transcript: str, taken: list[Rectangle], looker: Looker) -> Attempt:
    found = [
        line
        for line in looker.reading.candidates(pixels, looker.detector_graph, looker.reader)
        if line.wanted >= _LEAST_WANTED and all(line.rectangle.overlap(other) < 0.5 for other in taken)
    ]
    rectangles, texts = [line.rectangle for line in found], [line.reading.text for line in found]
    lines = [
        found[at] for at in reading_order(rectangles, texts, looker.spec.direction == "rtl", looker.detector.order)
    ]
    spans, matches = spans_of(transcript, [line.reading.text for line in lines]), []
    for at, text in pieces_of(transcript, spans):
        if at is None:
            matches.append(Match(text=text))
            continue
        # A transcript without the page's line breaks has joined the word that the page divides.
        is_divided = text[-1].isalpha() and transcript[spans[at].end : spans[at].end + 1].isalpha()
        hyphen = "-" if is_divided and lines[at].reading.text.rstrip().endswith(tuple(_HYPHENS)) else ""
        matches.append(
            Match(text=text + hyphen, corners=corners_of(lines[at].rectangle, pixels), error=spans[at].error)
        )
    others = [corners_of(line.rectangle, pixels) for at, line in enumerate(lines) if at not in spans and line.is_kept]
    return Attempt(matches=matches, is_page=True, others=tuple(others))


def corners_of(rectangle: Rectangle, pixels: Pixels) -> Quad:
    first, second, third, fourth = np.clip(rectangle.unbent().corners(), 0, pixels.shape[1::-1]).round(1).tolist()
    return tuple(first), tuple(second), tuple(third), tuple(fourth)
