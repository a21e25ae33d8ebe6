from pathlib import Path
from typing import Annotated

import typer

import glyphsmith
from glyphsmith.cli.shared import Allow, Lexicon, MovedData, Pattern
from glyphsmith.core.messages import printable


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
    int8: Annotated[bool, typer.Option("--int8", help="Quantise it, to RUN/model-int8.onnx by default.")] = False,
    data: MovedData = None,
    max_loss: Annotated[
        float, typer.Option(metavar="POINTS", min=0, help="Refuse int8 with a CER this much higher.")
    ] = 0.5,
    rapidocr: Annotated[bool, typer.Option("--rapidocr", help="Write it as a recogniser for RapidOCR.")] = False,
) -> None:
    """Write a run's best model as one checked ONNX file."""
    path = glyphsmith.export(
        run,
        out,
        overwrite=overwrite,
        best_on=best_on,
        allow=allow,
        pattern=pattern,
        lexicon=lexicon,
        int8=int8,
        data=data or (),
        max_loss=max_loss,
        rapidocr=rapidocr,
    )
    print(printable(str(path)))
