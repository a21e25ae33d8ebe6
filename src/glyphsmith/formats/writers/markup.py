"""A page that has been read, as XML.

ALTO is 4.2, the first version whose baselines are more than a height. PAGE is that of 2019, which OCR-D takes, or that
of 2013 for Transkribus. hOCR is 1.2, as XHTML that HTML parsers read in the same way.
"""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import BinaryIO

import cv2
import numpy as np
from lxml import etree
from lxml.builder import E, ElementMaker
from lxml.etree import ElementBase

from glyphsmith._version import __version__
from glyphsmith.document.page import Outline, Page, Region

_SCHEMA_LOCATION = "{http://www.w3.org/2001/XMLSchema-instance}schemaLocation"
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ALTO, _ALTO_SCHEMA = "http://www.loc.gov/standards/alto/ns-v4#", "http://www.loc.gov/standards/alto/v4/alto-4-2.xsd"
_alto = ElementMaker(namespace=_ALTO, nsmap={None: _ALTO})
_PAGE = "http://schema.primaresearch.org/PAGE/gts/pagecontent/{}-07-15"
_HOCR_START = f"""<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE html>
<html xmlns="http://www.w3.org/1999/xhtml">
<head>
<title>Recognised text</title>
<meta http-equiv="Content-Type" content="text/html; charset=utf-8"/>
<meta name="ocr-system" content="Glyphsmith {__version__}"/>
<meta name="ocr-capabilities" content="ocr_page ocr_carea ocr_par ocr_line ocrx_word ocrp_wconf ocrp_dir"/>
</head>
<body>
"""


def for_xml(text: str) -> str:
    """XML has no way at all to hold most control characters."""
    return _NOT_IN_XML.sub("\N{REPLACEMENT CHARACTER}", text)


def bounds_of(outline: Outline) -> tuple[int, int, int, int]:
    """Left, top, right and bottom, in whole pixels."""
    xs, ys = zip(*outline, strict=True)
    return round(min(xs)), round(min(ys)), round(max(xs)), round(max(ys))


def _listed(points: Outline, between: str) -> str:
    return " ".join(f"{round(x)}{between}{round(y)}" for x, y in points)


def share(confidence: float) -> str:
    return f"{confidence:.4f}"


def _as_file(root: ElementBase) -> bytes:
    return bytes(etree.tostring(root, xml_declaration=True, encoding="UTF-8", pretty_print=True))


def alto_of(page: Page, image_name: str) -> bytes:
    software = _alto.processingSoftware(_alto.softwareName("Glyphsmith"), _alto.softwareVersion(__version__))
    description = _alto.Description(
        _alto.MeasurementUnit("pixel"),
        _alto.sourceImageInformation(_alto.fileName(for_xml(image_name))),
        _alto.Processing(software, ID="glyphsmith"),
    )
    space = _alto.PrintSpace(_box(((0, 0), (page.width, page.height))), *map(_alto_block, page.regions))
    element = _alto.Page(
        space, ID="glyphsmith_page", PHYSICAL_IMG_NR="1", WIDTH=str(page.width), HEIGHT=str(page.height)
    )
    return _as_file(_alto.alto({_SCHEMA_LOCATION: f"{_ALTO} {_ALTO_SCHEMA}"}, description, _alto.Layout(element)))


def _alto_block(block: Region) -> ElementBase:
    return _alto.TextBlock(
        {"ID": block.name}, _box(block.points), _shape(block.points), *map(_alto_line, block.children)
    )


def _alto_line(line: Region) -> ElementBase:
    element = _alto.TextLine({"ID": line.name}, _box(line.points), _shape(line.points))
    element.set("BASELINE", _listed(line.baseline, " "))
    for number, word in enumerate(line.children, 1):
        if number > 1:
            element.append(_alto.SP())
        string = {"ID": f"{line.name}_word{number}", "CONTENT": for_xml(word.text), "WC": share(word.confidence)}
        element.append(_alto.String(string, _box(word.points)))
    if not line.children:
        # The schema asks for one.
        element.append(_alto.String(CONTENT=""))
    return element


def _box(outline: Outline) -> dict[str, str]:
    left, top, right, bottom = bounds_of(outline)
    return {"HPOS": str(left), "VPOS": str(top), "WIDTH": str(right - left), "HEIGHT": str(bottom - top)}


def _shape(outline: Outline) -> ElementBase:
    return _alto.Shape(_alto.Polygon(POINTS=_listed(outline, " ")))


def page_xml_of(page: Page, image_name: str, year: int = 2019) -> bytes:
    namespace, now = _PAGE.format(year), datetime.now(UTC).isoformat(timespec="seconds")
    make = ElementMaker(namespace=namespace, nsmap={None: namespace})
    metadata = make.Metadata(make.Creator(f"Glyphsmith {__version__}"), make.Created(now), make.LastChange(now))
    element = make.Page(imageFilename=for_xml(image_name), imageWidth=str(page.width), imageHeight=str(page.height))
    if page.regions:
        order = (make.RegionRefIndexed(index=str(at), regionRef=own.name) for at, own in enumerate(page.regions))
        element.append(make.ReadingOrder(make.OrderedGroup(*order, id="glyphsmith_order")))
    direction = {"readingDirection": "right-to-left"} if page.is_right_to_left else {}
    # OCR-D takes such a line's words from its last to its first.
    word_step = -1 if page.is_right_to_left and year == 2019 else 1
    for block in page.regions:
        lines = (_page_line(make, line, word_step) for line in block.children)
        text = make.TextEquiv(make.Unicode(for_xml("\n".join(map(_text_of, block.children)))))
        outline = make.Coords(points=_listed(block.points, ","))
        element.append(make.TextRegion(outline, *lines, text, direction, id=block.name))
    return _as_file(make.PcGts({_SCHEMA_LOCATION: f"{namespace} {namespace}/pagecontent.xsd"}, metadata, element))


def _page_line(make: ElementMaker, line: Region, word_step: int) -> ElementBase:
    def part(tag: str, name: str, outline: Outline, text: str, confidence: float, *within: ElementBase) -> ElementBase:
        reading = make.TextEquiv(make.Unicode(for_xml(text)), conf=share(confidence))
        return make(tag, make.Coords(points=_listed(outline, ",")), *within, reading, id=name)

    words = [
        part("Word", f"{line.name}_word{number}", _part_within(word.points, line.points), word.text, word.confidence)
        for number, word in enumerate(line.children, 1)
    ]
    baseline = make.Baseline(points=_listed(line.baseline, ","))
    return part("TextLine", line.name, line.points, _text_of(line), line.confidence, baseline, *words[::word_step])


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


def write_hocr(file: BinaryIO, pages: Iterable[Page | None], image_name: str) -> None:
    file.write(_HOCR_START.encode())
    # Readers split the properties at each semicolon, even within quotes.
    image = for_xml(image_name).replace("\\", "\\\\").replace('"', '\\"').replace(";", "%3B")
    for number, page in enumerate(page or Page() for page in pages):
        title = f'image "{image}"; bbox 0 0 {page.width} {page.height}; ppageno {number}'
        blocks = (_hocr_block(block, f"page{number + 1}_", page.is_right_to_left) for block in page.regions)
        element = _element("div", "ocr_page", f"page{number + 1}", title, blocks)
        file.write(etree.tostring(element, encoding="UTF-8"))
    file.write(b"</body>\n</html>\n")


def _hocr_block(block: Region, prefix: str, is_right_to_left: bool) -> ElementBase:
    lines = (_hocr_line(line, prefix) for line in block.children)
    paragraph = _element("p", "ocr_par", f"{prefix}{block.name}_paragraph", _bbox(block.points), lines)
    paragraph.set("dir", "rtl" if is_right_to_left else "ltr")
    return _element("div", "ocr_carea", prefix + block.name, _bbox(block.points), [paragraph])


def _hocr_line(line: Region, prefix: str) -> ElementBase:
    title, (left, _, _, bottom) = _bbox(line.points), bounds_of(line.points)
    (start_x, start_y), (end_x, end_y) = line.baseline[0], line.baseline[-1]
    run, rise = end_x - start_x, end_y - start_y
    if run > abs(rise):
        # Its slope, and its height at the left of the box, from the bottom of that.
        title += f"; baseline {rise / run:.4f} {round(start_y + rise / run * (left - start_x) - bottom)}"
    elif abs(rise) > abs(run):
        title += f"; textangle {90 if rise < 0 else 270}"
    else:
        title += "; textangle 180"
    words = []
    for number, word in enumerate(line.children, 1):
        own = f"{_bbox(word.points)}; x_wconf {round(100 * word.confidence)}"
        words.append(_element("span", "ocrx_word", f"{prefix}{line.name}_word{number}", own, ()))
        words[-1].text, words[-1].tail = for_xml(word.text), " " if number < len(line.children) else None
    element = _element("span", "ocr_line", prefix + line.name, title, words)
    element.text = ""
    return element


def _element(tag: str, kind: str, name: str, title: str, children: Iterable[ElementBase]) -> ElementBase:
    """With some text, since HTML takes `<div/>` for a tag that is still open."""
    element = E(tag, {"class": kind, "id": name, "title": title}, "\n", *children)
    element.tail = "\n"
    return element


def _bbox(outline: Outline) -> str:
    return "bbox {} {} {} {}".format(*bounds_of(outline))
