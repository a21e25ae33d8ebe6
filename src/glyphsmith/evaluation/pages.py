"""A page's errors as one text, and which of them come from reading, from finding, and from the order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from glyphsmith.document.page import Page, Region
from glyphsmith.evaluation.summary import PageScores
from glyphsmith.media.rectangles import Rectangle
from glyphsmith.text.metrics import Protocol, score
from glyphsmith.text.transcripts import broken_like, is_transcript

# Images with fewer texts on average are photographs, whose order means little.
LEAST_TEXTS = 2


@dataclass(frozen=True)
class PageTexts:
    """Lines joined by newlines. `in_true_order` is None unless every label has a box."""

    label: str
    text: str
    in_true_order: str | None


def with_line_breaks(image: Page, regions: Sequence[Region]) -> Page:
    """A transcript that lacks the page's line breaks is given them, so that they do not count as errors."""
    if any(box.points and not box.ignored for box in image.regions) or not is_transcript(image.texts):
        return image
    lines = broken_like(image.texts, [region.text for region in regions])
    return replace(image, regions=[Region(line) for line in lines] + [box for box in image.regions if box.points])


def texts_of(image: Page, regions: Sequence[Region]) -> PageTexts:
    """A region on a box whose text is unknown is left out."""
    boxes = [(Rectangle.of(box.points), bool(box.text) and not box.ignored) for box in image.regions if box.points]
    texts = []
    places: list[tuple[int, int]] = []
    for region in regions:
        found = Rectangle.of(region.points)
        overlap, at = max(((box.overlap(found), at) for at, (box, _) in enumerate(boxes)), default=(0, 0))
        if overlap and not boxes[at][1]:
            continue
        texts.append(region.text)
        if overlap:
            places.append((at, len(places)))
        else:
            # A false find stays after the line that it followed.
            places.append((places[-1][0] if places else 0, len(places)))
    ordered = "\n".join(texts[at] for _, at in sorted(places))
    has_boxes = all(box.points for box in image.regions)
    return PageTexts("\n".join(image.texts), "\n".join(texts), ordered if has_boxes else None)


def page_scores(pages: Sequence[PageTexts], on_true_boxes: Sequence[tuple[str, str]], protocol: Protocol) -> PageScores:
    """Each cause's share is what it adds to the ones before."""
    scores = score(((page.label, page.text) for page in pages), protocol)
    figures = {key: getattr(scores, key) for key in ("cer", "cer_interval", "wer", "wer_interval")}
    if not on_true_boxes or any(page.in_true_order is None for page in pages):
        return PageScores(**figures)
    alone = score(on_true_boxes, protocol).cer
    ordered = min(scores.cer, score(((page.label, page.in_true_order) for page in pages), protocol).cer)
    reading = min(alone, ordered)
    return PageScores(
        **figures, cer_on_true_lines=alone, reading=reading, finding=ordered - reading, order=scores.cer - ordered
    )
