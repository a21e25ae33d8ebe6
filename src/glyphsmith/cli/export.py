from pathlib import Path
from typing import Annotated

import typer

import glyphsmith
from glyphsmith.cli.shared import Allow, LanguageModel, Lexicon, MovedData, Pattern, Whole, call
from glyphsmith.core.messages import printable


def command(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run folder, finished or not; or a checkpoint.")],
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
        float,
        typer.Option(
            metavar="POINTS",
            min=0,
            help="Refuse int8 with a CER this much higher, and a graph with so many words in 100 unlike `read`'s.",
        ),
    ] = 0.5,
    rapidocr: Annotated[bool, typer.Option("--rapidocr", help="Write it as a recogniser for RapidOCR.")] = False,
    language_model: LanguageModel = True,
    no_constraint: Annotated[
        bool, typer.Option("--no-constraint", help="Leave a stored constraint out of a graph, a site or --rapidocr.")
    ] = False,
    standalone: Annotated[bool, typer.Option("--standalone", help="Write one graph from pixels to text.")] = False,
    web: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Write a site that reads in the browser.")] = None,
    runtime: Annotated[
        Path | None, typer.Option(metavar="PATH", help="A copy of onnxruntime-web for the site. Default: download.")
    ] = None,
    whole: Whole = None,
) -> None:
    """Write a run's best model as one checked ONNX file, or as a site."""
    path = call(glyphsmith.export, locals() | {"constraint": not no_constraint})
    print(printable(str(path)))
