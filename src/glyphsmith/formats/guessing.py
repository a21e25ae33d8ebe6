"""Guessing where images without a label file have their labels: beside them, in their names or their folders'."""

from collections.abc import Sequence
from pathlib import Path

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.settings.schema import DataSettings
from glyphsmith.formats.foreign import refuse_foreign
from glyphsmith.formats.parsers import workbook
from glyphsmith.formats.parsers.beside_images import (
    are_named_by,
    is_text_file,
    names_are_labels,
    row_of_boxes_in,
    text_files_of,
    transcripts_among,
)
from glyphsmith.formats.parsers.boxes import BOX_FORMATS
from glyphsmith.formats.registry import FILE_FORMATS, Found, box_files
from glyphsmith.formats.splits import SPLIT_WORD, refuse_several_splits
from glyphsmith.media.folders import Tree, passed_over
from glyphsmith.media.loading import has_image_suffix

_TRIED = 100
WHAT_DATA_IS = "a folder of images with a labels.tsv (file name, tab, text on each line), or another known format"


def by_images(images: list[Path], others: Sequence[Path], settings: DataSettings, whole: bool = False) -> Found | None:
    texts = text_files(others, images, whole)
    if texts and not images:
        beside = (image for folder in sorted({file.parent for file in texts}) for image in sorted(folder.iterdir()))
        images = [image for image, file in text_files_of(list(filter(is_image, beside))).items() if file in texts]
    if images:
        has_texts = not settings.label_regex and bool(texts or text_files_of(images[:_TRIED], whole))
        notes = _unused([file for file in others if file not in texts])
        return Found(settings.format or ("pairs" if has_texts else "names"), images, notes)
    return None


def text_files(files: Sequence[Path], images: Sequence[Path], whole: bool) -> set[Path]:
    texts = {*filter(is_text_file, files), *(transcripts_among(files, images) if whole else ())}
    # A few images tell whether their texts lie in a neighbouring folder.
    if not texts and text_files_of(images[:: len(images) // _TRIED + 1], whole):
        return set(text_files_of(images, whole).values())
    return texts


def named_crops(folder: Path, tree: Tree) -> Found | None:
    try:
        found = without_label_file(folder, tree, None)
    except RefusedError:
        return None
    return found if gives_labels(found) else None


def gives_labels(found: Found) -> bool:
    return found.format != "names" or names_are_labels(found.files)


def without_label_file(folder: Path, tree: Tree, wanted: str | None, whole: bool = False) -> Found:
    images = tree.images
    if not images or wanted in (*FILE_FORMATS, *BOX_FORMATS):
        _refuse_unread(folder, tree.others, wanted)
        sought = f"labels as {wanted}" if wanted else "labels"
        raise RefusedError(f"Found no {sought} in {folder}. Give {WHAT_DATA_IS}, or name the label file.")
    texts = text_files(tree.others, images, whole or wanted == "pairs")
    notes = tree.notes + _unused([file for file in tree.others if file not in texts])
    if wanted:
        return Found(wanted, images, notes)
    inner = sorted({image.relative_to(folder).parts[0] for image in images if image.parent != folder})
    refuse_several_splits(folder, [Path(name) for name in inner if SPLIT_WORD.fullmatch(name)])
    if texts:
        return Found("pairs", images, notes)
    is_sorted = len(inner) > 1 and 10 * sum(image.parent == folder for image in images) < len(images)
    guess = "classes" if is_sorted else "names" if names_are_labels(images) else None
    if plain := plain_texts(images):
        if not guess:
            return Found("pairs", images, tree.notes)
        if (is_sorted or not are_named_by(plain)) and not row_of_boxes_in(plain):
            raise RefusedError(
                f"The labels of {folder} could be in files such as {next(iter(plain.values()))}, or in the names of "
                f"its {'folders' if is_sorted else 'images'}. Give --format pairs or --format {guess}."
            )
    if not guess:
        _refuse_unread(folder, tree.others, wanted)
    return Found(guess or "names", images, notes)


def plain_texts(images: Sequence[Path]) -> dict[Path, Path]:
    """Those of some crops, if most have an a.txt that holds no boxes."""
    tried = images[:: len(images) // _TRIED + 1]
    plain = text_files_of(tried, plain=True)
    return plain if 2 * len(plain) > len(tried) and not box_files(plain.values()) else {}


def _refuse_unread(folder: Path, files: Sequence[Path], wanted: str | None) -> None:
    """Where no labels were found, a file may be why."""
    if wanted:
        return
    try:
        refuse_foreign(files)
        for file in files:
            if file.suffix.lower() in workbook.SUFFIXES and not file.name.startswith("~$"):
                workbook.refuse(file)
    except RefusedError as error:
        raise RefusedError(f"Found no labels in {folder}. {error}") from None


def _unused(files: Sequence[Path]) -> list[str]:
    return passed_over(files, "that are neither images nor labels in a known format")


def is_image(file: Path) -> bool:
    return has_image_suffix(file.name)
