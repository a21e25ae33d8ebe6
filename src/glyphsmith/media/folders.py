"""Turning the files, folders and globs that a user names into image paths."""

import glob
import os
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import filterfalse, takewhile
from pathlib import Path

from glyphsmith.core.messages import RefusedError, list_names, log
from glyphsmith.media.loading import has_image_suffix

# Files that often lie beside images. Nobody takes them for one, so they are passed over without a note.
_SIDECAR_SUFFIXES = (
    ".txt", ".tsv", ".csv", ".json", ".jsonl", ".xml", ".yaml", ".yml", ".md", ".html", ".log", ".ini", ".db", ".xmp",
    ".aae", ".cach", ".onnx", ".safetensors", ".py", ".sh",
)  # fmt: skip


@dataclass
class Tree:
    """The files in a folder and below it, in sorted order, with `notes` on the folders that were passed over."""

    images: list[Path] = field(default_factory=list)
    others: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def walk(folder: Path) -> Tree:
    """Links to folders are followed, after the real folders, and no folder is entered twice."""
    tree, waiting, entered = Tree(), deque([folder]), {folder.resolve(): folder}
    above = folder.resolve().parents
    while waiting:
        current = waiting.popleft()
        real = current.resolve()
        if real in above or entered.setdefault(real, current) != current:
            tree.notes.append(f"Passed over the link {current}, which leads back to {entered.get(real, real)}.")
            continue
        try:
            # Hidden files and folders hold thumbnails, editors' copies and macOS's "._" companions, not crops.
            entries = [entry for entry in os.scandir(current) if not entry.name.startswith(".")]
        except OSError as error:
            tree.notes.append(f"Passed over the folder {current}: {error.strerror}. Check its permissions.")
            continue
        for entry in sorted(entries, key=lambda entry: entry.name):
            path = current / entry.name
            if entry.is_symlink() and path.is_dir():
                waiting.append(path)
            elif entry.is_dir(follow_symlinks=False):
                waiting.appendleft(path)
            else:
                (tree.images if has_image_suffix(entry.name) else tree.others).append(path)
    tree.images.sort()
    tree.others.sort()
    return tree


def find_images(
    patterns: Iterable[str], pdf: bool = False, xml: bool = False, is_result: Callable[[Path], bool] = lambda _: False
) -> list[Path]:
    """A file is taken as named. Folders, searched recursively, and globs give their images in sorted order.

    A name that gives nothing is kept, to be reported as that one image's error, unless all are like that.
    With `pdf`, PDFs count as images. With `xml`, a folder or a glob that has no images gives its XML files.
    It gives files of which `is_result` holds only if it has no others, and then its XML files first.
    """
    found = {pattern: _expand(pattern, pdf, xml, is_result) for pattern in dict.fromkeys(patterns)}
    if not any(found.values()):
        where = f"at {', '.join(found)}" if found else "in an empty list"
        raise RefusedError(f"Found no image {where}. Give image files, folders of them, or a glob such as '*.png'.")
    return [path for pattern, paths in found.items() for path in paths or [Path(pattern)]]


def _expand(pattern: str, pdf: bool, xml: bool, is_result: Callable[[Path], bool]) -> list[Path]:
    path = Path(pattern)
    if path.exists() and not path.is_dir():
        return [path]
    # Path.glob takes no absolute pattern.
    matches = [path] if path.is_dir() else sorted(map(Path, glob.glob(pattern, recursive=True)))  # noqa: PTH207
    images, others, notes = list[Path](), list[Path](), list[str]()
    for match in matches:
        if match.is_dir():
            tree = walk(match)
            images += tree.images
            others += tree.others
            notes += tree.notes
        else:
            (images if has_image_suffix(match.name) else others).append(match)
    if pdf and (documents := _with_suffix(others, ".pdf")):
        images, others = sorted(images + documents), sorted(set(others) - set(documents))
    lines = _with_suffix(others, ".xml") if xml else []
    scans = _images_of(Tree(list(filterfalse(is_result, images)), list(filterfalse(is_result, others)), notes))
    return scans or list(filterfalse(is_result, lines)) or lines or list(dict.fromkeys(images))


def _with_suffix(files: Sequence[Path], suffix: str) -> list[Path]:
    return [file for file in dict.fromkeys(files) if file.suffix.lower() == suffix]


def root_of(patterns: Iterable[str]) -> Path:
    """The folder that holds all that the patterns can give, whatever they give today."""
    roots = []
    for path in map(Path, patterns):
        if not os.path.exists(path):  # noqa: PTH110 - It raises for no name.
            fixed = Path(*takewhile(lambda part: not glob.has_magic(part), path.parts))
            roots += [absolute(fixed)] if fixed != path else []
        else:
            roots.append(absolute(path if path.is_dir() else path.parent))
    return Path(os.path.commonpath(roots or [absolute(Path())]))


def absolute(file: Path) -> Path:
    return Path(os.path.abspath(file))  # noqa: PTH100 - Links keep their names.


def images_in(folder: Path) -> list[Path]:
    return _images_of(walk(folder))


def _images_of(tree: Tree) -> list[Path]:
    unknown = [file for file in dict.fromkeys(tree.others) if file.suffix.lower() not in _SIDECAR_SUFFIXES]
    for note in (*dict.fromkeys(tree.notes), *passed_over(unknown, "that are not named as images of a known format")):
        log.warning("%s", note)
    return list(dict.fromkeys(tree.images))


def passed_over(files: Sequence[Path], why: str) -> list[str]:
    """One note that names the files, or none if there are no files."""
    return [f"Passed over files {why}: {list_names(list(map(str, files)), most=3)}."] if files else []
