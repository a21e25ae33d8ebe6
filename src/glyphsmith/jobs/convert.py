"""`glyphsmith.convert`: any data, written as crops in a folder, LMDB or Parquet, or as whole images with boxes."""

from collections import Counter
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import lmdb

from glyphsmith.core.console import showing_messages, tracked
from glyphsmith.core.files import PathLike
from glyphsmith.core.messages import GlyphsmithError, ImageError, RefusedError, log
from glyphsmith.core.outputs import Outputs
from glyphsmith.core.records import Record
from glyphsmith.core.settings.config import load_data_settings
from glyphsmith.data.checking import name_problems
from glyphsmith.data.dataset import Dataset, load_datasets
from glyphsmith.data.sources import Data, as_sources
from glyphsmith.document.page import Page, Problem
from glyphsmith.formats.parsers.tables import require_pyarrow
from glyphsmith.formats.writers.labels import WRITERS, write_whole_folder
from glyphsmith.media.loading import load_image


class Conversion(Record):
    """What `convert` wrote, and the rows that it left out. With `whole`, the `samples` are images."""

    out: Path
    samples: int
    problems: list[Problem]


def convert(
    data: Data,
    out: PathLike,
    *,
    to: str | None = None,
    whole: bool = False,
    settings: Mapping[str, Any] | None = None,
    progress: bool = True,
) -> Conversion:
    """Write the usable samples of `data` to `out`, which must be new or an empty folder.

    >>> convert("pages", "lines").samples
    412

    `to` is "folder", "lmdb" or "parquet". By default it follows the suffix of `out`.
    With `whole`, nothing is cut out: `out` is a folder of the images, and a labels.jsonl with their boxes.
    """
    target = Path(out)
    kind = to or {".lmdb": "lmdb", ".parquet": "parquet"}.get(target.suffix.lower(), "folder")
    if kind not in WRITERS:
        raise RefusedError(f"Cannot convert to `{kind}`. Choose from: {', '.join(WRITERS)}.")
    if whole and kind != "folder":
        raise RefusedError(f"Only a folder can hold whole images with their boxes, not {kind}. Give a folder's name.")
    if kind == "parquet":
        require_pyarrow()
    was_there = target.exists() or target.is_symlink()
    if was_there and (kind == "parquet" or not target.is_dir() or any(target.iterdir())):
        raise RefusedError(f"{target} already exists. Give a new name, since nothing is overwritten.")
    if len(sources := as_sources(data)) != 1:
        raise RefusedError(f"`convert` takes one data set, and was given {len(sources)}. Name several by a glob.")
    problems: list[Problem] = []
    with showing_messages(progress):
        (dataset,) = load_datasets(sources, load_data_settings(settings), whole=whole, opened="none")
        entries = _usable(dataset, problems)
        if (first := next(entries, None)) is None:
            raise RefusedError(f"No row of {dataset.name} can be used. The first is {problems[0]}")
        with _writing(target, kind, was_there) as outputs, closing(entries):
            (write_whole_folder if whole else WRITERS[kind])(chain([first], entries), target, outputs)
        if any(page.cut_from for page in dataset.pages):
            log.info("The texts are cut out of their images. To keep the images with their boxes, give --whole.")
        name_problems(problems, rest_are_in=f"`check {'--whole ' * whole}--json`")
    return Conversion(out=target, samples=len(dataset.rows) - len(problems), problems=problems)


@contextmanager
def _writing(target: Path, kind: str, was_there: bool) -> Iterator[Outputs]:
    # The result is the user's to keep, so no record stays in it.
    outputs = Outputs(target.parent if kind == "parquet" else target, "convert", is_kept=False)
    try:
        yield outputs
    except BaseException as error:
        # A part would pass for the whole, or for images whose names are their labels.
        outputs.remove(outputs.files())
        if not was_there:
            with suppress(OSError):
                target.rmdir()
        if isinstance(error, OSError | lmdb.Error):
            raise GlyphsmithError(f"Cannot write {target} ({error}). Check its path and the free space.") from error
        raise


def _usable(dataset: Dataset, problems: list[Problem]) -> Generator[tuple[Page, bytes]]:
    uses = Counter(page.copy_key for page in dataset.pages)
    for row in tracked(dataset.rows, len(dataset.rows), "images"):
        if isinstance(row, Problem):
            problems.append(row)
            continue
        try:
            content = row.image.read()
            # One that has its size has been opened.
            if not row.width:
                load_image(content)
        except ImageError as error:
            problems.append(row.problem(str(error)))
        else:
            # Only a key that ties crops together is worth a mark in their names.
            yield row if uses[row.copy_key] > 1 else replace(row, copy_key=None), content
