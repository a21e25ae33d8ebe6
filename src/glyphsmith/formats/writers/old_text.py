"""The text that a PDF's page had before: each word is to be found once, and nothing is lost or looks different.

Hidden text gives way to new words that lie on it, since a search would still find its mistakes. All other text stays,
and gets no new word on top.
"""

import zlib
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pikepdf
from pikepdf import Name, Operator

from glyphsmith.document.page import Page, Region
from glyphsmith.media.pdf_text import PageText
from glyphsmith.media.pdf_words import PdfWord
from glyphsmith.media.rectangles import Rectangle, covered_share

# After these, the place of the next text no longer depends on the length of the last.
_STARTING_A_LINE = {"BT", "ET", "Td", "TD", "Tm", "T*", "'", '"'}
_SHOWING = {"Tj", "TJ", "'", '"'}
# Of a hidden text's words, so many must lie on new ones for it to go.
_LEAST_REPLACED = 0.75
# An earlier engine's font sizes say little of its words' heights.
_MOST_HEIGHT_RATIO = 5
_MOST_NESTED_FORMS = 15


def make_way(pdf: pikepdf.Pdf, page: pikepdf.Page, held: PageText, read: Page) -> Page:
    """Removes the hidden text that is replaced, and keeps of what was `read` the words that the page then lacks."""
    if not held.words:
        return read
    read = _lacking(read, [word for word in held.words if not word.objects <= held.hidden])
    lines = np.array([_around(line.children)[:5] for line in read.lines if line.children])
    covered = defaultdict(list)
    for word in held.words:
        for number in word.objects & held.hidden:
            covered[number].append(covered_share(word.rectangle, lines, _MOST_HEIGHT_RATIO) > 0.5)
    replaced = {number for number, own in covered.items() if np.mean(own) >= _LEAST_REPLACED}
    removed = _Remover(pdf, replaced | held.blank).apply(page, held.total) if replaced else set()
    kept = held.hidden - removed
    return _lacking(read, [word for word in held.words if word.objects <= kept])


def _around(words: tuple[Region, ...]) -> Rectangle:
    """With the gaps between them."""
    frame = max((Rectangle.of(word.points) for word in words), key=lambda own: own.length)
    return frame.around(np.concatenate([word.points for word in words]))


def _lacking(read: Page, words: list[PdfWord]) -> Page:
    held = np.array([word.rectangle[:5] for word in words if word.is_legible])

    def is_new(word: Region) -> bool:
        return covered_share(Rectangle.of(word.points), held) < 0.4

    def with_new_words(line: Region) -> Region:
        return replace(line, children=tuple(filter(is_new, line.children)))

    blocks = [replace(block, children=tuple(map(with_new_words, block.children))) for block in read.regions]
    return replace(read, regions=blocks)


class _Remover:
    """Takes text objects out of a page's content. PDFium makes one of each operator that shows some text, in order."""

    def __init__(self, pdf: pikepdf.Pdf, unwanted: set[int]) -> None:
        self._pdf, self._unwanted = pdf, unwanted
        self._count, self._removed = 0, set[int]()

    def apply(self, page: pikepdf.Page, total: int) -> set[int]:
        """Returns those that are gone. In content that PDFium counts otherwise, none can be told for sure."""
        content = self._edited(page, page.resources, ())
        if content is None or self._count != total:
            return set()
        page.Contents = self._pdf.make_stream(content, Filter=Name.FlateDecode)
        return self._removed

    def _edited(self, holder: Any, resources: Any, within: tuple[tuple[int, int], ...]) -> bytes | None:
        """Of a page or a form. None if it stays as it is."""
        instructions: list[Any] = pikepdf.parse_content_stream(holder)
        # For each line, its instructions that show text, by their places, with their objects' numbers.
        lines: list[list[tuple[int, int]]] = [[]]
        changes: dict[int, list[Any]] = {}
        for at, (operands, operator) in enumerate((list(own.operands), str(own.operator)) for own in instructions):
            if operator in _STARTING_A_LINE:
                lines.append([])
            if operator in _SHOWING and operands and _has_text(operands[-1]):
                lines[-1].append((at, self._count))
                self._count += 1
            elif operator == "Do" and operands and (name := self._edited_form(operands[0], resources, within)):
                changes[at] = [([name], Operator("Do"))]
        for line in lines:
            # Only from its end, since any text that follows would move up.
            while line and line[-1][1] in self._unwanted:
                at, number = line.pop()
                changes[at] = _without_text(instructions[at])
                self._removed.add(number)
        if not changes:
            return None
        kept = [new for at, own in enumerate(instructions) for new in changes.get(at, [own])]
        return zlib.compress(pikepdf.unparse_content_stream(kept))

    def _edited_form(self, name: Any, resources: Any, within: tuple[tuple[int, int], ...]) -> Name | None:
        """The name of a copy, since other pages may show the form too."""
        forms = resources.get("/XObject", {})
        form = forms.get(name) if isinstance(name, Name) else None
        if not isinstance(form, pikepdf.Stream) or form.get("/Subtype") != Name.Form:
            return None
        if form.objgen in within or len(within) == _MOST_NESTED_FORMS:
            return None
        if (content := self._edited(form, form.get("/Resources", resources), (*within, form.objgen))) is None:
            return None
        entries = {key: value for key, value in form.items() if key not in ("/Length", "/DecodeParms")}
        forms[copy := Name.random()] = self._pdf.make_stream(content, entries | {"/Filter": Name.FlateDecode})
        return copy


def _has_text(operand: Any) -> bool:
    parts = operand if isinstance(operand, pikepdf.Array) else [operand]
    return any(isinstance(part, pikepdf.String) and bytes(part) for part in parts)


def _without_text(instruction: Any) -> list[Any]:
    """Two operators also move to the next line, and one of them sets the spacing."""
    operands, operator = list(instruction.operands), instruction.operator
    return [([*operands[:-1], pikepdf.String("")], operator)] if str(operator) in ("'", '"') else []
