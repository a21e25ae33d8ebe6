"""The report's part on the boxes that a run found for itself, and on the images in which it found none."""

from dataclasses import dataclass

from glyphsmith.core.errors import ImageError
from glyphsmith.data.splitting import ImageSplit
from glyphsmith.document.page import Page
from glyphsmith.report.pictures import picture_of_whole

_MOST_SHOWN, _MOST_CHARACTERS = 8, 160


@dataclass(frozen=True)
class FoundCard:
    file: str
    picture: str | None
    placed: str
    unplaced: str


def found_box_cards(images: ImageSplit) -> dict[str, list[FoundCard]]:
    """Some of the images that are `matched`, `partly` matched and `unmatched`."""
    kinds: dict[str, list[Page]] = {"matched": [], "partly": [], "unmatched": []}
    for number in sorted(images.found):
        image = images.placed(number)
        if not any(box.points for box in images.found[number]):
            kinds["unmatched"].append(image)
        else:
            kinds["partly" if image.unaligned else "matched"].append(image)
    kinds["partly"].sort(key=lambda image: -sum(map(len, image.unaligned)))
    kinds["matched"].sort(key=lambda image: image.digest)
    return {kind: list(map(_card, some[:_MOST_SHOWN])) for kind, some in kinds.items()}


def _card(image: Page) -> FoundCard:
    boxes = [box for box in image.regions if not box.ignored]
    try:
        picture = picture_of_whole(image.load(), [box.points for box in boxes if box.points])
    except ImageError:
        picture = None
    placed = [box.text for box in boxes if box.text and box.points]
    return FoundCard(image.name, picture, _listed(placed), _listed(image.unaligned))


def _listed(texts: list[str]) -> str:
    text = " | ".join(texts)
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}…"
