"""Listing images that have no labels, in little memory however many there are."""

import glob
import heapq
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from glyphsmith.core.messages import RefusedError, log
from glyphsmith.data.checking import digest_of
from glyphsmith.media.loading import has_image_suffix

MOST_KEPT = 200_000


@dataclass(frozen=True)
class Unlabelled:
    """`files` are a random choice of all that were `found`, in an order that follows from their names alone."""

    files: tuple[str, ...] = ()
    found: int = 0


def list_unlabelled(paths: Sequence[Path]) -> Unlabelled:
    """Each path is an image, a folder or a glob."""
    counter = count()
    files = (file for path in paths for file, _ in zip(_images_at(path), counter, strict=False))
    # By the last part of its name, a file has the same place on every machine.
    kept = heapq.nsmallest(MOST_KEPT, ((digest_of(os.fsencode(file.rpartition(os.sep)[2])), file) for file in files))
    return Unlabelled(tuple(dict.fromkeys(file for _, file in kept)), next(counter))


def _images_at(path: Path) -> Iterator[str]:
    name, is_empty = os.path.abspath(path), True  # noqa: PTH100 - A million `Path` objects would take seconds.
    for match in [name] if path.exists() else glob.iglob(name, recursive=True):  # noqa: PTH207
        for file in _below(match, set()) if Path(match).is_dir() else filter(has_image_suffix, [match]):
            is_empty = False
            yield file
    if is_empty:
        raise RefusedError(f"Found no unlabelled image at {path}. Give a folder of images, or a glob such as '*.png'.")


def _below(folder: str, entered: set[str]) -> Iterator[str]:
    """Links are followed, and no folder is entered twice."""
    real, inner = os.path.realpath(folder), []
    if real in entered:
        return
    entered.add(real)
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.name.startswith("."):
                    continue
                if entry.is_dir():
                    inner.append(entry.path)
                elif has_image_suffix(entry.name):
                    yield entry.path
    except OSError as error:
        log.warning("Passed over the folder %s: %s. Check its permissions.", folder, error.strerror)
    for path in sorted(inner):
        yield from _below(path, entered)
