"""PAGE, in its version of 2019."""

from datetime import UTC, datetime

from lxml.builder import ElementMaker
from lxml.etree import ElementBase

from glyphsmith._version import __version__
from glyphsmith.core.layout import Block, Layout, Line, Outline
from glyphsmith.output.pages.markup import SCHEMA_LOCATION, as_file, for_xml, listed, share

_NAMESPACE = "http://schema.primaresearch.org/PAGE/gts/pagecontent/2019-07-15"
_make = ElementMaker(namespace=_NAMESPACE, nsmap={None: _NAMESPACE})


def page_xml_of(layout: Layout, image_name: str) -> bytes:
    now = datetime.now(UTC).isoformat(timespec="seconds")
    metadata = _make.Metadata(_make.Creator(f"Glyphsmith {__version__}"), _make.Created(now), _make.LastChange(now))
    page = _make.Page(imageFilename=for_xml(image_name), imageWidth=str(layout.width), imageHeight=str(layout.height))
    if layout.is_right_to_left:
        page.set("readingDirection", "right-to-left")
    if layout.blocks:
        order = (_make.RegionRefIndexed(index=str(at), regionRef=block.id) for at, block in enumerate(layout.blocks))
        page.append(_make.ReadingOrder(_make.OrderedGroup(*order, id="glyphsmith_order")))
    page.extend(map(_region, layout.blocks))
    return as_file(_make.PcGts({SCHEMA_LOCATION: f"{_NAMESPACE} {_NAMESPACE}/pagecontent.xsd"}, metadata, page))


def _region(block: Block) -> ElementBase:
    text = _make.TextEquiv(_make.Unicode(for_xml("\n".join(line.text for line in block.lines))))
    return _make.TextRegion(_coords(block.outline), *map(_line, block.lines), text, id=block.id)


def _line(line: Line) -> ElementBase:
    words = (
        _make.Word(_coords(word.outline), _text(word.text, word.confidence), id=f"{line.id}_word{number}")
        for number, word in enumerate(line.words, 1)
    )
    baseline = _make.Baseline(points=listed(line.baseline, ","))
    return _make.TextLine(_coords(line.outline), baseline, *words, _text(line.text, line.confidence), id=line.id)


def _coords(outline: Outline) -> ElementBase:
    return _make.Coords(points=listed(outline, ","))


def _text(text: str, confidence: float) -> ElementBase:
    return _make.TextEquiv(_make.Unicode(for_xml(text)), conf=share(confidence))
