"""Arguments and output that several commands have in common."""

from typing import Annotated

import typer

from glyphsmith.messages import printable

MET_UNUSABLE_INPUT = 3

Model = Annotated[str, typer.Argument(metavar="MODEL", help="A model.onnx, its run folder, or mini.")]
Time = Annotated[str | None, typer.Option(metavar="DURATION", help="Time for training and validation: 120s, 5m, 1h.")]
Steps = Annotated[int | None, typer.Option(metavar="N", help="Training steps. With --time, the first to end counts.")]


def with_interval(value: float, interval: tuple[float, float], decimals: int = 1) -> str:
    return f"{value:.{decimals}%} ({100 * interval[0]:.{decimals}f}-{100 * interval[1]:.{decimals}f})"


def print_columns(rows: list[list[str]]) -> None:
    """Aligned columns that are never cut or wrapped, whatever the terminal's width."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
