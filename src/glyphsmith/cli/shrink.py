from pathlib import Path
from typing import Annotated

import typer

import glyphsmith
from glyphsmith.cli.shared import Assignments, MovedData, Seed, Steps, Time, call, print_columns


def command(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A finished run whose model is too slow.")],
    out: Annotated[Path, typer.Option(metavar="RUN2", help="The run folder for the small model.")],
    size: Annotated[str, typer.Option(metavar="mini|tiny", help="The small network. tiny is the faster.")] = "mini",
    time: Time = None,
    steps: Steps = None,
    seed: Seed = None,
    unlabelled: Annotated[
        list[Path] | None, typer.Option(metavar="DIR", help="More images, for RUN's model to label. Repeatable.")
    ] = None,
    data: MovedData = None,
    max_loss: Annotated[float, typer.Option(metavar="POINTS", min=0, help="Refuse a CER this much higher.")] = 3.0,
    assignments: Assignments = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace a run that is already in RUN2.")] = False,
) -> None:
    """Distil a slow, accurate run into a small, fast model."""
    result = call(glyphsmith.shrink, locals())
    print_columns(
        [
            ["Before:", result.before.describe()],
            ["After:", result.after.describe()],
            ["Model:", str(out / "model.onnx")],
        ]
    )
