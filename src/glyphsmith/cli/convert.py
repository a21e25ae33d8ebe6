from pathlib import Path
from typing import Annotated

import typer

import glyphsmith
from glyphsmith.cli.shared import DATA_HELP, MET_UNUSABLE_INPUT, Assignments, Format, call
from glyphsmith.core.messages import count, printable


def command(
    data: Annotated[Path, typer.Argument(metavar="DATA", help=DATA_HELP)],
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A new folder, NAME.lmdb or NAME.parquet.")],
    to: Annotated[
        str | None, typer.Option(metavar="KIND", help="folder, lmdb or parquet, whatever OUT's name.")
    ] = None,
    whole: Annotated[bool, typer.Option("--whole", help="Keep the images whole, with their boxes.")] = False,
    data_format: Format = None,
    assignments: Assignments = None,
) -> None:
    """Write data as a folder with labels.tsv, as LMDB or as Parquet."""
    result = call(glyphsmith.convert, locals())
    left_out = f" Left out {count(len(result.problems), 'row')}." if result.problems else ""
    print(f"Wrote {count(result.samples, 'image' if whole else 'sample')} to {printable(str(out))}.{left_out}")
    raise typer.Exit(MET_UNUSABLE_INPUT if result.problems else 0)
