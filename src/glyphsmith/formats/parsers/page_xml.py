"""PAGE and ALTO: the lines of a page, as labels or as places to read."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Literal
from xml.etree.ElementTree import Element

from glyphsmith.core.messages import ImageError
from glyphsmith.core.settings.schema import DataSettings
from glyphsmith.document.page import Listing, Outline, Page, Problem, Region, Row
from glyphsmith.formats.context import Context
from glyphsmith.formats.image_paths import ImageFile, existing, image_folders, path_rule_for
from glyphsmith.formats.regions import listed, scale_of
from glyphsmith.formats.syntax import DamagedFileError, parse_xml, signature
from glyphsmith.media.outlines import Point, rectangle

_BOX = ("HPOS", "VPOS", "WIDTH", "HEIGHT")
_ANGLES = ("ROTATION", "orientation", "readingOrientation")

recognises = signature("xml", r"<(\w+:)?(PcGts|alto)\b|<!ENTITY")
# Each format alone, for a folder that has both.
is_page, is_alto = (signature("xml", rf"<(\w+:)?{root}\b") for root in ("PcGts", "alto"))


def read(file: Path, context: Context) -> Iterator[Row]:
    try:
        page = _only_page(root := parse_xml(file))
    except DamagedFileError as error:
        yield Problem(str(file), error.line, str(error))
        return
    has_spaces = page.find(".//SP") is not None
    regions = []
    for place, (element, block) in enumerate(_lines_in_order(page) if context.whole else _lines(page, page), 1):
        text = (_alto_text(element, has_spaces) if root.tag == "alto" else _page_text(element)).strip()
        # It marks where a word is broken, and on the page that is a hyphen.
        if text.endswith("\N{SOFT HYPHEN}"):
            text = text[:-1] + "-"
            context.note("A soft hyphen (U+00AD) at the end of a line is taken for the - that is printed.")
        name = _id_of(element) or str(place)
        try:
            regions.append(listed(text or None, _outline_of(element), name, direction=_direction_of(element, block)))
        except (LookupError, ValueError) as error:
            fault = f"line {name} has no valid outline ({error!r}). Draw it again." if text or context.whole else None
            regions.append(listed(text or None, name=name, fault=fault))
    if not context.whole and (untranscribed := sum(not region.text for region in regions)):
        context.note(f"Lines in {file} that have no text, and are passed over: {untranscribed:,}.")
    if (size := _size_of(page)) is None and (unit := _other_unit(root)):
        cause = f"the file measures in {unit}, and does not say how large its page is. Give Page a WIDTH and a HEIGHT."
        for region in regions:
            if region.text:
                yield Problem(str(file), None, f"{file.name}#{region.name}: {cause}", region.text)
        return
    # A page without lines has more likely not been worked on than found to be blank.
    if context.whole and not regions:
        regions = [listed(None)]
    image = _image_of(file, root, page, context)
    yield Page(image.path, image, regions, str(file), number=_page_number_of(root, page), stated_size=size)


class SegmentationFile:
    """A file whose lines are to be read where they are drawn. Raises `ImageError`.

    `notes` say what had to be guessed.
    """

    def __init__(self, file: Path) -> None:
        if (root := parse_xml(file)).tag not in ("alto", "PcGts"):
            raise ImageError("the file is neither ALTO nor PAGE. Export the page's lines in one of those.")
        page, context = _only_page(root), Context(DataSettings(), whole=True)
        image = _image_of(file, root, page, context)
        if not image.exists() or image.doubt:
            raise ImageError(image.doubt or f"its image {image.path} is not there. Put it beside the file.")
        self._page, self._size = page, _size_of(page)
        if self._size is None and _other_unit(root):
            raise ImageError("the file does not measure in pixels, and has no size. Give Page a WIDTH and a HEIGHT.")
        self.format: Literal["alto", "page"] = "alto" if root.tag == "alto" else "page"
        self.image, self.notes = Path(existing(image.path) or image.path), context.notes
        self.page_number = _page_number_of(root, page)

    def page(self, width: int, height: int) -> tuple[Page, list[str]]:
        """On the image, which has this size: its blocks of lines of words, and why other lines cannot be used.

        A block or a word may lack its points. A line's `listing.line` counts the file's lines from 0.
        """
        across, down = scale_of(self._size, (width, height))

        def in_pixels(points: Sequence[Point]) -> Outline:
            return tuple((x * across, y * down) for x, y in points)

        def outline_if_any(element: Element) -> Outline:
            with suppress(LookupError, ValueError):
                return in_pixels(_outline_of(element))
            return ()

        parents = {child: parent for parent in self._page.iter() for child in parent}
        places = {line: place for place, line in enumerate(self._page.iter("TextLine"))}
        lines, causes, uses = {}, [], Counter(map(_id_of, places))
        for line, turned in _lines_in_order(self._page):
            name = _id_of(line)
            if not name or uses[name] > 1:
                name = f"line_at_{places[line] + 1}"
            try:
                outline, baseline = in_pixels(_outline_of(line)), in_pixels(_baseline_of(line))
                ends = in_pixels(_direction_of(line, turned) or ())
            except (LookupError, ValueError) as error:
                causes.append(f"line {name} has no valid outline ({error!r}). Draw it again.")
                continue
            words = tuple(Region(points=outline_if_any(word)) for word in line if word.tag in ("String", "Word"))
            listing = Listing(direction=(ends[0], ends[1]) if ends else None, line=places[line])
            lines[line] = Region(points=outline, children=words, baseline=baseline, name=name, listing=listing)
        blocks = []
        for block, members in groupby(lines, parents.__getitem__):
            name = _id_of(block) or f"block_at_{places[block.findall('TextLine')[0]] + 1}"
            own = tuple(lines[line] for line in members)
            blocks.append(Region(points=outline_if_any(block), children=own, name=name))
        return Page(str(self.image), regions=blocks, width=width, height=height), causes


def _only_page(root: Element) -> Element:
    if len(pages := list(root.iter("Page"))) != 1:
        raise DamagedFileError(f"the file has {len(pages)} pages. Export PAGE or ALTO, one file for each page.")
    return pages[0]


def _id_of(element: Element) -> str | None:
    return element.get("ID") or element.get("id")


def _other_unit(root: Element) -> str | None:
    return unit if (unit := root.findtext(".//MeasurementUnit", "").strip()) in ("mm10", "inch1200") else None


def _lines_in_order(page: Element) -> list[tuple[Element, Element]]:
    """That of the file, unless PAGE states one for its regions. Those that it leaves out come last."""
    ranks = {name: rank for rank, name in enumerate(_named_in(page.find("ReadingOrder")))}
    line_ranks = {
        line: ranks[name]
        for region in page.iter()
        if (name := region.get("id")) in ranks
        for line in region.iter("TextLine")
    }
    return sorted(_lines(page, page), key=lambda pair: line_ranks.get(pair[0], len(ranks)))


def _named_in(group: Element | None) -> Iterator[str]:
    for member in sorted(() if group is None else group, key=lambda member: member.get("index", "").strip().zfill(9)):
        if name := member.get("regionRef"):
            yield name
        yield from _named_in(member)


def _lines(element: Element, block: Element) -> Iterator[tuple[Element, Element]]:
    """Each line, with the nearest element around it that states an angle."""
    if element.attrib.keys() & set(_ANGLES):
        block = element
    if element.tag == "TextLine":
        yield element, block
    for child in element:
        yield from _lines(child, block)


def _alto_text(line: Element, has_spaces: bool) -> str:
    """Where a file marks its spaces, only those count. In any other, each String is a word."""
    text = ""
    for part in line:
        if part.tag == "SP" or (part.tag == "String" and not has_spaces):
            text = text.rstrip(" ") + " "
        if part.tag == "String":
            text += part.get("CONTENT", "")
        elif part.tag == "HYP":
            text = text.rstrip(" ") + part.get("CONTENT", "")
    return text


def _page_text(element: Element) -> str:
    """Of several readings, the one with the lowest index is the true one. Without one, the parts have the text."""
    readings = sorted(element.findall("TextEquiv"), key=lambda reading: reading.get("index", "").strip().zfill(9))
    if readings and (text := readings[0].findtext("Unicode")):
        return text
    if words := element.findall("Word"):
        return " ".join(map(_page_text, words))
    return "".join(map(_page_text, element.findall("Glyph")))


def _points(text: str) -> list[Point]:
    numbers = [float(number) for number in text.replace(",", " ").split()]
    return list(zip(numbers[::2], numbers[1::2], strict=True))


def _outline_of(element: Element) -> list[Point]:
    if (coords := element.find("Coords")) is not None:
        listed = " ".join(f"{point.get('x')},{point.get('y')}" for point in coords)
        return _points(coords.get("points") or listed)
    if (polygon := element.find("Shape/Polygon")) is not None:
        return _points(polygon.attrib["POINTS"])
    words = element.findall("String") + element.findall("Word")
    if not words or element.attrib.keys() >= set(_BOX):
        return rectangle(*(float(element.attrib[key]) for key in _BOX))
    corners = [point for word in words for point in _outline_of(word)]
    # A hyphen need not state its height.
    for hyphen in element.findall("HYP[@HPOS][@WIDTH]"):
        corners.append((float(hyphen.attrib["HPOS"]) + float(hyphen.attrib["WIDTH"]), corners[-1][1]))
    xs, ys = zip(*corners, strict=True)
    return rectangle(min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys))


def _baseline_of(line: Element) -> list[Point]:
    drawn = line.find("Baseline")
    stated = line.get("BASELINE", "") if drawn is None else drawn.get("points", "")
    # Before version 4.2, ALTO's baseline is only a height.
    return _points(stated) if len(re.split(r"[\s,]+", stated.strip())) >= 4 else []


def _direction_of(line: Element, block: Element) -> tuple[Point, Point] | None:
    if baseline := _baseline_of(line):
        return baseline[0], baseline[-1]
    # ALTO says how far the text is turned anticlockwise, and PAGE how far to turn it back clockwise: the same.
    degrees = sum(float(block.get(key) or 0) for key in _ANGLES)
    if not degrees:
        return None
    # About as long as a line, so that a slant too small to matter is seen to be so.
    return (0, 0), (1000 * math.cos(math.radians(degrees)), -1000 * math.sin(math.radians(degrees)))


def _size_of(page: Element) -> Point | None:
    """In the file's own unit, which for ALTO need not be pixels."""
    try:
        width = float(page.get("WIDTH") or page.attrib["imageWidth"])
        height = float(page.get("HEIGHT") or page.attrib["imageHeight"])
    except (KeyError, ValueError):
        return None
    return (width, height) if min(width, height) > 0 else None


def _page_number_of(root: Element, page: Element) -> int | None:
    """Which page of its image an ALTO file describes, from 1. Tesseract counts from 0."""
    stated = re.fullmatch(r"([0-9]{1,9})(\.0*)?", page.get("PHYSICAL_IMG_NR", "").strip())
    if not stated:
        return None
    is_from_zero = "tesseract" in (root.findtext(".//softwareName") or "").lower()
    return int(stated[1]) + 1 if is_from_zero else int(stated[1])


def _image_of(file: Path, root: Element, page: Element, context: Context) -> ImageFile:
    """Where the stated name is missing or out of date, the image is usually named like the XML."""
    named, stated = None, root.findtext(".//fileName") if root.tag == "alto" else page.get("imageFilename")
    folders = image_folders(file.parent)
    if name := (stated or "").strip():
        named = path_rule_for(file, [name], context, usual=folders)(name)
        if named.exists():
            return named
    alike = path_rule_for(file, [file.stem], context, usual=folders)(file.stem)
    if named and alike.exists():
        context.note(f"{file} names {stated}, which is not there. It is taken to be {alike.path}.")
        return alike
    return named or alike
