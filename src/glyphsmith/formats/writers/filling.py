"""Putting what was read into a copy of a PAGE or ALTO file, whose every other part stays as it is."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from lxml import etree

from glyphsmith.document.page import Outline, Page, Region
from glyphsmith.formats.writers.markup import for_xml, share

# What the schema puts after a TextEquiv.
_AFTER_TEXT = ("TextStyle", "UserDefined", "Labels")
# Transkribus tags stretches of a text by their places in it.
_TAGGED_STRETCH = re.compile(r"\s*[^\s{}]+\s*\{[^{}]*\boffset:[^{}]*\}")


def filled(file: Path, known: Page, page: Page) -> bytes:
    """`known` is what the file holds, and `page` what was read. A line that could not be read keeps its text."""
    tree = etree.fromstring(file.read_bytes(), etree.XMLParser(resolve_entities=False, strip_cdata=False)).getroottree()
    is_alto, elements = etree.QName(tree.getroot()).localname == "alto", list(tree.iter("{*}TextLine"))
    read = {line.name: line for line in page.lines}
    for own in known.lines:
        if own.name in read:
            element, outlines = elements[own.listing.line or 0], [word.points for word in own.children]
            (_fill_alto if is_alto else _fill_page)(element, read[own.name], outlines)
    _join_broken_words(list(tree.iter("{*}String")))
    for region in tree.iter("{*}TextRegion"):
        if region.find("{*}TextEquiv") is not None and (lines := region.findall("{*}TextLine")):
            texts = (_first_reading(line) for line in lines)
            _set_text(region, "\n".join("" if text is None else text.findtext("{*}Unicode", "") for text in texts))
    return bytes(etree.tostring(tree, xml_declaration=True, encoding="UTF-8")) + b"\n"


def _fill_alto(element: etree.ElementBase, line: Region, outlines: Sequence[Outline]) -> None:
    strings, hyphen = element.findall("{*}String"), element.find("{*}HYP")
    if not strings:
        strings = [etree.SubElement(element, etree.QName(etree.QName(element).namespace, "String"))]
    shares = _shared_out(line.children, outlines or [()])
    last = max((at for at, words in enumerate(shares) if words), default=0)
    for at, (string, words) in enumerate(zip(strings, shares, strict=True)):
        text = " ".join(word.text for word in words)
        # The HYP stands for it.
        if hyphen is not None and at == last and text.endswith(("-", "¬", "⸗", hyphen.get("CONTENT") or "-")):
            text = text[:-1]
        string.set("CONTENT", for_xml(text))
        string.set("WC", share(math.prod(word.confidence for word in words) if words else 0))
        # These describe the old text.
        etree.strip_attributes(string, "CC", "CS", "SUBS_CONTENT")
        etree.strip_elements(string, "{*}Glyph", "{*}ALTERNATIVE")
        if string.get("SUBS_TYPE") == "Abbreviation":
            del string.attrib["SUBS_TYPE"]
    # It says that a person has corrected the line.
    element.attrib.pop("CS", None)


def _join_broken_words(strings: Sequence[etree.ElementBase]) -> None:
    """Both parts of a word that is broken across lines state the whole word."""
    parts = [string for string in strings if string.get("SUBS_TYPE") in ("HypPart1", "HypPart2")]
    for first, second in pairwise(parts):
        is_pair = (first.get("SUBS_TYPE"), second.get("SUBS_TYPE")) == ("HypPart1", "HypPart2")
        if is_pair and None in (first.get("SUBS_CONTENT"), second.get("SUBS_CONTENT")):
            start, end = first.get("CONTENT", "").rpartition(" ")[2], second.get("CONTENT", "").partition(" ")[0]
            for part in (first, second):
                part.set("SUBS_CONTENT", start.removesuffix("-") + end)


def _fill_page(element: etree.ElementBase, line: Region, outlines: Sequence[Outline]) -> None:
    _set_text(element, line.text, line.confidence)
    if outlines:
        for part, words in zip(element.findall("{*}Word"), _shared_out(line.children, outlines), strict=True):
            confidence = math.prod(word.confidence for word in words) if words else 0
            _set_text(part, " ".join(word.text for word in words), confidence)
            for glyph in part.findall("{*}Glyph"):
                etree.strip_elements(glyph, "{*}TextEquiv")


def _shared_out(words: Sequence[Region], outlines: Sequence[Outline]) -> list[list[Region]]:
    """For each of the file's own words, those that were read nearest to it. Without outlines, they go in turn."""
    shares: list[list[Region]] = [[] for _ in outlines]
    for number, word in enumerate(words):
        if all(outlines):
            centre = np.mean(word.points, axis=0)
            gaps = [np.abs(centre - centre.clip(np.min(own, axis=0), np.max(own, axis=0))).sum() for own in outlines]
            at = int(np.argmin(gaps))
        else:
            at = min(number, len(outlines) - 1)
        shares[at].append(word)
    return shares


def _first_reading(element: etree.ElementBase) -> etree.ElementBase | None:
    readings = element.findall("{*}TextEquiv")
    return min(readings, key=lambda reading: reading.get("index", "").strip().zfill(9), default=None)


def _set_text(element: etree.ElementBase, text: str, confidence: float | None = None) -> None:
    namespace = etree.QName(element).namespace
    if custom := element.get("custom"):
        element.set("custom", _TAGGED_STRETCH.sub("", custom).strip())
    if (reading := _first_reading(element)) is None:
        reading = etree.SubElement(element, etree.QName(namespace, "TextEquiv"))
        if (later := next(element.iterchildren(*(f"{{*}}{name}" for name in _AFTER_TEXT)), None)) is not None:
            later.addprevious(reading)
    etree.strip_elements(reading, "{*}PlainText")
    if (unicode := reading.find("{*}Unicode")) is None:
        unicode = etree.SubElement(reading, etree.QName(namespace, "Unicode"))
    unicode.text = for_xml(text)
    if confidence is not None:
        reading.set("conf", share(confidence))
