"""Reading any format of object detection: its shapes get their texts, and its pages their images."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.messages import list_names
from glyphsmith.document.page import Page, Problem, Region, Row
from glyphsmith.formats.context import Context
from glyphsmith.formats.folders import image_folders
from glyphsmith.formats.image_paths import ImageFile, PathRule, folded, path_rule_for
from glyphsmith.formats.parsers import box_json, box_rows, box_xml, icdar, yolo
from glyphsmith.formats.parsers.shapes import take_texts
from glyphsmith.formats.regions import FRACTIONS
from glyphsmith.formats.syntax import DAMAGE
from glyphsmith.media.loading import has_image_suffix
from glyphsmith.media.quads import quad_of


class BoxFormat(NamedTuple):
    recognises: Callable[[Path, bytes], bool]
    parse: Callable[[Path, Context], Iterable[Row]]
    # There is a file for each image, named after it.
    is_per_image: bool = True
    # Its tools let people type any name for a shape, and many type the text.
    has_free_names: bool = False


# In the order in which they are asked.
BOX_FORMATS = {
    "labelme": BoxFormat(box_json.is_labelme, box_json.parse_labelme, has_free_names=True),
    "coco": BoxFormat(box_json.is_coco, box_json.parse_coco, is_per_image=False),
    "cvat": BoxFormat(box_xml.is_cvat, box_xml.parse_cvat, is_per_image=False),
    "voc": BoxFormat(box_xml.is_voc, box_xml.parse_voc, has_free_names=True),
    "yolo": BoxFormat(yolo.recognises, yolo.parse),
    "keras-yolo": BoxFormat(box_rows.is_keras_yolo, box_rows.parse_keras_yolo, is_per_image=False),
    "openalpr": BoxFormat(box_rows.is_openalpr, box_rows.parse_openalpr),
    "dota": BoxFormat(box_rows.is_dota, box_rows.parse_dota, has_free_names=True),
    "icdar": BoxFormat(icdar.recognises, icdar.parse),
}


def read_boxes(name: str, files: Sequence[Path], source: Path, context: Context) -> Iterator[Row]:
    kind = BOX_FORMATS[name]
    # One rule finds the images of a folder of small files, or of one large file.
    together: dict[Path, list[Page]] = defaultdict(list)
    for file in files:
        for row in _parsed(name, file, context):
            if isinstance(row, Problem):
                yield row
            else:
                row.listed_in = str(file)
                together[file.parent if kind.is_per_image else file].append(row)
    take_texts([page for pages in together.values() for page in pages], source, kind.has_free_names, context)
    with_images = _named_alike if kind.is_per_image else _as_listed
    pages = [page for some in together.values() for page in with_images(some, context)]
    for page in pages:
        page.regions = [_finished(shape, place, page, context) for place, shape in enumerate(page.regions, 1)]
    if kind.is_per_image and not source.is_file():
        _note_unlabelled(pages, source, context)
    elif not kind.is_per_image and (empty := [page.name for page in pages if not page.regions]):
        # These formats do not tell such an image from one that nobody has looked at.
        context.note(f"Images without a box, which are taken to show no target: {list_names(empty, most=3)}.")
    yield from pages


def _parsed(name: str, file: Path, context: Context) -> list[Row]:
    try:
        return list(BOX_FORMATS[name].parse(file, context))
    except RefusedError as error:
        if not BOX_FORMATS[name].is_per_image:
            raise
        return [Problem(str(file), None, str(error))]
    except DAMAGE as error:
        return [Problem(str(file), None, f"the file is damaged, or is not {name} ({error!r}). Export it again.")]


def _as_listed(pages: Sequence[Page], context: Context) -> Iterator[Page]:
    file = Path(pages[0].listed_in)
    folders = [file.parent / "images", *image_folders(file.parent)]
    # The images of annotations/instances_val2017.json are in val2017.
    split = file.stem.rpartition("_")[2]
    folders += [folder / split for folder in (file.parent, Path(os.path.normpath(file / "../..")), *folders)]
    find_image = path_rule_for(file, [page.name for page in pages], context, usual=folders)
    for page in pages:
        image = find_image(page.name)
        yield replace(page, name=image.path, image=image)


def _named_alike(pages: Sequence[Page], context: Context) -> Iterator[Page]:
    """Files get renamed in pairs, so a label file's own name counts for more than the one that it states."""
    files = [Path(page.listed_in) for page in pages]
    first, stems = files[0], [file.stem for file in files]
    folders = [first.parent / "images", *image_folders(first.parent)]
    stated = [PureWindowsPath(page.name).name for page in pages]
    rule = path_rule_for(first, stems, context, usual=folders)
    if not rule.found(stems[:100]):
        rule = path_rule_for(first, list(filter(None, stated)), context, usual=folders)
    for file, page, name in zip(files, pages, stated, strict=True):
        named = [rule(name), PathRule(str(file.parent))(page.name)] if name else []
        candidates = [*named, rule(file.stem)] if Path(name).stem == file.stem else [rule(file.stem), *named]
        found = list(filter(ImageFile.exists, candidates))
        if len({Path(image.path).name for image in found}) > 1 and Path(name).stem != file.stem:
            context.note(f"{file} names {name}, but is taken to describe {found[0].path}, which is named like it.")
        if not found and isinstance(page.image, box_json.Embedded):
            yield replace(page, name=str(file))
        # An empty file without an image is no label file.
        elif found or page.regions or page.stated_size not in (None, FRACTIONS):
            image = (found or named or candidates)[0]
            yield replace(page, name=image.path, image=image)


def _finished(shape: Region, place: int, page: Page, context: Context) -> Region:
    settings, direction, fault = context.settings, shape.listing.direction, None
    points = () if settings.boxes == "ignore" else shape.points
    if shape.listing.fault and settings.boxes != "ignore":
        fault = f"{page.name}#{place}: the box cannot be used: {shape.listing.fault}. Draw it again."
    # So that its crop is levelled as it would be from a whole image. Cutting names a bad outline.
    if shape.text and points and not direction and not context.whole:
        with suppress(ValueError):
            direction = quad_of(points, None, (math.inf, math.inf))[:2]
    group = shape.listing.attributes.get(settings.group_column or "")
    listing = shape.listing._replace(direction=direction, group=group, fault=fault)
    return replace(shape, points=points, name=str(place), listing=listing)


def _note_unlabelled(pages: Sequence[Page], source: Path, context: Context) -> None:
    paths = [page.name for page in pages if isinstance(page.image, ImageFile)]
    labelled = {folded(str(Path(path))) for path in paths}
    beside = (
        image for folder in sorted({Path(path).parent for path in paths}) for image in sorted(folder.glob("[!.]*"))
    )
    if left := [str(image) for image in beside if has_image_suffix(image.name) and folded(str(image)) not in labelled]:
        context.note(
            f"Images without a usable label file in {source}, which are left out: {list_names(left, most=3)}. "
            "To learn that one shows no target, give it a file without boxes."
        )
