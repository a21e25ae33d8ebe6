"""Knowing labels that are sound but are not read, so that they are refused by their true name and never misread."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from glyphsmith.core.files import glimpse, head_of, lines_of
from glyphsmith.core.messages import ImageError, RefusedError
from glyphsmith.formats.image_paths import ImageFile
from glyphsmith.media.image_formats import read_header

_EXPORT = "Export the labels as COCO, Pascal VOC or YOLO, or write them as a labels.jsonl"
_FILES_TRIED, _IMAGES_TRIED = 200, 9
# A number with a leading zero was copied from the image, and not measured on it.
_NUMBER = r"-?(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?(?:e[-+][0-9]++)?"
_RUN = re.compile(rf"(?<![\w.]){_NUMBER}(?:[ \t,;|\[\]()]++{_NUMBER}){{3,}}(?![\w.])")


class _Kind(NamedTuple):
    name: str
    suffixes: str
    # In the file's first bytes.
    signature: str = ""
    remedy: str = _EXPORT


_KINDS = (
    _Kind("an archive", "zip tar gz tgz bz2 xz 7z rar", remedy="Unpack it, and give the folder"),
    _Kind("a table of Apple's Numbers", "numbers", remedy="Export it for Excel"),
    _Kind("a word processor's document", "doc docx odt rtf pages", remedy="Save the labels as a workbook or as CSV"),
    _Kind("a pickle", "pkl pickle", remedy="Pickles are never opened, so save the labels as CSV or JSON"),
    _Kind("a file of MATLAB or HDF5", "mat h5 hdf5", remedy="Save the labels as CSV or JSON"),
    _Kind("an Arrow table", "arrow feather", remedy="Save it as Parquet"),
    _Kind("Tesseract's box file", "box", remedy="Give the .gt.txt files that it was made from"),
    _Kind("Tesseract's table of words", "tsv", r"^level\tpage_num\t", "Have Tesseract write ALTO"),
    _Kind("hOCR", "hocr html xhtml xml", r"""class=['"]ocr_page""", "Export the pages as ALTO or PAGE"),
    _Kind("ABBYY FineReader's XML", "xml", r"abbyy\.com/FineReader", "Export the pages as ALTO or PAGE"),
    _Kind("TEI", "xml", r"<TEI\b", "Export the pages as ALTO or PAGE"),
    _Kind("dlib's XML", "xml", r"(?s)<dataset>.*<image file="),
    _Kind("the XML of ICDAR 2003 or Street View Text", "xml", r"<taggedRectangles\b"),
    _Kind("the XML of LabelMe's website", "xml", r"(?s)<annotation>(?!.*<bndbox>).*<polygon>.*<pt>"),
    _Kind("an export of VGG Image Annotator", "json csv", r'"shape_attributes"|region_shape_attributes|"_via_'),
    _Kind("CreateML's JSON", "json", r'"annotations"\s*:\s*\[\s*\{[^{\[]*"coordinates"\s*:\s*\{'),
    _Kind("Supervisely's JSON", "json", r'(?s)"objects"\s*:.*"exterior"\s*:'),
    _Kind("Datumaro's JSON", "json", r'(?s)"categories"\s*:\s*\{\s*"label"\s*:\s*\{.*"items"\s*:'),
    _Kind("VoTT's JSON", "json", r'(?s)"asset"\s*:\s*\{.*"boundingBox"\s*:'),
    _Kind("FUNSD's JSON", "json", r'(?s)^\s*\{\s*"form"\s*:\s*\[.*"linking"\s*:'),
    _Kind("HierText's JSON", "json jsonl", r'(?s)"paragraphs"\s*:\s*\[.*"legible"\s*:'),
    _Kind("a manifest of SageMaker Ground Truth", "json jsonl manifest", r'(?s)"source-ref"\s*:.*"annotations"\s*:'),
    _Kind("Total-Text's list of polygons", "txt", r"^x: \[\["),
    _Kind("MSRA-TD500's list of boxes", "gt", r"^([-0-9.]+ ){6}[-0-9.]+\s"),
)


def refuse_foreign(files: Iterable[Path]) -> None:
    for file in islice(filter(Path.is_file, files), _FILES_TRIED):
        for kind in _KINDS:
            has_suffix = file.suffix.lower()[1:] in kind.suffixes.split()
            if has_suffix and re.search(kind.signature, glimpse(head_of(file))):
                raise RefusedError(f"{file} is {kind.name}, which Glyphsmith does not read. {kind.remedy}.")


def row_of_boxes(labels: Sequence[tuple[ImageFile, str]]) -> str | None:
    """An example, if most of these texts are rows of numbers that could be places in their images."""
    tried = [(image, text) for image, text in labels[:: max(1, len(labels) // _IMAGES_TRIED)] if text.strip()]
    like_boxes = [text for image, text in tried if _is_boxes(text, image)]
    if 2 * len(like_boxes) <= len(tried):
        return None
    return next(filter(_RUN.search, lines_of(like_boxes[0]))).strip()[:60]


def _is_boxes(text: str, image: ImageFile) -> bool:
    rows = [row for row in lines_of(text) if row.strip()]
    runs = [run[0] for row in rows if (run := _RUN.search(row))]
    if 2 * len(runs) < len(rows):
        return False
    try:
        size = read_header(image.read(), 1, lambda _: None).size
    except ImageError:
        return False
    # Of a box's four numbers, two measure along the image's shorter side.
    _, second, _, largest = sorted(map(float, re.findall(_NUMBER, runs[0])[:4]))
    return second <= min(size) and largest <= 1.1 * max(size)
