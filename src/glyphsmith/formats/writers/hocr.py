"""hOCR 1.2, as XHTML that HTML parsers read in the same way."""

from collections.abc import Iterable
from typing import BinaryIO

from lxml import etree
from lxml.builder import E

from glyphsmith._version import __version__
from glyphsmith.document.page import Outline, Page, Region
from glyphsmith.formats.writers.markup import bounds_of, for_xml

_START = f"""<?xml version="1.0" encoding="UTF-8"?>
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


def write_hocr(file: BinaryIO, pages: Iterable[Page | None], image_name: str) -> None:
    file.write(_START.encode())
    # Readers split the properties at each semicolon, even within quotes.
    image = for_xml(image_name).replace("\\", "\\\\").replace('"', '\\"').replace(";", "%3B")
    for number, page in enumerate(page or Page() for page in pages):
        title = f'image "{image}"; bbox 0 0 {page.width} {page.height}; ppageno {number}'
        blocks = (_block(block, f"page{number + 1}_", page.is_right_to_left) for block in page.regions)
        element = _element("div", "ocr_page", f"page{number + 1}", title, blocks)
        file.write(etree.tostring(element, encoding="UTF-8"))
    file.write(b"</body>\n</html>\n")


def _block(block: Region, prefix: str, is_right_to_left: bool) -> etree.ElementBase:
    lines = (_line(line, prefix) for line in block.children)
    paragraph = _element("p", "ocr_par", f"{prefix}{block.name}_paragraph", _bbox(block.points), lines)
    paragraph.set("dir", "rtl" if is_right_to_left else "ltr")
    return _element("div", "ocr_carea", prefix + block.name, _bbox(block.points), [paragraph])


def _line(line: Region, prefix: str) -> etree.ElementBase:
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


def _element(tag: str, kind: str, name: str, title: str, children: Iterable[etree.ElementBase]) -> etree.ElementBase:
    """With some text, since HTML takes `<div/>` for a tag that is still open."""
    element = E(tag, {"class": kind, "id": name, "title": title}, "\n", *children)
    element.tail = "\n"
    return element


def _bbox(outline: Outline) -> str:
    return "bbox {} {} {} {}".format(*bounds_of(outline))
