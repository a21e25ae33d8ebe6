from pathlib import Path
from typing import Annotated

import typer

import glyphsmith
from glyphsmith.cli.shared import Steps, Time, print_columns, with_interval
from glyphsmith.errors import RefusedError


def command(
    out: Annotated[Path, typer.Option(metavar="RUN", help="The folder for the model, its report and its settings.")],
    data: Annotated[
        list[Path] | None, typer.Argument(metavar="DATA...", help="Folders of images, each with a labels.tsv.")
    ] = None,
    valid: Annotated[
        list[Path] | None, typer.Option(metavar="DATA", help="Validate on this, not on a tenth of DATA. Repeatable.")
    ] = None,
    time: Time = None,
    steps: Steps = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="For weights, order and augmentation. Default 0.")
    ] = None,
    base: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|PATH", help="Start from: none (the default), mini, ppocr-v6-small, a run or a model."
        ),
    ] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Settings in YAML, such as a config.yaml.")
    ] = None,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a setting. Repeatable.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace a run that is already in RUN.")] = False,
) -> None:
    """Train on labelled crops, and write RUN/model.onnx."""
    summary = glyphsmith.train(
        data or (),
        out,
        valid=valid or (),
        time=time,
        steps=steps,
        seed=seed,
        base=base,
        config=config,
        settings=dict(map(_assignment, assignments or ())),
        overwrite=overwrite,
    )
    print_columns(
        [[f"Validation ({summary.after.samples:,})", "exact (95% interval)", "CER (95% interval)"]]
        + [
            [
                name,
                with_interval(scores.accuracy, scores.accuracy_interval),
                with_interval(scores.cer, scores.cer_interval, 2),
            ]
            for name, scores in (("before", summary.before), ("after", summary.after))
        ]
    )
    print_columns([["Model:", str(summary.model)], ["Report:", str(out / "report.html")]])


def _assignment(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise RefusedError(f"`--set {text}` has no value. Write it as --set KEY=VALUE.")
    return key.strip(), value
