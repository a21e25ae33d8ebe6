"""Arguments and output that several commands have in common."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from glyphsmith.core.errors import RefusedError
from glyphsmith.core.messages import printable

if TYPE_CHECKING:
    from glyphsmith.evaluation.results import WholeScores

_Result = TypeVar("_Result")

MET_UNUSABLE_INPUT = 3
DATA_HELP = "Labelled images: a folder, a label file or a glob, in any known format."

Model = Annotated[str, typer.Argument(metavar="MODEL", help="A model.onnx, its run folder, mini or tiny.")]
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
MovedData = Annotated[
    list[Path] | None, typer.Option("--data", metavar="DATA", help="Labelled crops, in place of the run's. Repeatable.")
]
Host = Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen. Any but loopback needs a token.")]
Token = Annotated[
    str | None, typer.Option(metavar="TEXT", envvar="GLYPHSMITH_TOKEN", help="Required of callers. Made if needed.")
]
AllowedHosts = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="Another host name to answer to. Repeatable.")
]
Whole = Annotated[
    bool | None,
    typer.Option(
        "--whole/--no-whole", help="Detect the texts in each image, or take it for a crop. Default: as trained."
    ),
]
LanguageModel = Annotated[
    bool, typer.Option("--language-model/--no-language-model", help="Use the model's language model, if it has one.")
]
Allow = Annotated[str | None, typer.Option(metavar="CHARS", help="Give only these characters.")]
Pattern = Annotated[str | None, typer.Option(metavar="REGEX", help="Give only texts that match all of this.")]
Lexicon = Annotated[Path | None, typer.Option(metavar="FILE", help="Give only texts that are lines of this file.")]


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


def with_interval(value: float, interval: tuple[float, float] | None, decimals: int = 1) -> str:
    if interval is None:
        return f"{value:.{decimals}%}"
    return f"{value:.{decimals}%} ({100 * interval[0]:.{decimals}f}-{100 * interval[1]:.{decimals}f})"


def print_columns(rows: list[list[str]]) -> None:
    """Aligned columns that are never cut or wrapped, whatever the terminal's width."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def print_whole_scores(scores: "WholeScores") -> None:
    if pages := scores.pages:
        cer, wer = with_interval(pages.cer, pages.cer_interval, 2), with_interval(pages.wer, pages.wer_interval)
        print(f"Page CER {cer}, WER {wer}.")
        if pages.cer_on_true_lines is not None:
            print(
                f"Of the CER, {pages.reading:.2%} comes from recognition, {pages.finding:.2%} from detection and "
                f"{pages.order:.2%} from the order. On the labelled lines it is {pages.cer_on_true_lines:.2%}."
            )
        print()
    rows = [[f"{scores.images:,} images", "precision", "recall", "F1"]]
    for name, rates in (("end to end", scores.end_to_end), ("detection alone", scores.finding)):
        if rates:
            precision = with_interval(rates.precision, rates.precision_interval)
            rows.append([name, precision, with_interval(rates.recall, rates.recall_interval), f"{rates.f1:.1%}"])
    if scores.on_true_boxes is not None:
        rows.append(
            ["reading the labelled boxes", "", with_interval(scores.on_true_boxes, scores.on_true_boxes_interval), ""]
        )
    print_columns(rows)
