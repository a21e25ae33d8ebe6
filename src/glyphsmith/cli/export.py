from pathlib import Path
from typing import Annotated

import typer

import glyphsmith
from glyphsmith.cli.shared import Allow, Lexicon, Pattern
from glyphsmith.messages import printable


def command(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run folder, finished or not; or a checkpoint.")],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Where to write. Default RUN/model.onnx.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace FILE if it exists.")] = False,
    best_on: Annotated[
        str | None, typer.Option(metavar="NAME", help="Write the best model on this validation set instead.")
    ] = None,
    allow: Allow = None,
    pattern: Pattern = None,
    lexicon: Lexicon = None,
) -> None:
    """Write a run's best model as one checked ONNX file."""
    path = glyphsmith.export(
        run, out, overwrite=overwrite, best_on=best_on, allow=allow, pattern=pattern, lexicon=lexicon
    )
    print(printable(str(path)))
