"""A page that has been read, in blocks, lines and words. Points are in the pixels of the upright image."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

from glyphsmith.document.page import Page, Region

Outline = tuple[tuple[float, float], ...]
POINTS_PER_INCH = 72
# How much of a font's size lies above its baseline.
ASCENT = 0.8


@dataclass(frozen=True)
class Word:
    """`confidence` is the network's own. The outline is four corners, clockwise from the top left."""

    text: str
    confidence: float
    outline: Outline


@dataclass(frozen=True)
class Line:
    """Its words are in the order of its text. Its baseline runs from left to right, whatever the script."""

    id: str
    text: str
    confidence: float
    outline: Outline
    baseline: Outline
    words: tuple[Word, ...]


@dataclass(frozen=True)
class Block:
    id: str
    outline: Outline
    lines: tuple[Line, ...]


@dataclass(frozen=True)
class Layout:
    """The blocks are in reading order."""

    width: int
    height: int
    blocks: tuple[Block, ...]
    is_right_to_left: bool = False

    def lines(self) -> Iterator[Line]:
        return (line for block in self.blocks for line in block.lines)

    def scaled(self, across: float, down: float) -> Self:
        def moved(points: Outline) -> Outline:
            return tuple((x * across, y * down) for x, y in points)

        def moved_line(line: Line) -> Line:
            words = tuple(replace(word, outline=moved(word.outline)) for word in line.words)
            return replace(line, outline=moved(line.outline), baseline=moved(line.baseline), words=words)

        blocks = tuple(Block(own.id, moved(own.outline), tuple(map(moved_line, own.lines))) for own in self.blocks)
        return replace(self, width=round(self.width * across), height=round(self.height * down), blocks=blocks)

    def as_page(self) -> Page:
        def region(line: Line) -> Region:
            words = tuple(Region(word.text, word.confidence, word.outline) for word in line.words)
            return Region(
                line.text, line.confidence, line.outline, children=words, baseline=line.baseline, name=line.id
            )

        blocks = [Region(points=b.outline, children=tuple(map(region, b.lines)), name=b.id) for b in self.blocks]
        return Page(regions=blocks, width=self.width, height=self.height, is_right_to_left=self.is_right_to_left)

    @property
    def text(self) -> str:
        return "\n".join(line.text for line in self.lines())


def bounds_of(outline: Outline) -> tuple[int, int, int, int]:
    """Left, top, right and bottom, in whole pixels."""
    xs, ys = zip(*outline, strict=True)
    return round(min(xs)), round(min(ys)), round(max(xs)), round(max(ys))
