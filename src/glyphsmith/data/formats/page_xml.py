"""PAGE and ALTO: the transcribed lines of a page."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from glyphsmith.data.json_text import MOST_NESTING
from glyphsmith.data.locating import locator_for
from glyphsmith.data.pages import Region, cut_page, rectangle
from glyphsmith.data.sample import Context, Problem, Row
from glyphsmith.files import glimpse
from glyphsmith.images.cutting import Point


def recognises(file: Path, head: bytes) -> bool:
    return file.suffix.lower() == ".xml" and bool(re.search(r"<(\w+:)?(PcGts|alto)\b|<!ENTITY", glimpse(head)))


def read(file: Path, context: Context) -> Iterator[Row]:
    try:
        root = _parse(file)
    except DefusedXmlException:
        yield Problem(str(file), None, "the file declares XML entities, which are not expanded. Write them out.")
        return
    except (ParseError, ValueError, LookupError, OSError) as error:
        line = getattr(error, "position", [None])[0]
        yield Problem(str(file), line, f"this is not XML that can be read ({error}). Correct it, or export it again.")
        return
    pages = list(root.iter("Page"))
    if len(pages) != 1:
        yield Problem(str(file), None, f"the file has {len(pages)} pages. Export PAGE or ALTO, one file for each page.")
        return
    is_alto, page = root.tag == "alto", pages[0]
    regions, untranscribed = [], 0
    for place, element in enumerate(page.iter("TextLine"), 1):
        name = element.get("ID") or element.get("id") or str(place)
        label = (_alto_text(element) if is_alto else _page_text(element)).strip()
        untranscribed += not label
        try:
            regions += [_region(name, label, element)] if label else []
        except (KeyError, ValueError) as error:
            yield Problem(str(file), None, f"line {name} has no valid outline ({error!r}). Draw it again.", label)
    if untranscribed:
        context.notes.append(f"Lines in {file} that have no text, and are passed over: {untranscribed:,}.")
    stated = root.findtext(".//fileName") if is_alto else page.get("imageFilename")
    # Where the stated name is missing or out of date, the image is usually named like the XML.
    for name in filter(None, (stated, file.stem)):
        locate = locator_for(file, [name], context.settings.images, context.notes.append)
        if locate.found([name]):
            break
    image = locate(name if locate.found([name]) else stated or name)
    yield from cut_page(image, regions, _size(page), file, None, context)


def _parse(file: Path) -> Element:
    """With namespaces dropped, since each version of both formats has its own."""
    depth = 0
    with file.open("rb") as content:
        for event, element in iterparse(content, ("start", "end")):
            depth += 1 if event == "start" else -1
            if depth > MOST_NESTING:
                raise ValueError(f"it is nested more than {MOST_NESTING} deep")
            element.tag = element.tag.rpartition("}")[2]
    root: Element = element
    return root


def _alto_text(line: Element) -> str:
    """Each String is a word."""
    words = " ".join(string.get("CONTENT", "") for string in line.findall("String"))
    return words + "".join(hyphen.get("CONTENT", "") for hyphen in line.findall("HYP"))


def _page_text(line: Element) -> str:
    """Of several readings, the one with the lowest index is the true one."""
    readings = sorted(line.findall("TextEquiv"), key=lambda reading: reading.get("index", "").zfill(9))
    if readings and (text := readings[0].findtext("Unicode")):
        return text
    return " ".join(word.findtext("TextEquiv/Unicode") or "" for word in line.findall("Word"))


def _points(text: str) -> list[Point]:
    numbers = [float(number) for number in text.replace(",", " ").split()]
    return list(zip(numbers[::2], numbers[1::2], strict=True))


def _region(name: str, label: str, line: Element) -> Region:
    if (coords := line.find("Coords")) is not None:
        listed = " ".join(f"{point.get('x')},{point.get('y')}" for point in coords)
        outline = _points(coords.get("points") or listed)
    elif (polygon := line.find("Shape/Polygon")) is not None:
        outline = _points(polygon.attrib["POINTS"])
    else:
        outline = rectangle(*(float(line.attrib[key]) for key in ("HPOS", "VPOS", "WIDTH", "HEIGHT")))
    drawn = line.find("Baseline")
    stated = line.get("BASELINE", "") if drawn is None else drawn.get("points", "")
    # Before version 4.2, ALTO's baseline is only a height.
    baseline = _points(stated) if len(re.split(r"[\s,]+", stated.strip())) >= 4 else []
    return Region(name, label, outline, (baseline[0], baseline[-1]) if baseline else None)


def _size(page: Element) -> Point | None:
    """In the file's own unit, which for ALTO need not be pixels."""
    try:
        return float(page.get("WIDTH") or page.attrib["imageWidth"]), float(
            page.get("HEIGHT") or page.attrib["imageHeight"]
        )
    except (KeyError, ValueError):
        return None
