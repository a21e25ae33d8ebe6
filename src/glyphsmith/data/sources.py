"""What a caller may give as data: paths, data frames, and (image, text) pairs."""

import hashlib
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, TypeAlias

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.files import PathLike, cannot_write, write_quickly
from glyphsmith.data.in_memory import DataFrame, is_frame, table_of_frame, table_of_pairs
from glyphsmith.document.page import Region
from glyphsmith.formats.parsers import table_copy
from glyphsmith.formats.parsers.tables import Table
from glyphsmith.media.loading import ImageSource

_Label: TypeAlias = str | Sequence[str | Region | Mapping[str, Any]]
Data: TypeAlias = (
    PathLike | DataFrame | Iterable[PathLike | DataFrame] | Iterable[tuple[ImageSource | IO[bytes], _Label]]
)
# One data set. As text, it gives its name.
Source = Path | Table

_LONGEST_NAME = 80


def as_sources(data: Data, name: str = "data") -> list[Source]:
    """`name` is that of the argument, by which data from memory is then known."""
    if isinstance(data, Mapping):
        raise RefusedError(f"`{name}` is a dict. Give its items() if they are (image, text) pairs, or a data frame.")
    given: Any = data
    is_several = isinstance(given, Iterable) or hasattr(given, "__getitem__")
    items = iter(given if is_several and not _is_one_set(given) else [given])
    sets, sources = list(islice(items, 1)), list[Source]()
    if sets and not _is_one_set(sets[0]):
        return [table_of_pairs(chain(sets, items), f"<{name}>")]
    sets += items
    for number, one in enumerate(sets, 1):
        if not _is_one_set(one):
            raise RefusedError(f"Item {number} of `{name}` is no path or data frame. Give only those, or only pairs.")
        own_name = f"<{name} {number}>" if len(sets) > 1 else f"<{name}>"
        sources.append(table_of_frame(one, own_name) if is_frame(one) else Path(one))
    return sources


def _is_one_set(data: object) -> bool:
    return isinstance(data, str | os.PathLike) or is_frame(data)


def paths_among(sources: Iterable[Source]) -> list[Path]:
    return [source for source in sources if isinstance(source, Path)]


def set_names(sources: Sequence[Source]) -> tuple[str, ...]:
    """Fit for file names. The parts of each path that the others do not share: a/svt/gt.txt is svt."""
    resolved = [(source.file if isinstance(source, Table) else source).resolve() for source in sources]
    all_parts = [list(path.parts if path.is_dir() else path.with_name(path.stem).parts) for path in resolved]
    for end in (0, -1):
        while sources and all(len(parts) > 1 and parts[end] == all_parts[0][end] for parts in all_parts):
            for parts in all_parts:
                parts.pop(end)
    names: list[str] = []
    for parts in all_parts:
        name = re.sub(r"\W+", "-", "-".join(parts))[-_LONGEST_NAME:].strip("-") or "set"
        # Some file systems ignore case.
        while name.casefold() in map(str.casefold, names):
            name += f"-{len(names) + 1}"
        names.append(name)
    return tuple(names)


@contextmanager
def kept_in_run(out: Path, data: Data, valid: Data) -> Iterator[tuple[list[Path], list[Path]]]:
    """The paths of a run's data. What comes from memory is copied into the run's folder, and is then like any other.

    If the block fails before the run has written those paths down, the new copies are removed.
    """
    sides = as_sources(data), as_sources(valid, "valid")
    home, new = out / "copied-data", list[Path]()
    new_folders = [folder for folder in (home, *home.parents) if not folder.exists()]
    try:
        data_paths, valid_paths = (
            [source if isinstance(source, Path) else _copy(source, home, new) for source in side] for side in sides
        )
        del sides
        yield data_paths, valid_paths
    except BaseException:
        configs = b"".join(file.read_bytes() for file in out.glob("config*.yaml"))
        for folder in new:
            if folder.name.encode() not in configs:
                shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):
            for folder in new_folders:
                folder.rmdir()
        raise


def _copy(table: Table, home: Path, new: list[Path]) -> Path:
    """Its folder is named by its content. So it replaces nothing, and the processes of one run may all make it."""
    name, digest = f"{set_names([table])[0]}.jsonl", hashlib.sha256()
    new.append(partial := home / f".{uuid.uuid4().hex}.partial")
    for file, content in table_copy.files_of(table, name):
        write_quickly(partial / file, content)
        digest.update(file.encode() + content)
    folder = home / digest.hexdigest()[:16]
    try:
        new.append(partial.rename(folder))
    except OSError as error:
        shutil.rmtree(partial)
        if not (folder / name).is_file():
            raise cannot_write(folder, error) from error
    return folder / name
