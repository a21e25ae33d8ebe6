"""Choosing the label files that a folder, a file or a glob stands for, or else the images whose names are labels."""

import glob
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from glyphsmith.core.files import HEAD_BYTES, glimpse, head_of, lines_of
from glyphsmith.core.messages import RefusedError
from glyphsmith.core.outputs import Outputs
from glyphsmith.core.settings.schema import DataSettings
from glyphsmith.formats import LABELS_FILE, WHOLE_LABELS_FILE
from glyphsmith.formats.foreign import refuse_foreign
from glyphsmith.formats.image_paths import label_folders, looks_like_image
from glyphsmith.formats.parsers import ppocrlabel, workbook
from glyphsmith.formats.parsers.beside_images import (
    are_named_by,
    is_text_file,
    names_are_labels,
    row_of_boxes_in,
    text_files,
    text_files_of,
    transcripts_among,
)
from glyphsmith.formats.parsers.boxes import BOX_FORMATS
from glyphsmith.formats.registry import FILE_FORMATS, IMAGE_FORMATS, Found, LabelFiles, box_files, by_format
from glyphsmith.formats.splits import SPLIT_WORD, TRAIN, is_description, parts_of, refuse_several_splits, splits_in
from glyphsmith.media.folders import Tree, passed_over, walk
from glyphsmith.media.loading import has_image_suffix

_PAGES = ("xml", "page", "alto")
# One data set is often many files of these formats. Two lists are more likely two data sets.
_SHARDED = ("lmdb", "parquet", "tfrecord", *_PAGES)
_BY_SUFFIX = {".json": "json", ".jsonl": "json", ".xml": "xml", **dict.fromkeys(workbook.SUFFIXES, "workbook")}
_TRIED = 100
_WHAT_DATA_IS = "a folder of images with a labels.tsv (file name, tab, text on each line), or another known format"


def discover(path: Path, settings: DataSettings, whole: bool = False) -> list[Found]:
    if settings.format and settings.format not in (names := [*FILE_FORMATS, *BOX_FORMATS, *IMAGE_FORMATS]):
        raise RefusedError(f"There is no format `{settings.format}`. Choose from: {', '.join(names)}.")
    try:
        if splits := splits_in(path):
            found = [_in_folder(folder, settings, whole) for folder in parts_of([path], TRAIN)]
            others = ", ".join(str(folder) for name, folders in splits.items() if name != TRAIN for folder in folders)
            found[0].notes.append(f"Passed over the other splits of {path}. To use one, name its folder: {others}.")
        elif path.is_dir():
            found = [_in_folder(path, settings, whole)]
        elif path.is_file() and is_description(path) and settings.format in (None, "yolo"):
            found = [_in_folder(path.parent, settings.model_copy(update={"format": "yolo"}), whole)]
        elif path.is_file():
            found = _among([path], settings, whole, is_named=True)
        elif path.exists():
            raise RefusedError(f"{path} is a pipe or a device. Save the labels as a file, and give that.")
        else:
            found = _matching(path, settings, whole)
    except OSError as error:
        raise RefusedError(f"Cannot read {error.filename or path}: {error.strerror}. Check its permissions.") from error
    if not found:
        raise RefusedError(f"There is no data at {path}. Give {_WHAT_DATA_IS}.")
    # These parsers would make something of almost any file, and so miss its true name.
    refuse_foreign(part.files[0] for part in found if part.format in ("list", "json", "xml", "voc"))
    return found


def label_files_in(folder: Path) -> list[Path]:
    """Those that naming this folder would find, or be refused for, unless it had a labels.tsv."""
    tree = walk(folder)
    found = by_format(tree.others, DataSettings())
    usable = [file for name, files in found.items() for file in files if name in _SHARDED or file.parent == folder]
    plain = set(_plain_texts(tree.images).values())
    return usable + [file for file in tree.others if is_text_file(file) or file in plain]


def label_files_beside(folder: Path) -> list[Path]:
    """For a folder of images, the files of boxes, pages or texts in a neighbouring folder, such as YOLO's labels."""
    tree = walk(folder)
    found = [file for files in _apart(folder, tree, DataSettings()).values() for file in files]
    return found or sorted(set(text_files_of(tree.images, plain=True).values()) - set(tree.others))


def _matching(pattern: Path, settings: DataSettings, whole: bool) -> list[Found]:
    matches = sorted(map(Path, glob.glob(str(pattern), recursive=True)))  # noqa: PTH207 - The pattern may be absolute.
    files = [match for match in matches if match.is_file()]
    around = {parent for file in files for parent in file.parents}
    folders = [match for match in matches if match.is_dir() and match not in around]
    found = _among(files, settings, whole) if files else []
    if not found:
        found = [_in_folder(folder, settings, whole) for folder in folders]
        # A glob that matches a folder of boxes or pages may well match that of their images too.
        boxes = {part.files[0].resolve(): part for part in found if part.format in (*BOX_FORMATS, *_PAGES)}
        others = (part for part in found if part.format not in (*BOX_FORMATS, *_PAGES))
        return [*boxes.values(), *(part for part in others if not boxes or _gives_labels(part))]
    # Beside label files, a folder is most likely their images.
    unused = [folder for folder in folders if found[0].format in IMAGE_FORMATS or label_files_in(folder)]
    found[0].notes.extend(f"Passed over the folder {folder}, since {pattern} matches files too." for folder in unused)
    return found


def _among(files: Sequence[Path], settings: DataSettings, whole: bool, is_named: bool = False) -> list[Found]:
    """Files that the user chose, so every label file among them counts."""
    images, others = list(filter(_is_image, files)), [file for file in files if not _is_image(file)]
    if settings.format in FILE_FORMATS:
        if settings.format in ("page", "alto") and not is_named:
            others = by_format(others, settings).get(settings.format, [])
        return [Found(settings.format, others)] if others else []
    if settings.format in BOX_FORMATS:
        chosen = others if is_named else box_files(others, settings.format).get(settings.format)
        return [Found(settings.format, chosen)] if chosen else []
    found = by_format(_possible_lists(others, images, whole), settings)
    if not settings.format and _give_way(found) and (boxes := box_files(others)):
        guessed = None if whole or found else _by_images(images, others, settings)
        if guessed and (settings.label_regex or _gives_labels(guessed)):
            return [_in_favour(guessed, boxes)]
        return [Found(name, chosen) for name, chosen in boxes.items()]
    if not found and not images:
        found = by_format(others, settings, is_named=True)
    if found and not settings.format:
        known = {file for chosen in found.values() for file in chosen}
        notes = passed_over([file for file in others if file not in known], "that hold no labels in a known format")
        return [Found(name, chosen, notes) for name, chosen in found.items()]
    if guessed := _by_images(images, others, settings, whole):
        return [guessed]
    # The parser can say best what is wrong with a file that was named by itself.
    return [Found(_BY_SUFFIX.get(files[0].suffix.lower(), "list"), others)] if is_named else []


def _in_folder(folder: Path, settings: DataSettings, whole: bool) -> Found:
    wanted = settings.format or ("names" if settings.label_regex else None)
    if wanted in IMAGE_FORMATS:
        return _without_label_file(folder, walk(folder), wanted, whole)
    entries = sorted(folder.iterdir())
    beside = by_format(_possible_lists(entries, list(filter(_is_image, entries)), whole), settings)
    standard, own = folder / LABELS_FILE, folder / WHOLE_LABELS_FILE
    if whole and own in beside.get("json", ()) and b'"regions"' in head_of(own):
        return Found("json", [own], _rivals(beside, [own]))
    listed = None
    if wanted in (None, "list") and standard.is_file():
        listed = Found("list", [standard], _rivals(beside, [standard]))
    elif not _give_way(beside) and not beside.keys() & _SHARDED:
        listed = _one_of(beside, folder)
    if listed:
        return _in_favour(listed, box_files(walk(folder).others)) if whole and not wanted else listed
    tree = walk(folder)
    everywhere = by_format(_possible_lists(_without_runs(tree.others, folder), tree.images, whole), settings)
    boxes: LabelFiles = {}
    if _give_way(beside or everywhere) and wanted in (None, *BOX_FORMATS, *_PAGES):
        boxes = box_files(tree.others, wanted) or _apart(folder, tree, settings)
    # Crops that are named after their texts stay crops, whatever lies beside them.
    if boxes and not (whole or wanted or everywhere):
        with suppress(RefusedError):
            if _gives_labels(named := _without_label_file(folder, tree, None)):
                return _in_favour(named, boxes)
    if chosen := boxes or beside or {name: files for name, files in everywhere.items() if name in _SHARDED}:
        found = _one_of(chosen, folder)
        return replace(found, notes=tree.notes + _rivals(everywhere, found.files))
    # Lists further down are data sets of their own, for the user to choose.
    if inner := sorted({str(file.parent) for files in everywhere.values() for file in files}):
        raise RefusedError(f"Found no labels in {folder}. These folders inside it have some: {', '.join(inner[:5])}.")
    return _without_label_file(folder, tree, wanted, whole)


def _without_runs(files: Sequence[Path], folder: Path) -> list[Path]:
    """What a run has written in the folder, or below it, is no further data set."""
    runs = (Outputs(inner, "train") for inner in {folder, *(file.parent for file in files)})
    written = {file for run in runs for file in run.recorded()}
    return [file for file in files if file not in written]


def _possible_lists(files: Sequence[Path], images: Sequence[Path], whole: bool) -> list[Path]:
    transcripts = transcripts_among(files, images) if whole else set()
    return [file for file in files if not _is_image(file) and file not in transcripts]


def _give_way(found: LabelFiles) -> bool:
    """To any boxes. Detectors keep lists of their images' names, which hold no labels."""
    return all(name in BOX_FORMATS or all(map(_is_list_of_names, files)) for name, files in found.items())


def _is_list_of_names(file: Path) -> bool:
    if file.suffix.lower() != ".txt":
        return False
    head = head_of(file)
    lines = lines_of(glimpse(head))
    # The last line of a long file's head is cut short.
    whole_lines = lines[:-1] if len(head) == HEAD_BYTES else lines
    return bool(whole_lines) and all(looks_like_image(line) and "," not in line for line in whole_lines if line.strip())


def _apart(folder: Path, tree: Tree, settings: DataSettings) -> LabelFiles:
    """The boxes or pages that lie where they would if the folder held only their images."""
    files = [file for other in label_folders(folder) for file in walk(other).others]
    boxes = box_files(files, settings.format)
    if boxes or not files or text_files(tree.others, tree.images, whole=True) & set(tree.others):
        return boxes
    # A folder of pages may as well have images of its own.
    stems = {image.stem for image in tree.images}
    pages = by_format([file for file in files if file.stem in stems], settings)
    return {name: found for name, found in pages.items() if name in _PAGES}


def _in_favour(found: Found, boxes: LabelFiles) -> Found:
    hint = " With --whole, they are taken." if found.format in IMAGE_FORMATS else ""
    notes = [
        f"Passed over the boxes in files such as {files[0]}. To use them, give --format {name}.{hint}"
        for name, files in boxes.items()
    ]
    return replace(found, notes=notes + found.notes, has_boxes=bool(boxes))


def _rivals(found: LabelFiles, chosen: Sequence[Path]) -> list[str]:
    others = sorted({file for files in found.values() for file in files} - set(chosen))
    return passed_over(others, f"with further labels, in favour of {chosen[0]}")


def _one_of(found: LabelFiles, folder: Path) -> Found:
    shards = [found[name][0] for name in found if name in _SHARDED]
    # All the files of a format of boxes are one set, unless their names say otherwise.
    candidates = shards or [
        file for name, files in found.items() for file in files[: 1 if name in BOX_FORMATS else None]
    ]
    if "ppocrlabel" in found:
        candidates = [file for file in candidates if file.name != ppocrlabel.CROPS_FILE]
    # A list beside a workbook has most likely been exported from it, to be used in its place.
    candidates = [file for file in candidates if file not in found.get("workbook", ())] or candidates
    if len(candidates) > 1:
        raise _several_sets(folder, candidates)
    name = next(name for name, files in found.items() if candidates[0] in files)
    paths = [Path(os.path.relpath(file, folder)) for file in found[name]]
    if name in _PAGES or (name in BOX_FORMATS and BOX_FORMATS[name].is_per_image):
        # A page's own name may well hold such a word.
        paths = list(dict.fromkeys(path.parent for path in paths))
    refuse_several_splits(folder, paths)
    if name in BOX_FORMATS and not BOX_FORMATS[name].is_per_image and len({path.parent for path in paths}) < len(paths):
        raise _several_sets(folder, found[name])
    return Found(name, found[name], _rivals(found, found[name]))


def _several_sets(folder: Path, files: Sequence[Path]) -> RefusedError:
    listed = ", ".join(os.path.relpath(file, folder) for file in files[:10])
    return RefusedError(f"{folder} holds several sets of labels: {listed}. Name the file, or give --format.")


def _by_images(images: list[Path], others: Sequence[Path], settings: DataSettings, whole: bool = False) -> Found | None:
    texts = text_files(others, images, whole)
    if texts and not images:
        beside = (image for folder in sorted({file.parent for file in texts}) for image in sorted(folder.iterdir()))
        images = [image for image, file in text_files_of(list(filter(_is_image, beside))).items() if file in texts]
    if not images:
        return None
    has_texts = not settings.label_regex and bool(texts or text_files_of(images[:_TRIED], whole))
    return Found(settings.format or ("pairs" if has_texts else "names"), images, _unused(others, texts))


def _gives_labels(found: Found) -> bool:
    return found.format != "names" or names_are_labels(found.files)


def _without_label_file(folder: Path, tree: Tree, wanted: str | None, whole: bool = False) -> Found:
    """The labels may be beside the images, in their names, or in their folders' names."""
    images = tree.images
    if not images or wanted in (*FILE_FORMATS, *BOX_FORMATS):
        if not wanted:
            _refuse_unread(folder, tree.others)
        sought = f"labels as {wanted}" if wanted else "labels"
        raise RefusedError(f"Found no {sought} in {folder}. Give {_WHAT_DATA_IS}, or name the label file.")
    texts = text_files(tree.others, images, whole or wanted == "pairs")
    notes = tree.notes + _unused(tree.others, texts)
    if wanted:
        return Found(wanted, images, notes)
    inner = sorted({image.relative_to(folder).parts[0] for image in images if image.parent != folder})
    refuse_several_splits(folder, [Path(name) for name in inner if SPLIT_WORD.fullmatch(name)])
    if texts:
        return Found("pairs", images, notes)
    is_sorted = len(inner) > 1 and 10 * sum(image.parent == folder for image in images) < len(images)
    guess = "classes" if is_sorted else "names" if names_are_labels(images) else None
    if plain := _plain_texts(images):
        if not guess:
            return Found("pairs", images, tree.notes)
        if (is_sorted or not are_named_by(plain)) and not row_of_boxes_in(plain):
            raise RefusedError(
                f"The labels of {folder} could be in files such as {next(iter(plain.values()))}, or in the names of "
                f"its {'folders' if is_sorted else 'images'}. Give --format pairs or --format {guess}."
            )
    if not guess:
        _refuse_unread(folder, tree.others)
    return Found(guess or "names", images, notes)


def _plain_texts(images: Sequence[Path]) -> dict[Path, Path]:
    """Those of some crops, if most have an a.txt that holds no boxes."""
    tried = images[:: len(images) // _TRIED + 1]
    plain = text_files_of(tried, plain=True)
    return plain if 2 * len(plain) > len(tried) and not box_files(plain.values()) else {}


def _refuse_unread(folder: Path, files: Sequence[Path]) -> None:
    """Where no labels were found, a file may be why."""
    try:
        refuse_foreign(files)
        for file in files:
            if file.suffix.lower() in workbook.SUFFIXES and not file.name.startswith("~$"):
                workbook.refuse(file)
    except RefusedError as error:
        raise RefusedError(f"Found no labels in {folder}. {error}") from None


def _unused(files: Sequence[Path], texts: set[Path]) -> list[str]:
    unused = [file for file in files if file not in texts]
    return passed_over(unused, "that are neither images nor labels in a known format")


def _is_image(file: Path) -> bool:
    return has_image_suffix(file.name)
