"""A page that has been read, in blocks, lines and words. Points are in the pixels of the upright image."""

from collections.abc import Iterator
from dataclasses import dataclass

Outline = tuple[tuple[float, float], ...]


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

    @property
    def text(self) -> str:
        return "\n".join(line.text for line in self.lines())


def bounds_of(outline: Outline) -> tuple[int, int, int, int]:
    """Left, top, right and bottom, in whole pixels."""
    xs, ys = zip(*outline, strict=True)
    return round(min(xs)), round(min(ys)), round(max(xs)), round(max(ys))
