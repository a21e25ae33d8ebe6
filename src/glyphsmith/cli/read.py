import json
import sys
from typing import Annotated

import typer

import glyphsmith
from glyphsmith.cli.shared import MET_UNUSABLE_INPUT, Model
from glyphsmith.errors import RefusedError
from glyphsmith.messages import log, printable
from glyphsmith.reports.spreadsheet import csv_line

_COLUMNS = ("file", "text", "confidence", "error")


def command(
    model: Model,
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Images, folders (recursive) or globs.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON object for each image.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV for a spreadsheet.")] = False,
    crop: Annotated[str | None, typer.Option(metavar="X,Y,W,H", help="Read only this box of each image.")] = None,
    top: Annotated[int, typer.Option(metavar="K", min=1, max=100, help="Give the K likeliest readings.")] = 1,
) -> None:
    """Read images, and print each one's file, text and confidence."""
    from glyphsmith.images.finding import find_images

    if as_json and as_csv:
        raise RefusedError("--json and --csv are two formats for the same output. Choose one.")
    box = None if crop is None else _box(crop)
    reader = glyphsmith.Reader(model)
    files = find_images(paths)
    if as_csv:
        print(csv_line(_COLUMNS).removesuffix("\r\n"))
    unusable = 0
    for file, reading in zip(files, reader.read_many(files, crop=box, top=top), strict=True):
        row: dict[str, object] = {"file": str(file)}
        if reading.error:
            unusable += 1
            row["error"] = reading.error
            log.warning("%s: %s", file, reading.error)
        else:
            row |= _fields(reading)
        others = [_fields(other) for other in reading.alternatives]
        if as_json:
            print(
                json.dumps(
                    row | ({"alternatives": others} if top > 1 and not reading.error else {}), ensure_ascii=False
                )
            )
        elif as_csv:
            for fields in (row, *others):
                print(csv_line(map((row | fields).get, _COLUMNS)).removesuffix("\r\n"))
        elif not reading.error:
            for own in (reading, *reading.alternatives):
                print(printable(str(file)), printable(own.text), f"{own.confidence:.3f}", sep="\t")
    # Here a closed pipe still ends the command quietly. At exit, Python would complain of it.
    sys.stdout.flush()
    raise typer.Exit(MET_UNUSABLE_INPUT if unusable else 0)


def _fields(reading: "glyphsmith.Reading") -> dict[str, object]:
    return {"text": reading.text, "confidence": round(reading.confidence, 6)}


def _box(text: str) -> tuple[int, int, int, int]:
    try:
        x, y, width, height = map(int, text.split(","))
    except ValueError:
        x = y = width = height = -1
    if min(x, y) < 0 or min(width, height) < 1:
        raise RefusedError(f"`--crop {text}` is not a box. Give X,Y,W,H in whole pixels, such as 10,20,200,50.")
    return x, y, width, height
