"""The formats of object detection, and what they share: finding the images, and giving the shapes their texts."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.messages import list_names
from glyphsmith.data.image_paths import ImageFile, PathRule, folded, path_rule_for
from glyphsmith.data.layouts import image_folders
from glyphsmith.data.quads import quad_of
from glyphsmith.data.regions import FRACTIONS, AnnotatedImage, Entry
from glyphsmith.data.sample import Context
from glyphsmith.document.page import Problem, StoredImage
from glyphsmith.formats.parsers import coco, cvat, dota, icdar, keras_yolo, labelme, openalpr, voc, yolo
from glyphsmith.formats.parsers.shape_texts import take_texts
from glyphsmith.formats.parsers.shapes import DAMAGE, Shape, Sheet
from glyphsmith.media.loading import has_image_suffix


class BoxFormat(NamedTuple):
    recognises: Callable[[Path, bytes], bool]
    parse: Callable[[Path, Context], Iterable[Sheet | Problem]]
    # There is a file for each image, named after it.
    is_per_image: bool = True
    # Its tools let people type any name for a shape, and many type the text.
    has_free_names: bool = False


# In the order in which they are asked.
BOX_FORMATS = {
    "labelme": BoxFormat(labelme.recognises, labelme.parse, has_free_names=True),
    "coco": BoxFormat(coco.recognises, coco.parse, is_per_image=False),
    "cvat": BoxFormat(cvat.recognises, cvat.parse, is_per_image=False),
    "voc": BoxFormat(voc.recognises, voc.parse, has_free_names=True),
    "yolo": BoxFormat(yolo.recognises, yolo.parse),
    "keras-yolo": BoxFormat(keras_yolo.recognises, keras_yolo.parse, is_per_image=False),
    "openalpr": BoxFormat(openalpr.recognises, openalpr.parse),
    "dota": BoxFormat(dota.recognises, dota.parse, has_free_names=True),
    "icdar": BoxFormat(icdar.recognises, icdar.parse),
}

_Sheets = list[tuple[Path, Sheet]]


def read_boxes(name: str, files: Sequence[Path], source: Path, context: Context) -> Iterator[Entry]:
    kind = BOX_FORMATS[name]
    # One rule finds the images of a folder of small files, or of one large file.
    together: dict[Path, _Sheets] = defaultdict(list)
    for file in files:
        for item in _parsed(name, file, context):
            if isinstance(item, Problem):
                yield item
            else:
                together[file.parent if kind.is_per_image else file].append((file, item))
    shapes = [shape for sheets in together.values() for _, sheet in sheets for shape in sheet.shapes]
    take_texts(shapes, source, kind.has_free_names, context)
    locate = _named_alike if kind.is_per_image else _as_listed
    entries = [entry for sheets in together.values() for entry in locate(sheets, context)]
    if kind.is_per_image and not source.is_file():
        _note_unlabelled(entries, source, context)
    elif not kind.is_per_image and (empty := [entry.name for entry in entries if not entry.regions]):
        # These formats do not tell such an image from one that nobody has looked at.
        context.note(f"Images without a box, which are taken to show no target: {list_names(empty, most=3)}.")
    yield from entries


def _parsed(name: str, file: Path, context: Context) -> list[Sheet | Problem]:
    try:
        return list(BOX_FORMATS[name].parse(file, context))
    except RefusedError as error:
        if not BOX_FORMATS[name].is_per_image:
            raise
        return [Problem(str(file), None, str(error))]
    except DAMAGE as error:
        return [Problem(str(file), None, f"the file is damaged, or is not {name} ({error!r}). Export it again.")]


def _as_listed(sheets: _Sheets, context: Context) -> Iterator[AnnotatedImage]:
    file = sheets[0][0]
    folders = [file.parent / "images", *image_folders(file.parent)]
    # The images of annotations/instances_val2017.json are in val2017.
    split = file.stem.rpartition("_")[2]
    folders += [folder / split for folder in (file.parent, Path(os.path.normpath(file / "../..")), *folders)]
    find_image = path_rule_for(file, [sheet.name for _, sheet in sheets], context, usual=folders)
    for _, sheet in sheets:
        image = find_image(sheet.name)
        yield _entry(image.path, image, file, sheet, context)


def _named_alike(sheets: _Sheets, context: Context) -> Iterator[AnnotatedImage]:
    """Files get renamed in pairs, so a label file's own name counts for more than the one that it states."""
    first, stems = sheets[0][0], [file.stem for file, _ in sheets]
    folders = [first.parent / "images", *image_folders(first.parent)]
    stated = [PureWindowsPath(sheet.name).name for _, sheet in sheets]
    rule = path_rule_for(first, stems, context, usual=folders)
    if not rule.found(stems[:100]):
        rule = path_rule_for(first, list(filter(None, stated)), context, usual=folders)
    for (file, sheet), name in zip(sheets, stated, strict=True):
        named = [rule(name), PathRule(str(file.parent))(sheet.name)] if name else []
        candidates = [*named, rule(file.stem)] if Path(name).stem == file.stem else [rule(file.stem), *named]
        found = list(filter(ImageFile.exists, candidates))
        if len({Path(image.path).name for image in found}) > 1 and Path(name).stem != file.stem:
            context.note(f"{file} names {name}, but is taken to describe {found[0].path}, which is named like it.")
        if not found and sheet.embedded:
            yield _entry(str(file), sheet.embedded, file, sheet, context)
        # An empty file without an image is no label file.
        elif found or sheet.shapes or sheet.size not in (None, FRACTIONS):
            image = (found or named or candidates)[0]
            yield _entry(image.path, image, file, sheet, context)


def _entry(name: str, image: StoredImage, file: Path, sheet: Sheet, context: Context) -> AnnotatedImage:
    for place, shape in enumerate(sheet.shapes, 1):
        shape.name, shape.group = str(place), shape.attributes.get(context.settings.group_column or "")
        if context.settings.boxes == "ignore":
            shape.outline = None
        elif shape.fault:
            cause = f"{name}#{place}: the box cannot be used: {shape.fault}. Draw it again."
            shape.problem = Problem(str(file), shape.line, cause, "" if shape.ignored else shape.text or "")
        elif not context.whole:
            _direct(shape)
    return AnnotatedImage(name, image, str(file), list(sheet.shapes), sheet.size)


def _direct(shape: Shape) -> None:
    """So that its crop is levelled as it would be from a whole image. Cutting names a bad outline."""
    if shape.text and shape.outline and not shape.direction:
        with suppress(ValueError):
            shape.direction = quad_of(shape.outline, None, (math.inf, math.inf))[:2]


def _note_unlabelled(entries: Sequence[AnnotatedImage], source: Path, context: Context) -> None:
    paths = [entry.name for entry in entries if isinstance(entry.image, ImageFile)]
    labelled = {folded(str(Path(path))) for path in paths}
    beside = (
        image for folder in sorted({Path(path).parent for path in paths}) for image in sorted(folder.glob("[!.]*"))
    )
    if left := [str(image) for image in beside if has_image_suffix(image.name) and folded(str(image)) not in labelled]:
        context.note(
            f"Images without a usable label file in {source}, which are left out: {list_names(left, most=3)}. "
            "To learn that one shows no target, give it a file without boxes."
        )
