"""Telling what a folder, a file or a glob holds."""

import glob
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from glyphsmith.data.formats import FILE_FORMATS, IMAGE_FORMATS, lists
from glyphsmith.data.formats.beside_images import TEXT_SUFFIX, text_file_of
from glyphsmith.errors import RefusedError
from glyphsmith.images.finding import images_in
from glyphsmith.images.loading import SUFFIXES
from glyphsmith.settings.schema import DataSettings

_HEAD_BYTES = 16384
# One data set is often many files of these formats. Two lists are more likely two data sets.
_SHARDED = ("lmdb", "parquet", "tfrecord", "xml")
_SPLIT_WORD = re.compile(r"(?<![a-z])(train|test|val|dev|eval)(s|ing|id|idation|uation)?(?![a-z])")
_BY_SUFFIX = {".json": "json", ".jsonl": "json", ".xml": "xml"}
_LAYOUT = "a folder of images with a labels.tsv (file name, tab, text on each line), or another known format"


@dataclass(frozen=True)
class Found:
    """The label files of a format, or the images where it has none."""

    format: str
    files: list[Path]


def discover(path: Path, settings: DataSettings) -> list[Found]:
    if settings.format and settings.format not in (names := [*FILE_FORMATS, *IMAGE_FORMATS]):
        raise RefusedError(f"There is no format `{settings.format}`. Choose from: {', '.join(names)}.")
    try:
        if path.exists():
            return [_in_folder(path, settings)] if path.is_dir() else _among([path], settings, is_named=True)
        matches = sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207 - The pattern may be absolute.
        files = [match for match in matches if match.is_file()]
        found = _among(files, settings) if files else [_in_folder(match, settings) for match in matches]
    except OSError as error:
        raise RefusedError(f"Cannot read {error.filename or path}: {error.strerror}. Check its permissions.") from error
    if not found:
        raise RefusedError(f"There is no data at {path}. Give {_LAYOUT}.")
    return found


def _is_image(file: Path) -> bool:
    return file.suffix.lower() in SUFFIXES


def _format_of(file: Path) -> str | None:
    if _is_image(file) or file.name.endswith(TEXT_SUFFIX) or file.name.startswith((".", "~$")):
        return None
    with file.open("rb") as content:
        head = content.read(_HEAD_BYTES)
    return next((name for name, candidate in FILE_FORMATS.items() if candidate.recognises(file, head)), None)


def _by_format(files: Sequence[Path]) -> dict[str, list[Path]]:
    found: dict[str, list[Path]] = {}
    for file in files:
        if name := _format_of(file):
            found.setdefault(name, []).append(file)
    return found


def _among(files: Sequence[Path], settings: DataSettings, is_named: bool = False) -> list[Found]:
    """Files that the user chose, so every label file among them counts."""
    images, others = list(filter(_is_image, files)), [file for file in files if not _is_image(file)]
    if settings.format in FILE_FORMATS:
        return [Found(settings.format, others)] if others else []
    if not settings.format and (found := _by_format(others)):
        return [Found(name, chosen) for name, chosen in found.items()]
    texts = {file for file in others if file.name.endswith(TEXT_SUFFIX)}
    if texts and not images:
        beside = (image for folder in sorted({file.parent for file in texts}) for image in sorted(folder.iterdir()))
        images = [image for image in beside if _is_image(image) and text_file_of(image) in texts]
    if images:
        has_texts = not settings.label_regex and any(map(text_file_of, images[:100]))
        return [Found(settings.format or ("pairs" if has_texts else "names"), images)]
    # The reader can say best what is wrong with a file that was named by itself.
    return [Found(_BY_SUFFIX.get(files[0].suffix.lower(), "list"), others)] if is_named else []


def _files_in(folder: Path) -> list[Path]:
    return sorted(entry for entry in folder.iterdir() if not _is_image(entry) and entry.is_file())


def _in_folder(folder: Path, settings: DataSettings) -> Found:
    wanted = settings.format or ("names" if settings.label_regex else None)
    if wanted in (None, "list") and (folder / lists.OWN_NAME).is_file():
        return Found("list", [folder / lists.OWN_NAME])
    if wanted not in IMAGE_FORMATS:
        found = {name: files for name, files in _by_format(_files_in(folder)).items() if wanted in (None, name)}
        if found := found or _in_subfolders(folder, wanted):
            return _one_of(found, folder)
    images = [] if wanted in FILE_FORMATS else images_in(folder)
    if not images:
        sought = f"labels as {wanted}" if wanted else "labels"
        raise RefusedError(f"Found no {sought} in {folder}. Give {_LAYOUT}, or name the label file.")
    if wanted:
        return Found(wanted, images)
    inner = sorted({image.relative_to(folder).parts[0] for image in images if image.parent != folder})
    _refuse_several_splits(folder, [name for name in inner if _SPLIT_WORD.fullmatch(name.lower())])
    if next(folder.rglob(f"*{TEXT_SUFFIX}"), None):
        return Found("pairs", images)
    is_sorted = len(inner) > 1 and 10 * sum(image.parent == folder for image in images) < len(images)
    return Found("classes" if is_sorted else "names", images)


def _in_subfolders(folder: Path, wanted: str | None) -> dict[str, list[Path]]:
    """Shards often lie one or two folders down. Lists there are data sets of their own, for the user to choose."""
    inner = sorted(path for pattern in ("[!.]*/", "[!.]*/[!.]*/") for path in folder.glob(pattern) if path.is_dir())
    found = _by_format([file for path in inner for file in _files_in(path)])
    if shards := {name: files for name, files in found.items() if name in _SHARDED and wanted in (None, name)}:
        return shards
    if others := sorted(
        {str(file.parent) for name, files in found.items() if wanted in (None, name) for file in files}
    ):
        raise RefusedError(f"Found no labels in {folder}. These folders inside it have some: {', '.join(others[:5])}.")
    return {}


def _one_of(found: dict[str, list[Path]], folder: Path) -> Found:
    shards = [name for name in found if name in _SHARDED]
    candidates = [found[name][0] for name in shards] or [file for files in found.values() for file in files]
    if len(candidates) > 1:
        listed = ", ".join(str(file.relative_to(folder)) for file in candidates[:10])
        raise RefusedError(f"{folder} holds several sets of labels: {listed}. Name the file, or give --format.")
    name = (shards or list(found))[0]
    if name != "xml":
        _refuse_several_splits(folder, [str(file.relative_to(folder)) for file in found[name]])
    return Found(name, found[name])


def _refuse_several_splits(folder: Path, names: Sequence[str]) -> None:
    """Taken together, test data would be trained on."""
    splits = {word[1]: name for name in reversed(names) if (word := _SPLIT_WORD.search(name.lower()))}
    if len(splits) > 1:
        raise RefusedError(
            f"{folder} holds several splits, such as {' and '.join(sorted(splits.values()))}. "
            f"Name the folder or file of one, or give a glob such as '{folder / '*train*'}'."
        )
