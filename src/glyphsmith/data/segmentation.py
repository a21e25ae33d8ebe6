"""The lines of a PAGE or ALTO file, to be read where they are drawn."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from xml.etree.ElementTree import Element

from glyphsmith.core.errors import ImageError
from glyphsmith.core.layout import Outline
from glyphsmith.core.settings.schema import DataSettings
from glyphsmith.document.page import Problem
from glyphsmith.formats.context import Context
from glyphsmith.formats.image_paths import existing
from glyphsmith.formats.parsers import page_xml
from glyphsmith.formats.regions import scale_of
from glyphsmith.formats.syntax import parse_xml
from glyphsmith.media.cutting import Point


@dataclass(frozen=True)
class KnownLine:
    """In pixels. `place` counts the file's lines from 0. Each of its `words` has an outline, or an empty one."""

    id: str
    place: int
    outline: Outline
    direction: tuple[Point, Point] | None
    baseline: Outline
    words: tuple[Outline, ...]
    block_id: str
    block_outline: Outline


@dataclass(frozen=True)
class Segmentation:
    """The lines are in reading order. `causes` say why others cannot be used."""

    lines: list[KnownLine]
    causes: list[str]


class SegmentationFile:
    """Raises `ImageError`. `notes` say what had to be guessed."""

    def __init__(self, file: Path) -> None:
        if isinstance(root := parse_xml(file), Problem):
            raise ImageError(root.message)
        if root.tag not in ("alto", "PcGts"):
            raise ImageError("the file is neither ALTO nor PAGE. Export the page's lines in one of those.")
        if len(pages := list(root.iter("Page"))) != 1:
            raise ImageError(f"the file has {len(pages)} pages. Export PAGE or ALTO, one file for each page.")
        context = Context(DataSettings(), whole=True)
        image = page_xml.image_of(file, root, pages[0], context)
        if not image.exists() or image.doubt:
            raise ImageError(image.doubt or f"its image {image.path} is not there. Put it beside the file.")
        self._page, self._size = pages[0], page_xml.size_of(pages[0])
        if self._size is None and page_xml.has_other_unit(root):
            raise ImageError("the file does not measure in pixels, and has no size. Give Page a WIDTH and a HEIGHT.")
        self.format: Literal["alto", "page"] = "alto" if root.tag == "alto" else "page"
        self.image, self.notes = Path(existing(image.path) or image.path), context.notes
        self.page_number = page_xml.page_number_of(root, pages[0])

    def lines(self, width: int, height: int) -> Segmentation:
        """On the image, which has this size."""
        across, down = scale_of(self._size, (width, height))

        def in_pixels(points: Sequence[Point]) -> Outline:
            return tuple((x * across, y * down) for x, y in points)

        def outline_if_any(element: Element) -> Outline:
            with suppress(LookupError, ValueError):
                return in_pixels(page_xml.outline_of(element))
            return ()

        parents = {child: parent for parent in self._page.iter() for child in parent}
        places = {line: place for place, line in enumerate(self._page.iter("TextLine"))}
        lines, causes, uses = [], [], Counter(map(page_xml.id_of, places))
        for line, turned in page_xml.lines_in_order(self._page):
            name, block = page_xml.id_of(line), parents[line]
            if not name or uses[name] > 1:
                name = f"line_at_{places[line] + 1}"
            try:
                outline, baseline = in_pixels(page_xml.outline_of(line)), in_pixels(page_xml.baseline_of(line))
                ends = in_pixels(page_xml.direction_of(line, turned) or ())
            except (LookupError, ValueError) as error:
                causes.append(f"line {name} has no valid outline ({error!r}). Draw it again.")
                continue
            words = tuple(outline_if_any(word) for word in line if word.tag in ("String", "Word"))
            block_id = page_xml.id_of(block) or f"block_at_{places[block.findall('TextLine')[0]] + 1}"
            direction = (ends[0], ends[1]) if ends else None
            lines.append(
                KnownLine(name, places[line], outline, direction, baseline, words, block_id, outline_if_any(block))
            )
        return Segmentation(lines, causes)
