"""PAGE, in the version of 2019 that OCR-D takes, or in that of 2013 for Transkribus."""

from datetime import UTC, datetime

import cv2
import numpy as np
from lxml.builder import ElementMaker
from lxml.etree import ElementBase

from glyphsmith._version import __version__
from glyphsmith.document.page import Outline, Page, Region
from glyphsmith.formats.writers.markup import SCHEMA_LOCATION, as_file, for_xml, listed, share

_NAMESPACE = "http://schema.primaresearch.org/PAGE/gts/pagecontent/{}-07-15"


def page_xml_of(page: Page, image_name: str, year: int = 2019) -> bytes:
    return as_file(_Writer(year, page.is_right_to_left).document(page, image_name))


class _Writer:
    def __init__(self, year: int, is_right_to_left: bool) -> None:
        self._namespace = _NAMESPACE.format(year)
        self._make = ElementMaker(namespace=self._namespace, nsmap={None: self._namespace})
        self._direction = {"readingDirection": "right-to-left"} if is_right_to_left else {}
        # OCR-D takes such a line's words from its last to its first.
        self._word_step = -1 if is_right_to_left and year == 2019 else 1

    def document(self, page: Page, image_name: str) -> ElementBase:
        make, now = self._make, datetime.now(UTC).isoformat(timespec="seconds")
        metadata = make.Metadata(make.Creator(f"Glyphsmith {__version__}"), make.Created(now), make.LastChange(now))
        element = make.Page(imageFilename=for_xml(image_name), imageWidth=str(page.width), imageHeight=str(page.height))
        if page.regions:
            order = (make.RegionRefIndexed(index=str(at), regionRef=own.name) for at, own in enumerate(page.regions))
            element.append(make.ReadingOrder(make.OrderedGroup(*order, id="glyphsmith_order")))
        element.extend(map(self._region, page.regions))
        return make.PcGts({SCHEMA_LOCATION: f"{self._namespace} {self._namespace}/pagecontent.xsd"}, metadata, element)

    def _region(self, block: Region) -> ElementBase:
        make = self._make
        text = make.TextEquiv(make.Unicode(for_xml("\n".join(map(_text_of, block.children)))))
        lines = map(self._line, block.children)
        return make.TextRegion(self._coords(block.points), *lines, text, self._direction, id=block.name)

    def _line(self, line: Region) -> ElementBase:
        words = [
            self._make.Word(
                self._coords(_part_within(word.points, line.points)),
                self._text(word.text, word.confidence),
                id=f"{line.name}_word{number}",
            )
            for number, word in enumerate(line.children, 1)
        ]
        baseline, text = (
            self._make.Baseline(points=listed(line.baseline, ",")),
            self._text(_text_of(line), line.confidence),
        )
        return self._make.TextLine(self._coords(line.points), baseline, *words[:: self._word_step], text, id=line.name)

    def _coords(self, outline: Outline) -> ElementBase:
        return self._make.Coords(points=listed(outline, ","))

    def _text(self, text: str, confidence: float) -> ElementBase:
        return self._make.TextEquiv(self._make.Unicode(for_xml(text)), conf=share(confidence))


def _text_of(line: Region) -> str:
    """It must equal its words, joined by single spaces."""
    return " ".join(word.text for word in line.children)


def _part_within(word: Outline, line: Outline) -> Outline:
    """A word's rectangle can stand out of a line that is bent, tightly drawn, or cut by the image's edge."""
    corners, around = (np.round(points).astype(np.int32) for points in (word, line))
    edge = np.linspace(corners, np.roll(corners, 1, axis=0), 8, endpoint=False).reshape(-1, 2)
    if cv2.contourArea(corners) and min(cv2.pointPolygonTest(around, point, True) for point in edge.tolist()) > -1.2:
        return word
    left, top, width, height = cv2.boundingRect(corners)
    masks = [cv2.fillPoly(np.zeros((height, width), np.uint8), [own - (left, top)], 1) for own in (corners, around)]
    # A part that is one pixel thin would make an outline that touches itself.
    shared = cv2.morphologyEx(cv2.bitwise_and(masks[0], masks[1]), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    parts, _ = cv2.findContours(shared, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(left, top))
    points = cv2.approxPolyDP(max(parts, key=cv2.contourArea), 0.8, True).reshape(-1, 2).tolist() if parts else []
    return tuple((x, y) for x, y in points) if len(points) >= 4 else line
