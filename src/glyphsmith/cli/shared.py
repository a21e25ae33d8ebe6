"""Arguments and output that several commands have in common."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from glyphsmith.core.messages import RefusedError, printable

_Result = TypeVar("_Result")

MET_UNUSABLE_INPUT = 3
DATA_HELP = "Labelled images: a folder, a label file or a glob, in any known format."

Model = Annotated[
    str, typer.Argument(metavar="MODEL", help="A model.onnx, its run folder, mini, tiny or ppocr-v6-small.")
]
Data = Annotated[list[Path], typer.Argument(metavar="DATA", help=DATA_HELP)]
Format = Annotated[str | None, typer.Option("--format", metavar="NAME", help="The data's format, if misjudged.")]
Assignments = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a setting. Repeatable.")
]
Time = Annotated[str | None, typer.Option(metavar="DURATION", help="Time for training and validation: 120s, 5m, 1h.")]
Steps = Annotated[int | None, typer.Option(metavar="N", help="Training steps. With --time, the first to end counts.")]
Seed = Annotated[int | None, typer.Option(metavar="N", help="For weights, order and augmentation. Default 0.")]
Base = Annotated[
    str | None,
    typer.Option(
        metavar="NAME|PATH", help="Start from: mini (the default), tiny, ppocr-v6-small, resnet18, none or a model."
    ),
]
Provider = Annotated[str | None, typer.Option(metavar="NAME", help="An ONNX Runtime provider, such as cuda.")]
Whole = Annotated[
    bool | None,
    typer.Option(
        "--whole/--no-whole",
        help="Detect the texts in each image, or take it for a crop. Default: as trained, or by its looks.",
    ),
]
LanguageModel = Annotated[
    bool, typer.Option("--language-model/--no-language-model", help="Use the model's language model, if it has one.")
]
Allow = Annotated[str | None, typer.Option(metavar="CHARS", help="Give only these characters.")]
Pattern = Annotated[str | None, typer.Option(metavar="REGEX", help="Give only texts that match all of this.")]
Lexicon = Annotated[Path | None, typer.Option(metavar="FILE", help="Give only texts that are lines of this file.")]
Check = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Give only texts whose check digit holds: iso6346, iban, vin, luhn..."),
]
Precision = Annotated[
    float | None, typer.Option(metavar="P", help="Mark readings for review, so that this share of the rest is right.")
]


def call(function: Callable[..., _Result], options: dict[str, Any]) -> _Result:
    """Calls a command's public function, whose parameters are named as its options are. Tests hold them to that."""
    given = options | {"settings": _settings_from(options.get("assignments"), options.get("data_format"))}
    return function(
        **{name: given[name] for name in inspect.signature(function).parameters if given.get(name) is not None}
    )


def _settings_from(assignments: list[str] | None, data_format: str | None) -> dict[str, str]:
    settings = {}
    for text in assignments or ():
        key, equals, value = text.partition("=")
        if not equals:
            raise RefusedError(f"`--set {text}` has no value. Write it as --set KEY=VALUE.")
        settings[key.strip()] = value
    return settings | ({"format": data_format} if data_format else {})


def print_columns(rows: list[list[str]]) -> None:
    """Aligned columns that are never cut or wrapped, whatever the terminal's width."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
