"""ALTO 4.2, the first version whose baselines are more than a height."""

from lxml.builder import ElementMaker
from lxml.etree import ElementBase

from glyphsmith._version import __version__
from glyphsmith.core.layout import Block, Layout, Line, Outline, bounds_of
from glyphsmith.formats.writers.markup import SCHEMA_LOCATION, as_file, for_xml, listed, share

_NAMESPACE, _SCHEMA = "http://www.loc.gov/standards/alto/ns-v4#", "http://www.loc.gov/standards/alto/v4/alto-4-2.xsd"
_make = ElementMaker(namespace=_NAMESPACE, nsmap={None: _NAMESPACE})


def alto_of(layout: Layout, image_name: str) -> bytes:
    software = _make.processingSoftware(_make.softwareName("Glyphsmith"), _make.softwareVersion(__version__))
    description = _make.Description(
        _make.MeasurementUnit("pixel"),
        _make.sourceImageInformation(_make.fileName(for_xml(image_name))),
        _make.Processing(software, ID="glyphsmith"),
    )
    space = _make.PrintSpace(_box(((0, 0), (layout.width, layout.height))), *map(_block, layout.blocks))
    page = _make.Page(
        space, ID="glyphsmith_page", PHYSICAL_IMG_NR="1", WIDTH=str(layout.width), HEIGHT=str(layout.height)
    )
    return as_file(_make.alto({SCHEMA_LOCATION: f"{_NAMESPACE} {_SCHEMA}"}, description, _make.Layout(page)))


def _block(block: Block) -> ElementBase:
    return _make.TextBlock({"ID": block.id}, _box(block.outline), _shape(block.outline), *map(_line, block.lines))


def _line(line: Line) -> ElementBase:
    element = _make.TextLine({"ID": line.id}, _box(line.outline), _shape(line.outline))
    element.set("BASELINE", listed(line.baseline, " "))
    for number, word in enumerate(line.words, 1):
        if number > 1:
            element.append(_make.SP())
        string = {"ID": f"{line.id}_word{number}", "CONTENT": for_xml(word.text), "WC": share(word.confidence)}
        element.append(_make.String(string, _box(word.outline)))
    if not line.words:
        # The schema asks for one.
        element.append(_make.String(CONTENT=""))
    return element


def _box(outline: Outline) -> dict[str, str]:
    left, top, right, bottom = bounds_of(outline)
    return {"HPOS": str(left), "VPOS": str(top), "WIDTH": str(right - left), "HEIGHT": str(bottom - top)}


def _shape(outline: Outline) -> ElementBase:
    return _make.Shape(_make.Polygon(POINTS=listed(outline, " ")))
