"""ALTO 4.2, the first version whose baselines are more than a height."""

from lxml.builder import ElementMaker
from lxml.etree import ElementBase

from glyphsmith._version import __version__
from glyphsmith.document.page import Outline, Page, Region
from glyphsmith.formats.writers.markup import SCHEMA_LOCATION, as_file, bounds_of, for_xml, listed, share

_NAMESPACE, _SCHEMA = "http://www.loc.gov/standards/alto/ns-v4#", "http://www.loc.gov/standards/alto/v4/alto-4-2.xsd"
_make = ElementMaker(namespace=_NAMESPACE, nsmap={None: _NAMESPACE})


def alto_of(page: Page, image_name: str) -> bytes:
    software = _make.processingSoftware(_make.softwareName("Glyphsmith"), _make.softwareVersion(__version__))
    description = _make.Description(
        _make.MeasurementUnit("pixel"),
        _make.sourceImageInformation(_make.fileName(for_xml(image_name))),
        _make.Processing(software, ID="glyphsmith"),
    )
    space = _make.PrintSpace(_box(((0, 0), (page.width, page.height))), *map(_block, page.regions))
    element = _make.Page(
        space, ID="glyphsmith_page", PHYSICAL_IMG_NR="1", WIDTH=str(page.width), HEIGHT=str(page.height)
    )
    return as_file(_make.alto({SCHEMA_LOCATION: f"{_NAMESPACE} {_SCHEMA}"}, description, _make.Layout(element)))


def _block(block: Region) -> ElementBase:
    return _make.TextBlock({"ID": block.name}, _box(block.points), _shape(block.points), *map(_line, block.children))


def _line(line: Region) -> ElementBase:
    element = _make.TextLine({"ID": line.name}, _box(line.points), _shape(line.points))
    element.set("BASELINE", listed(line.baseline, " "))
    for number, word in enumerate(line.children, 1):
        if number > 1:
            element.append(_make.SP())
        string = {"ID": f"{line.name}_word{number}", "CONTENT": for_xml(word.text), "WC": share(word.confidence)}
        element.append(_make.String(string, _box(word.points)))
    if not line.children:
        # The schema asks for one.
        element.append(_make.String(CONTENT=""))
    return element


def _box(outline: Outline) -> dict[str, str]:
    left, top, right, bottom = bounds_of(outline)
    return {"HPOS": str(left), "VPOS": str(top), "WIDTH": str(right - left), "HEIGHT": str(bottom - top)}


def _shape(outline: Outline) -> ElementBase:
    return _make.Shape(_make.Polygon(POINTS=listed(outline, " ")))
