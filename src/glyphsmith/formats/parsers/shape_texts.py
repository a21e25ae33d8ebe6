"""Choosing, for a whole data set, which of its shapes' attributes holds their texts, or whether their classes do."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.messages import list_names
from glyphsmith.core.settings.schema import ALL_CLASSES
from glyphsmith.document.page import Listing, Page, Region
from glyphsmith.formats.columns import NO_TEXTS, is_label_name
from glyphsmith.formats.context import Context
from glyphsmith.formats.regions import UNREADABLE, with_text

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


def take_texts(pages: Sequence[Page], source: Path, has_free_names: bool, context: Context) -> None:
    """`has_free_names` if the format's tools let people type any name for each shape."""
    key = _text_key([shape.listing for page in pages for shape in page.regions], source, has_free_names, context)

    def transcribed(shape: Region) -> Region:
        category, attributes = shape.listing.category, shape.listing.attributes
        if UNREADABLE in (category, *attributes.values()):
            return replace(shape, ignored=True)
        text = category if key == _CLASS else attributes.get(key or "")
        return with_text(shape, text) if key and text else shape

    for page in pages:
        page.regions = list(map(transcribed, page.regions))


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
    examples = list_names(list(dict.fromkeys(names)), most=3)
    names_no_classes = context.settings.box_classes in ((), ALL_CLASSES)
    if has_free_names and names_no_classes and 2 * keys[_REMARK] < len(names) and _are_texts(names):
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


def _are_texts(names: Sequence[str]) -> bool:
    """Classes come again and again."""
    return 4 * len(set(names)) > len(names) and are_codes_or_many(names)


def are_codes_or_many(names: Iterable[str]) -> bool:
    """Classes are few. They are words or single characters, and seldom codes or numbers."""
    distinct = set(names)
    codes = sum(len(name) > 2 and any(map(str.isdigit, name)) for name in distinct)
    return 2 * codes > len(distinct) or len(distinct) > _MOST_CLASSES
