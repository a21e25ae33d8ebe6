"""Reading any format of object detection.

Its parser gives pages of `shape`s, which have no image, and only the `name` that the label file states, if any. Here
they get their images, and their texts once the whole data set shows which class or attribute holds those.
"""

import json
import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from glyphsmith.core.messages import RefusedError, list_names
from glyphsmith.core.settings.schema import ALL_CLASSES
from glyphsmith.document.page import Listing, Page, Problem, Region, Row
from glyphsmith.formats.columns import NO_TEXTS, is_label_name
from glyphsmith.formats.context import Context
from glyphsmith.formats.image_paths import ImageFile, PathRule, folded, image_folders, path_rule_for
from glyphsmith.formats.parsers import box_rows, box_trees
from glyphsmith.formats.regions import FRACTIONS, UNREADABLE, with_text
from glyphsmith.formats.syntax import DAMAGE, DamagedFileError, Recognises
from glyphsmith.media.loading import has_image_suffix
from glyphsmith.media.outlines import quad_of

# What the formats call a shape's class, for `label_column` to name it by.
_CLASS = "class"
_CLASS_KEYS = (_CLASS, "name", "label", "category")
_TEXT_KEY = re.compile(r"(.*[\W_])?(text|transcription|string|content)", re.I)
# LabelMe's field for a remark, which its forks for OCR put the text in.
_REMARK = "description"
_MOST_CLASSES = 100
_BOOKKEEPING = re.compile(
    r"(.*_)?id|area|iscrowd|difficult|ignore|truncated|occluded|pose|rotation|shape_type|score|keyframe"
)


class BoxFormat(NamedTuple):
    recognises: Recognises
    parse: Callable[[Path, Context], Iterable[Row]]
    # There is a file for each image, named after it.
    is_per_image: bool = True
    # Its tools let people type any name for a shape, and many type the text.
    has_free_names: bool = False


# In the order in which they are asked.
BOX_FORMATS = {
    "labelme": BoxFormat(box_trees.is_labelme, box_trees.parse_labelme, has_free_names=True),
    "coco": BoxFormat(box_trees.is_coco, box_trees.parse_coco, is_per_image=False),
    "cvat": BoxFormat(box_trees.is_cvat, box_trees.parse_cvat, is_per_image=False),
    "voc": BoxFormat(box_trees.is_voc, box_trees.parse_voc, has_free_names=True),
    "yolo": BoxFormat(box_rows.is_yolo, box_rows.parse_yolo),
    "keras-yolo": BoxFormat(box_rows.is_keras_yolo, box_rows.parse_keras_yolo, is_per_image=False),
    "openalpr": BoxFormat(box_rows.is_openalpr, box_rows.parse_openalpr),
    "dota": BoxFormat(box_rows.is_dota, box_rows.parse_dota, has_free_names=True),
    "icdar": BoxFormat(box_rows.is_icdar, box_rows.parse_icdar),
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
    shapes = [shape.listing for pages in together.values() for page in pages for shape in page.regions]
    key = _text_key(shapes, source, kind.has_free_names, context)
    with_images = _named_alike if kind.is_per_image else _as_listed
    pages = [page for some in together.values() for page in with_images(some, context)]
    for page in pages:
        page.regions = [_finished(shape, key, place, page, context) for place, shape in enumerate(page.regions, 1)]
    if kind.is_per_image and not source.is_file():
        _note_unlabelled(pages, source, context)
    elif not kind.is_per_image and (empty := [page.name for page in pages if not page.regions]):
        # These formats do not tell such an image from one that nobody has looked at.
        context.note(f"Images without a box, which are taken to show no target: {list_names(empty, most=3)}.")
    yield from pages


def _parsed(name: str, file: Path, context: Context) -> list[Row]:
    try:
        return list(BOX_FORMATS[name].parse(file, context))
    except json.JSONDecodeError as error:
        return [Problem(str(file), error.lineno, f"this is not JSON ({error.msg}). Correct it, or export it again.")]
    except DamagedFileError as error:
        return [Problem(str(file), error.line, str(error))]
    except RefusedError as error:
        if not BOX_FORMATS[name].is_per_image:
            raise
        return [Problem(str(file), None, str(error))]
    except DAMAGE as error:
        return [Problem(str(file), None, f"the file is damaged, or is not {name} ({error!r}). Export it again.")]


def _text_key(shapes: Sequence[Listing], source: Path, has_free_names: bool, context: Context) -> str | None:
    keys = Counter(key for shape in shapes for key, value in shape.attributes.items() if value)
    others = [key for key in keys if not _BOOKKEEPING.fullmatch(key)]
    names = [shape.category for shape in shapes if shape.category]
    if wanted := context.settings.label_column:
        if wanted not in (*keys, *_CLASS_KEYS, NO_TEXTS):
            choices = ", ".join([*others, _CLASS, NO_TEXTS])
            raise RefusedError(f"No box of {source} has an attribute `{wanted}`. Choose from: {choices}.")
        return wanted if wanted in keys else None if wanted == NO_TEXTS else _CLASS
    usual = [key for key in keys if _TEXT_KEY.fullmatch(key)] or list(filter(is_label_name, keys))
    if len({tuple(shape.attributes.get(key) for shape in shapes) for key in usual}) > 1:
        raise RefusedError(
            f"Cannot tell which attribute of the boxes in {source} holds the text; the candidates are "
            f"{', '.join(usual)}. Give its name with --set label_column=..."
        )
    if usual:
        context.layouts.append(f"texts under `{usual[0]}`")
        return usual[0]
    # Classes come again and again.
    are_texts = 4 * len(set(names)) > len(names) and are_codes_or_many(names)
    names_no_classes = context.settings.box_classes in ((), ALL_CLASSES)
    if has_free_names and names_no_classes and 2 * keys[_REMARK] < len(names) and are_texts:
        examples = list_names(list(dict.fromkeys(names)), most=3)
        context.note(
            f"The names of the boxes in {source} are taken for their texts: {examples}. "
            f"If they are classes, give --set label_column={NO_TEXTS}."
        )
        return _CLASS
    if keys[_REMARK]:
        context.note(
            f"The descriptions of the boxes in {source} are taken for their texts. "
            f"If their labels are the texts, give --set label_column=class, and if nothing is, {NO_TEXTS}."
        )
        return _REMARK
    if others:
        context.note(
            f"The boxes of {source} have no text under a usual name. "
            f"If one of their attributes is the text, give it as `label_column`: {list_names(others)}."
        )
    elif len(set(names)) > 1 and not context.settings.box_classes:
        context.note(
            f"The names of the boxes in {source} are taken for classes. For texts, give --set label_column=class."
        )
    return None


def are_codes_or_many(names: Iterable[str]) -> bool:
    """Classes are few. They are words or single characters, and seldom codes or numbers."""
    distinct = set(names)
    codes = sum(len(name) > 2 and any(map(str.isdigit, name)) for name in distinct)
    return 2 * codes > len(distinct) or len(distinct) > _MOST_CLASSES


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
        if not found and isinstance(page.image, box_trees.Embedded):
            yield replace(page, name=str(file))
        # An empty file without an image is no label file.
        elif found or page.regions or page.stated_size not in (None, FRACTIONS):
            image = (found or named or candidates)[0]
            yield replace(page, name=image.path, image=image)


def _finished(shape: Region, text_key: str | None, place: int, page: Page, context: Context) -> Region:
    category, attributes = shape.listing.category, shape.listing.attributes
    if UNREADABLE in (category, *attributes.values()):
        shape = replace(shape, ignored=True)
    elif text_key and (text := category if text_key == _CLASS else attributes.get(text_key)):
        shape = with_text(shape, text)
    settings, direction, fault = context.settings, shape.listing.direction, None
    points = () if settings.boxes == "ignore" else shape.points
    if shape.listing.fault and settings.boxes != "ignore":
        fault = f"{page.name}#{place}: the box cannot be used: {shape.listing.fault}. Draw it again."
    # So that its crop is levelled as it would be from a whole image. Cutting names a bad outline.
    if shape.text and points and not direction and not context.whole:
        with suppress(ValueError):
            direction = quad_of(points, None, (math.inf, math.inf))[:2]
    group = attributes.get(settings.group_column or "")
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
