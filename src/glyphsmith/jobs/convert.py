"""`glyphsmith.convert`: any data, written as a folder with labels.tsv, as LMDB or as Parquet."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import lmdb

from glyphsmith.core.errors import GlyphsmithError, ImageError, RefusedError
from glyphsmith.core.files import PathLike
from glyphsmith.core.outputs import Outputs
from glyphsmith.core.records import Record
from glyphsmith.core.settings.config import load_data_settings
from glyphsmith.data.checking import name_problems
from glyphsmith.data.formats.parquet import require_pyarrow
from glyphsmith.data.sample import Problem, Row, Sample
from glyphsmith.data.source import read_source
from glyphsmith.data.writing import WRITERS
from glyphsmith.media.loading import load_image


class Conversion(Record):
    out: Path
    samples: int
    problems: list[Problem]


def convert(
    data: PathLike, out: PathLike, *, to: str | None = None, settings: Mapping[str, Any] | None = None
) -> Conversion:
    """Write the usable samples of `data` to `out`, which must be new or an empty folder.

    >>> convert("pages", "lines").samples
    412

    `to` is "folder", "lmdb" or "parquet". By default it follows the suffix of `out`.
    """
    target = Path(out)
    kind = to or {".lmdb": "lmdb", ".parquet": "parquet"}.get(target.suffix.lower(), "folder")
    if kind not in WRITERS:
        raise RefusedError(f"Cannot convert to `{kind}`. Choose from: {', '.join(WRITERS)}.")
    if kind == "parquet":
        require_pyarrow()
    was_there = target.exists() or target.is_symlink()
    if was_there and (kind == "parquet" or not target.is_dir() or any(target.iterdir())):
        raise RefusedError(f"{target} already exists. Give a new name, since nothing is overwritten.")
    rows = read_source(Path(data), load_data_settings(settings)).rows
    problems: list[Problem] = []
    entries = _usable(rows, problems)
    if (first := next(entries, None)) is None:
        raise RefusedError(f"None of the {len(rows):,} rows of {data} can be used. The first is {problems[0]}")
    # The result is the user's to keep, so no record stays in it.
    outputs = Outputs(target.parent if kind == "parquet" else target, "convert", is_kept=False)
    try:
        WRITERS[kind](chain([first], entries), target, outputs)
    except BaseException as error:
        # A part would pass for the whole, or for images whose names are their labels.
        outputs.remove(outputs.files())
        if not was_there:
            with suppress(OSError):
                target.rmdir()
        if isinstance(error, OSError | lmdb.Error):
            raise GlyphsmithError(f"Cannot write {target} ({error}). Check its path and the free space.") from error
        raise
    name_problems(problems, rest_are_in="`check --json`")
    return Conversion(out=target, samples=len(rows) - len(problems), problems=problems)


def _usable(rows: list[Row], problems: list[Problem]) -> Iterator[tuple[Sample, bytes]]:
    for row in rows:
        if isinstance(row, Problem):
            problems.append(row)
            continue
        try:
            load_image(content := row.image.read())
        except ImageError as error:
            problems.append(row.problem(str(error)))
        else:
            yield row, content
