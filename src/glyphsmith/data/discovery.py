"""Telling what a folder, a file or a glob holds."""

import glob
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.outputs import is_predictions, is_summary
from glyphsmith.core.settings.schema import DataSettings
from glyphsmith.data.formats import FILE_FORMATS, IMAGE_FORMATS, ppocrlabel
from glyphsmith.data.formats.beside_images import is_text_file, text_file_of
from glyphsmith.data.formats.list_layout import LABELS_FILE
from glyphsmith.media.finding import Tree, passed_over, walk
from glyphsmith.media.loading import has_image_suffix

_HEAD_BYTES = 16384
_PAGES = ("xml", "page", "alto")
# One data set is often many files of these formats. Two lists are more likely two data sets.
_SHARDED = ("lmdb", "parquet", "tfrecord", *_PAGES)
_SPLIT_WORD = re.compile(r"(?<![a-z])(train|test|val|dev|eval)(s|ing|id|idation|uation)?(?![a-z])", re.I)
_BY_SUFFIX = {".json": "json", ".jsonl": "json", ".xml": "xml"}
_LAYOUT = "a folder of images with a labels.tsv (file name, tab, text on each line), or another known format"

# Label files by their format.
_Labels = dict[str, list[Path]]


@dataclass(frozen=True)
class Found:
    """The label files of a format, or the images where it has none; and notes on what was passed over."""

    format: str
    files: list[Path]
    notes: list[str] = field(default_factory=list)


def discover(path: Path, settings: DataSettings) -> list[Found]:
    if settings.format and settings.format not in (names := [*FILE_FORMATS, *IMAGE_FORMATS]):
        raise RefusedError(f"There is no format `{settings.format}`. Choose from: {', '.join(names)}.")
    try:
        if path.is_dir():
            found = [_in_folder(path, settings)]
        elif path.is_file():
            found = _among([path], settings, is_named=True)
        elif path.exists():
            raise RefusedError(f"{path} is a pipe or a device. Save the labels as a file, and give that.")
        else:
            found = _matching(path, settings)
    except OSError as error:
        raise RefusedError(f"Cannot read {error.filename or path}: {error.strerror}. Check its permissions.") from error
    if not found:
        raise RefusedError(f"There is no data at {path}. Give {_LAYOUT}.")
    return found


def label_files_in(folder: Path) -> list[Path]:
    """Those that naming this folder would find, or be refused for, unless it had a labels.tsv."""
    tree = walk(folder)
    found = _by_format(tree.others, DataSettings())
    usable = [file for name, files in found.items() for file in files if name in _SHARDED or file.parent == folder]
    return usable + list(filter(is_text_file, tree.others))


def _matching(pattern: Path, settings: DataSettings) -> list[Found]:
    matches = sorted(map(Path, glob.glob(str(pattern), recursive=True)))  # noqa: PTH207 - The pattern may be absolute.
    files = [match for match in matches if match.is_file()]
    around = {parent for file in files for parent in file.parents}
    folders = [match for match in matches if match.is_dir() and match not in around]
    found = _among(files, settings) if files else []
    if not found:
        return [_in_folder(folder, settings) for folder in folders]
    # Beside label files, a folder is most likely their images.
    unused = [folder for folder in folders if found[0].format in IMAGE_FORMATS or label_files_in(folder)]
    found[0].notes.extend(f"Passed over the folder {folder}, since {pattern} matches files too." for folder in unused)
    return found


def _is_image(file: Path) -> bool:
    return has_image_suffix(file.name)


def _by_format(files: Sequence[Path], settings: DataSettings, is_named: bool = False) -> _Labels:
    """Glyphsmith's own results, and a labelling tool's bookkeeping, name images too. They count only when named."""
    found: _Labels = {}
    for file in files:
        if is_text_file(file) or file.name.startswith((".", "~$")) or not file.is_file():
            continue
        with file.open("rb") as content:
            head = content.read(_HEAD_BYTES)
        is_bookkeeping = is_predictions(head) or is_summary(head) or file.name == ppocrlabel.STATE_FILE
        if (is_named or not is_bookkeeping) and (name := _format_of(file, head, settings)):
            found.setdefault(name, []).append(file)
    return found


def _format_of(file: Path, head: bytes, settings: DataSettings) -> str | None:
    """None also for a file of another format than the one that is asked for."""
    wanted = settings.format
    if wanted in ("page", "alto"):
        return wanted if FILE_FORMATS[wanted].recognises(file, head) else None
    name = next((name for name, candidate in FILE_FORMATS.items() if candidate.recognises(file, head)), None)
    # These two can look alike, and the settings decide between them.
    if name in ("list", "mjsynth") and wanted in ("list", "mjsynth"):
        return wanted
    if name == "mjsynth" and settings.label_column:
        name = "list"
    return name if wanted in (None, name) else None


def _among(files: Sequence[Path], settings: DataSettings, is_named: bool = False) -> list[Found]:
    """Files that the user chose, so every label file among them counts."""
    images, others = list(filter(_is_image, files)), [file for file in files if not _is_image(file)]
    if settings.format in FILE_FORMATS:
        if settings.format in ("page", "alto") and not is_named:
            others = _by_format(others, settings).get(settings.format, [])
        return [Found(settings.format, others)] if others else []
    found = _by_format(others, settings)
    if not found and not images:
        found = _by_format(others, settings, is_named=True)
    if found and not settings.format:
        known = {file for chosen in found.values() for file in chosen}
        notes = passed_over([file for file in others if file not in known], "that hold no labels in a known format")
        return [Found(name, chosen, notes) for name, chosen in found.items()]
    texts = set(filter(is_text_file, others))
    if texts and not images:
        beside = (image for folder in sorted({file.parent for file in texts}) for image in sorted(folder.iterdir()))
        images = [image for image in beside if _is_image(image) and text_file_of(image) in texts]
    if images:
        has_texts = not settings.label_regex and (bool(texts) or any(map(text_file_of, images[:100])))
        notes = _unused([file for file in others if file not in texts])
        return [Found(settings.format or ("pairs" if has_texts else "names"), images, notes)]
    # The reader can say best what is wrong with a file that was named by itself.
    return [Found(_BY_SUFFIX.get(files[0].suffix.lower(), "list"), others)] if is_named else []


def _in_folder(folder: Path, settings: DataSettings) -> Found:
    wanted = settings.format or ("names" if settings.label_regex else None)
    if wanted in IMAGE_FORMATS:
        return _without_label_file(folder, walk(folder), wanted)
    beside = _by_format(sorted(entry for entry in folder.iterdir() if not _is_image(entry)), settings)
    standard = folder / LABELS_FILE
    if wanted in (None, "list") and standard.is_file():
        return Found("list", [standard], _rivals(beside, [standard]))
    if beside and not beside.keys() & _SHARDED:
        return _one_of(beside, folder)
    tree = walk(folder)
    everywhere = _by_format(tree.others, settings)
    shards = {name: files for name, files in everywhere.items() if name in _SHARDED}
    if beside or shards:
        found = _one_of(beside or shards, folder)
        return Found(found.format, found.files, tree.notes + _rivals(everywhere, found.files))
    # Lists further down are data sets of their own, for the user to choose.
    if inner := sorted({str(file.parent) for files in everywhere.values() for file in files}):
        raise RefusedError(f"Found no labels in {folder}. These folders inside it have some: {', '.join(inner[:5])}.")
    return _without_label_file(folder, tree, wanted)


def _without_label_file(folder: Path, tree: Tree, wanted: str | None) -> Found:
    images = tree.images
    if not images or wanted in FILE_FORMATS:
        sought = f"labels as {wanted}" if wanted else "labels"
        raise RefusedError(f"Found no {sought} in {folder}. Give {_LAYOUT}, or name the label file.")
    notes = tree.notes + _unused([file for file in tree.others if not is_text_file(file)])
    if wanted:
        return Found(wanted, images, notes)
    inner = sorted({image.relative_to(folder).parts[0] for image in images if image.parent != folder})
    _refuse_several_splits(folder, [Path(name) for name in inner if _SPLIT_WORD.fullmatch(name)])
    if any(map(is_text_file, tree.others)):
        return Found("pairs", images, notes)
    is_sorted = len(inner) > 1 and 10 * sum(image.parent == folder for image in images) < len(images)
    return Found("classes" if is_sorted else "names", images, notes)


def _unused(files: Sequence[Path]) -> list[str]:
    return passed_over(files, "that are neither images nor labels in a known format")


def _rivals(found: _Labels, chosen: Sequence[Path]) -> list[str]:
    others = sorted({file for files in found.values() for file in files} - set(chosen))
    return passed_over(others, f"with further labels, in favour of {chosen[0]}")


def _one_of(found: _Labels, folder: Path) -> Found:
    shards = [name for name in found if name in _SHARDED]
    candidates = [found[name][0] for name in shards] or [file for files in found.values() for file in files]
    if "ppocrlabel" in found:
        candidates = [file for file in candidates if file.name != ppocrlabel.CROPS_FILE]
    if len(candidates) > 1:
        listed = ", ".join(str(file.relative_to(folder)) for file in candidates[:10])
        raise RefusedError(f"{folder} holds several sets of labels: {listed}. Name the file, or give --format.")
    name = next(name for name, files in found.items() if candidates[0] in files)
    paths = [file.relative_to(folder) for file in found[name]]
    if name in _PAGES:
        # A page's own name may well hold such a word.
        paths = list(dict.fromkeys(path.parent for path in paths))
    _refuse_several_splits(folder, paths)
    return Found(name, found[name], _rivals(found, found[name]))


def _refuse_several_splits(folder: Path, paths: Sequence[Path]) -> None:
    """Taken together, test data would be trained on."""
    splits: dict[str, list[Path]] = {}
    for path in paths:
        # The last such word is the most particular: training/MJ_test is for testing.
        if words := _SPLIT_WORD.findall(str(path)):
            splits.setdefault(words[-1][0].lower(), []).append(path)
    if len(splits) > 1:
        examples = " and ".join(sorted(str(split[0]) for split in splits.values()))
        pattern = _glob_for(folder, splits.get("train") or next(iter(splits.values())))
        raise RefusedError(
            f"{folder} holds several splits, such as {examples}. "
            f"Name the folder or file of one, or give a glob such as '{pattern}'."
        )


def _glob_for(folder: Path, paths: Sequence[Path]) -> Path:
    """One that matches the split of these `paths`, which count from `folder`."""
    parts = paths[0].parts
    depth = max(place for place, part in enumerate(parts) if _SPLIT_WORD.search(part))
    word = "".join(_SPLIT_WORD.findall(parts[depth])[-1])
    above = [
        glob.escape(part) if all(path.parts[place : place + 1] == (part,) for path in paths) else "*"
        for place, part in enumerate(parts[:depth])
    ]
    return Path(glob.escape(str(folder)), *above, f"*{word}*")
